//! Why a proof or a load did not come about.

use std::path::Path;

use proofyard_groth16::Error;
use proofyard_types::{Fault, FaultCode};

/// Why an attempt gave no proof.
#[derive(Clone, Debug, thiserror::Error)]
pub enum AttemptError {
    /// The lease was lost, or the node is stopping.
    #[error("the node is stopping")]
    Abandoned,
    /// Another attempt may do better.
    #[error("{}", .0.detail)]
    Failed(Fault),
    /// The job is at fault, so no attempt would.
    #[error("{}", .0.detail)]
    Hopeless(Fault),
    /// Something other than the job is at fault, so it costs no attempt.
    #[error("{}", .0.detail)]
    Declined(Fault),
    /// This device cannot load the circuit now. The job waits for one that can.
    #[error("{}", .0.detail)]
    Unloadable(Fault),
    /// The circuit must be loaded again without its derived file. It holds the reason.
    #[error("{0}")]
    BadDerivedFile(String),
    #[error(transparent)]
    Device(#[from] DeviceError),
}

/// The driver's error. It sets the device aside, and mostly lasts until the process ends.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct DeviceError(pub String);

impl DeviceError {
    /// As jobs and logs show it.
    pub fn on(&self, ordinal: u32) -> String {
        format!("device {ordinal} failed: {self}")
    }
}

impl AttemptError {
    /// `None` unless the error is that file's.
    pub fn of_derived_file(error: &Error, derived: Option<&Path>) -> Option<Self> {
        let (Error::BadFile { path, .. } | Error::Io { path, .. }) = error else {
            return None;
        };
        (Some(&**path) == derived).then(|| Self::BadDerivedFile(error.to_string()))
    }
}

impl From<Error> for AttemptError {
    fn from(error: Error) -> Self {
        match error {
            Error::Device(cause) => Self::Device(DeviceError(cause)),
            other => Self::Failed(Fault::new(FaultCode::ProvingFailed, other)),
        }
    }
}
