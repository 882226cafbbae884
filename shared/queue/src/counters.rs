//! Counts of jobs, none of which reads a job.
//! They change in the same commit as the jobs they count.

use std::collections::BTreeMap;

use proofyard_types::{PartitionState, State};

use crate::job::Job;

const UNFINISHED_BYTES: &str = "bytes:unfinished";
const STOPPED_BYTES: &str = "bytes:stopped";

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
        let mut change = Self::default();
        if let Some(job) = before {
            change.add_job(job, -1);
        }
        if let Some(job) = after {
            change.add_job(job, 1);
            let was_unfinished = before.is_some_and(|job| job.ending.is_none());
            if was_unfinished && job.ending.is_some() {
                change.add(format!("ever:{}:{}", job.state(), job.spec.kind), 1);
                // A cancelled job was no longer wanted.
                if job.state() != State::Cancelled && job.is_late(0) {
                    change.add(format!("ever:late:{}", job.spec.kind), 1);
                }
            }
        }
        change
            .0
            .into_iter()
            .filter(|(_, amount)| *amount != 0)
            .collect()
    }

    fn add_job(&mut self, job: &Job, sign: i64) {
        let bytes = sign * job.input_bytes as i64;
        self.add(format!("jobs:{}:{}", job.state(), job.spec.kind), sign);
        match job.state() {
            State::Done => {}
            State::Failed | State::Cancelled => self.add(STOPPED_BYTES.into(), bytes),
            State::Queued | State::Running => {
                self.add(UNFINISHED_BYTES.into(), bytes);
                self.add(format!("unfinished:{}", job.spec.priority), sign);
                for partition in &job.partitions {
                    self.add(format!("partitions:{}", partition.stage.state()), sign);
                }
            }
        }
    }

    fn add(&mut self, name: String, amount: i64) {
        *self.0.entry(name).or_default() += amount;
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
        self.get(&format!("partitions:{state}"))
    }

    /// Unfinished jobs at this priority or a higher one.
    pub fn unfinished_from(&self, priority: u8) -> u64 {
        self.under("unfinished:".into())
            .filter(|(own, _)| own.parse().is_ok_and(|own: u8| own >= priority))
            .map(|(_, count)| count)
            .sum()
    }

    pub fn unfinished_of_kind(&self, kind: &str) -> u64 {
        let count = |state: State| self.get(&format!("jobs:{state}:{kind}"));
        count(State::Queued) + count(State::Running)
    }

    /// The inputs of unfinished jobs.
    pub fn unfinished_bytes(&self) -> u64 {
        self.get(UNFINISHED_BYTES)
    }

    /// The inputs that failed and cancelled jobs keep for a retry.
    pub fn stopped_bytes(&self) -> u64 {
        self.get(STOPPED_BYTES)
    }
}
