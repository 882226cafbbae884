//! Why the queue did not do what it was asked.

use uuid::Uuid;

/// The outcome of a call to the queue.
pub type Result<T> = std::result::Result<T, Error>;

/// Why the queue did not do what it was asked.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] proofyard_store::Error),
    #[error("there is no job {0}")]
    NoSuchJob(Uuid),
    #[error("the queue is at its limit of {0}; submit again when some jobs have ended")]
    Full(String),
    #[error(
        "this tenant is at its limit of {0} unfinished jobs; submit again when some have ended"
    )]
    OverQuota(u64),
    #[error(
        "deadline_ms is {deadline_ms}, which has passed: it counts milliseconds since 1970, now {now_ms}"
    )]
    DeadlinePassed { deadline_ms: u64, now_ms: u64 },
    #[error("the witness of job {0} was deleted when it ended; submit it again")]
    WitnessDeleted(Uuid),
}

impl Error {
    /// Whether the store is away or full, which usually passes.
    pub fn is_outage(&self) -> bool {
        use proofyard_store::Error::{Full, Unavailable};
        matches!(self, Self::Store(Unavailable(_) | Full(_)))
    }
}
