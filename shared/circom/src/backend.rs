//! Puts a key on a backend's device.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use proofyard_groth16::cpu::CpuDevice;
use proofyard_groth16::{
    Arena, Assignment, CheckedProof, Device, Error, KernelTimes, LoadedKey, Progress, Prover,
    ProvingKey, Result, Staged, WitnessCheck, checking,
};
use rand::rngs::OsRng;

use crate::any_key::AnyKey;
use crate::curve::Curve;
use crate::on_curve;
use crate::prover::{self, Sums};
use crate::witness::{Witness, values_of};
use crate::zkey::Key;

/// A card that proves circom's circuits. Its device's [extension](Device::extension) is an
/// `Arc<dyn Accelerator>`.
pub trait Accelerator: Send + Sync {
    /// False if unloading other circuits could make the room that it lacks.
    fn has_room(&self, key: &AnyKey) -> bool;

    /// As [`Device::load`]. [`with_blinding`] makes this of a prover of sums.
    fn load(&self, key: &AnyKey, progress: Progress) -> Result<Arc<dyn Prover<CheckedProof>>>;
}

/// Each right proof is the JSON of a [`ProofJson`](crate::ProofJson).
pub fn with_blinding<C: Curve>(
    key: Arc<Key<C>>,
    prover: impl Prover<Sums<C>> + 'static,
) -> Arc<dyn Prover<CheckedProof>> {
    checking(Arc::new(prover), move |sums, assignment| {
        let proof = sums.blind(&key, OsRng);
        let public = &values_of(assignment, key.shape.first_private())[1..];
        if !proof.verifies(&key, public) {
            return CheckedProof::Wrong(sums.to_bytes());
        }
        CheckedProof::Right(serde_json::to_vec(&proof.to_json(public)).expect("it is JSON"))
    })
}

/// A key, and the constraints that can tell why a proof is wrong.
#[derive(Clone)]
pub struct CircuitFiles {
    pub key: AnyKey,
    pub r1cs: Option<PathBuf>,
}

impl CircuitFiles {
    fn check_witness(&self, assignment: &Assignment) -> WitnessCheck {
        if self.key.has_changed() {
            return WitnessCheck::KeyChanged;
        }
        let r1cs = self.r1cs.as_ref();
        match r1cs.map(|path| self.key.first_unsatisfied(path, assignment)) {
            Some(Ok(Some(row))) => WitnessCheck::Breaks(row),
            Some(Ok(None)) => WitnessCheck::Satisfies,
            Some(Err(_)) | None => WitnessCheck::Unknown,
        }
    }
}

fn accelerator_of(device: &dyn Device) -> Option<&dyn Accelerator> {
    let card: &Arc<dyn Accelerator> = device.extension()?.downcast_ref()?;
    Some(&**card)
}

impl ProvingKey for CircuitFiles {
    fn bytes(&self) -> u64 {
        on_curve!(&self.key, key => key.point_bytes())
    }

    /// The CPU keeps nothing of a key between proofs.
    fn has_room(&self, device: &dyn Device) -> bool {
        accelerator_of(device).is_none_or(|card| card.has_room(&self.key))
    }

    fn load(&self, device: &dyn Device, progress: Progress) -> Result<LoadedKey> {
        let prover = if let Some(card) = accelerator_of(device) {
            card.load(&self.key, progress)?
        } else if let Some(cpu) = device.extension().and_then(|any| any.downcast_ref()) {
            progress(self.bytes());
            on_curve!(&self.key, key => with_blinding(key.clone(), CpuProver::new(key, cpu)))
        } else {
            let name = device.status().name;
            return Err(Error::BadCircuit(format!("{name} takes no circom key")));
        };
        let files = self.clone();
        Ok(LoadedKey {
            prover,
            check_witness: Box::new(move |assignment| files.check_witness(assignment)),
        })
    }
}

struct CpuProver<C: Curve> {
    key: Arc<Key<C>>,
    device: CpuDevice,
}

impl<C: Curve> CpuProver<C> {
    fn new(key: &Arc<Key<C>>, device: &CpuDevice) -> Self {
        Self {
            key: key.clone(),
            device: device.clone(),
        }
    }
}

impl<C: Curve> Prover<Sums<C>> for CpuProver<C> {
    fn reserve(&self, arena: &mut Arena) -> Result<()> {
        arena.check_device(self.device.ordinal)
    }

    fn must_reserve(&self) -> bool {
        false
    }

    fn streams(&self) -> bool {
        true
    }

    fn stage<'a>(&'a self, assignment: &'a Assignment) -> Result<Box<dyn Staged<Sums<C>> + 'a>> {
        Ok(Box::new(CpuStaged {
            prover: self,
            witness: Witness::unpack(assignment, &self.key)?,
            sums: None,
        }))
    }
}

struct CpuStaged<'a, C: Curve> {
    prover: &'a CpuProver<C>,
    witness: Witness,
    sums: Option<Sums<C>>,
}

impl<C: Curve> Staged<Sums<C>> for CpuStaged<'_, C> {
    fn run(&mut self, arena: &mut Arena) -> Result<KernelTimes> {
        let CpuProver { key, device } = self.prover;
        arena.check_device(device.ordinal)?;
        let started = Instant::now();
        let witness = &self.witness;
        self.sums = Some(device.pool.install(|| prover::sums(key, witness))?);
        // Its steps run side by side.
        Ok(KernelTimes(vec![("sums", started.elapsed())]))
    }

    fn finish(self: Box<Self>) -> Result<Sums<C>> {
        Ok(self.sums.expect("run comes before finish"))
    }
}
