//! Keeps a partition that may be killing its nodes apart from other jobs' work.
//!
//! When a process dies, every partition in it loses an attempt, and nothing says which was the
//! cause. So one that has failed twice is a suspect, and has its process to its own job. A killer
//! then uses up its attempts alone.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use proofyard_types::Role;

use crate::job::{Job, Stage};
use crate::lease::PartitionLease;

/// After a single failure nobody is kept apart, so an ordinary crash slows nothing.
const SUSPECT_FAILURES: u32 = 2;
/// A suspect that was turned away is back within this, since idle nodes look once a second.
const RESERVATION: Duration = Duration::from_millis(2500);

/// The partitions that one process is working on.
pub struct Quarantine {
    lease_time: Duration,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    at_work: HashMap<PartitionLease, Work>,
    /// Until then only suspects are let in, so that a busy process empties for one.
    reserved_until: Option<Instant>,
}

struct Work {
    is_suspect: bool,
    last_seen: Instant,
}

impl Quarantine {
    pub fn new(lease_time: Duration) -> Self {
        Self {
            lease_time,
            state: Mutex::default(),
        }
    }

    /// Returns whether work under this lease may begin, and counts it if so.
    pub fn admit(&self, lease: PartitionLease, job: &Job, now: Instant) -> bool {
        let is_suspect = job.partitions[lease.partition].failures.count >= SUSPECT_FAILURES;
        // It is due within seconds, and soon over.
        if job.spec.circuit.express && !is_suspect {
            return true;
        }
        let mut state = self.state.lock();
        // A lease can end unseen, while the store is away.
        state
            .at_work
            .retain(|_, work| now < work.last_seen + 2 * self.lease_time);
        let mut others = state.at_work.iter().filter(|(held, _)| held.job != job.id);
        if is_suspect {
            let is_alone = others.next().is_none();
            state.reserved_until = (!is_alone).then(|| now + RESERVATION);
            if !is_alone {
                return false;
            }
        } else if others.any(|(_, work)| work.is_suspect) || Some(now) < state.reserved_until {
            return false;
        }
        let work = Work {
            is_suspect,
            last_seen: now,
        };
        state.at_work.insert(lease, work);
        true
    }

    /// Notes how a lease stands: `job` is its record, or `None` if the lease is over.
    pub fn update(&self, lease: PartitionLease, job: Option<&Job>, now: Instant) {
        let mut state = self.state.lock();
        if !job.is_some_and(|job| is_at_work(lease, job)) {
            state.at_work.remove(&lease);
        } else if let Some(work) = state.at_work.get_mut(&lease) {
            work.last_seen = now;
        }
    }
}

/// An assignment that only waits in an outbox neither kills a node nor pays for its death.
fn is_at_work(lease: PartitionLease, job: &Job) -> bool {
    let stage = &job.partitions[lease.partition].stage;
    let is_waiting = lease.role == Role::Synth && !matches!(stage, Stage::Synthesizing { .. });
    lease.is_held_in(job) && !is_waiting
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::job::Spec;

    const LEASE: Duration = Duration::from_secs(10);

    fn failed(count: u32) -> Job {
        let mut job = Job::new(Spec::default(), 1, 0);
        job.partitions[0].failures.count = count;
        job
    }

    fn lease(job: &Job) -> PartitionLease {
        PartitionLease {
            job: job.id,
            partition: 0,
            role: Role::Gpu,
            fencing_token: 0,
        }
    }

    #[test]
    fn a_busy_process_empties_for_a_suspect_which_then_has_it_alone() {
        let quarantine = Quarantine::new(LEASE);
        let now = Instant::now();
        let admit = |job: &Job| quarantine.admit(lease(job), job, now);
        let end = |job: &Job| quarantine.update(lease(job), None, now);
        let running = [failed(0), failed(1)];
        let suspect = failed(2);
        let mut express = failed(1);
        express.spec.circuit.express = true;

        assert!(running.iter().all(admit));
        assert!(!admit(&suspect));
        assert!(!admit(&failed(0)), "the process is reserved");
        running.iter().for_each(end);
        assert!(admit(&suspect));
        assert!(!admit(&failed(0)));
        assert!(admit(&express));
        end(&suspect);
        assert!(admit(&failed(0)));
    }

    #[test]
    fn neither_a_reservation_nor_a_forgotten_lease_lasts() {
        let quarantine = Quarantine::new(LEASE);
        let start = Instant::now();
        let admit = |job: Job, after| quarantine.admit(lease(&job), &job, start + after);
        assert!(admit(failed(0), Duration::ZERO));
        assert!(!admit(failed(2), Duration::ZERO));
        assert!(admit(failed(0), RESERVATION));
        assert!(admit(failed(2), RESERVATION + 2 * LEASE));
    }
}
