//! A circuit whose proving key is on a device, and the steps of one proof with it.

use std::path::PathBuf;

use actix::Addr;
use proofyard_groth16::{
    Assignment, CheckedProof, Device, Error, LoadedKey, Progress, ProvingKey, WitnessCheck,
};
use proofyard_types::{Fault, FaultCode, LoadedCircuit, Timing};

use crate::error::AttemptError;
use crate::mutex::{Bid, GpuMutex};
use crate::stopwatch::Stopwatch;

/// A circuit on a device. Dropping it frees that memory.
pub struct ResidentCircuit {
    /// The derived file that it is proved with, if any.
    pub derived: Option<PathBuf>,
    bytes: u64,
    key: LoadedKey,
    mutex: Addr<GpuMutex>,
}

impl ResidentCircuit {
    /// Holds the mutex only if the arena must grow.
    pub fn load(
        device: &dyn Device,
        mutex: &Addr<GpuMutex>,
        key: &dyn ProvingKey,
        progress: Progress,
    ) -> proofyard_groth16::Result<Self> {
        let loaded = key.load(device, progress)?;
        let bid = Bid {
            priority: u8::MAX,
            ..Bid::default()
        };
        // Without a mutex the node is ending, and nothing will run.
        if loaded.prover.must_reserve()
            && let Some(mut permit) = GpuMutex::acquire(mutex, bid)
        {
            loaded.prover.reserve(permit.arena())?;
        }
        Ok(Self {
            derived: key.derived_file().map(PathBuf::from),
            bytes: key.bytes(),
            key: loaded,
            mutex: mutex.clone(),
        })
    }

    /// `is_wanted` is asked just before the wait for the mutex, and `begin_turn` just after it.
    /// Either can call the proof off.
    pub fn prove(
        &self,
        assignment: &Assignment,
        bid: Bid,
        is_wanted: impl FnOnce() -> bool,
        begin_turn: impl FnOnce() -> bool,
        watch: &mut Stopwatch,
    ) -> Result<CheckedProof, AttemptError> {
        let mut staged = self.key.prover.stage(assignment)?;
        if !is_wanted() {
            return Err(AttemptError::Abandoned);
        }
        watch.lap(Timing::Stage);

        let bid = Bid {
            interrupts: bid.interrupts && self.key.prover.is_self_contained(),
            ..bid
        };
        let mut permit = GpuMutex::acquire(&self.mutex, bid).ok_or(AttemptError::Abandoned)?;
        if !begin_turn() {
            return Err(AttemptError::Abandoned);
        }
        watch.lap(Timing::LockWait);
        watch.mark(Timing::LockAcquiredAt);
        let kernels = permit
            .run(&mut *staged)
            .map_err(|error| self.run_error(error))?;
        watch.lap(Timing::LockHold);
        watch.mark(Timing::LockReleasedAt);
        drop(permit);

        // The coordinator checks it again.
        // Only here is the witness at hand, to tell a bad one from a bad device.
        let proof = staged.finish().map_err(|error| self.run_error(error))?;
        watch.lap(Timing::Finish);
        watch.note_kernels(&kernels);
        Ok(proof)
    }

    /// A proof that nobody waits for. `note_turn` is called once it has the mutex.
    pub fn rehearse(
        &self,
        assignment: &Assignment,
        bid: Bid,
        note_turn: impl FnOnce(),
    ) -> Result<CheckedProof, AttemptError> {
        let begin_turn = || {
            note_turn();
            true
        };
        self.prove(
            assignment,
            bid,
            || true,
            begin_turn,
            &mut Stopwatch::start(),
        )
    }

    pub fn check_witness(&self, assignment: &Assignment) -> WitnessCheck {
        (self.key.check_witness)(assignment)
    }

    /// As the node's status shows it.
    pub fn describe(&self, name: &str) -> LoadedCircuit {
        LoadedCircuit {
            circuit: name.into(),
            bytes: self.bytes,
            streamed: self.key.prover.streams(),
            derived: self.derived.is_some(),
        }
    }

    /// Runs read parameters too, and a file that fails one is judged as in a load.
    fn run_error(&self, error: Error) -> AttemptError {
        if let Some(error) = AttemptError::of_derived_file(&error, self.derived.as_deref()) {
            return error;
        }
        match error {
            Error::BadFile { .. } | Error::Io { .. } => {
                AttemptError::Unloadable(Fault::new(FaultCode::BadParameters, error))
            }
            other => other.into(),
        }
    }
}
