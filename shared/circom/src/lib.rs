//! Groth16 for circom circuits, on BN254 and BLS12-381. snarkjs defines every format and result.
//!
//! A witness is a secret: no error or `Debug` output here holds a value of one.

mod any_key;
mod backend;
pub mod curve;
mod error;
pub mod generate;
mod msm;
mod proof;
mod prover;
mod quotient;
mod r1cs;
mod sections;
mod self_test;
mod stamp;
mod witness;
mod wtns;
pub mod zkey;

use std::path::Path;

pub use any_key::AnyKey;
pub use backend::{Accelerator, CircuitFiles, with_blinding};
pub use curve::{Bls12381, Bn254, Curve, CurveName};
pub use error::{Error, Result};
pub use proof::ProofJson;
use proofyard_groth16::{Backend, CheckedProof, DeviceOptions, ProvingKey};
pub use prover::Sums;
pub use self_test::SelfTest;
pub use stamp::Stamp;
pub use witness::{check_fits, pack};
pub use wtns::is_wtns;

/// Proves on a backend's first device, and returns only a proof that verifies. The r1cs serves to say
/// why one does not.
pub fn prove(
    backend: &dyn Backend,
    zkey: &Path,
    wtns: &Path,
    r1cs: Option<&Path>,
) -> Result<ProofJson> {
    let key = AnyKey::open(zkey)?;
    let assignment = key.read_witness(wtns)?;
    if let Some(r1cs) = r1cs {
        key.check_r1cs(r1cs)?;
    }

    let options = DeviceOptions {
        memory_limit: None,
        slots: 1,
    };
    let (device, mut arena) = backend.open(backend.default_devices()?[0], options)?;
    let files = CircuitFiles { key, r1cs: None };
    let prover = files.load(&*device, &|_| {})?.prover;
    prover.reserve(&mut arena)?;
    let mut staged = prover.stage(&assignment)?;
    staged.run(&mut arena)?;
    if let CheckedProof::Right(json) = staged.finish()? {
        return Ok(serde_json::from_slice(&json).expect("it was just written"));
    }

    let Some(r1cs) = r1cs else {
        return Err(Error::UnsatisfiedOrWrongKey);
    };
    Err(match files.key.first_unsatisfied(r1cs, &assignment)? {
        Some(constraint) => Error::Unsatisfied { constraint },
        None => Error::WrongKey,
    })
}
