//! From a decoded request to a queued job. Both steps block.

use proofyard_queue::{Backlog, Due, Job, PartitionBlobs, Queue, Spec, Submission, job_span};
use proofyard_store::Micros;
use proofyard_types::TokenRole;
use proofyard_workload::{Code, JobRequest, Shard, Sharded, Workload, catching_panics};
use uuid::Uuid;

use crate::caller::Caller;

/// The end of the year 9999. A later one is surely in a smaller unit.
const LAST_DEADLINE_MS: u64 = 253_402_300_799_999;

/// Who sends a job, and for how long they wait.
#[derive(Clone)]
pub struct Sender {
    pub caller: Caller,
    /// When the call times out, if it waits for the proof and says so.
    pub leaves_at: Option<Micros>,
}

/// Checks a request, and cuts it into partitions.
pub fn shard(
    workload: &dyn Workload,
    request: JobRequest,
    Sender { caller, leaves_at }: Sender,
) -> proofyard_workload::Result<Submission> {
    let wants_partitions = request.aggregate == Some(false);
    let deadline = request.deadline_ms.map(deadline).transpose()?;
    let sharded = catching_panics(|| workload.shard(request))?;
    // Lowered and not refused, since the job may be a PoSt.
    let priority = match caller.role {
        TokenRole::Admin => sharded.priority,
        _ => sharded
            .priority
            .min(workload.default_priority(sharded.kind)),
    };
    let time_allowed = workload.time_allowed(sharded.kind);
    let skips_aggregation = sharded.aggregated && wants_partitions;
    let handling = workload.handling(&sharded);
    // A secret's hash would let a reader of the store test guesses, and each proof of one is to be
    // blinded afresh.
    let mut content = if handling.has_users_witness {
        Uuid::new_v4().to_string()
    } else {
        content_hash(&sharded)
    };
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
        priority: priority as u8,
        tenant: caller.tenant,
        due: Due {
            deadline,
            time_allowed: time_allowed.map(|time| time.as_micros() as Micros),
            caller_leaves: leaves_at,
        },
        has_users_witness: handling.has_users_witness,
        program: handling.program,
    };
    let blobs = |Shard { input, statement }| PartitionBlobs { input, statement };
    let partitions = sharded.partitions.into_iter().map(blobs).collect();
    Ok(Submission { spec, partitions })
}

fn deadline(millis: u64) -> proofyard_workload::Result<Micros> {
    if millis > LAST_DEADLINE_MS {
        let detail = "deadline_ms is after the year 9999: it counts milliseconds since 1970";
        return Err(Code::InvalidField.because(detail));
    }
    Ok(millis * 1000)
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
        tenant = job.spec.tenant.name(),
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
