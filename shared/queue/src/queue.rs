//! Runs the state machine on a store.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use uuid::Uuid;

use crate::store::Batch;
use crate::{Ending, Error, Event, Job, Lane, Micros, Node, Result, Signal, Spec, Store};

/// The version of everything in the store: keys, indexes and the JSON of jobs and nodes.
const FORMAT: &[u8] = b"1";
const NODES: &str = "nodes";
/// Ended jobs looked at in one round of [`Queue::forget_ended`].
const FORGET_AT_ONCE: usize = 100;

fn job_key(id: Uuid) -> String {
    format!("job:{id}")
}

fn content_key(spec: &Spec) -> String {
    format!("content:{}", spec.content)
}

fn node_key(name: &str) -> String {
    format!("node:{name}")
}

/// The keys of a partition's input and statement.
fn blob_keys(id: Uuid, partition: usize) -> [String; 2] {
    ["input", "statement"].map(|blob| format!("{blob}:{id}:{partition}"))
}

fn deleting_blobs(job: &Job) -> impl Iterator<Item = (String, Option<Vec<u8>>)> {
    (0..job.partitions.len()).flat_map(|partition| blob_keys(job.id, partition)).map(|key| (key, None))
}

fn encode(record: &impl Serialize) -> Option<Vec<u8>> {
    Some(serde_json::to_vec(record).expect("plain data serialises"))
}

pub struct Submission {
    pub spec: Spec,
    /// Each partition's input and statement.
    pub partitions: Vec<[Vec<u8>; 2]>,
}

#[derive(Clone)]
pub struct Queue {
    store: Arc<dyn Store>,
    lease: Duration,
}

impl Queue {
    /// Claims made through this queue lapse `lease` after their last renewal.
    pub fn open(store: impl Store + 'static, lease: Duration) -> Result<Self> {
        let format = || "format".to_owned();
        store.commit(Batch {
            expect: vec![(format(), None)],
            write: vec![(format(), Some(FORMAT.into()))],
            ..Batch::default()
        })?;
        match store.get(&format())?.unwrap_or_default() {
            found if found == FORMAT => Ok(Self { store: Arc::new(store), lease }),
            found => Err(Error::Unusable(format!(
                "it has format {}, from a newer Proofyard; upgrade this one",
                found.escape_ascii()
            ))),
        }
    }

    pub fn lease(&self) -> Duration {
        self.lease
    }

    pub fn now(&self) -> Result<Micros> {
        self.store.now()
    }

    pub fn changes(&self) -> &Signal {
        self.store.changes()
    }

    /// The record, and its bytes to compare with when writing it back.
    fn read<T: DeserializeOwned>(&self, key: &str) -> Result<Option<(T, Vec<u8>)>> {
        let Some(bytes) = self.store.get(key)? else { return Ok(None) };
        let record =
            serde_json::from_slice(&bytes).map_err(|cause| Error::Unusable(format!("{key} is damaged: {cause}")))?;
        Ok(Some((record, bytes)))
    }

    pub fn job(&self, id: Uuid) -> Result<Job> {
        Ok(self.read(&job_key(id))?.ok_or(Error::NoSuchJob(id))?.0)
    }

    /// A lane's jobs in order, each read only when it is reached.
    pub fn jobs(&self, lane: Lane) -> Result<impl Iterator<Item = Result<Job>>> {
        let limit = if lane == Lane::Ended { FORGET_AT_ONCE } else { usize::MAX };
        let ids = self
            .store
            .first(lane.name(), limit)?
            .into_iter()
            .filter_map(|place| place.rsplit(' ').next()?.parse().ok());
        Ok(ids.map(|id| self.job(id)).filter(|job| !matches!(job, Err(Error::NoSuchJob(_)))))
    }

    /// `None` once the job is done.
    pub fn input(&self, id: Uuid, partition: usize) -> Result<Option<Vec<u8>>> {
        self.store.get(&blob_keys(id, partition)[0])
    }

    pub fn statement(&self, id: Uuid, partition: usize) -> Result<Option<Vec<u8>>> {
        self.store.get(&blob_keys(id, partition)[1])
    }

    fn check_unfinished(&self, limit: usize) -> Result<()> {
        if self.store.first(Lane::Unfinished.name(), limit)?.len() < limit { Ok(()) } else { Err(Error::Full(limit)) }
    }

    pub fn check_writable(&self) -> Result<()> {
        self.store.check_room(0)?;
        self.store
            .commit(Batch { write: vec![("probe".into(), Some(Vec::new()))], quiet: true, ..Batch::default() })
            .map(drop)
    }

    /// Returns the job that already has this content, at the higher of the two priorities, unless that one failed or
    /// was cancelled.
    pub fn submit(&self, submission: &Submission, max_unfinished: usize) -> Result<Job> {
        let content = content_key(&submission.spec);
        loop {
            let earlier = self.read::<Uuid>(&content)?;
            match earlier.as_ref().map(|(id, _)| self.job(*id)) {
                Some(Ok(job @ Job { ending: None | Some((Ending::Done, _)), .. })) => {
                    return Ok(self.update(job.id, false, |job, _| job.raise_priority(submission.spec.priority))?.0);
                }
                None | Some(Ok(_) | Err(Error::NoSuchJob(_))) => {}
                Some(Err(error)) => return Err(error),
            }
            self.check_unfinished(max_unfinished)?;
            self.store.check_room(submission.partitions.iter().flatten().map(Vec::len).sum())?;
            let job = Job::new(submission.spec.clone(), submission.partitions.len(), self.now()?);
            let mut write = vec![(job_key(job.id), encode(&job)), (content.clone(), encode(&job.id))];
            for (partition, blobs) in submission.partitions.iter().enumerate() {
                write.extend(blob_keys(job.id, partition).into_iter().zip(blobs.clone().map(Some)));
            }
            let expect = vec![(content.clone(), earlier.map(|(_, bytes)| bytes))];
            if self.store.commit(Batch { expect, write, list: job.places(), ..Batch::default() })? {
                return Ok(job);
            }
        }
    }

    /// Applies `change` to the latest version of a job, again if another writer got in first. It says whether it changed it.
    fn update(&self, id: Uuid, quiet: bool, change: impl Fn(&mut Job, Micros) -> bool) -> Result<(Job, bool)> {
        loop {
            let (mut job, before): (Job, _) = self.read(&job_key(id))?.ok_or(Error::NoSuchJob(id))?;
            let unlist = job.places();
            if !change(&mut job, self.now()?) {
                return Ok((job, false));
            }
            let mut write = vec![(job_key(id), encode(&job))];
            if let Some((Ending::Done, _)) = job.ending {
                write.extend(deleting_blobs(&job));
            }
            if self.store.commit(Batch {
                expect: vec![(job_key(id), Some(before))],
                write,
                unlist,
                list: job.places(),
                quiet,
            })? {
                return Ok((job, true));
            }
        }
    }

    /// Returns false if the event was stale.
    pub fn apply(&self, id: Uuid, partition: usize, token: u64, event: &Event) -> Result<bool> {
        let apply =
            |job: &mut Job, now| job.apply(partition, token, event.clone(), now, self.lease.as_micros() as Micros);
        match self.update(id, matches!(event, Event::Renew(_)), apply) {
            Err(Error::NoSuchJob(_)) => Ok(false),
            other => Ok(other?.1),
        }
    }

    pub fn cancel(&self, id: Uuid) -> Result<Job> {
        Ok(self.update(id, false, Job::cancel)?.0)
    }

    pub fn retry(&self, id: Uuid, max_unfinished: usize) -> Result<Job> {
        if self.job(id)?.retry(0) {
            self.check_unfinished(max_unfinished)?;
        }
        Ok(self.update(id, false, Job::retry)?.0)
    }

    /// Takes back the work, and drops the records, of nodes whose leases end by `by`.
    pub fn reap(&self, by: Micros) -> Result<()> {
        for job in self.jobs(Lane::Unfinished)? {
            let expire_all = |job: &mut Job, now| {
                let tokens: Vec<u64> = job.partitions.iter().map(|partition| partition.token).collect();
                let expired = tokens
                    .into_iter()
                    .enumerate()
                    .filter(|&(index, token)| job.apply(index, token, Event::Expire { by }, now, 0));
                expired.count() > 0
            };
            self.update(job?.id, false, expire_all)?;
        }
        self.all_nodes()?.iter().filter(|node| node.alive_until <= by).try_for_each(|node| self.remove_node(&node.name))
    }

    /// Deletes some of the jobs that ended before `before`, with all that belongs to them.
    pub fn forget_ended(&self, before: Micros) -> Result<()> {
        for listed in self.jobs(Lane::Ended)? {
            let Some((job, bytes)) = self.read::<Job>(&job_key(listed?.id))? else { continue };
            if job.ending.as_ref().is_none_or(|(_, ended_at)| *ended_at >= before) {
                break;
            }
            let mut expect = vec![(job_key(job.id), Some(bytes))];
            // A later job may have taken over the content.
            let content = content_key(&job.spec);
            expect.extend(
                self.store
                    .get(&content)?
                    .filter(|id| Some(id) == encode(&job.id).as_ref())
                    .map(|id| (content, Some(id))),
            );
            let write = expect.iter().map(|(key, _)| (key.clone(), None)).chain(deleting_blobs(&job)).collect();
            self.store.commit(Batch { expect, write, unlist: job.places(), quiet: true, ..Batch::default() })?;
        }
        Ok(())
    }

    fn all_nodes(&self) -> Result<Vec<Node>> {
        let records = self.store.first(NODES, usize::MAX)?.into_iter().map(|name| self.read(&node_key(&name)));
        records.filter_map(Result::transpose).map(|record| Ok(record?.0)).collect()
    }

    /// Those that are alive.
    pub fn nodes(&self) -> Result<Vec<Node>> {
        let now = self.now()?;
        Ok(self.all_nodes()?.into_iter().filter(|node| node.alive_until > now).collect())
    }

    pub(crate) fn put_node(&self, node: &Node, quiet: bool) -> Result<()> {
        let (write, list) = (vec![(node_key(&node.name), encode(node))], vec![(NODES, node.name.clone())]);
        self.store.commit(Batch { write, list, quiet, ..Batch::default() }).map(drop)
    }

    pub(crate) fn remove_node(&self, name: &str) -> Result<()> {
        self.store
            .commit(Batch {
                write: vec![(node_key(name), None)],
                unlist: vec![(NODES, name.into())],
                ..Batch::default()
            })
            .map(drop)
    }
}
