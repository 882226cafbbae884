use std::time::Duration;

use actix_web::http::{StatusCode, header};
use actix_web::web::{Json, Payload, Query};
use actix_web::{HttpRequest, HttpResponse};
use proofyard_queue::Ending;
use proofyard_workload::Code;
use serde::Deserialize;
use tokio::time::Instant;
use uuid::Uuid;

use super::Api;
use crate::problem::Problem;
use crate::service::{self, Answer};
use crate::view::JobView;

const MAX_WAIT_SECONDS: f64 = 3600.0;
const WAIT_FOR_ROOM: Duration = Duration::from_secs(60);

fn job_id(request: &HttpRequest) -> Answer<Uuid> {
    service::job_id(request.match_info().query("id"))
}

pub async fn submit(api: Api, request: HttpRequest, payload: Payload) -> Answer<HttpResponse> {
    let stated = request.headers().get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
    let (body, _room) = api.uploads.read(stated, payload, WAIT_FOR_ROOM).await?;
    let job = api.enqueue(api.shard(body).await?).await?;
    let location = format!("/v1/jobs/{}", job.id);
    Ok(HttpResponse::Accepted().insert_header((header::LOCATION, location)).json(api.view(job).await?))
}

#[derive(Deserialize)]
struct Wait {
    #[serde(default)]
    wait: f64,
}

pub async fn show(api: Api, request: HttpRequest) -> Answer<Json<JobView>> {
    let (id, seconds) = (job_id(&request)?, Query::<Wait>::from_query(request.query_string()).map(|query| query.wait));
    let seconds = seconds
        .ok()
        .filter(|seconds| *seconds >= 0.0)
        .ok_or_else(|| Code::InvalidField.because("wait must be a number of seconds"))?;
    let deadline = Instant::now() + Duration::from_secs_f64(seconds.min(MAX_WAIT_SECONDS));
    api.view(api.ending(id, Some(deadline)).await?).await.map(Json)
}

pub async fn proof(api: Api, request: HttpRequest) -> Answer<HttpResponse> {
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

pub async fn cancel(api: Api, request: HttpRequest) -> Answer<Json<JobView>> {
    let id = job_id(&request)?;
    api.view(api.ask(move |queue| queue.cancel(id)).await?).await.map(Json)
}

pub async fn retry(api: Api, request: HttpRequest) -> Answer<Json<JobView>> {
    let id = job_id(&request)?;
    let config = api.shared.config.clone();
    api.view(api.ask(move |queue| queue.retry(id, |spec| config.backlog_for(spec))).await?).await.map(Json)
}
