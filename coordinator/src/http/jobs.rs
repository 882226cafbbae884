//! The routes about one job.

use std::time::Duration;

use actix_web::web::{Data, Json};
use actix_web::{HttpRequest, HttpResponse};
use proofyard_api::JobView;
use proofyard_queue::{Ending, Job};
use proofyard_types::Class;
use tokio::time::Instant;
use uuid::Uuid;

use super::access;
use super::query::Parameters;
use super::schemas::{CircomProof, JobId, RawBytes};
use crate::caller::Caller;
use crate::problem::{Answer, ProblemCode};
use crate::seats::Seats;
use crate::service::{self, Service};

const MAX_WAIT_SECONDS: f64 = 3600.0;

fn job_id(request: &HttpRequest) -> Answer<Uuid> {
    service::job_id(request.match_info().query("id"))
}

/// Show a job
#[utoipa::path(
    get, path = "/v1/jobs/{id}", tag = "jobs",
    params(
        JobId,
        ("wait" = Option<f64>, Query, minimum = 0, description = "Hold the reply until the job ends, for up to this many seconds, and at most an hour"),
    ),
    responses((status = 200, body = JobView, description = "The job"), (status = 400, description = "`wait` is malformed")),
)]
pub async fn show_job(
    service: Data<Service>,
    seats: Data<Seats>,
    caller: Caller,
    request: HttpRequest,
) -> Answer<HttpResponse> {
    let id = job_id(&request)?;
    let parse_seconds = |text: &str| text.parse::<f64>().ok().filter(|seconds| *seconds >= 0.0);
    let query = Parameters::of(&request)?;
    let wait = query.parsed("wait", "a number of seconds", parse_seconds)?;
    let wait = Duration::from_secs_f64(wait.unwrap_or(0.0).min(MAX_WAIT_SECONDS));
    let deadline = Instant::now() + wait;
    let job = service
        .ending(&caller, id, Class::Normal, Some(deadline), &seats)
        .await?;
    // Its token may have been revoked while it waited.
    access::identify(&service, &request).await?;
    let mut response = HttpResponse::Ok();
    // Its wait was cut short for want of connections, so this one is not kept either.
    if job.ending.is_none() && Instant::now() < deadline {
        response.force_close();
    }
    let view = service.view(job).await?;
    let warnings = query.warnings();
    Ok(response.json(JobView { warnings, ..view }))
}

/// Download a job's proof
#[utoipa::path(
    get, path = "/v1/jobs/{id}/proof", tag = "jobs", params(JobId),
    responses(
        (
            status = 200, description = "As the stock prover returns it, or for circom as snarkjs's two files have it",
            content((inline(RawBytes) = "application/octet-stream"), (inline(CircomProof) = "application/json")),
        ),
        (status = 409, description = "The job is not done"),
    ),
)]
pub async fn proof(
    service: Data<Service>,
    caller: Caller,
    request: HttpRequest,
) -> Answer<HttpResponse> {
    let id = job_id(&request)?;
    let job = service.job(&caller, id, Class::Normal).await?;
    download(&service, job.proof(), job)
}

/// Download the proofs of a job's partitions
///
/// For Filecoin they are 192 bytes each, in order, as the stock `seal_commit_phase2_circuit_proofs` returns them.
/// Only a non-interactive PoRep that is aggregated has another proof than these.
#[utoipa::path(
    get, path = "/v1/jobs/{id}/partition-proofs", tag = "jobs", params(JobId),
    responses(
        (
            status = 200, description = "One after another",
            content((inline(RawBytes) = "application/octet-stream"), (inline(CircomProof) = "application/json")),
        ),
        (status = 409, description = "Some are not verified yet"),
    ),
)]
pub async fn partition_proofs(
    service: Data<Service>,
    caller: Caller,
    request: HttpRequest,
) -> Answer<HttpResponse> {
    let id = job_id(&request)?;
    let job = service.job(&caller, id, Class::Normal).await?;
    download(
        &service,
        job.partition_proofs().map(|proofs| proofs.concat()),
        job,
    )
}

/// A job's proof, or why it has none.
fn download(service: &Service, bytes: Option<Vec<u8>>, job: Job) -> Answer<HttpResponse> {
    let id = job.id;
    if let Some(bytes) = bytes {
        return Ok(HttpResponse::Ok()
            .content_type(service.workload.proof_type(&job.spec.kind))
            .body(bytes));
    }
    let why = match job.ending {
        Some((Ending::Failed(fault), _)) => format!("it failed: {}", fault.detail),
        Some(_) => "it was cancelled".into(),
        None => format!("it is not done yet; wait with GET /v1/jobs/{id}?wait=60"),
    };
    Err(ProblemCode::NoProof.because(format!("job {id} has no proof: {why}")))
}

/// Cancel a job
///
/// One that has ended stays as it is.
#[utoipa::path(
    post, path = "/v1/jobs/{id}/cancel", tag = "jobs", params(JobId),
    responses((status = 200, body = JobView, description = "The job")),
)]
pub async fn cancel(
    service: Data<Service>,
    caller: Caller,
    request: HttpRequest,
) -> Answer<Json<JobView>> {
    let id = job_id(&request)?;
    service.job(&caller, id, Class::Normal).await?;
    let job = service.with_queue(move |queue| queue.cancel(id)).await?;
    service.view(job).await.map(Json)
}

/// Run a failed or cancelled job again
///
/// Its verified partitions are kept, and a deadline that has passed is dropped. Any other job stays as it is. If the same content has been
/// submitted again meanwhile, the reply is that job, and this one stays stopped.
#[utoipa::path(
    post, path = "/v1/jobs/{id}/retry", tag = "jobs", params(JobId),
    responses(
        (status = 200, body = JobView, description = "The job"),
        (status = 409, description = "It is a circom job, whose witness is gone"),
        (status = 429, description = "The backlog or the tenant is at its limit"),
    ),
)]
pub async fn retry(
    service: Data<Service>,
    caller: Caller,
    request: HttpRequest,
) -> Answer<Json<JobView>> {
    let job = service.retry(&caller, job_id(&request)?).await?;
    service.view(job).await.map(Json)
}
