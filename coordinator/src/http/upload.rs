//! Reads job bodies within a fixed amount of memory.

use std::time::Duration;

use actix_web::HttpRequest;
use actix_web::http::{StatusCode, header};
use actix_web::web::{Bytes, Payload};
use futures_util::StreamExt;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout_at};

use super::Answer;
use crate::problem::Problem;

const MIB: usize = 1 << 20;
/// Thirteen full partitions of a 32 GiB WindowPoSt.
const MAX_BODY_MIB: usize = 1024;
const TIME_LIMIT: Duration = Duration::from_secs(300);
const STALL_LIMIT: Duration = Duration::from_secs(30);

/// One permit for each MiB of bodies being read or checked.
pub struct Uploads(Semaphore);

impl Default for Uploads {
    fn default() -> Self {
        Self(Semaphore::new(2 * MAX_BODY_MIB))
    }
}

fn permits_for(bytes: usize) -> Answer<u32> {
    if bytes <= MAX_BODY_MIB * MIB {
        return Ok(bytes.div_ceil(MIB) as u32);
    }
    Err(Problem::new(
        StatusCode::PAYLOAD_TOO_LARGE,
        "job_too_large",
        format!("a job may have at most {MAX_BODY_MIB} MiB"),
    ))
}

impl Uploads {
    /// A body of stated length waits for room, unread. One without takes room as it arrives, and is refused if there is
    /// none, since several that each waited with half a body could wait for ever.
    pub async fn read(&self, request: &HttpRequest, mut payload: Payload) -> Answer<(Bytes, SemaphorePermit<'_>)> {
        let stated =
            request.headers().get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
        let mut room = self.0.acquire_many(permits_for(stated.unwrap_or(0))?).await.expect("never closed");
        let (mut body, deadline) = (Vec::with_capacity(stated.unwrap_or(0)), Instant::now() + TIME_LIMIT);
        let cut_short = |status, cause: String| {
            Problem::new(status, "upload_failed", format!("the job did not arrive whole: {cause}"))
        };
        let too_slow = |_| {
            cut_short(
                StatusCode::REQUEST_TIMEOUT,
                format!("it stalled for {STALL_LIMIT:?}, or took over {TIME_LIMIT:?}"),
            )
        };
        let no_room =
            |_| Problem::new(StatusCode::TOO_MANY_REQUESTS, "queue_full", "too many jobs are arriving at once");

        while let Some(chunk) =
            timeout_at(deadline.min(Instant::now() + STALL_LIMIT), payload.next()).await.map_err(too_slow)?
        {
            let chunk = chunk.map_err(|cause| cut_short(StatusCode::BAD_REQUEST, cause.to_string()))?;
            let more = permits_for(body.len() + chunk.len())?.saturating_sub(room.num_permits() as u32);
            room.merge(self.0.try_acquire_many(more).map_err(no_room)?);
            body.extend_from_slice(&chunk);
        }
        Ok((body.into(), room))
    }
}
