use std::time::Duration;

use actix_web::http::{StatusCode, header};
use actix_web::web::{Data, Json, Payload, Query};
use actix_web::{HttpRequest, HttpResponse};
use proofyard_queue::{Ending, Job};
use proofyard_workload::Code;
use serde::Deserialize;
use tokio::time::{Instant, timeout_at};
use uuid::Uuid;

use super::{Answer, Api};
use crate::actor::Submit;
use crate::problem::Problem;
use crate::view::JobView;

const MAX_WAIT_SECONDS: f64 = 3600.0;
/// In case a wake-up is lost with a connection to the store.
const LOOK_AGAIN: Duration = Duration::from_secs(1);

fn job_id(request: &HttpRequest) -> Answer<Uuid> {
    let id = request.match_info().query("id");
    id.parse().map_err(|_| {
        Problem::new(StatusCode::NOT_FOUND, "no_such_job", format!("{id:?} is not a job id, which is a UUID"))
    })
}

async fn view(api: &Api, job: Job) -> Answer<Json<JobView>> {
    api.ask(|queue| Ok(Json(JobView::new(job, &queue.nodes()?, queue.now()?)))).await
}

pub async fn submit(api: Data<Api>, request: HttpRequest, payload: Payload) -> Answer<HttpResponse> {
    let (body, _room) = api.uploads.read(&request, payload).await?;
    let job = api
        .coordinator
        .send(Submit(body))
        .await
        .map_err(|_| Code::Internal.because("the coordinator is stopping"))??;
    let location = format!("/v1/jobs/{}", job.id);
    Ok(HttpResponse::Accepted().insert_header((header::LOCATION, location)).json(view(&api, job).await?))
}

#[derive(Deserialize)]
struct Wait {
    #[serde(default)]
    wait: f64,
}

pub async fn show(api: Data<Api>, request: HttpRequest) -> Answer<Json<JobView>> {
    let (id, seconds) = (job_id(&request)?, Query::<Wait>::from_query(request.query_string()).map(|query| query.wait));
    let seconds = seconds
        .ok()
        .filter(|seconds| *seconds >= 0.0)
        .ok_or_else(|| Code::InvalidField.because("wait must be a number of seconds"))?;
    let deadline = Instant::now() + Duration::from_secs_f64(seconds.min(MAX_WAIT_SECONDS));
    let mut changes = api.queue.changes().subscribe();
    loop {
        let job = api.ask(move |queue| queue.job(id)).await?;
        if job.ending.is_some() || Instant::now() >= deadline {
            return view(&api, job).await;
        }
        let _ = timeout_at(deadline.min(Instant::now() + LOOK_AGAIN), changes.changed()).await;
    }
}

pub async fn proof(api: Data<Api>, request: HttpRequest) -> Answer<HttpResponse> {
    let id = job_id(&request)?;
    let job = api.ask(move |queue| queue.job(id)).await?;
    if let Some(proof) = job.proof() {
        return Ok(HttpResponse::Ok().content_type("application/octet-stream").body(proof));
    }
    let why = match job.ending {
        Some((Ending::Failed(fault), _)) => format!("it failed: {}", fault.detail),
        Some(_) => "it was cancelled".into(),
        None => format!("it is not done yet; wait with GET /v1/jobs/{id}?wait=60"),
    };
    Err(Problem::new(StatusCode::CONFLICT, "no_proof", format!("job {id} has no proof: {why}")))
}

pub async fn cancel(api: Data<Api>, request: HttpRequest) -> Answer<Json<JobView>> {
    let id = job_id(&request)?;
    view(&api, api.ask(move |queue| queue.cancel(id)).await?).await
}

pub async fn retry(api: Data<Api>, request: HttpRequest) -> Answer<Json<JobView>> {
    let id = job_id(&request)?;
    let max_jobs = api.config.max_jobs;
    view(&api, api.ask(move |queue| queue.retry(id, max_jobs)).await?).await
}
