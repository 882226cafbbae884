//! What a job must pass to be queued: its deadline, the backlog's limit and its tenant's quota.

use bytesize::ByteSize;
use parking_lot::MutexGuard;
use proofyard_types::Class;

use crate::counters::Counters;
use crate::error::{Error, Result};
use crate::job::Spec;
use crate::queue::Queue;

/// A tenant that has under one in so many of the unfinished jobs is not why the backlog is full.
const MODEST_SHARE: u64 = 4;

/// Limits on unfinished jobs and their inputs.
/// Jobs that arrive together may pass them by that many.
#[derive(Clone, Copy, Debug)]
pub struct Backlog {
    pub jobs: u64,
    pub bytes: u64,
}

impl Backlog {
    /// The last job may pass the limit on bytes, so that none is too large for an empty queue.
    fn check(self, jobs: u64, bytes: u64) -> Result<()> {
        if jobs >= self.jobs {
            return Err(Error::Full(format!("{} unfinished jobs", self.jobs)));
        }
        if bytes >= self.bytes {
            return Err(Error::Full(format!("{} of input", ByteSize(self.bytes))));
        }
        Ok(())
    }

    fn and_a_half(self) -> Self {
        Self {
            jobs: self.jobs.saturating_add(self.jobs.div_ceil(2)),
            bytes: self.bytes.saturating_add(self.bytes.div_ceil(2)),
        }
    }
}

impl Queue {
    pub(crate) fn check_deadline(&self, spec: &Spec) -> Result<()> {
        if let Some(deadline) = spec.due.deadline
            && let now = self.now()?
            && spec.is_past_deadline(now)
        {
            return Err(Error::DeadlinePassed {
                deadline_ms: deadline / 1000,
                now_ms: now / 1000,
            });
        }
        Ok(())
    }

    pub(crate) fn check_backlog(
        &self,
        counters: &Counters,
        spec: &Spec,
        limit: Backlog,
    ) -> Result<()> {
        // Other work must not shut out an express job.
        // Those are small, so their number bounds their bytes.
        let class = spec.circuit.class();
        let (jobs, bytes) = match class {
            Class::Normal => (counters.unfinished_from(0), counters.unfinished_bytes()),
            Class::Express => (counters.unfinished_of_kind(&spec.kind), 0),
        };
        let Err(full) = limit.check(jobs, bytes) else {
            return Ok(());
        };
        // Nor must one tenant shut out the others.
        let mut own = self.count_unfinished(&spec.tenant, Class::Express)?;
        if class == Class::Normal {
            own += self.count_unfinished(&spec.tenant, Class::Normal)?;
        }
        if own * MODEST_SHARE < jobs {
            return limit.and_a_half().check(jobs, bytes);
        }
        Err(full)
    }

    /// Hold what it returns until the job is queued.
    pub(crate) fn check_quota(&self, spec: &Spec) -> Result<Option<MutexGuard<'_, ()>>> {
        if !spec.is_bulk() {
            return Ok(None);
        }
        let Some(max_jobs) = self.terms(&spec.tenant)?.max_jobs else {
            return Ok(None);
        };
        let turn = self.quota_check.lock();
        if self.count_unfinished_bulk(&spec.tenant)? >= max_jobs {
            return Err(Error::OverQuota(max_jobs));
        }
        Ok(Some(turn))
    }
}
