//! The job queue: jobs, their state machine and their leases, on any [`proofyard_store::Store`].
//!
//! It knows nothing of proving. Every transition is a plain function of a [`Job`] and the time, in
//! `machine/`, and which job goes next is one too, in `schedule.rs`. [`Queue`] runs them on the
//! store.

mod claim;
mod counters;
mod endings;
mod error;
mod expiry;
mod filter;
mod indexes;
mod job;
mod lane;
mod lease;
mod listing;
mod machine;
mod quarantine;
mod queue;
mod records;
mod scan;
mod schedule;
mod sort_key;
mod spans;
mod submission;
mod topics;

pub use claim::{Claim, Claimer, ClaimingDevice, Suits};
pub use counters::Counters;
pub use endings::Endings;
pub use error::{Error, Result};
pub use filter::Filter;
pub use job::{Destination, Ending, Failures, Job, Partition, Report, Spec, Stage};
pub use lane::{Lane, Step};
pub use lease::{JobLease, Lease, PartitionLease};
pub use listing::Page;
pub use machine::{Event, MAX_ATTEMPTS, Outcome, Verdict};
pub use queue::Queue;
pub use spans::{job_span, partition_span};
pub use submission::{Backlog, PartitionBlobs, Submission};
