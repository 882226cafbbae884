//! Takes back lapsed leases, and forgets old jobs.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use proofyard_queue::{Micros, Queue, Result};

pub struct Upkeep {
    queue: Queue,
    retention: Duration,
    last_outage: Mutex<Option<Instant>>,
}

impl Upkeep {
    pub fn new(queue: Queue, retention: Duration) -> Self {
        Self { queue, retention, last_outage: Mutex::default() }
    }

    pub fn round(&self) -> Result<()> {
        self.try_round().inspect_err(|_| *self.last_outage.lock() = Some(Instant::now()))
    }

    fn try_round(&self) -> Result<()> {
        let now = self.queue.now()?;
        // While the store was away nobody could renew, so live workers get one lease's time to catch up.
        if self.last_outage.lock().is_none_or(|outage| outage.elapsed() > self.queue.lease()) {
            self.queue.reap(now)?;
        }
        self.queue.forget_ended(now.saturating_sub(self.retention.as_micros().try_into().unwrap_or(Micros::MAX)))
    }
}
