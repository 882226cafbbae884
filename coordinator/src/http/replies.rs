//! Bounds the memory of large replies that their clients are slow to read.

use std::convert::Infallible;
use std::sync::Arc;

use actix_web::body::{BodySize, BoxBody, MessageBody, SizedStream};
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::middleware::Next;
use actix_web::web::Data;
use futures_util::stream;
use tokio::sync::Semaphore;

use crate::problem::ProblemCode;

/// The server copies a piece into its connection's buffer, so that is all it gets at a time.
const PIECE_BYTES: usize = 16 << 10;
/// A smaller reply fits the system's own buffers.
const LARGE_BYTES: usize = 4 * PIECE_BYTES;
const ROOM_BYTES: usize = 128 << 20;

/// Room for the large replies that are on their way, in bytes.
pub struct Replies(Arc<Semaphore>);

impl Default for Replies {
    fn default() -> Self {
        Self(Semaphore::new(ROOM_BYTES).into())
    }
}

pub async fn bound(
    replies: Data<Replies>,
    request: ServiceRequest,
    next: Next<BoxBody>,
) -> actix_web::Result<ServiceResponse> {
    let response = next.call(request).await?;
    let size = match response.response().body().size() {
        BodySize::Sized(size) if size as usize > LARGE_BYTES => size as usize,
        _ => return Ok(response),
    };
    // The largest takes all the room, and not more than there is.
    let room = replies.0.clone();
    let Ok(permit) = room.try_acquire_many_owned(size.min(ROOM_BYTES) as u32) else {
        let detail = "too many large replies are waiting to be read";
        return Err(ProblemCode::QueueFull.because(detail).into());
    };
    Ok(response.map_body(|_, body| match body.try_into_bytes() {
        Ok(bytes) => {
            let pieces = (0..size).step_by(PIECE_BYTES).map(move |start| {
                let _held_until_the_end = &permit;
                Ok::<_, Infallible>(bytes.slice(start..size.min(start + PIECE_BYTES)))
            });
            SizedStream::new(size as u64, stream::iter(pieces)).boxed()
        }
        Err(body) => body,
    }))
}
