//! The routes about one job.

use std::time::Duration;

use actix_web::http::header;
use actix_web::web::{Data, Json, Payload};
use actix_web::{HttpRequest, HttpResponse};
use proofyard_api::JobView;
use proofyard_queue::{Ending, Job};
use proofyard_types::Class;
use proofyard_workload::{JobOverrides, JobRequest, catching_panics};
use tokio::time::Instant;
use uuid::Uuid;

use super::query::Parameters;
use super::schemas::{
    Aggregate, AnyObject, JobId, JobRequestSchema, MinerAndSector, RawBytes, Submitted,
};
use crate::actors::WhenFull;
use crate::metrics::Via;
use crate::problem::{Answer, ProblemCode};
use crate::seats::Seats;
use crate::service::{self, Service, off_thread};
use crate::uploads::Upload;

const MAX_WAIT_SECONDS: f64 = 3600.0;
const WAIT_FOR_ROOM: Duration = Duration::from_secs(60);

fn job_id(request: &HttpRequest) -> Answer<Uuid> {
    service::job_id(request.match_info().query("id"))
}

/// Submit a job
///
/// The same content again gives the same job, at the higher of the two priorities, unless that one
/// failed or was cancelled.
#[utoipa::path(post, path = "/v1/jobs", tag = "jobs", request_body = JobRequestSchema, params(Aggregate), responses(Submitted))]
pub async fn submit(
    service: Data<Service>,
    request: HttpRequest,
    payload: Payload,
) -> Answer<HttpResponse> {
    let queued = async {
        let Upload { body, permit } = read_body(&service, &request, payload).await?;
        let workload = service.workload.clone();
        let job = off_thread(move || catching_panics(|| workload.decode_json(&body))).await??;
        service
            .submit(with_query(job, &request)?, permit, WhenFull::Refuse)
            .await
    };
    answer_submission(&service, queued.await).await
}

/// Submit a file as a sealing tool wrote it
///
/// It may be a job, a lotus-bench `c1.json`, a bare commit-1 output or a damocles C2 or
/// SnapProve task.
/// The parameters win over the file.
#[utoipa::path(
    post, path = "/v1/job-files", tag = "jobs", request_body = inline(AnyObject), responses(Submitted),
    params(MinerAndSector, Aggregate, ("label" = Option<String>, Query)),
)]
pub async fn submit_file(
    service: Data<Service>,
    request: HttpRequest,
    payload: Payload,
) -> Answer<HttpResponse> {
    let queued = async {
        // First, since a browser that is answered in mid-upload reports only a broken connection.
        let Upload { body, permit } = read_body(&service, &request, payload).await?;
        let query = Parameters::of(&request)?;
        let overrides = JobOverrides {
            miner: query.miner()?,
            sector: query.number("sector")?,
            label: query.text("label")?,
        };
        let workload = service.workload.clone();
        let job = off_thread(move || catching_panics(|| workload.decode_file(&body, &overrides)))
            .await??;
        service
            .submit(with_query(job, &request)?, permit, WhenFull::Refuse)
            .await
    };
    answer_submission(&service, queued.await).await
}

/// The query's `aggregate` wins over the body's.
fn with_query(job: JobRequest, request: &HttpRequest) -> Answer<JobRequest> {
    let query = Parameters::of(request)?;
    let aggregate = query.parsed("aggregate", "true or false", |text| text.parse().ok())?;
    Ok(JobRequest {
        aggregate: aggregate.or(job.aggregate),
        ..job
    })
}

fn seats(request: &HttpRequest) -> &Seats {
    request
        .app_data::<Data<Seats>>()
        .expect("the server has them")
}

async fn read_body(service: &Service, request: &HttpRequest, payload: Payload) -> Answer<Upload> {
    let length = request.headers().get(header::CONTENT_LENGTH);
    let stated = length.and_then(|length| length.to_str().ok()?.parse().ok());
    service
        .uploads
        .read(stated, payload, seats(request), WAIT_FOR_ROOM)
        .await
}

async fn answer_submission(service: &Service, queued: Answer<Job>) -> Answer<HttpResponse> {
    let job = queued.inspect_err(|problem| service.note_refusal(Via::Http, problem))?;
    let location = format!("/v1/jobs/{}", job.id);
    let view = service.view(job).await?;
    Ok(HttpResponse::Accepted()
        .insert_header((header::LOCATION, location))
        .json(view))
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
pub async fn show_job(service: Data<Service>, request: HttpRequest) -> Answer<HttpResponse> {
    let id = job_id(&request)?;
    let parse_seconds = |text: &str| text.parse::<f64>().ok().filter(|seconds| *seconds >= 0.0);
    let wait = Parameters::of(&request)?.parsed("wait", "a number of seconds", parse_seconds)?;
    let wait = Duration::from_secs_f64(wait.unwrap_or(0.0).min(MAX_WAIT_SECONDS));
    let deadline = Instant::now() + wait;
    let job = service
        .ending(id, Class::Normal, Some(deadline), seats(&request))
        .await?;
    let mut response = HttpResponse::Ok();
    // Its wait was cut short for want of connections, so this one is not kept either.
    if job.ending.is_none() && Instant::now() < deadline {
        response.force_close();
    }
    Ok(response.json(service.view(job).await?))
}

/// Download a job's proof
#[utoipa::path(
    get, path = "/v1/jobs/{id}/proof", tag = "jobs", params(JobId),
    responses(
        (status = 200, body = inline(RawBytes), content_type = "application/octet-stream", description = "As the stock prover returns it"),
        (status = 409, description = "The job is not done"),
    ),
)]
pub async fn proof(service: Data<Service>, request: HttpRequest) -> Answer<HttpResponse> {
    let id = job_id(&request)?;
    let job = service.with_queue(move |queue| queue.job(id)).await?;
    download(job.proof(), job)
}

/// Download the proofs of a job's partitions
///
/// They are 192 bytes each, in order, as the stock `seal_commit_phase2_circuit_proofs` returns them.
/// Only a non-interactive PoRep that is aggregated has another proof than these.
#[utoipa::path(
    get, path = "/v1/jobs/{id}/partition-proofs", tag = "jobs", params(JobId),
    responses(
        (status = 200, body = inline(RawBytes), content_type = "application/octet-stream", description = "One after another"),
        (status = 409, description = "Some are not verified yet"),
    ),
)]
pub async fn partition_proofs(
    service: Data<Service>,
    request: HttpRequest,
) -> Answer<HttpResponse> {
    let id = job_id(&request)?;
    let job = service.with_queue(move |queue| queue.job(id)).await?;
    download(job.partition_proofs().map(|proofs| proofs.concat()), job)
}

/// A job's proof, or why it has none.
fn download(bytes: Option<Vec<u8>>, job: Job) -> Answer<HttpResponse> {
    let id = job.id;
    if let Some(bytes) = bytes {
        return Ok(HttpResponse::Ok()
            .content_type("application/octet-stream")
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
pub async fn cancel(service: Data<Service>, request: HttpRequest) -> Answer<Json<JobView>> {
    let id = job_id(&request)?;
    let job = service.with_queue(move |queue| queue.cancel(id)).await?;
    service.view(job).await.map(Json)
}

/// Run a failed or cancelled job again
///
/// Its verified partitions are kept. Any other job stays as it is. If the same content has been
/// submitted again meanwhile, the reply is that job, and this one stays stopped.
#[utoipa::path(
    post, path = "/v1/jobs/{id}/retry", tag = "jobs", params(JobId),
    responses((status = 200, body = JobView, description = "The job"), (status = 429, description = "The backlog is at its limit")),
)]
pub async fn retry(service: Data<Service>, request: HttpRequest) -> Answer<Json<JobView>> {
    let job = service.retry(job_id(&request)?).await?;
    service.view(job).await.map(Json)
}
