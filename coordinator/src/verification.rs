//! No proof counts until it has been checked here, against inputs that the coordinator itself derived.

use proofyard_queue::{Event, Fault, Job, Lane, Queue, Result, Stage};
use proofyard_workload::{Judge, catching_panics};

pub fn verify_waiting(judge: &dyn Judge, queue: &Queue) -> Result<()> {
    for job in queue.jobs(Lane::Verification)? {
        let job = job?;
        for (index, partition) in job.partitions.iter().enumerate() {
            let Stage::Proved { proof } = &partition.stage else { continue };
            let event = match fault_in(judge, &job, index, proof, queue.statement(job.id, index)?) {
                None => Event::Verified,
                Some(fault) => {
                    tracing::warn!(job = %job.id, partition = index, cause = ?fault.detail, "rejected a proof");
                    Event::Rejected(fault)
                }
            };
            queue.apply(job.id, index, partition.token, &event)?;
        }
    }
    Ok(())
}

fn fault_in(judge: &dyn Judge, job: &Job, index: usize, proof: &[u8], statement: Option<Vec<u8>>) -> Option<Fault> {
    let Some(statement) = statement else {
        return Some(Fault::new(
            "input_lost",
            "the partition's public inputs are gone from the store; submit the job again",
        ));
    };
    let verdict = proof
        .try_into()
        .map_or(Ok(false), |proof| catching_panics(|| judge.verify(&job.spec.circuit, &statement, proof)));
    let node = job.partitions[index].gpu_node.as_deref().unwrap_or_default();
    match verdict {
        Ok(true) => None,
        Ok(false) => Some(Fault::new(
            "invalid_proof",
            format!(
                "the proof from {node} did not verify; check its GPU, and that it has the same parameters as the coordinator"
            ),
        )),
        Err(refusal) => Some(Fault::new(refusal.code.name(), refusal)),
    }
}
