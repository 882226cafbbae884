//! Runs the state machine on a store.

use std::sync::Arc;
use std::time::Duration;

use bytesize::ByteSize;
use serde::Serialize;
use serde::de::DeserializeOwned;
use uuid::Uuid;

use crate::indexes::{LEASES, read_place};
use crate::store::Batch;
use crate::{Error, Event, Fault, Job, Lane, Micros, Result, Signal, Spec, State, Store, Tallies, Topic, job_span};

/// The version of everything in the store: keys, indexes, tallies, wake-ups and the JSON of records.
const FORMAT: &[u8] = b"1";
/// Jobs read at a time from a lane.
const PAGE: usize = 16;

/// In percent. Other jobs must not shut out an express one.
fn fill_limit(express: bool) -> u64 {
    if express { 90 } else { 80 }
}

pub(crate) fn job_key(id: Uuid) -> String {
    format!("job:{id}")
}

pub(crate) fn content_key(spec: &Spec) -> String {
    format!("content:{}", spec.content)
}

/// The keys of a partition's input and statement.
fn blob_keys(id: Uuid, partition: usize) -> [String; 2] {
    ["input", "statement"].map(|blob| format!("{blob}:{id}:{partition}"))
}

pub(crate) fn encode(record: &impl Serialize) -> Option<Vec<u8>> {
    Some(serde_json::to_vec(record).expect("plain data serialises"))
}

pub(crate) fn decode<T: DeserializeOwned>(key: &str, bytes: &Option<Vec<u8>>) -> Result<Option<T>> {
    let damaged = |cause: serde_json::Error| Error::Unusable(format!("{key} is damaged at byte {}", cause.column()));
    bytes.as_deref().map(serde_json::from_slice).transpose().map_err(damaged)
}

/// Everything that must change in the store when a job changes, appears or goes.
pub(crate) fn changes(was: Option<&Job>, is: Option<&Job>) -> Batch {
    let job = is.or(was).expect("one of them is given");
    let mut write = vec![(job_key(job.id), is.and_then(encode))];
    if is.is_none_or(|is| is.state() == State::Done) {
        write.extend(
            (0..job.partitions.len()).flat_map(|partition| blob_keys(job.id, partition)).map(|key| (key, None)),
        );
    }
    let [old, new] = [was, is].map(|job| job.map(Job::places).unwrap_or_default());
    let only_in = |one: &[_], other: &[_]| one.iter().filter(|place| !other.contains(*place)).cloned().collect();
    let wake = is.map(|is| is.news_since(was)).unwrap_or_default();
    Batch { write, unlist: only_in(&old, &new), list: only_in(&new, &old), tally: Tallies::between(was, is), wake }
}

pub struct Submission {
    pub spec: Spec,
    /// Each partition's input and statement.
    pub partitions: Vec<[Vec<u8>; 2]>,
}

impl Submission {
    pub fn bytes(&self) -> u64 {
        self.partitions.iter().flatten().map(|blob| blob.len() as u64).sum()
    }
}

/// Limits on unfinished jobs and their inputs. Jobs that arrive together may pass them by that many.
#[derive(Clone, Copy, Debug)]
pub struct Backlog {
    pub jobs: u64,
    pub bytes: u64,
}

#[derive(Clone)]
pub struct Queue {
    pub(crate) store: Arc<dyn Store>,
    lease: Duration,
}

impl Queue {
    /// Claims made through this queue lapse `lease` after their last renewal.
    pub fn open(store: impl Store + 'static, lease: Duration) -> Result<Self> {
        store.transact(&["format".into()], &mut |found, _| match &found[0] {
            None => Ok(Some(Batch { write: vec![("format".into(), Some(FORMAT.into()))], ..Batch::default() })),
            Some(found) if found == FORMAT => Ok(None),
            Some(found) => Err(Error::Unusable(format!(
                "it has format {}, from a newer Proofyard; upgrade this one",
                found.escape_ascii()
            ))),
        })?;
        Ok(Self { store: Arc::new(store), lease })
    }

    pub fn lease(&self) -> Duration {
        self.lease
    }

    pub fn now(&self) -> Result<Micros> {
        self.store.now()
    }

    pub fn signal(&self, topic: Topic) -> &Signal {
        self.store.signals().of(topic)
    }

    pub fn tallies(&self) -> Result<Tallies> {
        self.store.tallies().map(Tallies)
    }

    fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.store.get(&[key.into()])?.pop().flatten())
    }

    pub(crate) fn read<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        decode(key, &self.get(key)?)
    }

    pub fn job(&self, id: Uuid) -> Result<Job> {
        self.read(&job_key(id))?.ok_or(Error::NoSuchJob(id))
    }

    /// An index's places past `after`, with their jobs, read a page at a time. It passes over damaged records.
    pub(crate) fn scan(&self, index: String, after: &str, page: usize) -> impl Iterator<Item = Result<(String, Job)>> {
        let mut after = Some(after.to_owned());
        let next_page = move |from: String, after: &mut Option<String>| {
            let places = self.store.members(std::slice::from_ref(&index), &from, page)?.concat();
            *after = places.get(page - 1).cloned();
            let keys: Vec<_> = places.iter().map(|place| job_key(read_place(place).unwrap_or_default().1)).collect();
            let records = self.store.get(&keys)?.into_iter().zip(keys).map(|(bytes, key)| decode(&key, &bytes).ok()?);
            Ok(places.into_iter().zip(records).filter_map(|(place, job)| Some(Ok((place, job?)))).collect())
        };
        let pages = std::iter::from_fn(move || after.take().map(|from| next_page(from, &mut after)));
        pages.flat_map(|page: Result<Vec<_>>| page.unwrap_or_else(|error| vec![Err(error)]))
    }

    /// The jobs that wait for a coordinator's step, in order.
    pub fn waiting(&self, lane: Lane) -> impl Iterator<Item = Result<Job>> {
        self.scan(lane.index(), "", PAGE).map(|found| Ok(found?.1))
    }

    /// The jobs that some node is working on.
    pub fn leased(&self) -> Result<Vec<Job>> {
        // In one page, since each renewal moves a job to the end.
        self.scan(LEASES.into(), "", usize::MAX).map(|found| Ok(found?.1)).collect()
    }

    /// `None` once the job is done.
    pub fn input(&self, id: Uuid, partition: usize) -> Result<Option<Vec<u8>>> {
        self.get(&blob_keys(id, partition)[0])
    }

    pub fn statement(&self, id: Uuid, partition: usize) -> Result<Option<Vec<u8>>> {
        self.get(&blob_keys(id, partition)[1])
    }

    /// The last job may pass the limit on bytes, so that none is too large for an empty queue.
    fn check_backlog(&self, limit: Backlog) -> Result<()> {
        match self.tallies()? {
            now if now.unfinished_from(0) >= limit.jobs => Err(Error::Full(format!("{} unfinished jobs", limit.jobs))),
            now if now.unfinished_bytes() >= limit.bytes => {
                Err(Error::Full(format!("{} of input", ByteSize(limit.bytes))))
            }
            _ => Ok(()),
        }
    }

    pub fn check_writable(&self) -> Result<()> {
        self.store.check_room(0, fill_limit(false))?;
        self.store.commit(Batch { write: vec![("probe".into(), Some(Vec::new()))], ..Batch::default() })
    }

    /// Returns the job that already has this content, at the higher of the two priorities, unless that one failed or
    /// was cancelled.
    pub fn submit(&self, submission: &Submission, limit: Backlog) -> Result<Job> {
        let content = content_key(&submission.spec);
        loop {
            let earlier = self.read::<Uuid>(&content)?;
            match earlier.map(|id| self.update(id, |job, _| job.raise_priority(submission.spec.priority))) {
                Some(Ok((job, _))) if !matches!(job.state(), State::Failed | State::Cancelled) => return Ok(job),
                None | Some(Ok(_) | Err(Error::NoSuchJob(_))) => {}
                Some(Err(error)) => return Err(error),
            }
            self.check_backlog(limit)?;
            self.store.check_room(submission.bytes(), fill_limit(submission.spec.need.express))?;
            let mut created = None;
            self.store.transact(std::slice::from_ref(&content), &mut |found, now| {
                let job = Job::new(submission.spec.clone(), submission.partitions.len(), now);
                created =
                    (decode(&content, &found[0])? == earlier).then(|| Job { input_bytes: submission.bytes(), ..job });
                Ok(created.as_ref().map(|job| {
                    let mut batch = changes(None, Some(job));
                    batch.write.push((content.clone(), encode(&job.id)));
                    for (partition, blobs) in submission.partitions.iter().enumerate() {
                        batch.write.extend(blob_keys(job.id, partition).into_iter().zip(blobs.clone().map(Some)));
                    }
                    batch
                }))
            })?;
            if let Some(job) = created {
                return Ok(job);
            }
        }
    }

    /// Applies `change` to the latest version of a job, again if another writer got in first. It says whether it changed it.
    pub(crate) fn update(&self, id: Uuid, mut change: impl FnMut(&mut Job, Micros) -> bool) -> Result<(Job, bool)> {
        let (key, mut outcome) = (job_key(id), None);
        self.store.transact(std::slice::from_ref(&key), &mut |found, now| {
            let was: Job = decode(&key, &found[0])?.ok_or(Error::NoSuchJob(id))?;
            let mut job = was.clone();
            let batch = change(&mut job, now).then(|| changes(Some(&was), Some(&job)));
            outcome = Some((job, batch.is_some()));
            Ok(batch)
        })?;
        Ok(outcome.expect("the plan has run"))
    }

    /// Returns the job as the event left it, or `None` if the event was stale.
    pub fn apply(&self, id: Uuid, partition: usize, token: u64, event: &Event) -> Result<Option<Job>> {
        let lease = self.lease.as_micros() as Micros;
        match self.update(id, |job, now| job.apply(partition, token, event.clone(), now, lease)) {
            Err(Error::NoSuchJob(_)) => Ok(None),
            other => other.map(|(job, applied)| applied.then_some(job)),
        }
    }

    /// Returns the job, unless it was not waiting for this.
    pub fn aggregated(&self, id: Uuid, outcome: std::result::Result<Vec<u8>, Fault>) -> Result<Option<Job>> {
        self.update(id, |job, now| job.aggregated(outcome.clone(), now)).map(|(job, ended)| ended.then_some(job))
    }

    pub fn cancel(&self, id: Uuid) -> Result<Job> {
        self.obey(id, Job::cancel, "cancelled")
    }

    pub fn retry(&self, id: Uuid, limit: impl FnOnce(&Spec) -> Backlog) -> Result<Job> {
        let mut job = self.job(id)?;
        if job.retry(0) {
            self.check_backlog(limit(&job.spec))?;
        }
        self.obey(id, Job::retry, "retried")
    }

    fn obey(&self, id: Uuid, order: fn(&mut Job, Micros) -> bool, news: &str) -> Result<Job> {
        let (job, changed) = self.update(id, order)?;
        if changed {
            job_span(id).in_scope(|| tracing::info!("{news}"));
        }
        Ok(job)
    }
}
