use std::collections::BTreeMap;

use redis::{InfoDict, cmd};

use super::RedisStore;
use crate::Result;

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
}

impl RedisSettings {
    /// It writes nothing.
    pub fn read(url: &str, password: Option<&str>) -> Result<Self> {
        RedisStore::unconnected(url, password)?.settings()
    }

    pub fn is_recent(&self) -> bool {
        self.version.split('.').next().and_then(|major| major.parse().ok()).is_none_or(|major: u32| major >= 7)
    }
}

impl RedisStore {
    pub(super) fn settings(&self) -> Result<RedisSettings> {
        let info: InfoDict = self.with(|redis| cmd("INFO").query(redis))?;
        let (text, max_memory) =
            (|name| info.get::<String>(name).unwrap_or_default(), info.get("maxmemory").unwrap_or(0));
        let fsync = self.with(|redis| Ok(cmd("CONFIG").arg("GET").arg("appendfsync").query(redis).ok()))?;
        Ok(RedisSettings {
            version: text("redis_version"),
            max_memory,
            // None of our keys expire, so the volatile policies leave them alone.
            evicts: max_memory > 0 && text("maxmemory_policy").starts_with("allkeys"),
            append_only: text("aof_enabled") == "1",
            append_fsync: fsync.and_then(|mut found: BTreeMap<String, String>| found.remove("appendfsync")),
            has_password: self.client.get_connection_info().redis_settings().password().is_some(),
        })
    }
}
