//! Taking a job in: once for each content, and only while there is room.

use proofyard_store::{Batch, Error as StoreError, decode, encode};
use proofyard_types::Class;
use uuid::Uuid;

use crate::error::{Error, Result};
use crate::job::{Job, Spec};
use crate::limits::Backlog;
use crate::queue::Queue;
use crate::records::{changes, content_key, input_key, job_key, statement_key};
use crate::spans::job_span;

/// How full a new job may make the store, in percent. Other jobs must not shut out an express one.
fn fill_limit(class: Class) -> u64 {
    match class {
        Class::Normal => 80,
        Class::Express => 90,
    }
}

/// So many express jobs are taken however full the store is. They are small, and soon done.
const EXPRESS_RESERVE: u64 = 16;

/// A job that has been checked and cut into partitions.
pub struct Submission {
    pub spec: Spec,
    pub partitions: Vec<PartitionBlobs>,
}

/// What the store keeps for one partition until its job is done. The queue does not look inside.
pub struct PartitionBlobs {
    /// See [`Queue::input`].
    pub input: Vec<u8>,
    /// See [`Queue::statement`].
    pub statement: Vec<u8>,
}

impl Submission {
    /// What its blobs take.
    pub fn bytes(&self) -> u64 {
        let sizes = self
            .partitions
            .iter()
            .map(|blobs| blobs.input.len() + blobs.statement.len());
        sizes.sum::<usize>() as u64
    }

    /// All that a new job writes.
    fn batch(&self, job: &Job) -> Batch {
        let mut batch = changes(None, Some(job));
        batch
            .write
            .push((content_key(&job.spec), Some(encode(&job.id))));
        for (partition, blobs) in self.partitions.iter().enumerate() {
            batch
                .write
                .push((input_key(job, partition), Some(blobs.input.clone())));
            batch.write.push((
                statement_key(job.id, partition),
                Some(blobs.statement.clone()),
            ));
        }
        batch
    }
}

impl Queue {
    /// Returns the job that already has this content, at the higher of the two priorities and the
    /// later of the two deadlines, unless that one failed or was cancelled.
    pub fn submit(&self, submission: &Submission, limit: Backlog) -> Result<Job> {
        let spec = &submission.spec;
        self.check_deadline(spec)?;
        loop {
            let earlier = self.store().record::<Uuid>(&content_key(spec))?;
            if let Some(id) = earlier
                && let Some(job) = self.join_job(id, spec)?
            {
                return Ok(job);
            }
            let counters = self.counters()?;
            self.check_backlog(&counters, spec, limit)?;
            let _quota_check = self.check_quota(spec)?;
            if !spec.circuit.express || counters.unfinished_of_kind(&spec.kind) >= EXPRESS_RESERVE {
                self.store()
                    .check_room(submission.bytes(), fill_limit(spec.circuit.class()))?;
            }
            if let Some(job) = self.create(submission, earlier)? {
                return Ok(job);
            }
        }
    }

    /// `None` if the job has stopped or is gone.
    fn join_job(&self, id: Uuid, again: &Spec) -> Result<Option<Job>> {
        match self.change(id, |job, _| job.join(again)) {
            Ok((job, _)) if !job.is_stopped() => Ok(Some(job)),
            Ok(_) | Err(Error::NoSuchJob(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// `None` if the content is no longer `earlier`'s: another submission was quicker.
    fn create(&self, submission: &Submission, earlier: Option<Uuid>) -> Result<Option<Job>> {
        let keys = [content_key(&submission.spec)];
        let mut created = None;
        self.store().transact(&keys, &mut |found, now| {
            created = None;
            if decode(&keys[0], &found[0])? != earlier {
                return Ok(None);
            }
            let mut job = Job::new(submission.spec.clone(), submission.partitions.len(), now);
            job.input_bytes = submission.bytes();
            let batch = submission.batch(&job);
            created = Some(job);
            Ok(Some(batch))
        })?;
        Ok(created)
    }

    /// Queues a failed or cancelled job again, if its backlog has room. Any other job stays as it
    /// is. If its content has been submitted again meanwhile, this returns that job instead.
    pub fn retry(&self, id: Uuid, limit: impl Fn(&Spec) -> Backlog) -> Result<Job> {
        loop {
            let job = self.job(id)?;
            if !job.is_stopped() {
                return Ok(job);
            }
            if job.spec.has_users_witness {
                return Err(Error::WitnessDeleted(id));
            }
            let latest = self.store().record::<Uuid>(&content_key(&job.spec))?;
            if let Some(twin) = latest
                && let Some(twin) = self.join_job(twin, &job.spec)?
            {
                return Ok(twin);
            }
            self.check_backlog(&self.counters()?, &job.spec, limit(&job.spec))?;
            let _quota_check = self.check_quota(&job.spec)?;
            if let Some(job) = self.revive(&job, latest)? {
                job_span(id).in_scope(|| tracing::info!("retried"));
                return Ok(job);
            }
        }
    }

    /// Retries a job, and makes it its content's. `None` if it has changed, or the content is no
    /// longer `latest`'s.
    fn revive(&self, stopped: &Job, latest: Option<Uuid>) -> Result<Option<Job>> {
        let keys = [job_key(stopped.id), content_key(&stopped.spec)];
        let mut revived = None;
        self.store().transact(&keys, &mut |found, now| {
            revived = None;
            let Some(before) = decode::<Job>(&keys[0], &found[0])? else {
                return Ok(None);
            };
            let mut job = before.clone();
            if decode(&keys[1], &found[1])? != latest || !job.retry(now) {
                return Ok(None);
            }
            let mut batch = changes(Some(&before), Some(&job));
            batch.write.push((keys[1].clone(), Some(encode(&job.id))));
            revived = Some(job);
            Ok(Some(batch))
        })?;
        Ok(revived)
    }

    /// Whether the store is too full for another job.
    pub(crate) fn is_full(&self) -> Result<bool> {
        match self.store().check_room(0, fill_limit(Class::Normal)) {
            Err(StoreError::Full(_)) => Ok(true),
            outcome => Ok(outcome.map(|()| false)?),
        }
    }

    /// Whether the store could take a job now.
    pub fn check_writable(&self) -> Result<()> {
        self.store().check_room(0, fill_limit(Class::Normal))?;
        let probe = Batch {
            write: vec![("probe".into(), Some(Vec::new()))],
            ..Batch::default()
        };
        Ok(self.store().commit(probe)?)
    }
}
