//! The calls about one job.

use std::sync::Arc;
use std::time::Duration;

use proofyard_queue::{Ending, Job, Queue};
use proofyard_types::{Class, State, Timing};
use tokio::time::Instant;
use tonic::Request;

use super::engine::{Engine, caller};
use super::proto::await_proof_response::Status;
use super::proto::{
    AwaitProofRequest, AwaitProofResponse, CancelProofResponse, SubmitProofRequest,
    SubmitProofResponse,
};
use super::request;
use crate::actors::WhenFull;
use crate::admission::Sender;
use crate::caller::{Caller, Right};
use crate::metrics::Via;
use crate::problem::{Answer, Problem};
use crate::service::{Service, job_id, off_thread};
use crate::uploads::UploadPermit;
use crate::views::Scene;

/// A refusal costs Curio one of few attempts, so a job waits out a full queue or an absent store.
async fn enqueue(engine: &Engine, request: Request<SubmitProofRequest>) -> Answer<Job> {
    let service = &engine.service;
    let seat = engine.seats.take(Class::Normal);
    let when_full = match seat {
        Some(_) => WhenFull::Wait,
        None => WhenFull::Refuse,
    };
    let (_, mut extensions, call) = request.into_parts();
    let sender: Sender = extensions.remove().ok_or_else(Problem::cut_short)?;
    let caller = sender.caller.clone();
    let queued = async move {
        let permit: Arc<UploadPermit> = extensions.remove().ok_or_else(Problem::cut_short)?;
        // The permit goes along, since the thread outlives a call that is cancelled.
        let (decoded, permit) = off_thread(move || (request::decode(call), permit)).await?;
        service.submit(decoded?, sender, permit, when_full).await
    };
    queued
        .await
        .inspect_err(|problem| service.note_refusal(Via::Grpc, &caller, problem))
}

/// The job goes on if the caller does not, so that a repeat of the call can join it.
pub async fn prove(engine: &Engine, request: Request<SubmitProofRequest>) -> AwaitProofResponse {
    let ended = async {
        let caller = caller(&request)?;
        let Job { id, spec, .. } = enqueue(engine, request).await?;
        let class = spec.circuit.class();
        engine
            .service
            .ending(&caller, id, class, None, &engine.seats)
            .await
    };
    match ended.await {
        Ok(job) => result_of(&job),
        Err(problem) => AwaitProofResponse {
            status: Status::Failed.into(),
            error_message: problem.to_string(),
            ..AwaitProofResponse::default()
        },
    }
}

pub async fn submit(
    engine: &Engine,
    request: Request<SubmitProofRequest>,
) -> Answer<SubmitProofResponse> {
    let caller = caller(&request)?;
    let job = enqueue(engine, request).await?;
    let mut ahead = 0;
    if job.state() == State::Queued {
        let priority = job.spec.priority;
        let count = move |scene: &Scene| unfinished_from(scene, &caller, priority);
        let counted = engine.service.with_scene(job.spec.circuit.class(), count);
        ahead = counted.await?.saturating_sub(1);
    }
    let mut partitions = job.partitions.iter();
    let assigned = partitions.find_map(|partition| {
        Some(format!(
            "{}/{}",
            partition.gpu_node.as_ref()?,
            partition.device?
        ))
    });
    Ok(SubmitProofResponse {
        job_id: job.id.to_string(),
        queue_position: ahead as u32,
        assigned_gpu: assigned.unwrap_or_default(),
    })
}

/// Jobs at this priority or a higher one. A tenant is told only of its own.
fn unfinished_from(scene: &Scene, caller: &Caller, priority: u8) -> proofyard_queue::Result<u64> {
    if caller.has(Right::Watch) {
        return Ok(scene.queue.counters()?.unfinished_from(priority));
    }
    let own = scene.unfinished(caller)?;
    Ok(own
        .iter()
        .filter(|(job, _)| job.priority >= priority)
        .count() as u64)
}

pub async fn wait(
    engine: &Engine,
    caller: &Caller,
    call: AwaitProofRequest,
) -> Answer<AwaitProofResponse> {
    let deadline = match call.timeout_ms {
        0 => None,
        millis => Instant::now().checked_add(Duration::from_millis(millis)),
    };
    let id = job_id(&call.job_id)?;
    let job = engine
        .service
        .ending(caller, id, Class::Normal, deadline, &engine.seats)
        .await?;
    Ok(result_of(&job))
}

pub async fn cancel(service: &Service, caller: Caller, id: &str) -> Answer<CancelProofResponse> {
    let id = job_id(id)?;
    let cancel = move |queue: &Queue| {
        let before = caller.job(queue, id)?.state();
        let after = queue.cancel(id)?.state();
        Ok(before == State::Running && after == State::Cancelled)
    };
    let was_running = service.with_queue(cancel).await?;
    Ok(CancelProofResponse { was_running })
}

fn result_of(job: &Job) -> AwaitProofResponse {
    let (status, error_message) = match &job.ending {
        None => (Status::Timeout, "the job has not ended yet".into()),
        Some((Ending::Done, _)) => (Status::Completed, String::new()),
        Some((Ending::Failed(fault), _)) => {
            (Status::Failed, format!("{} [{}]", fault.detail, fault.code))
        }
        Some((Ending::Cancelled, _)) => (Status::Cancelled, "the job was cancelled".into()),
    };
    let each = |timing| {
        job.partitions
            .iter()
            .filter_map(move |partition| partition.report.timings.get(timing))
    };
    let total = |timing| each(timing).sum::<f64>() as u64;
    let ended_at = job.ending.as_ref().map_or(0, |(_, at)| *at);
    AwaitProofResponse {
        job_id: job.id.to_string(),
        status: status.into(),
        proof: job.proof().unwrap_or_default(),
        error_message,
        queue_wait_ms: each(Timing::Queue).reduce(f64::min).unwrap_or(0.0) as u64,
        srs_load_ms: total(Timing::Load),
        synthesis_ms: total(Timing::Synthesis),
        gpu_compute_ms: total(Timing::Kernel),
        total_ms: ended_at.saturating_sub(job.created_at) / 1000,
    }
}
