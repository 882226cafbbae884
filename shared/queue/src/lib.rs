//! The job queue: jobs, their state machine and their leases, on any [`proofyard_store::Store`].
//!
//! It knows nothing of proving. Every transition is a plain function of a [`Job`] and the time, in
//! `machine/`. [`Queue`] runs them on the store. `heads.rs` finds the job that goes next.

mod claim;
mod counters;
mod due;
mod endings;
mod error;
mod expiry;
mod filter;
mod heads;
mod indexes;
mod job;
mod lane;
mod lane_key;
mod lease;
mod limits;
mod listing;
mod machine;
mod outstanding;
mod pace;
mod quarantine;
mod queue;
mod read_ahead;
mod records;
mod scan;
mod schedule;
mod shares;
mod sort_key;
mod spans;
mod submission;
mod tenants;
mod topics;
mod upgrade;
mod usage;

pub use claim::{Claim, Claimer, ClaimingDevice, Suits};
pub use counters::Counters;
pub use due::Due;
pub use endings::Endings;
pub use error::{Error, Result};
pub use filter::Filter;
pub use job::{Destination, Ending, Failures, Job, Partition, Report, Spec, Stage};
pub use lane::{Lane, Step};
pub use lease::{JobLease, Lease, PartitionLease};
pub use limits::Backlog;
pub use listing::Page;
pub use machine::{Event, MAX_ATTEMPTS, Outcome, Verdict};
pub use outstanding::Outstanding;
pub use pace::Pace;
pub use proofyard_store::Subscription;
pub use queue::Queue;
pub use spans::{job_span, partition_span};
pub use submission::{PartitionBlobs, Submission};
pub use tenants::Terms;
pub use usage::{Charge, Usage};
