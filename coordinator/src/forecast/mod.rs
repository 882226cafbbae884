//! When each unfinished job should end, found by playing the queue through on the cluster's cards.

mod capacity;
mod plan;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Instant;

pub use capacity::can_prove;
use parking_lot::Mutex;
pub use plan::{Estimate, Forecast};
use proofyard_membership::Roster;
use proofyard_queue::{Queue, Result};
use proofyard_types::{Class, PerClass};

/// One of up to so many jobs is quickly made, and so is made anew for each call.
const FEW_JOBS: usize = 200;
/// A larger one serves for this many times as long as it took, so a long queue slows no call.
const REUSE_FACTOR: u32 = 20;

struct Kept {
    forecast: Arc<Forecast>,
    until: Instant,
}

/// The latest of each class. Express work waits for no other, and nor does its forecast.
#[derive(Default)]
pub struct Forecasts(PerClass<Mutex<Option<Kept>>>);

impl Forecasts {
    /// It blocks.
    pub fn of(&self, queue: &Queue, class: Class) -> Result<Arc<Forecast>> {
        let mut latest = self.0[class].lock();
        let started = Instant::now();
        if let Some(Kept { forecast, until }) = &*latest
            && started < *until
        {
            return Ok(forecast.clone());
        }
        let forecast = Arc::new(make(queue, class)?);
        let until = started + REUSE_FACTOR * started.elapsed();
        *latest = (forecast.jobs().len() > FEW_JOBS).then(|| Kept {
            forecast: forecast.clone(),
            until,
        });
        Ok(forecast)
    }
}

fn make(queue: &Queue, class: Class) -> Result<Forecast> {
    let jobs = queue.outstanding(class)?;
    let tenants = queue.tenants()?.into_iter();
    let weights = tenants
        .map(|(tenant, terms)| (tenant, terms.weight))
        .collect();
    let nodes = Roster::of(queue).nodes()?;
    Ok(Forecast::new(
        jobs,
        &weights,
        &nodes,
        &queue.pace()?,
        queue.now()?,
    ))
}
