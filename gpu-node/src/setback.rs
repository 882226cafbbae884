use proofyard_groth16::Error;
use proofyard_queue::Fault;

/// Why an attempt gave no proof.
pub enum Setback {
    /// The claim was lost, or the node is stopping.
    Abandoned,
    /// Another attempt may do better.
    Failed(Fault),
    /// No attempt will.
    BadInput(Fault),
    Unloadable(Fault),
    DeviceFailed(String),
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        match error {
            Error::Device(cause) => Self::DeviceFailed(cause),
            other => Self::Failed(Fault::new("proving_failed", other)),
        }
    }
}

impl std::fmt::Display for Setback {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Abandoned => "the node is stopping",
            Self::Failed(fault) | Self::BadInput(fault) | Self::Unloadable(fault) => &fault.detail,
            Self::DeviceFailed(cause) => cause,
        })
    }
}
