//! What a store provides: values, ordered indexes, an atomic compare-and-set over both, a clock and wake-ups.

mod embedded;
mod redis;

pub use self::embedded::EmbeddedStore;
pub use self::redis::RedisStore;
use crate::{Micros, Result, Signal};

#[derive(Default)]
pub struct Batch {
    /// Nothing is written unless each of these keys has this value, or is absent.
    pub expect: Vec<(String, Option<Vec<u8>>)>,
    /// `None` deletes.
    pub write: Vec<(String, Option<Vec<u8>>)>,
    /// Index and member. Removals come before additions.
    pub unlist: Vec<(&'static str, String)>,
    pub list: Vec<(&'static str, String)>,
    /// Leaves waiting workers asleep.
    pub quiet: bool,
}

pub trait Store: Send + Sync {
    fn now(&self) -> Result<Micros>;

    fn get(&self, key: &str) -> Result<Option<Vec<u8>>>;

    /// The first members of an index, in byte order.
    fn first(&self, index: &str, limit: usize) -> Result<Vec<String>>;

    /// Refuses new work early, so that jobs which are under way still have room to finish.
    fn check_room(&self, _bytes: usize) -> Result<()> {
        Ok(())
    }

    /// Returns false if an expectation failed.
    fn commit(&self, batch: Batch) -> Result<bool>;

    /// Raised after each commit that is not quiet, by any process.
    fn changes(&self) -> &Signal;
}
