//! No proof counts until it has been checked here, against inputs that the coordinator itself derived.

use proofyard_queue::{Event, Fault, Job, Lane, Queue, Result, Stage};
use proofyard_workload::{Code, Judge, catching_panics};

pub fn verify_waiting(judge: &dyn Judge, queue: &Queue) -> Result<()> {
    for job in queue.jobs(Lane::Verification)? {
        let job = job?;
        for (index, partition) in job.partitions.iter().enumerate() {
            let Stage::Proved { proof } = &partition.stage else { continue };
            let event = match fault_in(judge, &job, index, proof, queue.statement(job.id, index)?) {
                Ok(None) => Event::Verified,
                Ok(Some(fault)) => {
                    tracing::warn!(job = %job.id, partition = index, cause = ?fault.detail, "rejected a proof");
                    Event::Rejected(fault)
                }
                // The proof may well be right, so it waits for the key to come back, or for another coordinator.
                Err(refusal) => {
                    tracing::warn!(job = %job.id, cause = ?refusal.detail, "cannot verify");
                    break;
                }
            };
            queue.apply(job.id, index, partition.token, &event)?;
        }
    }
    Ok(())
}

/// An error is this coordinator's own: it has no usable key.
fn fault_in(
    judge: &dyn Judge,
    job: &Job,
    index: usize,
    proof: &[u8],
    statement: Option<Vec<u8>>,
) -> proofyard_workload::Result<Option<Fault>> {
    let Some(statement) = statement else {
        return Ok(Some(Fault::new("input_lost", "the partition's public inputs are gone; submit the job again")));
    };
    let verify = |proof| catching_panics(|| judge.verify(&job.spec.circuit, &statement, proof));
    let node = job.partitions[index].gpu_node.as_deref().unwrap_or_default();
    let invalid =
        format!("the proof from {node} did not verify; check its GPU, and that it has the coordinator's parameters");
    match proof.try_into().map_or(Ok(false), verify) {
        Ok(valid) => Ok((!valid).then(|| Fault::new("invalid_proof", invalid))),
        Err(refusal) if refusal.code == Code::Internal => Ok(Some(Fault::new(refusal.code.name(), refusal))),
        Err(refusal) => Err(refusal),
    }
}
