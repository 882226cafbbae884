//! Taking back lapsed work, failing jobs at their deadlines, and purging old jobs.

use proofyard_store::{Micros, decode};
use proofyard_types::Class;
use uuid::Uuid;

use crate::error::Result;
use crate::indexes::{DEADLINES, ENDED, LEASES, STOPPED};
use crate::job::Job;
use crate::lane::{Lane, Step};
use crate::queue::{PAGE, Queue};
use crate::records::{changes, content_key, job_key};
use crate::spans::{job_span, partition_span};

/// So that one purge is soon over.
const MAX_PURGED: usize = 1000;

impl Queue {
    /// The jobs of an index that is ordered by time, up to `by`.
    fn due(&self, index: &str, by: Micros) -> impl Iterator<Item = Result<Job>> {
        self.scan(index.into(), "", PAGE)
            .take_while(move |found| !found.as_ref().is_ok_and(|(key, _)| key.moment > by))
            .map(|found| found.map(|(_, job)| job))
    }

    /// Takes back the partitions whose leases end by `by`.
    pub fn expire_leases(&self, by: Micros) -> Result<()> {
        for job in self.due(LEASES, by) {
            let id = job?.id;
            let mut lapsed = Vec::new();
            self.try_change(id, |job, now| {
                lapsed = (0..job.partitions.len()).collect();
                lapsed.retain(|&partition| job.expire(partition, by, now));
                !lapsed.is_empty()
            })?;
            for partition in lapsed {
                let _in_span = partition_span(id, partition).entered();
                tracing::warn!("its lease ran out, so it is taken back");
            }
        }
        Ok(())
    }

    /// Fails the jobs whose stated deadlines have passed, which frees their work.
    pub fn expire_deadlines(&self) -> Result<()> {
        for job in self.due(DEADLINES, self.now()?) {
            if let Some(job) = self.try_change(job?.id, Job::miss_deadline)? {
                job_span(job.id).in_scope(|| tracing::warn!("its deadline passed"));
            }
        }
        Ok(())
    }

    /// Ends every lease, coordinators' too. It is for a store that no other process can be using.
    pub fn expire_all_leases(&self) -> Result<()> {
        self.expire_leases(Micros::MAX)?;
        for step in [Step::Verification, Step::Aggregation] {
            for class in Class::ALL {
                for job in self.waiting(Lane::new(step, class)) {
                    self.try_change(job?.id, |job, now| job.expire_job_lease(Micros::MAX, now))?;
                }
            }
        }
        Ok(())
    }

    /// Deletes jobs that ended by `by`, with all that belongs to them. Failed and cancelled ones go
    /// sooner, oldest first, while their inputs take more than `stopped_bytes`. While the store is
    /// full they lose their inputs.
    pub fn purge(&self, by: Micros, stopped_bytes: u64) -> Result<()> {
        for job in self.due(ENDED, by).take(MAX_PURGED) {
            self.delete(&job?)?;
        }
        let mut stopped = self.due(STOPPED, Micros::MAX).take(MAX_PURGED);
        while self.counters()?.stopped_bytes() > stopped_bytes
            && let Some(job) = stopped.next()
        {
            self.delete(&job?)?;
        }
        while self.counters()?.stopped_bytes() > 0
            && self.is_full()?
            && let Some(job) = stopped.next()
        {
            self.try_change(job?.id, |job, _| job.drop_inputs())?;
        }
        Ok(())
    }

    fn delete(&self, ended: &Job) -> Result<()> {
        let job_key = job_key(ended.id);
        let content_key = content_key(&ended.spec);
        let keys = [job_key.clone(), content_key.clone()];
        self.store().transact(&keys, &mut |found, _| {
            let Some(job) = decode::<Job>(&job_key, &found[0])? else {
                return Ok(None);
            };
            // It may have been retried meanwhile.
            if job.ending.is_none() || job.ending != ended.ending {
                return Ok(None);
            }
            let mut batch = changes(Some(&job), None);
            // A later job may have taken over the content.
            if decode::<Uuid>(&content_key, &found[1])? == Some(job.id) {
                batch.write.push((content_key.clone(), None));
            }
            Ok(Some(batch))
        })?;
        Ok(())
    }
}
