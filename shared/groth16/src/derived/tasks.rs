//! Keeps a few tasks under way at once, so that one's reading and writing hide behind another's
//! arithmetic.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use crate::error::Result;

/// Does the tasks from 0 to `count`, `at_once` at a time. After an error it begins no more.
///
/// They wait for the backend, so they have threads of their own, and not rayon's.
pub fn run_tasks(
    count: usize,
    at_once: usize,
    work: impl Fn(usize) -> Result<()> + Sync,
) -> Result<()> {
    let next = AtomicUsize::new(0);
    let take_task = || Some(next.fetch_add(1, Relaxed)).filter(|&task| task < count);
    let do_tasks = || {
        while let Some(task) = take_task() {
            work(task).inspect_err(|_| next.store(count, Relaxed))?;
        }
        Ok(())
    };
    thread::scope(|scope| {
        let threads: Vec<_> = (0..at_once).map(|_| scope.spawn(do_tasks)).collect();
        let mut outcomes = threads.into_iter().map(|thread| thread.join());
        outcomes.try_for_each(|outcome| outcome.expect("a task has panicked"))
    })
}
