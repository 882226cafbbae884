//! A store on Redis 7.0 or later, with `WATCH` and `MULTI`.

mod connections;
mod memory;
mod over_limit;
mod relay;
mod settings;
mod turns;

use std::collections::BTreeMap;
use std::sync::Arc;

use redis::{Cmd, Connection, Pipeline, RedisResult, cmd};

use self::connections::Connections;
use self::memory::Memory;
pub use self::settings::RedisSettings;
use self::turns::Turns;
use crate::error::{Error, Result};
use crate::store::{Batch, Ends, Micros, Plan, Store};
use crate::wakeups::Wakeups;

const COUNTERS: &str = "proofyard:tallies";
/// For each process. A further call waits for one of these.
const MAX_CONNECTIONS: u32 = 32;
/// Stands for no limit in a `ZRANGE`.
const MAX_MEMBERS: usize = 1 << 30;

fn value_key(key: &str) -> String {
    format!("proofyard:{key}")
}

fn index_key(index: &str) -> String {
    format!("proofyard:index:{index}")
}

/// Values are strings, indexes are sorted sets with equal scores, and the counters are one hash.
pub struct RedisStore {
    connections: Connections,
    turns: Turns,
    wakeups: Arc<Wakeups>,
}

impl RedisStore {
    /// `password` wins over one in the URL, and needs no escaping.
    pub fn connect(url: &str, password: Option<&str>) -> Result<Self> {
        let client = connections::client(url, password)?;
        let store = Self {
            connections: Connections::new(client.clone(), MAX_CONNECTIONS),
            turns: Turns::new(),
            wakeups: Arc::default(),
        };
        if store.memory()?.evicts() {
            return Err(Error::Unusable(
                "this Redis evicts keys when full, which would lose jobs; set maxmemory-policy noeviction".into(),
            ));
        }
        relay::start(client, Arc::downgrade(&store.wakeups));
        Ok(store)
    }

    fn memory(&self) -> Result<Memory> {
        let info = self
            .connections
            .run(|redis| cmd("INFO").arg("memory").query(redis))?;
        Ok(Memory::of(&info))
    }

    /// Redis has no reply to an empty pipeline.
    fn read_each<T: redis::FromRedisValue>(&self, reads: &Pipeline) -> Result<Vec<T>> {
        if reads.is_empty() {
            return Ok(Vec::new());
        }
        self.connections.run(|redis| reads.query(redis))
    }
}

/// From the reply to `TIME`.
fn micros((seconds, micros): (u64, u64)) -> Micros {
    seconds * 1_000_000 + micros
}

fn range_after(index: &str, after: &str, limit: usize) -> Cmd {
    let mut range = cmd("ZRANGE");
    range
        .arg(index_key(index))
        .arg(&[&format!("({after}"), "+", "BYLEX", "LIMIT", "0"])
        .arg(limit.min(MAX_MEMBERS));
    range
}

fn transaction(batch: Batch) -> Pipeline {
    let mut writes = redis::pipe();
    writes.atomic();
    for (key, value) in batch.write {
        match value {
            Some(value) => writes.set(value_key(&key), value),
            None => writes.del(value_key(&key)),
        };
    }
    for (index, member) in &batch.unlist {
        writes.zrem(index_key(index), member);
    }
    for (index, member) in &batch.list {
        writes.zadd(index_key(index), member, 0);
    }
    for (name, amount) in &batch.count {
        writes.hincr(COUNTERS, name, amount);
    }
    if !batch.wake.is_empty() {
        let topics: Vec<u8> = batch.wake.iter().map(|topic| topic.0).collect();
        writes.publish(relay::CHANNEL, topics);
    }
    writes
}

/// `keys` are being watched, and had the values `found`. Returns false if one has changed.
fn commit_unless_changed(
    redis: &mut Connection,
    writes: &Pipeline,
    keys: &[String],
    found: &[Option<Vec<u8>>],
) -> RedisResult<bool> {
    match writes.query::<Option<redis::Value>>(redis) {
        // A watched key that changed makes the reply nil.
        Ok(reply) => Ok(reply.is_some()),
        Err(refusal) if over_limit::is_cause_of(&refusal) => {
            over_limit::commit(redis, writes, keys, found)
        }
        Err(error) => Err(error),
    }
}

impl Store for RedisStore {
    fn now(&self) -> Result<Micros> {
        self.connections
            .run(|redis| cmd("TIME").query(redis))
            .map(micros)
    }

    fn get(&self, keys: &[String]) -> Result<Vec<Option<Vec<u8>>>> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let keys: Vec<_> = keys.iter().map(|key| value_key(key)).collect();
        self.connections
            .run(|redis| cmd("MGET").arg(&keys).query(redis))
    }

    fn members(&self, indexes: &[String], after: &str, limit: usize) -> Result<Vec<Vec<String>>> {
        let mut reads = redis::pipe();
        for index in indexes {
            reads.add_command(range_after(index, after, limit));
        }
        self.read_each(&reads)
    }

    fn ends(&self, indexes: &[String], limit: usize) -> Result<Vec<Ends>> {
        let mut reads = redis::pipe();
        for index in indexes {
            reads.add_command(range_after(index, "", limit));
            reads.zrange(index_key(index), -1, -1);
        }
        let mut replies = self.read_each::<Vec<String>>(&reads)?.into_iter();
        let next = || {
            let first = replies.next()?;
            let last = replies.next()?.pop();
            Some(Ends { first, last })
        };
        Ok(std::iter::from_fn(next).collect())
    }

    fn count_between(&self, index: &str, bounds: &[String]) -> Result<Vec<u64>> {
        let mut reads = redis::pipe();
        for [from, to] in bounds.array_windows() {
            reads.zlexcount(index_key(index), format!("[{from}"), format!("({to}"));
        }
        self.read_each(&reads)
    }

    fn counters(&self) -> Result<BTreeMap<String, i64>> {
        self.connections
            .run(|redis| cmd("HGETALL").arg(COUNTERS).query(redis))
    }

    fn check_room(&self, bytes: u64, percent: u64) -> Result<()> {
        if self.memory()?.has_room(bytes, percent) {
            return Ok(());
        }
        Err(Error::Full(format!(
            "a new job would fill Redis past {percent}% of its maxmemory"
        )))
    }

    fn transact(&self, keys: &[String], plan: Plan) -> Result<()> {
        let _turn = self.turns.take(keys);
        let keys: Vec<_> = keys.iter().map(|key| value_key(key)).collect();
        let mut look = redis::pipe();
        look.cmd("WATCH").arg(&keys).ignore();
        look.cmd("MGET").arg(&keys);
        look.cmd("TIME");
        // The outer result is Redis's, and the inner one the plan's.
        self.connections.run(|redis| {
            loop {
                let (found, time): (Vec<Option<Vec<u8>>>, _) = look.query(redis)?;
                let batch = match plan(&found, micros(time)) {
                    Ok(Some(batch)) => batch,
                    nothing_to_commit => {
                        cmd("UNWATCH").exec(redis)?;
                        return Ok(nothing_to_commit.map(|_| ()));
                    }
                };
                if commit_unless_changed(redis, &transaction(batch), &keys, &found)? {
                    return Ok(Ok(()));
                }
            }
        })?
    }

    fn commit(&self, batch: Batch) -> Result<()> {
        debug_assert!(batch.count.is_empty(), "a repeat would count twice");
        let writes = transaction(batch);
        self.connections
            .run(|redis| commit_unless_changed(redis, &writes, &[], &[]).map(drop))
    }

    fn wakeups(&self) -> &Wakeups {
        &self.wakeups
    }

    fn with_own_connection(self: Arc<Self>) -> Arc<dyn Store> {
        Arc::new(Self {
            connections: Connections::new(self.connections.client.clone(), 1),
            turns: Turns::new(),
            wakeups: self.wakeups.clone(),
        })
    }
}
