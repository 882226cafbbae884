//! Reads job bodies within a fixed amount of memory.
//!
//! Nothing says that a body is a WinningPoSt's until it has been read. So every small one starts in
//! a room that nothing may stay in: it moves on once it has proved slow, large or of another kind.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use actix_web::http::StatusCode;
use actix_web::web::Bytes;
use futures_util::{Stream, StreamExt};
use parking_lot::Mutex;
use proofyard_types::Class;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout, timeout_at};

use crate::problem::{Answer, Problem, ProblemCode};
use crate::seats::Seats;

const MIB: usize = 1 << 20;
/// A non-interactive PoRep of 64 GiB takes about 900.
const MAX_BODY_MIB: usize = 1024;
pub const MAX_BODY_BYTES: usize = MAX_BODY_MIB * MIB;
/// A WinningPoSt takes a quarter of this.
const SMALL_BODY_BYTES: usize = MIB;
const QUICK_TIME: Duration = Duration::from_secs(2);
const TIME_LIMIT: Duration = Duration::from_secs(300);
pub const STALL_LIMIT: Duration = Duration::from_secs(30);
/// Each has some of its body in a buffer already.
pub const MAX_WAITING_BODIES: usize = 1024;
/// Each takes a thread and a connection to the store, which a WinningPoSt must not wait for.
const SMALL_CHECKS: usize = 8;

/// Room for the bodies that are being read or checked, in bytes.
pub struct Uploads {
    quick: Arc<Semaphore>,
    small: Arc<Semaphore>,
    large: Arc<Semaphore>,
    waiting: Semaphore,
    checks: Arc<Semaphore>,
}

/// One body's room, which is freed when this is dropped.
pub struct UploadPermit {
    room: Mutex<OwnedSemaphorePermit>,
    check: Mutex<Option<OwnedSemaphorePermit>>,
}

/// A body that has arrived whole.
pub struct Upload {
    /// It shares the permit, since it outlives the request if the client hangs up while it is being
    /// decoded.
    pub body: Bytes,
    /// For whatever the body is decoded into.
    pub permit: Arc<UploadPermit>,
}

struct PermittedBody {
    bytes: Vec<u8>,
    _permit: Arc<UploadPermit>,
}

impl AsRef<[u8]> for PermittedBody {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Default for Uploads {
    fn default() -> Self {
        Self {
            quick: Semaphore::new(128 * MIB).into(),
            small: Semaphore::new(384 * MIB).into(),
            large: Semaphore::new(2 * MAX_BODY_BYTES).into(),
            waiting: Semaphore::new(MAX_WAITING_BODIES),
            checks: Semaphore::new(SMALL_CHECKS).into(),
        }
    }
}

fn check_size(bytes: usize) -> Answer<()> {
    if bytes > MAX_BODY_BYTES {
        let detail = format!("a job may have at most {MAX_BODY_MIB} MiB");
        return Err(ProblemCode::JobTooLarge.because(detail));
    }
    Ok(())
}

fn no_room<E>(_: E) -> Problem {
    ProblemCode::QueueFull.because("too many jobs are arriving at once")
}

fn broken(cause: impl Display) -> Problem {
    ProblemCode::UploadFailed.because(format!("the job did not arrive whole: {cause}"))
}

fn too_slow<E>(_: E) -> Problem {
    broken(format!(
        "it stalled for {STALL_LIMIT:?}, or took over {TIME_LIMIT:?}"
    ))
    .with_status(StatusCode::REQUEST_TIMEOUT)
}

fn take(room: &Arc<Semaphore>, bytes: usize) -> Answer<OwnedSemaphorePermit> {
    let permit = room.clone().try_acquire_many_owned(bytes as u32);
    permit.map_err(no_room)
}

impl Uploads {
    /// A large body of stated length waits for room, unread, for up to `patience`. Any other takes
    /// room as it arrives, and is refused if there is none, since several that each waited with
    /// half a body could wait for ever.
    pub async fn read<E: Display>(
        &self,
        stated: Option<usize>,
        mut chunks: impl Stream<Item = Result<Bytes, E>> + Unpin,
        seats: &Seats,
        patience: Duration,
    ) -> Answer<Upload> {
        let stated = stated.unwrap_or(0);
        check_size(stated)?;
        let mut bytes = Vec::new();
        if stated <= SMALL_BODY_BYTES
            && let Some(room) = self.read_quickly(&mut chunks, &mut bytes).await?
        {
            return Ok(Upload::new(bytes, room));
        }

        let _seat = seats.take(Class::Normal).ok_or(()).map_err(no_room)?;
        let mut room = if stated > SMALL_BODY_BYTES {
            let _waiting = self.waiting.try_acquire().map_err(no_room)?;
            let room = self.large.clone().acquire_many_owned(stated as u32);
            let waited = timeout(patience, room).await;
            waited.map_err(no_room)?.map_err(no_room)?
        } else {
            take(self.room_for(bytes.len()), bytes.len())?
        };
        bytes.reserve_exact(stated.saturating_sub(bytes.len()));
        let deadline = Instant::now() + TIME_LIMIT;
        loop {
            let next = timeout_at(deadline.min(Instant::now() + STALL_LIMIT), chunks.next()).await;
            let Some(chunk) = next.map_err(too_slow)? else {
                return Ok(Upload::new(bytes, room));
            };
            let chunk = chunk.map_err(broken)?;
            self.grow(&mut room, bytes.len() + chunk.len())?;
            bytes.extend_from_slice(&chunk);
        }
    }

    /// Returns the body's room if it has come whole, and `None` once it has proved slow or large.
    async fn read_quickly<E: Display>(
        &self,
        chunks: &mut (impl Stream<Item = Result<Bytes, E>> + Unpin),
        bytes: &mut Vec<u8>,
    ) -> Answer<Option<OwnedSemaphorePermit>> {
        let mut room = take(&self.quick, 0)?;
        let deadline = Instant::now() + QUICK_TIME;
        while let Ok(next) = timeout_at(deadline, chunks.next()).await {
            let Some(chunk) = next else {
                return Ok(Some(room));
            };
            let chunk = chunk.map_err(broken)?;
            bytes.extend_from_slice(&chunk);
            if bytes.len() > SMALL_BODY_BYTES {
                break;
            }
            // Whatever holds the room now must leave it before this body's own time is up.
            let more = self.quick.clone().acquire_many_owned(chunk.len() as u32);
            match timeout_at(deadline, more).await {
                Ok(more) => room.merge(more.map_err(no_room)?),
                Err(_) => break,
            }
        }
        Ok(None)
    }

    fn room_for(&self, bytes: usize) -> &Arc<Semaphore> {
        if bytes > SMALL_BODY_BYTES {
            &self.large
        } else {
            &self.small
        }
    }

    fn grow(&self, permit: &mut OwnedSemaphorePermit, bytes: usize) -> Answer<()> {
        check_size(bytes)?;
        let missing = bytes.saturating_sub(permit.num_permits());
        let room = self.room_for(bytes);
        if Arc::ptr_eq(permit.semaphore(), room) {
            permit.merge(take(room, missing)?);
        } else if missing > 0 {
            *permit = take(room, bytes)?;
        }
        Ok(())
    }

    /// Moves a job that is not express out of such jobs' way, and waits for its turn to be checked.
    pub async fn make_way(&self, permit: &UploadPermit) -> Answer<()> {
        let bytes = permit.room.lock().num_permits();
        if bytes > SMALL_BODY_BYTES {
            return Ok(());
        }
        *permit.room.lock() = take(&self.small, bytes)?;
        let check = self.checks.clone().acquire_owned().await;
        *permit.check.lock() = check.ok();
        Ok(())
    }
}

impl Upload {
    fn new(bytes: Vec<u8>, room: OwnedSemaphorePermit) -> Self {
        let permit = Arc::new(UploadPermit {
            room: Mutex::new(room),
            check: Mutex::default(),
        });
        let body = Bytes::from_owner(PermittedBody {
            bytes,
            _permit: permit.clone(),
        });
        Self { body, permit }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;
    use futures_util::{FutureExt, stream};

    use super::*;

    const PATIENCE: Duration = Duration::from_secs(60);

    fn body(bytes: usize) -> impl Stream<Item = Result<Bytes, String>> + Unpin {
        stream::iter([Ok(vec![b' '; bytes].into())])
    }

    async fn read(uploads: &Uploads, stated: usize) -> Answer<Upload> {
        let chunks = body(stated.min(MIB));
        let seats = Seats::new(1, 0);
        uploads.read(Some(stated), chunks, &seats, PATIENCE).await
    }

    #[tokio::test(start_paused = true)]
    async fn large_uploads_wait_for_each_other_and_small_ones_do_not() {
        let uploads = Uploads::default();
        let held = [
            read(&uploads, MAX_BODY_BYTES).await.unwrap(),
            read(&uploads, MAX_BODY_BYTES).await.unwrap(),
        ];
        let (large, small) = tokio::join!(read(&uploads, MIB + 1), read(&uploads, MIB));
        assert_eq!(large.err().unwrap().code, ProblemCode::QueueFull);
        assert!(small.is_ok());
        drop(held);
        assert!(read(&uploads, MIB + 1).await.is_ok());
    }

    #[tokio::test(start_paused = true)]
    async fn a_small_body_gets_in_while_stalled_ones_hold_every_seat_and_all_the_room() {
        let uploads = Uploads::default();
        let seats = Seats::new(400, 0);
        let stalled = (0..600).map(|_| {
            let chunks = body(MIB - 1).chain(stream::pending());
            uploads.read(Some(MIB), chunks, &seats, PATIENCE)
        });
        let quick = async {
            tokio::time::sleep(QUICK_TIME / 2).await;
            let started = Instant::now();
            let upload = uploads.read(Some(MIB), body(MIB), &seats, PATIENCE).await;
            (upload.is_ok(), started.elapsed())
        };
        let (_, (is_read, took)) = tokio::join!(join_all(stalled), quick);
        assert!(is_read);
        assert!(took < QUICK_TIME);
    }

    #[tokio::test(start_paused = true)]
    async fn other_jobs_that_wait_to_be_checked_leave_the_quick_room_free() {
        let uploads = Uploads::default();
        let mut held = Vec::new();
        for _ in 0..300 {
            let upload = read(&uploads, MIB).await.unwrap();
            let _ = tokio::task::unconstrained(uploads.make_way(&upload.permit)).now_or_never();
            held.push(upload.permit);
        }
        assert_eq!(uploads.quick.available_permits(), 128 * MIB);
        assert_eq!(uploads.small.available_permits(), 84 * MIB);
        assert_eq!(uploads.checks.available_permits(), 0);
    }

    #[tokio::test(start_paused = true)]
    async fn a_stalled_or_dripping_client_is_cut_off() {
        for pause in [2 * STALL_LIMIT, STALL_LIMIT / 2] {
            let drip = stream::repeat(()).then(|()| async {
                tokio::time::sleep(pause).await;
                Ok::<_, String>(Bytes::from_static(b" "))
            });
            let refusal = Uploads::default()
                .read(None, Box::pin(drip), &Seats::new(1, 0), pause)
                .await
                .err()
                .unwrap();
            assert_eq!(refusal.status, StatusCode::REQUEST_TIMEOUT);
        }
    }
}
