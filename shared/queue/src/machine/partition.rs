//! One partition's way from the queue to a verified proof.
//!
//! ```text
//! queued → synthesizing → ready → fetching → proving → verifying → done
//!    ↑──────── failed attempt, lapsed lease, or work handed back ───┘
//! ```

use proofyard_store::Micros;
use proofyard_types::{Fault, FaultCode, Role, Timing};

use crate::job::{Destination, Ending, Job, Partition, Report, Stage};

/// A partition that fails this often fails its job, so that one which kills workers cannot go round
/// for ever.
pub const MAX_ATTEMPTS: u32 = 5;

/// What can happen to a partition.
#[derive(Clone, Debug)]
pub enum Event {
    /// Starts an attempt.
    ClaimSynthesis {
        node: String,
    },
    Synthesized {
        /// See [`Partition::takers`].
        takers: Vec<String>,
    },
    ClaimProving {
        node: String,
        device: u32,
        destination: Destination,
    },
    /// The assignment has reached the GPU worker, which ends the synth node's lease.
    Received,
    Proved {
        proof: Vec<u8>,
        report: Report,
    },
    Verified,
    /// The proof did not verify, which costs an attempt.
    Rejected(Fault),
    Renew(Role),
    /// Hands the work back at no cost.
    Release(Role),
    /// The same, with the reason why this node cannot do it.
    Decline(Role, Fault),
    /// Costs an attempt.
    Fail(Role, Fault),
    /// Fails the job: another attempt would end the same way.
    Abort(Role, Fault),
    /// Ends the attempt if a lease ran out by this time.
    Expire {
        by: Micros,
    },
}

impl Partition {
    /// Moves on, and notes the time spent in the stage that ends.
    fn advance(&mut self, stage: Stage, ended: Timing, now: Micros) {
        let spent = now.saturating_sub(self.stage_since);
        self.report.timings.set(ended, spent as f64 / 1e3);
        self.stage = stage;
        self.stage_since = now;
    }

    fn begin_attempt(&mut self, synth_node: String) {
        self.attempts += 1;
        self.synth_node = Some(synth_node);
        self.gpu_node = None;
        self.device = None;
        self.takers.clear();
        self.report = Report::default();
    }

    /// Notes a failure that may be the fault of the nodes in these roles.
    fn blame(&mut self, roles: &[Role]) {
        if self.failures.is_empty() {
            self.failures.since = self.stage_since;
        }
        self.failures.count += 1;
        for &role in roles {
            let node = self.node(role).cloned();
            self.failures.nodes.extend(node);
        }
    }

    fn hand_back(&mut self, now: Micros) {
        self.attempts -= 1;
        self.requeue(now);
    }

    /// The role must hold a lease.
    fn renew(&mut self, role: Role, lease_end: Micros) {
        match (&mut self.stage, role) {
            (Stage::Fetching { synth_until, .. }, Role::Synth) => *synth_until = lease_end,
            (Stage::Fetching { gpu_until, .. }, Role::Gpu) => *gpu_until = lease_end,
            (
                Stage::Synthesizing { until } | Stage::Ready { until } | Stage::Proving { until },
                _,
            ) => *until = lease_end,
            (Stage::Queued | Stage::Verifying { .. } | Stage::Done { .. }, _) => {}
        }
    }
}

impl Job {
    /// An event is stale if its token is not the partition's, or the stage has moved on.
    /// New leases last `lease_time`.
    pub fn apply(
        &mut self,
        index: usize,
        fencing_token: u64,
        event: Event,
        now: Micros,
        lease_time: Micros,
    ) -> bool {
        let Some(partition) = self.partitions.get_mut(index) else {
            return false;
        };
        if partition.fencing_token != fencing_token || self.ending.is_some() {
            return false;
        }
        let until = now + lease_time;
        match (event, partition.stage.clone()) {
            (Event::ClaimSynthesis { node }, Stage::Queued) => {
                partition.begin_attempt(node);
                partition.advance(Stage::Synthesizing { until }, Timing::Queue, now);
            }
            (Event::Synthesized { takers }, Stage::Synthesizing { .. }) => {
                partition.takers = takers;
                partition.advance(Stage::Ready { until }, Timing::Synthesis, now);
            }
            (
                Event::ClaimProving {
                    node,
                    device,
                    destination,
                },
                Stage::Ready { until: synth_until },
            ) => {
                partition.gpu_node = Some(node);
                partition.device = Some(device);
                let fetching = Stage::Fetching {
                    synth_until,
                    gpu_until: until,
                    destination,
                };
                partition.advance(fetching, Timing::Ready, now);
            }
            (Event::Received, Stage::Fetching { .. }) => {
                partition.advance(Stage::Proving { until }, Timing::Transfer, now);
            }
            (Event::Proved { proof, report }, Stage::Proving { .. }) => {
                partition.report.timings.merge(report.timings);
                partition.report.kernel_phases = report.kernel_phases;
                partition.advance(Stage::Verifying { proof }, Timing::Proving, now);
            }
            (Event::Verified, Stage::Verifying { proof }) => {
                partition.advance(Stage::Done { proof }, Timing::Verify, now);
                if !self.spec.aggregated && self.partition_proofs().is_some() {
                    self.end(Ending::Done, now);
                }
            }
            (Event::Rejected(fault), Stage::Verifying { .. }) => {
                self.fail_attempt(index, &Role::ALL, fault, now)
            }
            (Event::Renew(role), stage) if stage.is_leased_to(role) => partition.renew(role, until),
            (Event::Release(role), stage) if stage.is_leased_to(role) => partition.hand_back(now),
            (Event::Decline(role, fault), stage) if stage.is_leased_to(role) => {
                partition.last_fault = Some(fault);
                partition.hand_back(now);
            }
            (Event::Fail(role, fault), stage) if stage.is_leased_to(role) => {
                // It is the GPU node that finds a broken witness.
                let culprit = match fault.code {
                    FaultCode::UnsatisfiedWitness => Role::Synth,
                    _ => role,
                };
                self.fail_attempt(index, &[culprit], fault, now)
            }
            (Event::Abort(role, fault), stage) if stage.is_leased_to(role) => {
                self.end(Ending::Failed(fault), now)
            }
            (Event::Expire { by }, _) => return self.expire(index, by, now),
            _ => return false,
        }
        true
    }

    /// Ends the partition's attempt if a lease on it ran out by `by`.
    pub(crate) fn expire(&mut self, index: usize, by: Micros, now: Micros) -> bool {
        let partition = &mut self.partitions[index];
        let has_lapsed = |role: &Role| {
            partition
                .stage
                .lease_end(*role)
                .is_some_and(|until| until <= by)
        };
        let Some(role) = Role::ALL.into_iter().find(has_lapsed) else {
            return false;
        };
        // No work was being done on it, so it cannot be what stopped the node.
        if role == Role::Synth && !matches!(partition.stage, Stage::Synthesizing { .. }) {
            partition.hand_back(now);
            return true;
        }
        let node = partition.node(role).cloned().unwrap_or_default();
        let fault = Fault::new(FaultCode::NodeLost, format!("{node} stopped answering"));
        self.fail_attempt(index, &[role], fault, now);
        true
    }

    fn fail_attempt(&mut self, index: usize, culprits: &[Role], fault: Fault, now: Micros) {
        let partition = &mut self.partitions[index];
        partition.blame(culprits);
        partition.last_fault = Some(fault.clone());
        partition.requeue(now);
        if partition.attempts >= MAX_ATTEMPTS {
            let detail = format!(
                "partition {index} failed {MAX_ATTEMPTS} times, last because {}",
                fault.detail
            );
            self.end(Ending::Failed(Fault::new(fault.code, detail)), now);
        }
    }
}
