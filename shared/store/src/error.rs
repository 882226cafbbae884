//! Why a store did not do what it was asked.

/// The outcome of a call to a store.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a store did not do what it was asked.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Often passing: a restart, or a full disk.
    #[error("the job store is unavailable: {0}")]
    Unavailable(String),
    /// It works, but has no room for new work.
    #[error("the job store is unavailable: {0}")]
    Full(String),
    /// Asking again will not help.
    #[error("the job store cannot be used: {0}")]
    Unusable(String),
}
