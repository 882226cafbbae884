//! A proving key as a GPU node sees it: with no curve and no file format.

use std::path::Path;
use std::sync::Arc;

use crate::assignment::Assignment;
use crate::backend::{Device, Progress, Prover};
use crate::checked::{CheckedProof, checking};
use crate::circuit::Circuit;
use crate::derived::DerivedFile;
use crate::error::Result;
use crate::params::ParamFile;
use crate::proof::{Blinding, Sums};
use crate::verifier::Verifier;
use crate::{Fr, host_memory};

/// All that is needed to prove one circuit.
pub trait ProvingKey {
    /// The size of its points.
    fn bytes(&self) -> u64;

    /// The derived file that it proves with, if any.
    fn derived_file(&self) -> Option<&Path> {
        None
    }

    /// As [`Device::has_room`].
    fn has_room(&self, device: &dyn Device) -> bool;

    /// As [`Device::load`].
    fn load(&self, device: &dyn Device, progress: Progress) -> Result<LoadedKey>;
}

/// A key on a device.
pub struct LoadedKey {
    pub prover: Arc<dyn Prover<CheckedProof>>,
    /// For finding out why a proof was wrong. It works on the host, and is slow.
    pub check_witness: Box<dyn Fn(&Assignment) -> WitnessCheck + Send + Sync>,
}

/// Whether a witness satisfies its circuit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WitnessCheck {
    Satisfies,
    /// With the first such constraint.
    Breaks(usize),
    /// The constraints are not at hand, or would not fit the host's memory.
    Unknown,
    /// The key's file has been written to since it was opened.
    KeyChanged,
}

/// A compiled circuit with its parameters in bellperson's form.
pub struct CompiledKey {
    pub circuit: Arc<Circuit>,
    pub params: ParamFile,
}

impl ProvingKey for CompiledKey {
    fn bytes(&self) -> u64 {
        self.params.query_bytes()
    }

    fn derived_file(&self) -> Option<&Path> {
        self.params.derived().map(DerivedFile::path)
    }

    fn has_room(&self, device: &dyn Device) -> bool {
        device.has_room(&self.circuit, &self.params)
    }

    fn load(&self, device: &dyn Device, progress: Progress) -> Result<LoadedKey> {
        let prover = device.load(self.circuit.clone(), &self.params, progress)?;
        let key = self.params.key().clone();
        let verifier = Verifier::new(&key);
        let circuit = self.circuit.clone();
        let check = move |sums: Sums, assignment: &Assignment| {
            let proof = sums.blind(&key, Blinding::random());
            if verifier.accepts(&assignment.inputs(&circuit), &proof) {
                return CheckedProof::Right(proof.into());
            }
            let none = Blinding {
                r: Fr::from(0),
                s: Fr::from(0),
            };
            CheckedProof::Wrong(sums.blind(&key, none).into())
        };
        let circuit = self.circuit.clone();
        Ok(LoadedKey {
            prover: checking(prover, check),
            check_witness: Box::new(move |assignment| check_witness(&circuit, assignment)),
        })
    }
}

fn check_witness(circuit: &Circuit, assignment: &Assignment) -> WitnessCheck {
    let unpacked_bytes = (2 * assignment.variables() * size_of::<Fr>()) as u64;
    if host_memory::check(unpacked_bytes).is_err() {
        return WitnessCheck::Unknown;
    }
    match circuit.first_unsatisfied(assignment) {
        Some(row) => WitnessCheck::Breaks(row),
        None => WitnessCheck::Satisfies,
    }
}
