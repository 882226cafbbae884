//! Where a cluster keeps its state: on Redis for several processes, or in one file for one.
//!
//! A [`Store`] knows nothing of jobs or nodes.
//! It holds values, ordered indexes and counters, and changes them together.

mod embedded;
mod error;
mod json;
mod redis;
mod retry;
mod secret_files;
mod store;
mod wakeups;

pub use self::embedded::EmbeddedStore;
pub use self::error::{Error, Result};
pub use self::json::{decode, encode};
pub use self::redis::{RedisSettings, RedisStore};
pub use self::retry::backoff;
pub use self::store::{Batch, Ends, Micros, Plan, SECRET_PREFIX, Store};
pub use self::wakeups::{LOOK_AGAIN, Subscription, Topic, Wakeups};
