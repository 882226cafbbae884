//! Counts of jobs, none of which reads a job.
//! They change in the same commit as the jobs they count.

use std::collections::BTreeMap;

use proofyard_types::{PartitionState, State};
use strum::Display;

use crate::job::Job;

/// What is counted. The texts are the counters' names in the store.
#[derive(Clone, Copy, PartialEq, Display)]
enum Counter<'a> {
    #[strum(to_string = "jobs:{state}:{kind}")]
    Jobs { state: State, kind: &'a str },
    #[strum(to_string = "ever:{state}:{kind}")]
    Ever { state: State, kind: &'a str },
    #[strum(to_string = "ever:late:{kind}")]
    EverLate { kind: &'a str },
    #[strum(to_string = "unfinished:{priority}")]
    Unfinished { priority: u8 },
    #[strum(to_string = "partitions:{state}")]
    Partitions { state: PartitionState },
    #[strum(to_string = "bytes:unfinished")]
    UnfinishedBytes,
    #[strum(to_string = "bytes:stopped")]
    StoppedBytes,
}

/// Amounts to add. Most cancel out, so only what is left gets a name.
#[derive(Default)]
struct Change<'a>(Vec<(Counter<'a>, i64)>);

impl<'a> Change<'a> {
    fn add(&mut self, counter: Counter<'a>, amount: i64) {
        match self.0.iter_mut().find(|(own, _)| *own == counter) {
            Some((_, sum)) => *sum += amount,
            None => self.0.push((counter, amount)),
        }
    }

    fn add_job(&mut self, job: &'a Job, sign: i64) {
        let bytes = sign * job.input_bytes as i64;
        let state = job.state();
        let kind = &job.spec.kind;
        self.add(Counter::Jobs { state, kind }, sign);
        match state {
            State::Done => {}
            State::Failed | State::Cancelled => self.add(Counter::StoppedBytes, bytes),
            State::Queued | State::Running => {
                let priority = job.spec.priority;
                self.add(Counter::UnfinishedBytes, bytes);
                self.add(Counter::Unfinished { priority }, sign);
                for partition in &job.partitions {
                    let state = partition.stage.state();
                    self.add(Counter::Partitions { state }, sign);
                }
            }
        }
    }

    fn add_ending(&mut self, job: &'a Job) {
        let state = job.state();
        let kind = &job.spec.kind;
        self.add(Counter::Ever { state, kind }, 1);
        // A cancelled job was no longer wanted.
        if state != State::Cancelled && job.is_late(0) {
            self.add(Counter::EverLate { kind }, 1);
        }
    }
}

/// The store's counters at one moment.
#[derive(Clone, Debug, Default)]
pub struct Counters(BTreeMap<String, i64>);

impl From<BTreeMap<String, i64>> for Counters {
    fn from(stored: BTreeMap<String, i64>) -> Self {
        Self(stored)
    }
}

impl Counters {
    /// What to add to the store's when a job changes, appears or goes.
    pub(crate) fn between(before: Option<&Job>, after: Option<&Job>) -> Vec<(String, i64)> {
        let mut change = Change::default();
        if let Some(job) = before {
            change.add_job(job, -1);
        }
        if let Some(job) = after {
            change.add_job(job, 1);
            let was_unfinished = before.is_some_and(|job| job.ending.is_none());
            if was_unfinished && job.ending.is_some() {
                change.add_ending(job);
            }
        }
        let amounts = change.0.into_iter().filter(|(_, amount)| *amount != 0);
        amounts
            .map(|(counter, amount)| (counter.to_string(), amount))
            .collect()
    }

    fn count(&self, counter: Counter) -> u64 {
        self.get(&counter.to_string())
    }

    fn get(&self, name: &str) -> u64 {
        self.0.get(name).map_or(0, |&count| count.max(0) as u64)
    }

    /// Those whose names start with `prefix`, by the rest of their names.
    fn under(&self, prefix: String) -> impl Iterator<Item = (&str, u64)> {
        self.0
            .keys()
            .filter_map(move |name| Some((name.strip_prefix(&prefix)?, self.get(name))))
    }

    /// The jobs that are kept, by kind.
    pub fn jobs(&self, state: State) -> impl Iterator<Item = (&str, u64)> {
        self.under(format!("jobs:{state}:"))
    }

    /// How often a job has ever ended so, by kind.
    pub fn ever(&self, state: State) -> impl Iterator<Item = (&str, u64)> {
        self.under(format!("ever:{state}:"))
    }

    /// How often a job has ever been done, or has failed, after it was due, by kind.
    pub fn ever_late(&self) -> impl Iterator<Item = (&str, u64)> {
        self.under("ever:late:".into())
    }

    /// Of unfinished jobs.
    pub fn partitions(&self, state: PartitionState) -> u64 {
        self.count(Counter::Partitions { state })
    }

    /// Unfinished jobs at this priority or a higher one.
    pub fn unfinished_from(&self, priority: u8) -> u64 {
        self.under("unfinished:".into())
            .filter(|(own, _)| own.parse().is_ok_and(|own: u8| own >= priority))
            .map(|(_, count)| count)
            .sum()
    }

    pub fn unfinished_of_kind(&self, kind: &str) -> u64 {
        let count = |state| self.count(Counter::Jobs { state, kind });
        count(State::Queued) + count(State::Running)
    }

    /// The inputs of unfinished jobs.
    pub fn unfinished_bytes(&self) -> u64 {
        self.count(Counter::UnfinishedBytes)
    }

    /// The inputs that failed and cancelled jobs keep for a retry.
    pub fn stopped_bytes(&self) -> u64 {
        self.count(Counter::StoppedBytes)
    }
}
