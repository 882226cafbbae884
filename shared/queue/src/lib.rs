//! The job queue: one state machine, on Redis for clusters or on an embedded store for one host.
//!
//! It knows nothing of proving. [`Job::apply`] holds every transition; a [`Store`] only compares and sets.

mod error;
mod job;
mod machine;
mod member;
mod node;
mod queue;
mod signal;
pub mod store;

pub use error::{Error, Result};
pub use job::{Ending, Fault, Job, Lane, Micros, Partition, Report, Spec, Stage, Ticket};
pub use machine::{Event, MAX_ATTEMPTS};
pub use member::{Claim, Member};
pub use node::{DeviceInfo, Node, Role, Status};
pub use queue::{Queue, Submission};
pub use signal::Signal;
pub use store::Store;
