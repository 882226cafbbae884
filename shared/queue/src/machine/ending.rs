//! The transitions that a user asks for, and the end of a job.

use proofyard_store::Micros;
use proofyard_types::{Fault, FaultCode, PartitionState};

use crate::job::{Ending, Failures, Job, Partition, Spec, Stage};

impl Partition {
    /// Ends its attempt, and with it any lease.
    pub(super) fn requeue(&mut self, now: Micros) {
        self.stage = Stage::Queued;
        self.stage_since = now;
        self.fencing_token += 1;
    }
}

impl Job {
    /// Verified partitions are kept, for a retry.
    pub(super) fn end(&mut self, ending: Ending, now: Micros) {
        for partition in self.unverified() {
            partition.requeue(now);
        }
        self.job_lease.until = None;
        if self.spec.has_users_witness {
            self.input_bytes = 0;
        }
        self.ending = Some((ending, now));
    }

    fn unverified(&mut self) -> impl Iterator<Item = &mut Partition> {
        self.partitions
            .iter_mut()
            .filter(|partition| partition.stage.state() != PartitionState::Done)
    }

    /// Its content has been sent again. Applies if that raises its priority or puts off its deadline.
    pub fn join(&mut self, again: &Spec) -> bool {
        let priority = self.spec.priority.max(again.priority);
        let due = self.spec.due.later(again.due);
        if self.ending.is_some() || (priority, due) == (self.spec.priority, self.spec.due) {
            return false;
        }
        self.spec.priority = priority;
        self.spec.due = due;
        true
    }

    /// Applies to an unfinished job whose stated deadline has passed.
    pub fn miss_deadline(&mut self, now: Micros) -> bool {
        if self.ending.is_some() || !self.spec.is_past_deadline(now) {
            return false;
        }
        let detail = "its deadline passed before it was done";
        let fault = Fault::new(FaultCode::DeadlinePassed, detail);
        self.end(Ending::Failed(fault), now);
        true
    }

    /// Applies to an unfinished job.
    pub fn cancel(&mut self, now: Micros) -> bool {
        if self.ending.is_some() {
            return false;
        }
        self.end(Ending::Cancelled, now);
        true
    }

    /// Whether it has failed or been cancelled.
    pub fn is_stopped(&self) -> bool {
        matches!(
            self.ending,
            Some((Ending::Failed(_) | Ending::Cancelled, _))
        )
    }

    /// Applies to a stopped job that still has its inputs. A retry of it then fails.
    pub(crate) fn drop_inputs(&mut self) -> bool {
        if !self.is_stopped() || self.input_bytes == 0 {
            return false;
        }
        self.input_bytes = 0;
        true
    }

    /// Applies to a stopped job, which gets all its attempts anew.
    pub fn retry(&mut self, now: Micros) -> bool {
        if !self.is_stopped() {
            return false;
        }
        self.ending = None;
        // It would only fail again.
        if self.spec.is_past_deadline(now) {
            self.spec.due.deadline = None;
        }
        self.job_lease.failures = 0;
        for partition in self.unverified() {
            partition.attempts = 0;
            partition.failures = Failures::default();
            partition.stage_since = now;
        }
        true
    }
}
