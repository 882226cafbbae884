//! A small circuit with a throwaway key, on which a card shows that it computes rightly on a curve.
//! Without that, its faults could pass for wrong witnesses.

use proofyard_groth16::{Assignment, Error};
use rand::rngs::OsRng;

use crate::curve::{Curve, to_plain};
use crate::error::Result;
use crate::generate::{self, Circuit};
use crate::prover::Sums;
use crate::witness::{pack, values_of};
use crate::zkey::{Key, KeyFile};

/// It has bits, full scalars, short rows and long ones.
pub struct SelfTest<C: Curve> {
    pub key: Key<C>,
    pub witness: Assignment,
}

impl<C: Curve> SelfTest<C> {
    pub fn generate() -> Result<Self> {
        let circuit = Circuit::bits(1, OsRng);
        let folder = tempfile::tempdir().map_err(Error::io(&std::env::temp_dir()))?;
        let stem = folder.path().join("self-test");
        generate::write::<C>(&circuit, &stem, OsRng).map_err(Error::io(&stem))?;
        let values: Vec<_> = circuit.witness.iter().map(to_plain).collect();
        Ok(Self {
            // It stays open once its folder has gone.
            key: Key::read(KeyFile::open(&stem.with_extension("zkey"))?)?,
            witness: pack(&values)?,
        })
    }

    pub fn accepts(&self, sums: &Sums<C>) -> bool {
        let values = values_of(&self.witness, self.key.shape.first_private());
        sums.blind(&self.key, OsRng)
            .verifies(&self.key, &values[1..])
    }
}
