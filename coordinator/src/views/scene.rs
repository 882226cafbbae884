//! What the views of one reply have in common.

use std::cell::OnceCell;
use std::sync::Arc;

use proofyard_membership::{Node, Roster};
use proofyard_queue::{Outstanding, Queue, Result};
use proofyard_store::Micros;
use proofyard_types::{Class, PerClass};

use crate::caller::Caller;
use crate::forecast::{Estimate, Forecast, Forecasts};

/// The cluster at one moment. A forecast is fetched only if a view asks for it.
pub struct Scene<'a> {
    pub queue: &'a Queue,
    /// The live ones.
    pub nodes: Vec<Node>,
    pub now: Micros,
    source: &'a Forecasts,
    forecasts: PerClass<OnceCell<Arc<Forecast>>>,
}

impl<'a> Scene<'a> {
    pub fn now(queue: &'a Queue, source: &'a Forecasts) -> Result<Self> {
        Ok(Self {
            queue,
            nodes: Roster::of(queue).nodes()?,
            now: queue.now()?,
            source,
            forecasts: PerClass::default(),
        })
    }

    pub fn forecast(&self, class: Class) -> Result<&Forecast> {
        let cell = &self.forecasts[class];
        if let Some(forecast) = cell.get() {
            return Ok(forecast);
        }
        let forecast = self.source.of(self.queue, class)?;
        Ok(cell.get_or_init(|| forecast))
    }

    /// All that the caller sees, each with its estimate.
    pub fn unfinished(&self, caller: &Caller) -> Result<Vec<(&Outstanding, Estimate)>> {
        let mut found = Vec::new();
        for class in Class::ALL {
            let forecast = self.forecast(class)?;
            let seen = forecast
                .jobs()
                .iter()
                .filter(|job| caller.sees(&job.tenant));
            found.extend(seen.map(|job| (job, forecast.estimate(job, self.now))));
        }
        Ok(found)
    }
}
