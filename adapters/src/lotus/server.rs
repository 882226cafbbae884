//! Takes the miner's calls: from callers that it vouches for, and within a fixed amount of memory.

use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Result, anyhow};
use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::post;
use axum::serve::ListenerExt;
use futures_util::StreamExt;
use tokio::sync::{Semaphore, SemaphorePermit, oneshot};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::rpc::{self, Response};
use super::{Worker, methods};

const MIB: usize = 1 << 20;
/// Lotus's own worker takes 100 MiB. A 32 GiB C2 has 52 MB.
const MAX_BODY_BYTES: usize = 128 * MIB;
/// For the bodies that are being read or recorded. Further ones wait, unread.
const ROOM_BYTES: usize = 512 * MIB;
/// So much of a body needs no room, so that `Session` and the PoSts never wait.
const FREE_BYTES: usize = MIB;
const STALL_LIMIT: Duration = Duration::from_secs(60);
/// So that strangers cannot swamp the miner through us.
const VERIFICATIONS_AT_ONCE: usize = 4;

struct Server {
    worker: Arc<Worker>,
    room: Semaphore,
    verifications: Semaphore,
}

/// Tells a call's thread when its connection has closed, which drops its handler.
#[derive(Default)]
struct HangUp(Arc<AtomicBool>);

impl Drop for HangUp {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

/// Once `close` is sent, it returns when the calls in hand have been answered.
pub async fn serve(
    listener: TcpListener,
    worker: Arc<Worker>,
    close: oneshot::Receiver<()>,
) -> Result<()> {
    listener.set_nonblocking(true)?;
    let listener = tokio::net::TcpListener::from_std(listener)?.tap_io(|connection| {
        let _ = connection.set_nodelay(true);
    });
    let server = Server {
        worker,
        room: Semaphore::new(ROOM_BYTES),
        verifications: Semaphore::new(VERIFICATIONS_AT_ONCE),
    };
    let routes = Router::new()
        .route("/rpc/v0", post(handle))
        .with_state(Arc::new(server));
    let closed = async { drop(close.await) };
    Ok(axum::serve(listener, routes)
        .with_graceful_shutdown(closed)
        .await?)
}

async fn handle(State(server): State<Arc<Server>>, request: Request) -> impl IntoResponse {
    let (status, body) = server
        .answer(request)
        .await
        .unwrap_or_else(|refusal| refusal);
    (status, [(header::CONTENT_TYPE, "application/json")], body)
}

fn internal(cause: impl Into<anyhow::Error>) -> Response {
    rpc::refusal(StatusCode::INTERNAL_SERVER_ERROR, &cause.into())
}

impl Server {
    async fn answer(&self, request: Request) -> Result<Response, Response> {
        self.check_caller(request.headers()).await?;
        let (body, _room) = self.read(request.into_body()).await?;
        let hang_up = HangUp::default();
        let (worker, is_abandoned) = (self.worker.clone(), hang_up.0.clone());
        let answer = spawn_blocking(move || methods::answer(&worker, &body, &is_abandoned));
        answer.await.map_err(internal)
    }

    async fn check_caller(&self, headers: &HeaderMap) -> Result<(), Response> {
        let stranger = || {
            let cause = anyhow!("send a token of this worker's miner, with the permission admin");
            rpc::refusal(StatusCode::UNAUTHORIZED, &cause)
        };
        let credential = headers
            .get(header::AUTHORIZATION)
            .and_then(|value| value.to_str().ok());
        let token = credential.and_then(|text| text.strip_prefix("Bearer "));
        let token = token.ok_or_else(stranger)?.to_owned();
        if self.worker.trusted.lock().contains(&token) {
            return Ok(());
        }

        let _turn = self.verifications.acquire().await;
        let (worker, asked) = (self.worker.clone(), token.clone());
        let vouched = spawn_blocking(move || worker.miner.vouches_for(&asked));
        match vouched.await.map_err(internal)? {
            Ok(true) => {
                self.worker.trusted.lock().insert(token);
                Ok(())
            }
            Ok(false) => Err(stranger()),
            Err(cause) => {
                tracing::warn!(%cause, "cannot ask the miner about a caller");
                Err(rpc::refusal(
                    StatusCode::SERVICE_UNAVAILABLE,
                    &anyhow!("the miner cannot be asked about this token"),
                ))
            }
        }
    }

    /// Also returns its room, if it needed any.
    async fn read(&self, body: Body) -> Result<(Vec<u8>, Option<SemaphorePermit<'_>>), Response> {
        let too_large = || {
            let cause = anyhow!("a call may have at most {} MiB", MAX_BODY_BYTES / MIB);
            rpc::refusal(StatusCode::PAYLOAD_TOO_LARGE, &cause)
        };
        let broken = |cause: anyhow::Error| {
            rpc::refusal(
                StatusCode::BAD_REQUEST,
                &cause.context("the call did not arrive whole"),
            )
        };
        let most = body
            .size_hint()
            .upper()
            .map_or(MAX_BODY_BYTES, |stated| stated as usize);
        if most > MAX_BODY_BYTES {
            return Err(too_large());
        }

        let mut chunks = body.into_data_stream();
        let mut bytes = Vec::new();
        let mut room = None;
        while let Some(chunk) = timeout(STALL_LIMIT, chunks.next())
            .await
            .map_err(|cause| broken(cause.into()))?
        {
            let chunk = chunk.map_err(|cause| broken(cause.into()))?;
            if bytes.len() + chunk.len() > most {
                return Err(too_large());
            }
            if room.is_none() && bytes.len() > FREE_BYTES {
                room = self.room.acquire_many(most as u32).await.ok();
                bytes.reserve_exact(most - bytes.len());
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok((bytes, room))
    }
}
