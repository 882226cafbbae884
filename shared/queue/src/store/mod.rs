//! What a store provides: values, ordered indexes, counters, an atomic compare-and-set over all three, a clock and wake-ups.

mod embedded;
mod redis;

use std::collections::BTreeMap;

pub use self::embedded::EmbeddedStore;
pub use self::redis::{RedisSettings, RedisStore};
pub use crate::signal::Signals;
use crate::{Micros, Result, Topic};

#[derive(Default)]
pub struct Batch {
    /// `None` deletes.
    pub write: Vec<(String, Option<Vec<u8>>)>,
    /// Index and member. Removals come before additions.
    pub unlist: Vec<(String, String)>,
    pub list: Vec<(String, String)>,
    /// Counter and amount.
    pub tally: Vec<(String, i64)>,
    pub wake: Vec<Topic>,
}

/// Given some keys' values and the time, says what to commit, if anything. It must not call the store.
pub type Plan<'a> = &'a mut dyn FnMut(&[Option<Vec<u8>>], Micros) -> Result<Option<Batch>>;

pub trait Store: Send + Sync {
    fn now(&self) -> Result<Micros>;

    fn get(&self, keys: &[String]) -> Result<Vec<Option<Vec<u8>>>>;

    /// For each index, its first members past `after`, in byte order.
    fn members(&self, indexes: &[String], after: &str, limit: usize) -> Result<Vec<Vec<String>>>;

    /// How many members an index has from each bound up to the next.
    fn count_between(&self, index: &str, bounds: &[String]) -> Result<Vec<u64>>;

    fn tallies(&self) -> Result<BTreeMap<String, i64>>;

    /// Refuses new work that would fill the store past `percent`, so that jobs under way still have room to finish.
    fn check_room(&self, _bytes: u64, _percent: u64) -> Result<()> {
        Ok(())
    }

    /// Commits what `plan` gives, unless one of the keys has changed meanwhile: then it plans again.
    fn transact(&self, keys: &[String], plan: Plan) -> Result<()>;

    /// Unconditionally. It may be applied twice, so it must not tally.
    fn commit(&self, batch: Batch) -> Result<()>;

    /// Raised by the commits of any process.
    fn signals(&self) -> &Signals;
}
