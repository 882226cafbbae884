//! The job queue: one state machine, on Redis for clusters or on an embedded store for one host.
//!
//! It knows nothing of proving. [`Job::apply`] holds every transition; a [`Store`] only compares and sets.

mod backoff;
mod claim;
mod error;
mod indexes;
mod job;
mod listing;
mod machine;
mod member;
mod node;
mod queue;
mod records;
mod signal;
mod spans;
pub mod store;
mod submission;
mod tallies;
mod turns;
mod upkeep;

pub use backoff::Backoff;
pub use claim::Claim;
pub use error::{Error, Result};
pub use indexes::{Lane, Step};
pub use job::{Ending, Fault, Job, Micros, Need, Partition, Report, Spec, Stage, State, Ticket};
pub use listing::{Filter, Page};
pub use machine::{Event, MAX_ATTEMPTS};
pub use member::Member;
pub use node::{DeviceInfo, LoadedCircuit, Node, Orders, Outcome, Role, Shelving, Status};
pub use queue::Queue;
pub use signal::{LOOK_AGAIN, Signal, Topic};
pub use spans::{job_span, partition_span};
pub use store::Store;
pub use submission::{Backlog, Submission};
pub use tallies::{Endings, Tallies};
pub use turns::{Holder, Turn, Turns};
