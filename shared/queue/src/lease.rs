//! A lease is the right to do one step. It lapses unless it is renewed, and its fencing token makes
//! whatever a former holder reports count for nothing.

use std::time::Instant;

use proofyard_types::{Fault, Role};
use tracing::Span;
use uuid::Uuid;

use crate::error::Result;
use crate::job::{Job, Partition};
use crate::machine::{Event, Outcome};
use crate::queue::Queue;
use crate::spans::{job_span, partition_span};

/// A node's lease on one partition, to synthesise it or to prove it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PartitionLease {
    pub job: Uuid,
    pub partition: usize,
    pub role: Role,
    pub fencing_token: u64,
}

/// A coordinator's lease on one job, to verify its waiting proofs or to aggregate them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct JobLease {
    pub job: Uuid,
    pub fencing_token: u64,
}

/// A lease for any of the four steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lease {
    Partition(PartitionLease),
    Job(JobLease),
}

impl PartitionLease {
    /// Whether it still lasts in that version of its job.
    pub fn is_held_in(self, job: &Job) -> bool {
        let partition = &job.partitions[self.partition];
        partition.fencing_token == self.fencing_token && partition.stage.is_leased_to(self.role)
    }
}

impl From<PartitionLease> for Lease {
    fn from(lease: PartitionLease) -> Self {
        Self::Partition(lease)
    }
}

impl From<JobLease> for Lease {
    fn from(lease: JobLease) -> Self {
        Self::Job(lease)
    }
}

impl Lease {
    /// Each thread that works on it enters this first.
    pub fn span(self) -> Span {
        match self {
            Self::Partition(lease) => partition_span(lease.job, lease.partition),
            Self::Job(lease) => job_span(lease.job),
        }
    }
}

/// Each change returns the job as it left it, or `None` if the lease was over.
impl Queue {
    /// Tells what has happened to a partition.
    pub fn report(&self, lease: PartitionLease, event: &Event) -> Result<Option<Job>> {
        let job = self.try_change(lease.job, |job, now| {
            job.apply(
                lease.partition,
                lease.fencing_token,
                event.clone(),
                now,
                self.lease_micros(),
            )
        })?;
        self.quarantine.update(lease, job.as_ref(), Instant::now());
        Ok(job)
    }

    /// Ends a lease on a job, with all its results in one write.
    pub fn finish(&self, lease: JobLease, outcome: &Outcome) -> Result<Option<Job>> {
        self.try_change(lease.job, |job, now| {
            job.end_job_lease(lease.fencing_token, outcome.clone(), now)
        })
    }

    pub fn renew(&self, lease: Lease) -> Result<Option<Job>> {
        match lease {
            Lease::Partition(lease) => self.report(lease, &Event::Renew(lease.role)),
            Lease::Job(lease) => self.try_change(lease.job, |job, now| {
                job.renew_job_lease(lease.fencing_token, now + self.lease_micros())
            }),
        }
    }

    /// Hands the work back at no cost.
    pub fn release(&self, lease: Lease) -> Result<Option<Job>> {
        match lease {
            Lease::Partition(lease) => self.report(lease, &Event::Release(lease.role)),
            Lease::Job(lease) => self.finish(lease, &Outcome::Released),
        }
    }

    /// Hands the work back at the cost of an attempt.
    pub fn fail(&self, lease: Lease, fault: Fault) -> Result<Option<Job>> {
        match lease {
            Lease::Partition(lease) => self.report(lease, &Event::Fail(lease.role, fault)),
            Lease::Job(lease) => self.finish(lease, &Outcome::Failed(fault)),
        }
    }

    /// The partition, while the lease lasts.
    pub fn partition(&self, lease: PartitionLease) -> Result<Option<Partition>> {
        let job = self
            .find_job(lease.job)?
            .filter(|job| lease.is_held_in(job));
        Ok(job.map(|mut job| job.partitions.swap_remove(lease.partition)))
    }
}
