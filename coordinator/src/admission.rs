//! From a request's body to a queued job.

use proofyard_queue::{Job, Queue, Spec, Submission};
use proofyard_workload::{Judge, Sharded, catching_panics};

use crate::problem::Problem;

pub fn admit(judge: &dyn Judge, queue: &Queue, body: &[u8], max_jobs: usize) -> Result<Job, Problem> {
    let sharded = catching_panics(|| judge.admit(body))?;
    let spec = Spec {
        content: content_hash(&sharded),
        kind: sharded.kind.into(),
        circuit: sharded.circuit,
        miner_id: sharded.miner_id,
        sector_number: sharded.sector_number,
        label: sharded.label,
        priority: sharded.priority as u8,
        assignment_bytes: sharded.assignment_bytes,
    };
    let partitions = sharded.partitions.into_iter().map(|shard| [shard.input, shard.statement]).collect();
    let job = queue.submit(&Submission { spec, partitions }, max_jobs)?;
    tracing::info!(job = %job.id, circuit = job.spec.circuit, partitions = job.partitions.len(), "accepted");
    Ok(job)
}

/// Of what is to be proved and for whom, and not of how it was spelled, labelled or prioritised.
fn content_hash(sharded: &Sharded) -> String {
    let miner = sharded.miner_id.unwrap_or_default().to_le_bytes();
    let blobs = sharded.partitions.iter().flat_map(|shard| [&shard.input[..], &shard.statement]);
    let mut hasher = blake3::Hasher::new();
    for part in [sharded.circuit.as_bytes(), &miner].into_iter().chain(blobs) {
        hasher.update(&(part.len() as u64).to_le_bytes()).update(part);
    }
    hasher.finalize().to_string()
}
