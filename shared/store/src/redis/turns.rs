//! A node's workers mostly change partitions of one job, and so one record. Had they all begun at
//! once, all but one would fail at `EXEC` and start again, so they take turns instead.
//!
//! This only saves work. It is `WATCH` that keeps a transaction right, as between processes.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

/// Enough that two keys seldom share one.
const LOCKS: usize = 1024;
/// A call that is slow, or stuck on a dead connection, holds up no other for longer.
const LONGEST_WAIT: Duration = Duration::from_millis(20);

/// Locks that keys share by their hashes.
pub struct Turns {
    hasher: RandomState,
    locks: [Mutex<()>; LOCKS],
}

impl Turns {
    pub fn new() -> Self {
        Self {
            hasher: RandomState::new(),
            locks: [const { Mutex::new(()) }; LOCKS],
        }
    }

    /// Hold what it returns through the transaction. `None` if it has given up waiting.
    pub fn take(&self, keys: &[String]) -> Option<MutexGuard<'_, ()>> {
        let lock = self.hasher.hash_one(keys) as usize % LOCKS;
        self.locks[lock].try_lock_for(LONGEST_WAIT)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_turn_that_never_ends_is_not_waited_for() {
        let turns = Turns::new();
        let keys = ["job".to_owned()];
        let first = turns.take(&keys);
        assert!(first.is_some());
        assert!(turns.take(&keys).is_none());
        drop(first);
        assert!(turns.take(&keys).is_some());
    }
}
