use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use tokio::sync::watch;

/// Wakes threads and tasks when the store changes. Read [`Self::count`] before looking, and no change is missed.
#[derive(Default)]
pub struct Signal {
    count: Mutex<u64>,
    threads: Condvar,
    tasks: watch::Sender<()>,
}

impl Signal {
    pub fn raise(&self) {
        *self.count.lock() += 1;
        self.threads.notify_all();
        self.tasks.send_replace(());
    }

    pub fn count(&self) -> u64 {
        *self.count.lock()
    }

    /// Returns once the count has passed `seen`, or after a second in case a wake-up was lost with a connection.
    pub fn wait_past(&self, seen: u64) {
        self.threads.wait_while_for(&mut self.count.lock(), |count| *count == seen, Duration::from_secs(1));
    }

    pub fn subscribe(&self) -> watch::Receiver<()> {
        self.tasks.subscribe()
    }
}
