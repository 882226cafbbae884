//! A lease in the hands of a worker.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use backon::BlockingRetryable;
use proofyard_queue::{
    Claim, Error, Event, Job, JobLease, Lease, Outcome, PartitionLease, Queue, Result,
};
use proofyard_supervision::panic_text;
use proofyard_types::{CircuitSpec, Fault, FaultCode};
use tracing::Span;

use crate::heartbeat::{Command, HeartbeatLink};

/// Finished work is worth holding through a restart of the store.
const STORE_PATIENCE: Duration = Duration::from_secs(120);

/// A lease that the heartbeat renews while this lives.
///
/// A method that ends the lease also has the heartbeat forget it. If this is dropped before that,
/// the heartbeat hands the work back at no cost.
///
/// Dropping it never blocks. The methods that ask or tell the store do, and wait through an outage.
pub struct Held<L: Copy + Into<Lease>> {
    pub lease: L,
    /// As it was when the lease was taken.
    pub job: Job,
    /// The member's name.
    holder: String,
    queue: Queue,
    heartbeat: HeartbeatLink,
    /// The heartbeat has been told so, and need not be woken again.
    is_over: AtomicBool,
}

impl<L: Copy + Into<Lease>> Held<L> {
    pub(crate) fn new(
        claim: Claim<L>,
        holder: String,
        queue: Queue,
        heartbeat: HeartbeatLink,
    ) -> Self {
        heartbeat.defer(Command::Hold(claim.lease.into()));
        Self {
            lease: claim.lease,
            job: claim.job,
            holder,
            queue,
            heartbeat,
            is_over: AtomicBool::new(false),
        }
    }

    /// The job's circuit.
    pub fn circuit(&self) -> &CircuitSpec {
        &self.job.spec.circuit
    }

    /// Each thread that works on it enters this first.
    pub fn span(&self) -> Span {
        self.lease.into().span()
    }

    /// The fault, saying on which node it arose.
    pub fn here(&self, fault: Fault) -> Fault {
        Fault::new(fault.code, format!("on {}, {}", self.holder, fault.detail))
    }

    /// Repeats a call while the store is away. `None` if it stays away, or cannot be used.
    pub fn with_retry<T>(&self, call: impl Fn(&Queue) -> Result<T>) -> Option<T> {
        let outcome = (|| call(&self.queue))
            .retry(proofyard_store::backoff().with_total_delay(Some(STORE_PATIENCE)))
            .when(Error::is_outage)
            .call();
        outcome
            .inspect_err(|error| tracing::warn!(%error, "giving up on the store"))
            .ok()
    }

    /// Hands the work back at the cost of an attempt.
    pub fn fail(&self, fault: Fault) {
        tracing::warn!(cause = ?fault.detail, "the attempt failed");
        let failed = self.with_retry(|queue| queue.fail(self.lease.into(), fault.clone()));
        if failed.is_some() {
            self.forget();
        }
    }

    /// A panic in `work` costs an attempt, so that work which always panics ends.
    /// The panic then goes on.
    pub fn failing_on_panic<T>(&self, work: impl FnOnce() -> T) -> T {
        catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
            let detail = format!("internal error: {}", panic_text(&*panic));
            self.fail(self.here(Fault::new(FaultCode::Internal, detail)));
            resume_unwind(panic)
        })
    }

    /// Says that the lease is over, which saves trying to hand it back.
    pub fn forget(&self) {
        self.is_over.store(true, Relaxed);
        self.heartbeat.defer(Command::Forget(self.lease.into()));
    }
}

impl Held<PartitionLease> {
    /// Returns false if the lease was lost, or the store stayed away too long.
    pub fn report(&self, event: &Event) -> bool {
        let Some(Some(job)) = self.with_retry(|queue| queue.report(self.lease, event)) else {
            return false;
        };
        if !self.lease.is_held_in(&job) {
            self.forget();
        }
        true
    }

    /// Leaves the partition to others, at no cost.
    pub fn decline(&self, fault: Fault) {
        tracing::warn!(cause = ?fault.detail, "leaving it to others");
        self.report(&Event::Decline(self.lease.role, fault));
    }

    /// Fails the whole job.
    pub fn abort(&self, fault: Fault) {
        tracing::error!(cause = ?fault.detail, "the job cannot be proved");
        self.report(&Event::Abort(self.lease.role, fault));
    }

    /// Asks the store once. One that cannot be reached does not count as a loss.
    pub fn is_lost(&self) -> bool {
        matches!(self.queue.partition(self.lease), Ok(None))
    }
}

impl Held<JobLease> {
    /// Ends the lease. Returns the job as that left it, unless the lease was lost or the store
    /// stayed away too long.
    pub fn finish(&self, outcome: &Outcome) -> Option<Job> {
        let job = self.with_retry(|queue| queue.finish(self.lease, outcome))?;
        self.forget();
        job
    }
}

impl<L: Copy + Into<Lease>> Drop for Held<L> {
    fn drop(&mut self) {
        if !self.is_over.load(Relaxed) {
            self.heartbeat
                .mailbox
                .do_send(Command::Release(self.lease.into()));
        }
    }
}
