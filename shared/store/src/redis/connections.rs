//! Connections to Redis. Each call has one to itself, so a large value holds up no other call.

use std::convert::Infallible;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use r2d2::{ManageConnection, Pool};
use redis::{Client, Connection, IntoConnectionInfo, RedisResult};

use crate::error::{Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const REPLY_TIMEOUT: Duration = Duration::from_secs(10);
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);

/// `password` wins over one in the URL, and needs no escaping.
pub fn client(url: &str, password: Option<&str>) -> Result<Client> {
    // The URL may hold a password, so no message repeats it.
    let malformed = |cause| {
        Error::Unusable(format!(
            "the Redis URL is not like redis://HOST:PORT, or rediss:// for TLS ({cause})"
        ))
    };
    let mut info = url.trim().into_connection_info().map_err(malformed)?;
    if let Some(password) = password {
        let settings = info.redis_settings().clone().set_password(password);
        info = info.set_redis_settings(settings);
    }
    Client::open(info).map_err(malformed)
}

pub fn connect(client: &Client) -> RedisResult<Connection> {
    let redis = client.get_connection_with_timeout(CONNECT_TIMEOUT)?;
    redis.set_read_timeout(Some(REPLY_TIMEOUT))?;
    redis.set_write_timeout(Some(REPLY_TIMEOUT))?;
    Ok(redis)
}

/// A pool of connections to one Redis.
pub struct Connections {
    pub client: Client,
    pool: Pool<ConnectOnUse>,
    /// Calls that have failed. What broke one connection has likely broken all that are older,
    /// and finding that out would cost each a timeout.
    failures: AtomicU64,
}

/// A connection between two calls.
struct Idle {
    redis: Connection,
    /// [`Connections::failures`] when it last worked.
    failures: u64,
}

impl Connections {
    pub fn new(client: Client, most: u32) -> Self {
        let pool = Pool::builder()
            .max_size(most)
            .min_idle(Some(0))
            .idle_timeout(Some(IDLE_TIMEOUT))
            .connection_timeout(REPLY_TIMEOUT)
            .build_unchecked(ConnectOnUse);
        Self {
            client,
            pool,
            failures: AtomicU64::new(0),
        }
    }

    /// `work` must be safe to repeat: an idle connection may have been closed, and then it gets a
    /// new one.
    pub fn run<T>(&self, work: impl FnMut(&mut Connection) -> RedisResult<T>) -> Result<T> {
        let mut pooled = self.pool.get().map_err(|cause| self.unavailable(cause))?;
        let failures = self.failures.load(Relaxed);
        // A connection goes back only after a success: a failed one may be in mid-reply.
        let idle = pooled.take().filter(|idle| idle.failures == failures);
        let (redis, value) = self.run_on(idle, work).map_err(|cause| {
            // A refusal is an answer, so the other connections are sound.
            if cause.is_io_error() {
                self.failures.fetch_add(1, Relaxed);
            }
            self.unavailable(cause)
        })?;
        *pooled = Some(Idle { redis, failures });
        Ok(value)
    }

    fn run_on<T>(
        &self,
        idle: Option<Idle>,
        mut work: impl FnMut(&mut Connection) -> RedisResult<T>,
    ) -> RedisResult<(Connection, T)> {
        if let Some(Idle { mut redis, .. }) = idle {
            match work(&mut redis) {
                Err(cause) if cause.is_connection_dropped() => {}
                outcome => return Ok((redis, outcome?)),
            }
        }
        let mut redis = connect(&self.client)?;
        let value = work(&mut redis)?;
        Ok((redis, value))
    }

    fn unavailable(&self, cause: impl std::fmt::Display) -> Error {
        let address = self.client.get_connection_info().addr();
        Error::Unavailable(format!("Redis at {address}: {cause}"))
    }
}

/// Leaves connecting to the caller. Left to r2d2, each call would wait out the pool's timeout while
/// Redis is away, where a client should be told at once.
struct ConnectOnUse;

impl ManageConnection for ConnectOnUse {
    type Connection = Option<Idle>;
    type Error = Infallible;

    fn connect(&self) -> std::result::Result<Self::Connection, Infallible> {
        Ok(None)
    }

    fn is_valid(&self, _: &mut Self::Connection) -> std::result::Result<(), Infallible> {
        Ok(())
    }

    fn has_broken(&self, _: &mut Self::Connection) -> bool {
        false
    }
}
