//! Taking work from a lane, under a lease.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use proofyard_store::{Batch, Error as StoreError, Micros};
use proofyard_types::{CircuitSpec, Class, Role};
use uuid::Uuid;

use crate::error::{Error, Result};
use crate::heads::{Heads, Tier, Tiers};
use crate::job::{Destination, Job, Partition};
use crate::lane::{Lane, Step};
use crate::lane_key::LaneKey;
use crate::lease::{JobLease, PartitionLease};
use crate::machine::Event;
use crate::queue::Queue;
use crate::read_ahead::ReadAhead;
use crate::schedule::{self, Candidate};
use crate::spans::job_span;

/// A coordinator that dies while it verifies must not cost a WinningPoSt a third of its epoch.
const EXPRESS_JOB_LEASE: Micros = 1_000_000;

/// A new lease, with the job as it was then.
pub struct Claim<L> {
    pub lease: L,
    pub job: Job,
}

/// Claims work in the name of one node or coordinator.
pub struct Claimer {
    queue: Queue,
    name: String,
    /// How many jobs at the head of a lane it picks among. See [`schedule::pick`].
    spread: AtomicUsize,
    tiers: Tiers,
}

/// Whether a node would take this partition of this job.
pub type Suits<'a> = &'a dyn Fn(&Job, &Partition) -> bool;

/// A card that asks for a partition to prove.
pub struct ClaimingDevice<'a> {
    pub ordinal: u32,
    /// Those that it can take, and those of them that it has loaded.
    pub circuits: &'a [CircuitSpec],
    pub loaded: &'a [CircuitSpec],
    /// How many cards in the cluster take a circuit.
    pub cards: &'a dyn Fn(&CircuitSpec) -> usize,
}

impl<'a> ClaimingDevice<'a> {
    /// One that shares no job with another, and has nothing loaded.
    pub fn alone(ordinal: u32, circuits: &'a [CircuitSpec]) -> Self {
        Self {
            ordinal,
            circuits,
            loaded: &[],
            cards: &|_| 1,
        }
    }
}

/// What a node asks for.
struct Request<'a> {
    lane: Lane,
    role: Role,
    /// Those that it can take, and those of them that it has loaded.
    circuits: &'a [CircuitSpec],
    loaded: &'a [CircuitSpec],
    suits: Suits<'a>,
    event: Event,
}

/// How a try at one job ended.
enum Tried {
    Claimed(Box<Claim<PartitionLease>>),
    /// Others took all that it had.
    LostRace,
    /// A lease or its deadline had run out, which has now been dealt with.
    Expired,
    /// What it has is for other nodes.
    Unsuited,
    /// This process may not begin it yet, and so should begin nothing that comes after it.
    Quarantined,
}

impl Claimer {
    pub fn new(queue: Queue, name: String) -> Self {
        Self {
            queue,
            name,
            spread: AtomicUsize::new(1),
            tiers: Tiers::default(),
        }
    }

    /// The next queued partition of one of these circuits.
    pub fn synthesis(
        &self,
        class: Class,
        circuits: &[CircuitSpec],
        suits: Suits,
    ) -> Result<Option<Claim<PartitionLease>>> {
        self.claim_partition(&Request {
            lane: Lane::new(Step::Synthesis, class),
            role: Role::Synth,
            circuits,
            loaded: &[],
            suits,
            event: Event::ClaimSynthesis {
                node: self.name.clone(),
            },
        })
    }

    /// The next synthesised partition that the device can take.
    /// Its synth node then sends it to `destination`.
    pub fn proving(
        &self,
        class: Class,
        device: &ClaimingDevice,
        destination: Destination,
    ) -> Result<Option<Claim<PartitionLease>>> {
        self.claim_partition(&Request {
            lane: Lane::new(Step::Proving, class),
            role: Role::Gpu,
            circuits: device.circuits,
            loaded: device.loaded,
            suits: &|job, partition| {
                let may_take = partition.takers.is_empty() || partition.takers.contains(&self.name);
                let cards = (device.cards)(&job.spec.circuit);
                may_take && !schedule::has_its_share(job, &self.name, device.ordinal, cards)
            },
            event: Event::ClaimProving {
                node: self.name.clone(),
                device: device.ordinal,
                destination,
            },
        })
    }

    /// The next jobs in a lane of verification or aggregation that no coordinator has, leaving out
    /// some circuits. Up to `most` are leased in one write, since each write waits for the disk.
    pub fn jobs(
        &self,
        lane: Lane,
        except: &[CircuitSpec],
        most: usize,
    ) -> Result<Vec<Claim<JobLease>>> {
        let mut waiting = self.queue.waiting(lane);
        loop {
            let unleased = self.next_unleased(&mut waiting, except, most)?;
            if unleased.is_empty() {
                return Ok(Vec::new());
            }
            let claims = self.try_jobs(&unleased, lane.step)?;
            if !claims.is_empty() {
                return Ok(claims);
            }
        }
    }

    /// A lease that has lapsed counts as none.
    fn next_unleased(
        &self,
        waiting: &mut impl Iterator<Item = Result<Job>>,
        except: &[CircuitSpec],
        most: usize,
    ) -> Result<Vec<Uuid>> {
        let mut now = None;
        let mut unleased = Vec::new();
        while unleased.len() < most
            && let Some(job) = waiting.next().transpose()?
        {
            if except.contains(&job.spec.circuit) {
                continue;
            }
            if let Some(until) = job.job_lease.until {
                if now.is_none() {
                    now = Some(self.queue.now()?);
                }
                if Some(until) > now {
                    continue;
                }
            }
            unleased.push(job.id);
        }
        Ok(unleased)
    }

    /// Leaves out those for which another coordinator was quicker.
    fn try_jobs(&self, ids: &[Uuid], step: Step) -> Result<Vec<Claim<JobLease>>> {
        let changed = self.queue.change_each(ids, |job, now| {
            let lapsed = job.expire_job_lease(now, now);
            let lease_time = match job.spec.circuit.class() {
                Class::Normal => self.queue.lease_micros(),
                Class::Express => self.queue.lease_micros().min(EXPRESS_JOB_LEASE),
            };
            let fencing_token = job.take_job_lease(step, now + lease_time);
            (lapsed || fencing_token.is_some()).then_some(fencing_token)
        })?;
        let claims = changed.into_iter().filter_map(|(job, fencing_token)| {
            let lease = JobLease {
                job: job.id,
                fencing_token: fencing_token?,
            };
            Some(Claim { lease, job })
        });
        Ok(claims.collect())
    }

    fn claim_partition(&self, request: &Request) -> Result<Option<Claim<PartitionLease>>> {
        let lane = request.lane;
        let circuits = request
            .circuits
            .iter()
            .filter(|circuit| circuit.class() == lane.class);
        let indexes: Vec<_> = circuits.map(|circuit| lane.index_for(circuit)).collect();
        let loaded: Vec<_> = request
            .loaded
            .iter()
            .map(|circuit| lane.index_for(circuit))
            .collect();
        let mut passed = Vec::new();
        loop {
            let spread = self.spread.load(Relaxed);
            let wanted = spread + passed.len();
            let heads = Heads {
                ahead: ReadAhead::new(&**self.queue.store(), &indexes, wanted)?,
                queue: &self.queue,
                tiers: &self.tiers,
                lane,
                indexes: &indexes,
                loaded: &loaded,
                few: spread,
                passed: &passed,
            };
            let Some((tier, candidates)) = heads.next()? else {
                return Ok(None);
            };
            let count = candidates.len();
            let chosen = schedule::pick(candidates, spread, &mut rand::thread_rng());
            let Candidate { index, key, .. } = chosen.expect("there is at least one");
            let id = key.arrival.job;
            let tried = self.try_partition(id, request);
            let lost_race = matches!(tried, Ok(Tried::LostRace));
            let next_spread = schedule::next_spread(spread, count, lost_race);
            self.spread.store(next_spread, Relaxed);
            match tried {
                Ok(Tried::Claimed(claim)) => {
                    self.charge(tier, &claim.job);
                    return Ok(Some(*claim));
                }
                Ok(Tried::Expired) => {}
                Ok(Tried::LostRace | Tried::Unsuited) => passed.push(id),
                Ok(Tried::Quarantined) => return Ok(None),
                Err(error @ (Error::NoSuchJob(_) | Error::Store(StoreError::Unusable(_)))) => {
                    self.pass_over(index, &key, &error)?;
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// Counts one partition against its tenant's share. The claim stands even if the store has gone.
    fn charge(&self, tier: Tier, job: &Job) {
        if !self.tiers.shares(tier).is_contested() {
            return;
        }
        let tenant = &job.spec.tenant;
        let weight = self.queue.terms(tenant).unwrap_or_default().weight;
        let pace = self.queue.saved_pace().unwrap_or_default();
        let card_millis = pace.card_millis(&job.spec.circuit.circuit);
        self.tiers.shares(tier).charge(tenant, card_millis, weight);
    }

    fn try_partition(&self, id: Uuid, request: &Request) -> Result<Tried> {
        let mut outcome = Err(Tried::LostRace);
        let mut admitted = Vec::new();
        let changed = self.queue.change(id, |job, now| {
            if job.miss_deadline(now) {
                outcome = Err(Tried::Expired);
                return true;
            }
            outcome = self.choose(job, request);
            let Ok(lease) = outcome else {
                return false;
            };
            admitted.push(lease);
            // An assignment whose synth node has gone would never arrive.
            if job.expire(lease.partition, now, now) {
                outcome = Err(Tried::Expired);
                return true;
            }
            let event = request.event.clone();
            let lease_time = self.queue.lease_micros();
            job.apply(lease.partition, lease.fencing_token, event, now, lease_time)
        });
        // The quarantine counts each lease that was tried for, and another node may have won it.
        for lease in admitted {
            let job = changed.as_ref().ok().map(|(job, _)| job);
            let is_own =
                |job: &&Job| job.partitions[lease.partition].node(lease.role) == Some(&self.name);
            let quarantine = &self.queue.quarantine;
            quarantine.update(lease, job.filter(is_own), Instant::now());
        }
        let (job, applied) = changed?;
        Ok(match outcome {
            Ok(lease) if applied => Tried::Claimed(Box::new(Claim { lease, job })),
            Ok(_) => Tried::LostRace,
            Err(tried) => tried,
        })
    }

    /// The lease to take on one of a job's partitions, or why there is none.
    fn choose(&self, job: &Job, request: &Request) -> std::result::Result<PartitionLease, Tried> {
        let wanted = request.lane.step.takes();
        let mut waiting: Vec<_> = (0..job.partitions.len()).collect();
        waiting.retain(|&index| Some(job.partitions[index].stage.state()) == wanted);
        if waiting.is_empty() {
            return Err(Tried::LostRace);
        }
        let suits = |&index: &usize| (request.suits)(job, &job.partitions[index]);
        let partition = waiting.into_iter().find(suits).ok_or(Tried::Unsuited)?;
        let lease = PartitionLease {
            job: job.id,
            partition,
            role: request.role,
            fencing_token: job.partitions[partition].fencing_token,
        };
        if !self.queue.quarantine.admit(lease, job, Instant::now()) {
            return Err(Tried::Quarantined);
        }
        Ok(lease)
    }

    /// Something else has deleted or overwritten the job. It must not block the lane.
    fn pass_over(&self, index: &str, key: &LaneKey, error: &Error) -> Result<()> {
        let _in_span = job_span(key.arrival.job).entered();
        tracing::error!(%error, "passing over a job");
        let batch = Batch {
            unlist: vec![(index.into(), key.to_string())],
            ..Batch::default()
        };
        Ok(self.queue.store().commit(batch)?)
    }
}
