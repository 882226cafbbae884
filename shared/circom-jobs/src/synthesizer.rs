//! What a synth node asks: a job's witness, which it unpacks or computes.

use std::collections::BTreeMap;
use std::sync::Arc;

use proofyard_circom::pack;
use proofyard_groth16::Assignment;
use proofyard_types::{Fault, FaultCode};
use proofyard_workload::{Result, SynthesisError, Synthesizer};

use crate::calculator::Limits;
use crate::folder::Folder;
use crate::task::{self, Input, Task};

/// Another [`Synthesizer`], with circom's circuits beside its own.
pub struct CircomSynthesizer {
    pub inner: Arc<dyn Synthesizer>,
    pub folder: Arc<Folder>,
    pub limits: Limits,
}

impl CircomSynthesizer {
    fn compute(&self, input: &Input) -> Result<Assignment, SynthesisError> {
        let program = self.folder.program(input.circuit).and_then(Result::ok);
        let Some(program) = program.filter(|program| program.digest == input.program) else {
            let detail = format!("{}.wasm has just been replaced", input.circuit);
            return Err(SynthesisError::OfNode(Fault::new(
                FaultCode::MissingParameters,
                detail,
            )));
        };
        let values = program
            .calculator
            .witness(input.json, input.curve, input.wires, self.limits);
        let packed = pack(&values.map_err(blame)?);
        packed.map_err(|cause| SynthesisError::OfJob(Fault::new(FaultCode::BadParameters, cause)))
    }
}

fn blame(fault: Fault) -> SynthesisError {
    match fault.code {
        // Another node may have more.
        FaultCode::OutOfMemory => SynthesisError::OfNode(fault),
        _ => SynthesisError::OfJob(fault),
    }
}

impl Synthesizer for CircomSynthesizer {
    fn synthesize(&self, input: &[u8]) -> Result<Assignment> {
        self.inner.synthesize(input)
    }

    fn attempt(&self, input: &[u8]) -> Result<Assignment, SynthesisError> {
        if !task::is_task(input) {
            return self.inner.attempt(input);
        }
        let unreadable = || {
            let detail = "the job's witness is damaged in the store, or is from a later release";
            SynthesisError::OfNode(Fault::new(FaultCode::InputLost, detail))
        };
        match Task::read(input).ok_or_else(unreadable)? {
            Task::Witness {
                variables,
                ones,
                runs,
                scalars,
            } => task::assignment(variables, ones, runs, scalars).map_err(|_| unreadable()),
            Task::Input(input) => self.compute(&input),
        }
    }

    fn programs(&self) -> BTreeMap<String, String> {
        self.folder.program_digests()
    }

    fn compact_bytes(&self) -> BTreeMap<String, u64> {
        self.inner.compact_bytes()
    }

    fn self_test(&self) -> Result<()> {
        self.inner.self_test()
    }
}
