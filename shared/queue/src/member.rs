//! A worker's membership: its record, its claims, and the heartbeat that keeps both alive.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use uuid::Uuid;

use crate::node::{peak_memory, process_name};
use crate::{Error, Event, Fault, Lane, Micros, Node, Queue, Result, Role, Spec, Stage, Status, Ticket};

/// The longest between heartbeats, which also tell others of new parameter files.
const MAX_BEAT: Duration = Duration::from_secs(2);
const RETRY_PAUSE: Duration = Duration::from_millis(500);
/// Finished work is worth holding through a restart of the store.
const REPORT_PATIENCE: Duration = Duration::from_secs(120);

type Attempt = (Uuid, usize, u64);

pub struct Member {
    queue: Queue,
    name: String,
    role: Role,
    status: Box<dyn Fn() -> Status + Send + Sync>,
    held: Mutex<HashSet<Attempt>>,
    left: AtomicBool,
    /// What was last announced. Held while announcing, so that a late heartbeat cannot follow `leave`.
    announced: Mutex<Option<Vec<String>>>,
}

impl Member {
    /// The heartbeat has a thread of its own, so leases hold however busy the workers are.
    pub fn join(queue: Queue, role: Role, status: impl Fn() -> Status + Send + Sync + 'static) -> Result<Arc<Self>> {
        let prefix = if role == Role::Gpu { "gpu" } else { "synth" };
        let name = format!("{prefix}-{}-{:04x}", process_name(), rand::random::<u16>());
        let (held, left, announced) = Default::default();
        let member = Arc::new(Self { queue, name, role, status: Box::new(status), held, left, announced });
        member.announce()?;
        let (weak, beat) = (Arc::downgrade(&member), (member.queue.lease() / 4).min(MAX_BEAT));
        std::thread::spawn(move || {
            loop {
                std::thread::sleep(beat);
                let Some(member) = weak.upgrade().filter(|member| !member.has_left()) else { break };
                if let Err(error) = member.announce().and_then(|()| member.send_to_all(&Event::Renew(role))) {
                    tracing::warn!(%error, "heartbeat failed");
                }
            }
        });
        Ok(member)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn queue(&self) -> &Queue {
        &self.queue
    }

    pub fn has_left(&self) -> bool {
        self.left.load(Relaxed)
    }

    /// Publishes the node's status now, ahead of the next heartbeat.
    pub fn announce(&self) -> Result<()> {
        let mut announced = self.announced.lock();
        if self.has_left() {
            return Ok(());
        }
        let (status, alive_until) = ((self.status)(), self.queue.now()? + self.queue.lease().as_micros() as Micros);
        let quiet = announced.replace(status.circuits.clone()).as_ref() == Some(&status.circuits);
        let node = Node {
            name: self.name.clone(),
            role: self.role,
            process: process_name(),
            peak_memory: peak_memory(),
            alive_until,
            status,
        };
        self.queue.put_node(&node, quiet)
    }

    fn send_to_all(&self, event: &Event) -> Result<()> {
        let held = self.held.lock().clone();
        held.into_iter()
            .try_for_each(|(job, partition, token)| self.queue.apply(job, partition, token, event).map(drop))
    }

    /// Stops claiming, and hands back all claims at no cost to their jobs.
    pub fn leave(&self) {
        let _announcing = self.announced.lock();
        self.left.store(true, Relaxed);
        if let Err(error) =
            self.queue.remove_node(&self.name).and_then(|()| self.send_to_all(&Event::Release(self.role)))
        {
            tracing::warn!(%error, "cannot hand work back; its leases will run out");
        }
        self.queue.changes().raise();
    }

    /// Repeats `look` whenever the store changes, until it finds something or this member leaves.
    pub fn wait_for<T>(&self, mut look: impl FnMut() -> Result<Option<T>>) -> Option<T> {
        while !self.has_left() {
            let seen = self.queue.changes().count();
            match look() {
                Ok(Some(found)) => return Some(found),
                Ok(None) => self.queue.changes().wait_past(seen),
                Err(error) => {
                    tracing::warn!(%error, "waiting for the store");
                    std::thread::sleep(2 * RETRY_PAUSE);
                }
            }
        }
        None
    }

    /// The first queued partition of a job that `accept` takes.
    pub fn claim_synthesis(self: &Arc<Self>, accept: impl Fn(&Spec) -> bool) -> Result<Option<Claim>> {
        self.claim(Lane::Synthesis, accept, &Event::ClaimSynthesis { node: self.name.clone() })
    }

    /// The first synthesised partition of a job that `accept` takes. Its synth node then reads the ticket.
    pub fn claim_ticket(
        self: &Arc<Self>,
        accept: impl Fn(&Spec) -> bool,
        device: u32,
        ticket: Ticket,
    ) -> Result<Option<Claim>> {
        self.claim(Lane::Tickets, accept, &Event::ClaimTicket { node: self.name.clone(), device, ticket })
    }

    fn claim(self: &Arc<Self>, lane: Lane, accept: impl Fn(&Spec) -> bool, event: &Event) -> Result<Option<Claim>> {
        for job in self.queue.jobs(lane)? {
            let job = job?;
            if !accept(&job.spec) {
                continue;
            }
            for (index, partition) in
                job.partitions.iter().enumerate().filter(|(_, partition)| lane.holds(&partition.stage))
            {
                if self.queue.apply(job.id, index, partition.token, event)? {
                    self.held.lock().insert((job.id, index, partition.token));
                    let claim = Claim {
                        job: job.id,
                        partition: index,
                        spec: job.spec,
                        token: partition.token,
                        member: self.clone(),
                    };
                    return Ok(Some(claim).filter(|_| !self.has_left()));
                }
            }
        }
        Ok(None)
    }
}

/// One attempt at a partition. It is renewed while it lives, and handed back if it is dropped unfinished.
pub struct Claim {
    pub job: Uuid,
    pub partition: usize,
    pub spec: Spec,
    token: u64,
    member: Arc<Member>,
}

impl Claim {
    /// Returns false if the claim was lost, or the store stayed away too long.
    pub fn report(&self, event: Event) -> bool {
        let started = Instant::now();
        loop {
            match self.member.queue.apply(self.job, self.partition, self.token, &event) {
                Ok(applied) => return applied,
                Err(Error::Store(_)) if started.elapsed() < REPORT_PATIENCE && !self.member.has_left() => {
                    std::thread::sleep(RETRY_PAUSE)
                }
                Err(error) => {
                    tracing::warn!(%error, job = %self.job, self.partition, "cannot report");
                    return false;
                }
            }
        }
    }

    /// Costs the partition an attempt.
    pub fn fail(&self, fault: Fault) {
        tracing::warn!(job = %self.job, partition = self.partition, cause = ?fault.detail, "the attempt failed");
        self.report(Event::Fail(self.member.role, fault));
    }

    /// Fails the whole job.
    pub fn abort(&self, fault: Fault) {
        tracing::error!(job = %self.job, partition = self.partition, cause = ?fault.detail, "the job cannot be proved");
        self.report(Event::Abort(self.member.role, fault));
    }

    /// The partition's stage, or `None` once this member has no lease on it.
    pub fn stage(&self) -> Result<Option<Stage>> {
        let partition = match self.member.queue.job(self.job) {
            Err(Error::NoSuchJob(_)) => return Ok(None),
            job => job?.partitions.swap_remove(self.partition),
        };
        Ok((partition.token == self.token && partition.stage.is_leased_to(self.member.role)).then_some(partition.stage))
    }

    /// A store that cannot be reached does not count as a loss.
    pub fn is_lost(&self) -> bool {
        self.member.has_left() || matches!(self.stage(), Ok(None))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.member.held.lock().remove(&(self.job, self.partition, self.token));
        // Stale after a finished attempt. If the store is away, the lease runs out instead.
        let _ = self.member.queue.apply(self.job, self.partition, self.token, &Event::Release(self.member.role));
    }
}
