//! The coordinator's actors.
//!
//! ```text
//! Coordinator               admits and shards jobs
//! ├─ Dispatcher, one a lane   claims verification, express verification or aggregation
//! │  └─ JobWorker             does it for one job at a time
//! └─ Reaper                 ends lapsed leases and overdue jobs, and purges old ones
//! ```

mod coordinator;
mod dispatcher;
mod job_worker;
mod reaper;
#[cfg(test)]
mod tests;

pub use coordinator::{Coordinator, Submit, WhenFull};
