//! A circuit whose proving key is on a device, and the steps of one proof with it.

use std::path::PathBuf;
use std::sync::Arc;

use actix::Addr;
use proofyard_groth16::{
    Assignment, Blinding, Circuit, Device, Error, ParamFile, Progress, ProofBytes, Prover,
    Verifier, VerifyingKey,
};
use proofyard_types::{Fault, FaultCode, LoadedCircuit, Timing};

use crate::error::AttemptError;
use crate::mutex::{Bid, GpuMutex};
use crate::stopwatch::Stopwatch;

/// A circuit on a device. Dropping it frees that memory.
pub struct ResidentCircuit {
    pub circuit: Arc<Circuit>,
    /// The derived file that it is proved with, if any.
    pub derived: Option<PathBuf>,
    bytes: u64,
    prover: Arc<dyn Prover>,
    key: VerifyingKey,
    verifier: Verifier,
    mutex: Addr<GpuMutex>,
}

impl ResidentCircuit {
    /// Holds the mutex only if the arena must grow.
    pub fn load(
        device: &dyn Device,
        mutex: &Addr<GpuMutex>,
        circuit: Arc<Circuit>,
        params: &ParamFile,
        progress: Progress,
    ) -> proofyard_groth16::Result<Self> {
        let prover = device.load(circuit.clone(), params, progress)?;
        let bid = Bid {
            priority: u8::MAX,
            ..Bid::default()
        };
        // Without a mutex the node is ending, and nothing will run.
        if prover.must_reserve()
            && let Some(mut permit) = GpuMutex::acquire(mutex, bid)
        {
            prover.reserve(permit.arena())?;
        }
        Ok(Self {
            circuit,
            derived: params.derived().map(|file| file.path().to_owned()),
            bytes: params.query_bytes(),
            prover,
            key: params.key().clone(),
            verifier: Verifier::new(params.key()),
            mutex: mutex.clone(),
        })
    }

    /// `None` if the proof is wrong. `is_wanted` is asked just before the wait for the mutex, and
    /// `begin_turn` just after it. Either can call the proof off.
    pub fn prove(
        &self,
        assignment: &Assignment,
        bid: Bid,
        is_wanted: impl FnOnce() -> bool,
        begin_turn: impl FnOnce() -> bool,
        watch: &mut Stopwatch,
    ) -> Result<Option<ProofBytes>, AttemptError> {
        let mut staged = self.prover.stage(assignment)?;
        if !is_wanted() {
            return Err(AttemptError::Abandoned);
        }
        watch.lap(Timing::Stage);

        let bid = Bid {
            interrupts: bid.interrupts && self.prover.is_self_contained(),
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

        let sums = staged.finish().map_err(|error| self.run_error(error))?;
        let proof = sums.blind(&self.key, Blinding::random());
        // The coordinator checks it again.
        // Only here is the witness at hand, to tell a bad one from a bad device.
        let is_valid = self
            .verifier
            .accepts(&assignment.inputs(&self.circuit), &proof);
        watch.lap(Timing::Finish);
        watch.note_kernels(&kernels);
        Ok(is_valid.then_some(proof))
    }

    /// Proves an assignment that is known to be valid. Returns whether the proof was right.
    pub fn rehearse(&self, assignment: &Assignment, bid: Bid) -> Result<bool, AttemptError> {
        let proof = self.prove(assignment, bid, || true, || true, &mut Stopwatch::start())?;
        Ok(proof.is_some())
    }

    /// As the node's status shows it.
    pub fn describe(&self, name: &str) -> LoadedCircuit {
        LoadedCircuit {
            circuit: name.into(),
            bytes: self.bytes,
            streamed: self.prover.streams(),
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
