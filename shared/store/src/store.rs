//! What a store provides: values, ordered indexes, counters, an atomic compare-and-set over all
//! three, a clock and wake-ups.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use crate::error::Result;
use crate::json::decode;
use crate::wakeups::{Topic, Wakeups};

/// Starts the keys whose values should leave no trace once they are deleted. Each is written once,
/// and would do as a file's name.
pub const SECRET_PREFIX: &str = "secret-";

/// Microseconds since 1970, by the store's clock, which is the only one that leases depend on.
pub type Micros = u64;

/// Changes that are made all together or not at all.
#[derive(Default)]
pub struct Batch {
    /// Key and value. `None` deletes.
    pub write: Vec<(String, Option<Vec<u8>>)>,
    /// Index and member to remove. Removals come before additions.
    pub unlist: Vec<(String, String)>,
    /// Index and member to add.
    pub list: Vec<(String, String)>,
    /// Counter and amount to add.
    pub count: Vec<(String, i64)>,
    pub wake: Vec<Topic>,
}

impl Batch {
    /// Adds a batch that has none of the same keys and members.
    pub fn append(&mut self, other: Self) {
        self.write.extend(other.write);
        self.unlist.extend(other.unlist);
        self.list.extend(other.list);
        self.count.extend(other.count);
        self.wake.extend(other.wake);
    }
}

/// Both ends of an index.
#[derive(Debug, PartialEq)]
pub struct Ends {
    pub first: Vec<String>,
    pub last: Option<String>,
}

/// Given some keys' values and the time, says what to commit, if anything.
/// It must not call the store.
pub type Plan<'a> = &'a mut dyn FnMut(&[Option<Vec<u8>>], Micros) -> Result<Option<Batch>>;

/// Every call blocks until the store has answered.
pub trait Store: Send + Sync {
    fn now(&self) -> Result<Micros>;

    fn get(&self, keys: &[String]) -> Result<Vec<Option<Vec<u8>>>>;

    /// For each index, its first members past `after`, in byte order.
    fn members(&self, indexes: &[String], after: &str, limit: usize) -> Result<Vec<Vec<String>>>;

    /// For each index, its first `limit` members and its last.
    fn ends(&self, indexes: &[String], limit: usize) -> Result<Vec<Ends>>;

    /// How many members an index has from each bound up to the next.
    fn count_between(&self, index: &str, bounds: &[String]) -> Result<Vec<u64>>;

    fn counters(&self) -> Result<BTreeMap<String, i64>>;

    /// Refuses new work that would fill the store past `percent`, so that jobs under way still have
    /// room to finish.
    fn check_room(&self, _bytes: u64, _percent: u64) -> Result<()> {
        Ok(())
    }

    /// Commits what `plan` gives, unless one of the keys has changed meanwhile: then it plans
    /// again.
    fn transact(&self, keys: &[String], plan: Plan) -> Result<()>;

    /// Unconditionally. It may be applied twice, so it must not count.
    fn commit(&self, batch: Batch) -> Result<()>;

    /// Raised by the commits of any process.
    fn wakeups(&self) -> &Wakeups;

    /// The same store, for a caller that must never wait for another's connection.
    fn with_own_connection(self: Arc<Self>) -> Arc<dyn Store>;
}

impl dyn Store {
    /// One key's value.
    pub fn value(&self, key: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.get(&[key.into()])?.pop().flatten())
    }

    /// One key's record.
    pub fn record<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        decode(key, &self.value(key)?)
    }

    /// Each key's record, in one call.
    pub fn records<T: DeserializeOwned>(&self, keys: &[String]) -> Result<Vec<Option<T>>> {
        let values = self.get(keys)?;
        keys.iter()
            .zip(values)
            .map(|(key, value)| decode(key, &value))
            .collect()
    }

    /// One index's first members past `after`.
    pub fn members_of(&self, index: &str, after: &str, limit: usize) -> Result<Vec<String>> {
        Ok(self.members(&[index.into()], after, limit)?.concat())
    }
}
