//! Limits the calls that last, so that they never take all of a server's connections.

use std::sync::Arc;

use proofyard_types::{Class, PerClass};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A call needs a seat to wait for a job, or to send a large or slow body. Clones share them.
#[derive(Clone)]
pub struct Seats(PerClass<Arc<Semaphore>>);

impl Seats {
    /// For a server with room for so many calls. Some of that is always left for brief ones.
    pub fn among(calls: usize) -> Self {
        Self::new(calls / 4 * 3, calls / 8)
    }

    pub fn new(normal: usize, express: usize) -> Self {
        Self(PerClass::from_fn(|class| match class {
            Class::Normal => Arc::new(Semaphore::new(normal)),
            Class::Express => Arc::new(Semaphore::new(express)),
        }))
    }

    /// `None` if all are taken.
    pub fn take(&self, class: Class) -> Option<OwnedSemaphorePermit> {
        self.0[class].clone().try_acquire_owned().ok()
    }
}
