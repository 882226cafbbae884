//! Runs the state machine on a store.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use proofyard_store::{Batch, Micros, Store, Subscription, decode};
use uuid::Uuid;

use crate::counters::Counters;
use crate::error::{Error, Result};
use crate::indexes::LEASES;
use crate::job::Job;
use crate::lane::Lane;
use crate::quarantine::Quarantine;
use crate::records::{changes, input_key, job_key, statement_key};
use crate::scan::Scan;
use crate::spans::job_span;
use crate::{topics, upgrade};

/// Jobs read at a time from an index.
pub const PAGE: usize = 16;

/// The jobs of one cluster. Clones share their store, and each call blocks until that has answered.
///
/// A process opens one for all its roles, which so share its [`Quarantine`].
#[derive(Clone)]
pub struct Queue {
    store: Arc<dyn Store>,
    lease_time: Duration,
    pub(crate) quarantine: Arc<Quarantine>,
    /// Held from counting a tenant's jobs until the next is in, so that a burst keeps to its quota.
    pub(crate) quota_check: Arc<Mutex<()>>,
}

impl Queue {
    /// Leases taken through this queue lapse `lease_time` after their last renewal.
    pub fn open(store: impl Store + 'static, lease_time: Duration) -> Result<Self> {
        upgrade::check_format(&store)?;
        Ok(Self {
            store: Arc::new(store),
            lease_time,
            quarantine: Arc::new(Quarantine::new(lease_time)),
            quota_check: Arc::default(),
        })
    }

    /// The same queue, for a caller that must never wait for another's connection.
    pub fn with_own_connection(&self) -> Self {
        Self {
            store: self.store.clone().with_own_connection(),
            ..self.clone()
        }
    }

    pub fn store(&self) -> &Arc<dyn Store> {
        &self.store
    }

    pub fn lease_time(&self) -> Duration {
        self.lease_time
    }

    pub fn lease_micros(&self) -> Micros {
        self.lease_time.as_micros() as Micros
    }

    pub fn now(&self) -> Result<Micros> {
        Ok(self.store.now()?)
    }

    /// Wakes when the lane gains work.
    pub fn watch_lane(&self, lane: Lane) -> Subscription {
        self.store.wakeups().subscribe(topics::lane(lane))
    }

    /// Wakes when a partition that is ready or being fetched moves on.
    pub fn watch_partition(&self, job: Uuid, partition: usize) -> Subscription {
        self.store
            .wakeups()
            .subscribe(topics::partition(job, partition))
    }

    /// Wakes when the job ends.
    pub fn watch_ending(&self, job: Uuid) -> Subscription {
        self.store.wakeups().subscribe(topics::ending(job))
    }

    pub fn counters(&self) -> Result<Counters> {
        Ok(Counters::from(self.store.counters()?))
    }

    pub fn job(&self, id: Uuid) -> Result<Job> {
        self.find_job(id)?.ok_or(Error::NoSuchJob(id))
    }

    pub(crate) fn find_job(&self, id: Uuid) -> Result<Option<Job>> {
        Ok(self.store.record(&job_key(id))?)
    }

    /// What a synth node makes the partition's assignment from. `None` once the job is done.
    pub fn input(&self, job: &Job, partition: usize) -> Result<Option<Vec<u8>>> {
        Ok(self.store.value(&input_key(job, partition))?)
    }

    /// The public inputs that the partition's proof is verified against.
    /// `None` once the job is done.
    pub fn statement(&self, id: Uuid, partition: usize) -> Result<Option<Vec<u8>>> {
        Ok(self.store.value(&statement_key(id, partition))?)
    }

    /// The jobs in a lane of verification or aggregation, in order.
    pub fn waiting(&self, lane: Lane) -> impl Iterator<Item = Result<Job>> {
        self.scan(lane.index(), "", PAGE)
            .map(|found| found.map(|(_, job)| job))
    }

    /// The jobs that some node is working on.
    pub fn leased(&self) -> Result<Vec<Job>> {
        // In one page, since each renewal moves a job to the end.
        let scan = self.scan(LEASES.into(), "", usize::MAX);
        scan.map(|found| found.map(|(_, job)| job)).collect()
    }

    /// A job that has ended stays as it is.
    pub fn cancel(&self, id: Uuid) -> Result<Job> {
        let (job, changed) = self.change(id, Job::cancel)?;
        if changed {
            job_span(id).in_scope(|| tracing::info!("cancelled"));
        }
        Ok(job)
    }

    /// Applies `transition` to the latest version of a job, and again if another writer got in
    /// first. Returns the job, and whether the transition applied.
    pub(crate) fn change(
        &self,
        id: Uuid,
        mut transition: impl FnMut(&mut Job, Micros) -> bool,
    ) -> Result<(Job, bool)> {
        let keys = [job_key(id)];
        let mut outcome = None;
        self.store.transact(&keys, &mut |found, now| {
            outcome = None;
            let Some(before) = decode::<Job>(&keys[0], &found[0])? else {
                return Ok(None);
            };
            let mut job = before.clone();
            let applied = transition(&mut job, now);
            let batch = applied.then(|| changes(Some(&before), Some(&job)));
            outcome = Some((job, applied));
            Ok(batch)
        })?;
        outcome.ok_or(Error::NoSuchJob(id))
    }

    /// The same, but `None` if the transition did not apply or the job is gone.
    pub(crate) fn try_change(
        &self,
        id: Uuid,
        transition: impl FnMut(&mut Job, Micros) -> bool,
    ) -> Result<Option<Job>> {
        match self.change(id, transition) {
            Ok((job, true)) => Ok(Some(job)),
            Ok((_, false)) | Err(Error::NoSuchJob(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Applies `transition` to several jobs in one write. Returns those for which it gave a result,
    /// each with that result; the others stay as they are.
    pub(crate) fn change_each<T>(
        &self,
        ids: &[Uuid],
        transition: impl Fn(&mut Job, Micros) -> Option<T>,
    ) -> Result<Vec<(Job, T)>> {
        let keys: Vec<_> = ids.iter().copied().map(job_key).collect();
        let mut changed = Vec::new();
        self.store.transact(&keys, &mut |found, now| {
            changed.clear();
            let mut batch = Batch::default();
            for (key, record) in keys.iter().zip(found) {
                let Some(before) = decode::<Job>(key, record)? else {
                    continue;
                };
                let mut job = before.clone();
                if let Some(result) = transition(&mut job, now) {
                    batch.append(changes(Some(&before), Some(&job)));
                    changed.push((job, result));
                }
            }
            Ok((!changed.is_empty()).then_some(batch))
        })?;
        Ok(changed)
    }

    /// How many of an index's members start so. No member has a tilde just after that.
    pub(crate) fn count_starting_with(&self, index: &str, start: &str) -> Result<u64> {
        let bounds = [start.into(), format!("{start}~")];
        Ok(self.store.count_between(index, &bounds)?[0])
    }

    /// An index's jobs past the member `after`, read `page_size` at a time.
    pub(crate) fn scan(&self, index: String, after: &str, page_size: usize) -> Scan<'_> {
        Scan::new(&*self.store, index, after, page_size)
    }
}
