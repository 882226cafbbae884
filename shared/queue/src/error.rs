use uuid::Uuid;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Often passing: a restart, or a full disk.
    #[error("the job store is unavailable: {0}")]
    Store(String),
    #[error("the job store cannot be used: {0}")]
    Unusable(String),
    #[error("there is no job {0}")]
    NoSuchJob(Uuid),
    #[error("there is no live node {0:?}")]
    NoSuchNode(String),
    #[error("the queue is at its limit of {0}; submit again when some jobs have ended")]
    Full(String),
}
