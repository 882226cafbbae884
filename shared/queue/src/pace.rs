//! How long each circuit's partitions have lately taken, learnt from the jobs that were done.

use std::collections::BTreeMap;

use proofyard_store::{Batch, encode};
use proofyard_types::{State, Timing, Timings};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::indexes::ENDED;
use crate::job::Job;
use crate::queue::Queue;
use crate::sort_key::SortKey;

const PACE_KEY: &str = "pace";
/// How much of the usual timings the latest job makes up.
const WEIGHT_OF_LATEST: f64 = 0.25;
/// If more have ended since the last look, the rest would add nothing.
const JOBS_PER_LOOK: usize = 16;

/// A moving average of each circuit's timings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pace {
    /// The last member of the index of ended jobs that it has taken in.
    seen: String,
    usual: BTreeMap<String, Timings>,
}

impl Pace {
    /// For one partition. `None` until a job of that circuit is done.
    pub fn usual(&self, circuit: &str) -> Option<&Timings> {
        self.usual.get(circuit)
    }

    /// The milliseconds for which a partition has its card. A new circuit counts as an average one.
    pub(crate) fn card_millis(&self, circuit: &str) -> f64 {
        let held = |timings: &Timings| timings.get(Timing::LockHold);
        let known = self.usual(circuit).and_then(held);
        let millis = known.or_else(|| mean(self.usual.values().filter_map(held)));
        millis.unwrap_or_default().max(1.0)
    }

    /// Takes in a job that is done.
    pub fn learn(&mut self, job: &Job) {
        let circuit = job.spec.circuit.circuit.clone();
        let usual = self.usual.entry(circuit).or_default();
        for timing in Timing::STAGES.into_iter().chain([Timing::Proving]) {
            let reports = job.partitions.iter().map(|partition| &partition.report);
            if let Some(latest) = mean(reports.filter_map(|report| report.timings.get(timing))) {
                let earlier = usual.get(timing).unwrap_or(latest);
                usual.set(timing, earlier + WEIGHT_OF_LATEST * (latest - earlier));
            }
        }
    }
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let values: Vec<_> = values.collect();
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

impl Queue {
    /// As it was last saved.
    pub(crate) fn saved_pace(&self) -> Result<Pace> {
        Ok(self.store().record(PACE_KEY)?.unwrap_or_default())
    }

    /// With the jobs that have been done since it was saved.
    pub fn pace(&self) -> Result<Pace> {
        let mut pace = self.saved_pace()?;
        self.catch_up(&mut pace)?;
        Ok(pace)
    }

    /// Coordinators that do this together learn from the same jobs, so any one's will do.
    pub fn save_pace(&self) -> Result<()> {
        let mut pace = self.saved_pace()?;
        if self.catch_up(&mut pace)? > 0 {
            self.store().commit(Batch {
                write: vec![(PACE_KEY.into(), Some(encode(&pace)))],
                ..Batch::default()
            })?;
        }
        Ok(())
    }

    /// Returns how many jobs it looked at.
    fn catch_up(&self, pace: &mut Pace) -> Result<usize> {
        let ended = self.scan(ENDED.into(), &pace.seen, JOBS_PER_LOOK);
        let ended = ended.take(JOBS_PER_LOOK).collect::<Result<Vec<_>>>()?;
        for (key, job) in &ended {
            pace.seen = key.to_string();
            if job.state() == State::Done {
                pace.learn(job);
            }
        }
        if ended.len() == JOBS_PER_LOOK {
            pace.seen = SortKey::bound(self.now()?);
        }
        Ok(ended.len())
    }
}
