//! Why no proof was made.

use std::path::PathBuf;

pub type Result<T> = std::result::Result<T, Error>;

/// None of these holds a value of the witness.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use {path:?}: {cause}")]
    File { path: PathBuf, cause: String },
    #[error("the witness does not satisfy constraint {constraint} of the circuit, counting from 0")]
    Unsatisfied { constraint: usize },
    /// A key has no C matrix, so without an r1cs these two look alike.
    #[error(
        "the proof does not verify: the witness does not satisfy the circuit, or else the key is \
         damaged; the circuit's .r1cs file would tell which"
    )]
    UnsatisfiedOrWrongKey,
    #[error(
        "the witness satisfies the circuit, but its proof does not verify: the key is damaged, or \
         is of another build; `snarkjs zkey verify` checks it"
    )]
    WrongKey,
    #[error(
        "this processor lacks the ADX and BMI2 instructions, or its virtual machine hides them"
    )]
    OldProcessor,
    #[error(transparent)]
    Host(#[from] proofyard_groth16::Error),
}

/// For a backend's prover.
impl From<Error> for proofyard_groth16::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::File { path, cause } => Self::bad_file(&path, cause),
            Error::Host(error) => error,
            other => Self::BadAssignment(other.to_string()),
        }
    }
}
