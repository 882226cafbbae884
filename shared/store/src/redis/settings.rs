//! Reads a Redis's settings, for `proofyard doctor`.

use std::collections::BTreeMap;

use redis::{Client, InfoDict, cmd};

use super::connections::{Connections, client, connect};
use super::memory::Memory;
use crate::error::Result;

/// Every command that the store uses, on keys and a channel like its own.
const COMMANDS: [&str; 19] = [
    "DEL proofyard:probe",
    "EVAL return 1 proofyard:probe",
    "EXEC",
    "HGETALL proofyard:tallies",
    "HINCRBY proofyard:tallies probe 0",
    "INFO memory",
    "MGET proofyard:probe",
    "MULTI",
    "PING",
    "PUBLISH proofyard:changes probe",
    "SET proofyard:probe probe",
    "SUBSCRIBE proofyard:changes",
    "TIME",
    "UNWATCH",
    "WATCH proofyard:probe",
    "ZADD proofyard:index:probe 0 probe",
    "ZLEXCOUNT proofyard:index:probe - +",
    "ZRANGE proofyard:index:probe 0 0",
    "ZREM proofyard:index:probe probe",
];

/// Redis checks a command's permissions when it joins a transaction, so each is put in one that
/// never runs.
fn forbidden_commands(client: &Client) -> Vec<&'static str> {
    let name_if_forbidden = |command: &'static str| {
        let mut words = command.split(' ');
        let name = words.next()?;
        let mut redis = connect(client).ok()?;
        let mut outcome = cmd("MULTI").exec(&mut redis);
        if outcome.is_ok() {
            outcome = cmd(name).arg(Vec::from_iter(words)).exec(&mut redis);
        } else if name != "MULTI" {
            return None;
        }
        // EXEC gives its cause inside an error of its own.
        let is_forbidden = outcome.is_err_and(|cause| {
            cause.code() == Some("NOPERM") || cause.to_string().contains("NOPERM")
        });
        is_forbidden.then_some(name)
    };
    COMMANDS.into_iter().filter_map(name_if_forbidden).collect()
}

/// What a Redis says of itself, as far as the safety of jobs depends on it.
#[derive(Clone, Debug)]
pub struct RedisSettings {
    pub version: String,
    /// 0 is no limit.
    pub max_memory: u64,
    /// It would drop our keys when full.
    pub evicts: bool,
    pub append_only: bool,
    /// `None` where `CONFIG` is switched off, as on hosted services.
    pub append_fsync: Option<String>,
    pub has_password: bool,
    pub is_replica: bool,
    pub is_cluster: bool,
    /// The commands that the store uses, and this user may not.
    pub forbidden: Vec<&'static str>,
}

impl RedisSettings {
    /// It writes nothing.
    pub fn read(url: &str, password: Option<&str>) -> Result<Self> {
        let connections = Connections::new(client(url, password)?, 1);
        let info: InfoDict = connections.run(|redis| cmd("INFO").query(redis))?;
        let mut config: BTreeMap<String, String> = connections.run(|redis| {
            let reply = cmd("CONFIG").arg("GET").arg("appendfsync").query(redis);
            Ok(reply.unwrap_or_default())
        })?;
        let memory = Memory::of(&info);
        let login = connections.client.get_connection_info().redis_settings();
        Ok(Self {
            version: info.get("redis_version").unwrap_or_default(),
            max_memory: memory.limit,
            evicts: memory.evicts(),
            append_only: info.get("aof_enabled") == Some(1),
            append_fsync: config.remove("appendfsync"),
            has_password: login.password().is_some(),
            is_replica: info.get::<String>("role").as_deref() == Some("slave"),
            is_cluster: info.get("cluster_enabled") == Some(1),
            forbidden: forbidden_commands(&connections.client),
        })
    }

    /// Whether it is 7.0 or later. One that does not say is taken to be.
    pub fn is_recent(&self) -> bool {
        let major = self.version.split('.').next().unwrap_or_default();
        major.parse::<u32>().ok().is_none_or(|major| major >= 7)
    }
}
