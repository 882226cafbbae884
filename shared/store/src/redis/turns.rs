//! A node's workers mostly change partitions of one job, and so one record. Had they all begun at
//! once, all but one would fail at `EXEC` and start again, so they take turns instead.
//!
//! This only saves work. It is `WATCH` that keeps a transaction right, as between processes.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

/// Enough that two keys seldom share one.
const LOCKS: usize = 1024;
/// A call that is slow, or stuck on a dead connection, holds up no other for longer.
const LONGEST_WAIT: Duration = Duration::from_millis(20);

/// Locks that keys share by their hashes.
pub struct Turns {
    hasher: RandomState,
    locks: [Lock; LOCKS],
}

/// A turn lasts for a write to disk, so a waiter sleeps at once. A timed mutex would first give up
/// its core several times in vain.
struct Lock {
    is_taken: Mutex<bool>,
    freed: Condvar,
}

/// One transaction's turn, which ends when this is dropped.
pub struct Turn<'a>(&'a Lock);

impl Turns {
    pub fn new() -> Self {
        Self {
            hasher: RandomState::new(),
            locks: std::array::from_fn(|_| Lock {
                is_taken: Mutex::new(false),
                freed: Condvar::new(),
            }),
        }
    }

    /// `None` if it has given up waiting.
    pub fn take(&self, keys: &[String]) -> Option<Turn<'_>> {
        let lock = &self.locks[self.hasher.hash_one(keys) as usize % LOCKS];
        let mut is_taken = lock.is_taken.lock();
        lock.freed
            .wait_while_for(&mut is_taken, |is_taken| *is_taken, LONGEST_WAIT);
        if *is_taken {
            return None;
        }
        *is_taken = true;
        Some(Turn(lock))
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        *self.0.is_taken.lock() = false;
        self.0.freed.notify_one();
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
