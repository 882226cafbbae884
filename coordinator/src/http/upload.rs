//! Reads job bodies within a fixed amount of memory.

use std::time::Duration;

use actix_web::HttpRequest;
use actix_web::http::{StatusCode, header};
use actix_web::web::{Bytes, Payload};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::Answer;
use crate::problem::Problem;

const MIB: usize = 1 << 20;
/// Thirteen full partitions of a 32 GiB WindowPoSt.
const MAX_BODY_MIB: usize = 1024;
const TIME_LIMIT: Duration = Duration::from_secs(300);

/// One permit for each MiB of bodies being read or checked. Later requests wait their turn, unread.
pub struct Uploads(Semaphore);

impl Default for Uploads {
    fn default() -> Self {
        Self(Semaphore::new(2 * MAX_BODY_MIB))
    }
}

impl Uploads {
    pub async fn read(&self, request: &HttpRequest, payload: Payload) -> Answer<(Bytes, SemaphorePermit<'_>)> {
        let too_large = || {
            Problem::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                "job_too_large",
                format!("a job may have at most {MAX_BODY_MIB} MiB"),
            )
        };
        let stated =
            request.headers().get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
        let length: usize = stated.unwrap_or(MAX_BODY_MIB * MIB);
        if length > MAX_BODY_MIB * MIB {
            return Err(too_large());
        }
        let room = self.0.acquire_many(length.div_ceil(MIB) as u32).await.expect("never closed");
        let cut_short = |status, cause: String| {
            Problem::new(status, "upload_failed", format!("the job did not arrive whole: {cause}"))
        };
        let body = tokio::time::timeout(TIME_LIMIT, payload.to_bytes_limited(length)).await;
        let body = body.map_err(|_| cut_short(StatusCode::REQUEST_TIMEOUT, format!("it took over {TIME_LIMIT:?}")))?;
        Ok((
            body.map_err(|_| too_large())?.map_err(|cause| cut_short(StatusCode::BAD_REQUEST, cause.to_string()))?,
            room,
        ))
    }
}
