//! A key on either curve, for callers that need not know which.

use std::path::Path;
use std::sync::Arc;

use proofyard_groth16::Assignment;
use serde_json::Value;

use crate::curve::{Bls12381, Bn254, CurveName, decimal};
use crate::error::Result;
use crate::proof::{Proof, ProofJson};
use crate::r1cs::R1cs;
use crate::sections::{Sections, WTNS};
use crate::witness::{Witness, values_of};
use crate::wtns;
use crate::zkey::{Key, KeyFile, Shape};

/// An open key. Clones share it.
#[derive(Clone)]
pub enum AnyKey {
    Bn254(Arc<Key<Bn254>>),
    Bls12381(Arc<Key<Bls12381>>),
}

/// Evaluates one expression for whichever curve an [`AnyKey`] has.
#[macro_export]
macro_rules! on_curve {
    ($any:expr, $key:ident => $body:expr) => {
        match $any {
            $crate::AnyKey::Bn254($key) => $body,
            $crate::AnyKey::Bls12381($key) => $body,
        }
    };
}

impl AnyKey {
    /// Reads the verifying key, and checks the sizes of the rest.
    pub fn open(path: &Path) -> Result<Self> {
        // The field's assembly would end the process with an illegal instruction.
        #[cfg(target_arch = "x86_64")]
        if !(is_x86_feature_detected!("adx") && is_x86_feature_detected!("bmi2")) {
            return Err(crate::Error::OldProcessor);
        }
        let file = KeyFile::open(path)?;
        Ok(match file.curve {
            CurveName::Bn254 => Self::Bn254(Key::read(file)?.into()),
            CurveName::Bls12381 => Self::Bls12381(Key::read(file)?.into()),
        })
    }

    pub fn curve(&self) -> CurveName {
        match self {
            Self::Bn254(_) => CurveName::Bn254,
            Self::Bls12381(_) => CurveName::Bls12381,
        }
    }

    pub fn shape(&self) -> Shape {
        on_curve!(self, key => key.shape)
    }

    /// The same for all keys whose proofs one verifier takes.
    pub fn fingerprint(&self) -> String {
        on_curve!(self, key => key.fingerprint())
    }

    /// Whether its path now has another file, or the same one with other contents.
    pub fn has_changed(&self) -> bool {
        on_curve!(self, key => key.has_changed())
    }

    /// Reads all of its points and terms.
    pub fn check_contents(&self) -> Result<()> {
        on_curve!(self, key => key.check_contents())
    }

    pub fn read_witness(&self, path: &Path) -> Result<Assignment> {
        self.assignment_in(&Sections::open(path, WTNS)?)
    }

    /// From the contents of a `.wtns` file.
    pub fn parse_witness(&self, bytes: &[u8]) -> Result<Assignment> {
        self.assignment_in(&Sections::in_memory("witness", bytes, WTNS)?)
    }

    fn assignment_in(&self, sections: &Sections) -> Result<Assignment> {
        on_curve!(self, key => wtns::read(sections, key))
    }

    /// As public.json has them, for an assignment that this key has read.
    pub fn public_signals(&self, assignment: &Assignment) -> Value {
        let values = values_of(assignment, self.shape().first_private());
        values[1..].iter().map(|value| decimal(value)).collect()
    }

    /// Refuses one whose curve or counts are not this key's.
    pub fn check_r1cs(&self, path: &Path) -> Result<()> {
        on_curve!(self, key => R1cs::open(path, key)).map(drop)
    }

    /// The first constraint that an assignment breaks.
    pub fn first_unsatisfied(&self, r1cs: &Path, assignment: &Assignment) -> Result<Option<usize>> {
        on_curve!(self, key => {
            let witness = Witness::unpack(assignment, key)?;
            R1cs::open(r1cs, key)?.first_unsatisfied(key, &witness)
        })
    }

    /// Whether a proof that came from elsewhere is well formed, and verifies.
    pub fn accepts(&self, json: &ProofJson) -> bool {
        on_curve!(self, key => {
            Proof::from_json(json).is_some_and(|(proof, public)| proof.verifies(key, &public))
        })
    }
}
