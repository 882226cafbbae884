//! From a decoded request to a queued job. Both steps block.

use proofyard_queue::{Backlog, Job, PartitionBlobs, Queue, Spec, Submission, job_span};
use proofyard_workload::{JobRequest, Shard, Sharded, Workload, catching_panics};

/// Checks a request, and cuts it into partitions.
pub fn shard(
    workload: &dyn Workload,
    request: JobRequest,
) -> proofyard_workload::Result<Submission> {
    let wants_partitions = request.aggregate == Some(false);
    let sharded = catching_panics(|| workload.shard(request))?;
    let skips_aggregation = sharded.aggregated && wants_partitions;
    let mut content = content_hash(&sharded);
    // Its result is another than that of the same sector's aggregated job.
    if skips_aggregation {
        content += "-partitions";
    }
    let spec = Spec {
        content,
        kind: sharded.kind.into(),
        circuit: sharded.listing,
        aggregated: sharded.aggregated && !skips_aggregation,
        miner_id: sharded.miner_id,
        sector_number: sharded.sector_number,
        label: sharded.label,
        priority: sharded.priority as u8,
    };
    let blobs = |Shard { input, statement }| PartitionBlobs { input, statement };
    let partitions = sharded.partitions.into_iter().map(blobs).collect();
    Ok(Submission { spec, partitions })
}

pub fn enqueue(
    queue: &Queue,
    submission: &Submission,
    limit: Backlog,
) -> proofyard_queue::Result<Job> {
    let job = queue.submit(submission, limit)?;
    let _in_span = job_span(job.id).entered();
    tracing::info!(
        circuit = job.spec.circuit.circuit,
        partitions = job.partitions.len(),
        "accepted"
    );
    Ok(job)
}

/// Of what is to be proved, for whom and under which key, and not of how it was spelled, labelled
/// or prioritised. Stored jobs are found by it, so it never changes.
fn content_hash(sharded: &Sharded) -> String {
    let mut hasher = blake3::Hasher::new();
    let mut add = |part: &[u8]| {
        hasher.update(&(part.len() as u64).to_le_bytes());
        hasher.update(part);
    };
    add(sharded.listing.circuit.as_bytes());
    add(sharded.listing.key.as_bytes());
    add(&sharded.miner_id.unwrap_or_default().to_le_bytes());
    for shard in &sharded.partitions {
        add(&shard.input);
        add(&shard.statement);
    }
    hasher.finalize().to_string()
}
