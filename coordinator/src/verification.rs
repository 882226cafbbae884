//! No proof counts until it has been checked here, against the statement that the coordinator
//! itself derived.

use proofyard_membership::Held;
use proofyard_queue::{JobLease, Partition, Stage, Verdict};
use proofyard_types::{CircuitSpec, Fault, FaultCode};
use proofyard_workload::{Code, Refusal, Workload, catching_panics};

/// Why a coordinator hands a job back with no result.
pub enum Unfinished {
    LacksKey(Refusal),
    StoreAway,
}

/// A partition's public inputs, or the fault of their being gone.
pub fn statement(
    held: &Held<JobLease>,
    partition: usize,
) -> Result<Result<Vec<u8>, Fault>, Unfinished> {
    let stored = held.with_retry(|queue| queue.statement(held.job.id, partition));
    let detail = "a partition's public inputs are gone from the store; submit the job again";
    Ok(stored
        .ok_or(Unfinished::StoreAway)?
        .ok_or_else(|| Fault::new(FaultCode::InputLost, detail)))
}

/// One verdict for each of the job's proofs that waits for one.
pub fn verify(workload: &dyn Workload, held: &Held<JobLease>) -> Result<Vec<Verdict>, Unfinished> {
    let mut verdicts = Vec::new();
    for (index, partition) in held.job.partitions.iter().enumerate() {
        let Stage::Verifying { proof } = &partition.stage else {
            continue;
        };
        let result = match statement(held, index)? {
            Ok(statement) => match is_valid(workload, held.circuit(), &statement, proof) {
                Ok(true) => Ok(()),
                Ok(false) => Err(invalid_proof(partition)),
                Err(refusal) if refusal.code == Code::Internal => Err(refusal.into()),
                Err(refusal) => return Err(Unfinished::LacksKey(refusal)),
            },
            Err(fault) => Err(fault),
        };
        verdicts.push(Verdict {
            partition: index,
            fencing_token: partition.fencing_token,
            result,
        });
    }
    Ok(verdicts)
}

fn is_valid(
    workload: &dyn Workload,
    spec: &CircuitSpec,
    statement: &[u8],
    proof: &[u8],
) -> Result<bool, Refusal> {
    catching_panics(|| workload.verify(&spec.circuit, &spec.key, statement, proof))
}

fn invalid_proof(partition: &Partition) -> Fault {
    let synth = partition.synth_node.as_deref().unwrap_or_default();
    let gpu = partition.gpu_node.as_deref().unwrap_or_default();
    Fault::new(
        FaultCode::InvalidProof,
        format!("the proof from {synth} and {gpu} did not verify"),
    )
}
