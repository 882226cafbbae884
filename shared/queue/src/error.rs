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
    #[error("{0} jobs are unfinished, which is the limit; submit again when some have ended")]
    Full(usize),
}
