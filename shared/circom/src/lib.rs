//! Groth16 for circom circuits, on BN254 and BLS12-381. snarkjs defines every format and result.
//!
//! A witness is a secret: no error or `Debug` output here holds a value of one.

mod curve;
mod error;
pub mod generate;
mod msm;
mod proof;
mod prover;
mod quotient;
mod r1cs;
mod sections;
mod wtns;
mod zkey;

use std::path::Path;

pub use curve::{Bls12381, Bn254, Curve, CurveName};
pub use error::{Error, Result};
pub use proof::ProofJson;
use r1cs::R1cs;
use rand::rngs::OsRng;
use wtns::Witness;
use zkey::{Key, KeyFile};

/// Proves on the CPU, and returns only a proof that verifies. The r1cs serves to say why one does not.
pub fn prove(zkey: &Path, wtns: &Path, r1cs: Option<&Path>) -> Result<ProofJson> {
    // The field's assembly would end the process with an illegal instruction.
    #[cfg(target_arch = "x86_64")]
    if !(is_x86_feature_detected!("adx") && is_x86_feature_detected!("bmi2")) {
        return Err(Error::OldProcessor);
    }
    let file = KeyFile::open(zkey)?;
    match file.curve {
        CurveName::Bn254 => prove_on::<Bn254>(&Key::read(file)?, wtns, r1cs),
        CurveName::Bls12381 => prove_on::<Bls12381>(&Key::read(file)?, wtns, r1cs),
    }
}

fn prove_on<C: Curve>(key: &Key<C>, wtns: &Path, r1cs: Option<&Path>) -> Result<ProofJson> {
    let witness = Witness::read(wtns, key)?;
    let r1cs = r1cs.map(|path| R1cs::open(path, key)).transpose()?;

    let proof = prover::sums(key, &witness)?.blind(key, OsRng);
    let public = &witness.values()[1..=key.shape.public];
    if proof.verifies(key, public)? {
        return Ok(proof.to_json(public));
    }

    let Some(r1cs) = r1cs else {
        return Err(Error::UnsatisfiedOrWrongKey);
    };
    Err(match r1cs.first_unsatisfied(key, &witness)? {
        Some(constraint) => Error::Unsatisfied { constraint },
        None => Error::WrongKey,
    })
}
