//! The routes that take a job.

use std::time::Duration;

use actix_web::http::header;
use actix_web::web::{Data, Payload};
use actix_web::{HttpRequest, HttpResponse};
use proofyard_api::JobView;
use proofyard_queue::Job;
use proofyard_types::Priority;
use proofyard_workload::{JobOverrides, JobRequest, catching_panics};

use super::body::unknown_field;
use super::query::Parameters;
use super::schemas::{
    AnyObject, JobOptions, JobRequestSchema, MinerAndSector, RawBytes, Submitted,
};
use crate::actors::WhenFull;
use crate::admission::Sender;
use crate::caller::Caller;
use crate::metrics::Via;
use crate::problem::Answer;
use crate::seats::Seats;
use crate::service::{Service, off_thread};
use crate::uploads::Upload;

const WAIT_FOR_ROOM: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
enum Form {
    Job,
    File,
}

/// Submit a job
///
/// The same content again gives the same job, at the higher of the two priorities and the later of
/// the two deadlines, unless that one failed or was cancelled. A circom job is always a new one.
#[utoipa::path(post, path = "/v1/jobs", tag = "jobs", request_body = JobRequestSchema, params(JobOptions), responses(Submitted))]
pub async fn submit(
    service: Data<Service>,
    caller: Caller,
    request: HttpRequest,
    payload: Payload,
) -> Answer<HttpResponse> {
    take(&service, caller, &request, payload, Form::Job).await
}

/// Submit a file as another tool wrote it
///
/// It may be a job, a lotus-bench `c1.json`, a bare commit-1 output or a damocles C2 or
/// SnapProve task. With `circuit`, it is a circom circuit's `.wtns` file or its input's JSON.
/// The parameters win over the file.
#[utoipa::path(
    post, path = "/v1/job-files", tag = "jobs", 
    request_body(content((inline(AnyObject) = "application/json"), (inline(RawBytes) = "application/octet-stream"))), responses(Submitted),
    params(MinerAndSector, JobOptions, ("label" = Option<String>, Query), ("circuit" = Option<String>, Query)),
)]
pub async fn submit_file(
    service: Data<Service>,
    caller: Caller,
    request: HttpRequest,
    payload: Payload,
) -> Answer<HttpResponse> {
    take(&service, caller, &request, payload, Form::File).await
}

async fn take(
    service: &Service,
    caller: Caller,
    request: &HttpRequest,
    payload: Payload,
    form: Form,
) -> Answer<HttpResponse> {
    let queued = enqueue(service, caller.clone(), request, payload, form).await;
    let (job, warnings) =
        queued.inspect_err(|problem| service.note_refusal(Via::Http, &caller, problem))?;
    let location = format!("/v1/jobs/{}", job.id);
    let view = service.view(job).await?;
    Ok(HttpResponse::Accepted()
        .insert_header((header::LOCATION, location))
        .json(JobView { warnings, ..view }))
}

/// Returns the job, and the warnings for its reply.
async fn enqueue(
    service: &Service,
    caller: Caller,
    request: &HttpRequest,
    payload: Payload,
    form: Form,
) -> Answer<(Job, Vec<String>)> {
    // First, since a browser that is answered in mid-upload reports only a broken connection.
    let Upload { body, permit } = read_body(service, request, payload).await?;
    let query = Parameters::of(request)?;
    let overrides = match form {
        Form::Job => JobOverrides::default(),
        Form::File => JobOverrides {
            miner: query.miner()?,
            sector: query.number("sector")?,
            label: query.text("label")?,
        },
    };
    let circuit = query.text("circuit")?;
    let workload = service.workload.clone();
    let decode = move || match (circuit, form) {
        (Some(circuit), _) => workload.decode_witness(&circuit, &body, &overrides),
        (None, Form::Job) => workload.decode_json(&body),
        (None, Form::File) => workload.decode_file(&body, &overrides),
    };
    let wanted = with_options(off_thread(|| catching_panics(decode)).await??, &query)?;

    let mut warnings = Vec::from_iter(wanted.unknown_fields.iter().map(|name| unknown_field(name)));
    warnings.extend(query.warnings());
    let priority = wanted.priority;
    let sender = Sender {
        caller,
        leaves_at: None,
    };
    let job = service
        .submit(wanted, sender, permit, WhenFull::Refuse)
        .await?;
    if let Some(priority) = priority
        && job.ending.is_none()
        && priority as u8 > job.spec.priority
    {
        warnings.push(format!(
            "only an administrator may raise a job to {priority}, so it has its kind's priority"
        ));
    }
    Ok((job, warnings))
}

/// The query wins over the body.
fn with_options(job: JobRequest, query: &Parameters) -> Answer<JobRequest> {
    let priorities = format!(
        "one of {}",
        Priority::ALL.map(|one| one.to_string()).join(", ")
    );
    let priority = query.parsed("priority", &priorities, |name| name.parse().ok())?;
    Ok(JobRequest {
        priority: priority.or(job.priority),
        deadline_ms: query.number("deadline_ms")?.or(job.deadline_ms),
        aggregate: query.flag("aggregate")?.or(job.aggregate),
        ..job
    })
}

async fn read_body(service: &Service, request: &HttpRequest, payload: Payload) -> Answer<Upload> {
    let length = request.headers().get(header::CONTENT_LENGTH);
    let stated = length.and_then(|length| length.to_str().ok()?.parse().ok());
    let seats: &Data<Seats> = request.app_data().expect("the server has them");
    service
        .uploads
        .read(stated, payload, seats, WAIT_FOR_ROOM)
        .await
}
