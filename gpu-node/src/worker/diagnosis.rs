//! Finds what is to blame for a wrong proof: the witness, the key's files or the device.

use proofyard_groth16::{Assignment, CheckedProof, WitnessCheck};
use proofyard_types::{Fault, FaultCode};

use super::{GpuWorker, HeldPartition, Result};
use crate::error::AttemptError;
use crate::health::Fitness;
use crate::messages::WorkerEvent;
use crate::mutex::Bid;
use crate::resident::ResidentCircuit;

impl GpuWorker {
    /// Returns how the attempt ends.
    pub(super) fn diagnose(
        &self,
        held: &HeldPartition,
        resident: &ResidentCircuit,
        assignment: &Assignment,
        wrong: &CheckedProof,
    ) -> Result<AttemptError> {
        let circuit = &held.circuit().circuit;
        let check = resident.check_witness(assignment);
        match check {
            WitnessCheck::Breaks(row) => return Ok(broken_witness(held, row)),
            WitnessCheck::KeyChanged => {
                let detail = format!("the key of {circuit} was written to after it was loaded");
                return Ok(AttemptError::Unloadable(Fault::new(
                    FaultCode::BadParameters,
                    detail,
                )));
            }
            WitnessCheck::Satisfies | WitnessCheck::Unknown => {}
        }
        // If the device is to blame after all, the next attempt shows that.
        if let Some(path) = &resident.derived {
            let reason = format!("a proof with {} was wrong", path.display());
            return Ok(AttemptError::BadDerivedFile(reason));
        }

        let fitness = self.test_device(held)?;
        // Nobody has checked a user's witness or key. A sick device seldom errs twice alike.
        if held.job.spec.has_users_witness
            && fitness == Fitness::Fit
            && self.prove_again(held, resident, assignment)? == *wrong
        {
            if check == WitnessCheck::Satisfies {
                self.links
                    .device
                    .do_send(WorkerEvent::Unload(held.circuit().clone()));
            }
            return Ok(wrong_witness_or_key(held, check));
        }
        let mut detail = format!("device {} made a wrong proof", self.links.card.ordinal);
        if let Some(reason) = self.ask_device(|reply| WorkerEvent::WrongProof(fitness, reply))? {
            detail += &format!(", and is set aside: {reason}");
        }
        Ok(AttemptError::Failed(Fault::new(
            FaultCode::InvalidProof,
            detail,
        )))
    }

    /// At the job's priority, or other workers' turns could keep it waiting for ever.
    fn test_device(&self, held: &HeldPartition) -> Result<Fitness> {
        let bid = Bid {
            priority: held.job.spec.priority,
            ..Bid::default()
        };
        let _step = self.begin_step(held);
        Ok(self
            .links
            .card
            .self_test_with(bid, || self.note_turn(held))?)
    }

    fn prove_again(
        &self,
        held: &HeldPartition,
        resident: &ResidentCircuit,
        assignment: &Assignment,
    ) -> Result<CheckedProof> {
        let _step = self.begin_step(held);
        resident.rehearse(assignment, self.bid(held), || self.note_turn(held))
    }
}

fn broken_witness(held: &HeldPartition, row: usize) -> AttemptError {
    let circuit = &held.circuit().circuit;
    if held.job.spec.has_users_witness {
        let detail =
            format!("the witness does not satisfy constraint {row} of {circuit}, counting from 0");
        return AttemptError::Hopeless(Fault::new(FaultCode::UnsatisfiedWitness, detail));
    }
    // Admission has shown that this job has a witness, so its synth node is the likelier cause.
    let partition = &held.job.partitions[held.lease.partition];
    let synth = partition.synth_node.as_deref().unwrap_or_default();
    let detail = format!("the witness breaks constraint {row} of {circuit}; {synth} made it");
    AttemptError::Failed(Fault::new(FaultCode::UnsatisfiedWitness, detail))
}

fn wrong_witness_or_key(held: &HeldPartition, check: WitnessCheck) -> AttemptError {
    let circuit = &held.circuit().circuit;
    if check == WitnessCheck::Satisfies {
        // The file may be sound, or another node's.
        let detail = format!(
            "the witness satisfies {circuit}, but its proof does not verify: the key is damaged, or is of another build"
        );
        return AttemptError::Failed(Fault::new(FaultCode::BadParameters, detail));
    }
    let detail = format!(
        "the witness does not satisfy {circuit}, or else its key is damaged; with the circuit's .r1cs file, GPU nodes name the constraint"
    );
    AttemptError::Hopeless(Fault::new(FaultCode::UnsatisfiedWitness, detail))
}
