//! A store on Redis 7.0 or later, with `WATCH` and `MULTI` and no scripts.

use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use redis::{Client, Connection, RedisResult, cmd};

use super::{Batch, Store};
use crate::{Error, Micros, Result, Signal};

const CHANNEL: &str = "proofyard:changes";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const REPLY_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_IDLE_CONNECTIONS: usize = 16;

fn value_key(key: &str) -> String {
    format!("proofyard:{key}")
}

fn index_key(index: &str) -> String {
    format!("proofyard:index:{index}")
}

pub struct RedisStore {
    client: Client,
    /// Each call has a connection to itself, so a large value never holds up a heartbeat.
    idle: Mutex<Vec<Connection>>,
    changes: Arc<Signal>,
}

impl RedisStore {
    pub fn connect(url: &str) -> Result<Self> {
        // The URL may hold a password, so no message repeats it.
        let client = Client::open(url)
            .map_err(|cause| Error::Unusable(format!("the Redis URL is not like redis://HOST:PORT ({cause})")))?;
        let store = Self { client: client.clone(), idle: Mutex::default(), changes: Arc::default() };
        let [limit, policy] = store.memory_info(["maxmemory", "maxmemory_policy"])?;
        // None of our keys expire, so the volatile policies leave them alone.
        if limit != "0" && policy.starts_with("allkeys") {
            return Err(Error::Unusable(
                "this Redis evicts keys when full, which would lose jobs; set maxmemory-policy noeviction".into(),
            ));
        }
        let changes = Arc::downgrade(&store.changes);
        std::thread::spawn(move || {
            while changes.strong_count() > 0 {
                if relay_changes(&client, &changes).is_err() {
                    std::thread::sleep(Duration::from_millis(500));
                }
            }
        });
        Ok(store)
    }

    fn memory_info<const N: usize>(&self, names: [&str; N]) -> Result<[String; N]> {
        let info: String = self.with(|redis| cmd("INFO").arg("memory").query(redis))?;
        let value =
            |name| info.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')).unwrap_or_default().into();
        Ok(names.map(value))
    }

    fn with<T>(&self, work: impl FnOnce(&mut Connection) -> RedisResult<T>) -> Result<T> {
        let pooled = self.idle.lock().pop();
        let done =
            pooled.map_or_else(|| connect(&self.client), Ok).and_then(|mut redis| Ok((work(&mut redis)?, redis)));
        let mut idle = self.idle.lock();
        match done {
            Ok((value, redis)) => {
                idle.push(redis);
                idle.truncate(MAX_IDLE_CONNECTIONS);
                Ok(value)
            }
            Err(cause) => {
                // If Redis restarted, the others are dead too.
                idle.clear();
                Err(Error::Store(format!("Redis at {}: {cause}", self.client.get_connection_info().addr())))
            }
        }
    }
}

fn connect(client: &Client) -> RedisResult<Connection> {
    let redis = client.get_connection_with_timeout(CONNECT_TIMEOUT)?;
    redis.set_read_timeout(Some(REPLY_TIMEOUT))?;
    redis.set_write_timeout(Some(REPLY_TIMEOUT))?;
    Ok(redis)
}

/// Until the store is dropped or the connection fails.
fn relay_changes(client: &Client, changes: &Weak<Signal>) -> RedisResult<()> {
    let mut redis = connect(client)?;
    let mut channel = redis.as_pubsub();
    channel.subscribe(CHANNEL)?;
    // The first raise covers whatever changed while nobody listened.
    while changes.upgrade().inspect(|changes| changes.raise()).is_some() {
        match channel.get_message() {
            Err(cause) if cause.is_timeout() => channel.ping::<()>()?,
            other => drop(other?),
        }
    }
    Ok(())
}

impl Store for RedisStore {
    fn now(&self) -> Result<Micros> {
        let (seconds, micros): (u64, u64) = self.with(|redis| cmd("TIME").query(redis))?;
        Ok(seconds * 1_000_000 + micros)
    }

    fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        self.with(|redis| cmd("GET").arg(value_key(key)).query(redis))
    }

    fn first(&self, index: &str, limit: usize) -> Result<Vec<String>> {
        let limit = limit.min(i32::MAX as usize);
        self.with(|redis| {
            cmd("ZRANGE").arg(index_key(index)).arg(&["-", "+", "BYLEX", "LIMIT", "0"]).arg(limit).query(redis)
        })
    }

    fn check_room(&self, bytes: usize) -> Result<()> {
        let [used, limit] =
            self.memory_info(["used_memory", "maxmemory"])?.map(|number| number.parse().unwrap_or(0usize));
        if limit == 0 || used + bytes <= limit / 5 * 4 {
            return Ok(());
        }
        Err(Error::Store("a new job would fill Redis past 80% of its maxmemory".into()))
    }

    fn commit(&self, batch: Batch) -> Result<bool> {
        let mut writes = redis::pipe();
        writes.atomic();
        for (key, value) in &batch.write {
            match value {
                Some(value) => writes.set(value_key(key), value),
                None => writes.del(value_key(key)),
            };
        }
        batch.unlist.iter().for_each(|(index, member)| _ = writes.zrem(index_key(index), member));
        batch.list.iter().for_each(|(index, member)| _ = writes.zadd(index_key(index), member, 0));
        if !batch.quiet {
            writes.publish(CHANNEL, "");
        }
        self.with(|redis| {
            for (key, expected) in &batch.expect {
                let key = value_key(key);
                let (found,): (Option<Vec<u8>>,) =
                    redis::pipe().cmd("WATCH").arg(&key).ignore().get(&key).query(redis)?;
                if found != *expected {
                    return cmd("UNWATCH").exec(redis).map(|()| false);
                }
            }
            // A watched key that changed makes the reply nil.
            Ok(writes.query::<Option<redis::Value>>(redis)?.is_some())
        })
    }

    fn changes(&self) -> &Signal {
        &self.changes
    }
}
