//! Checks that Redis answers, and that its settings keep jobs safe.

use bytesize::ByteSize;
use proofyard_store::RedisSettings;

use super::finding::{Check, Finding};
use crate::flags::RedisFlags;

pub fn examine(flags: &RedisFlags, may_embed: bool, max_backlog: u64) -> Vec<Finding> {
    let Some(url) = &flags.redis else {
        return vec![without_redis(may_embed)];
    };
    match RedisSettings::read(url, flags.password()) {
        Ok(settings) => judge(&settings, max_backlog),
        Err(error) => {
            let remedy = "check the URL, the password and the firewall, and that Redis runs";
            vec![Check::Redis.problem(error, remedy)]
        }
    }
}

fn without_redis(may_embed: bool) -> Finding {
    if may_embed {
        Check::Redis.ok("none is given, so jobs are kept in the embedded store")
    } else {
        Check::Redis.problem("none is given", "pass --redis URL, or set PROOFYARD_REDIS")
    }
}

fn set(setting: &str) -> String {
    format!("set `{setting}` in redis.conf")
}

fn judge(settings: &RedisSettings, max_backlog: u64) -> Vec<Finding> {
    let version = &settings.version;
    let mut findings = Vec::new();
    if !settings.is_recent() {
        let detail = format!("version {version} is too old");
        findings.push(Check::Redis.problem(detail, "use 7.0 or later, or Valkey"));
    }
    if settings.is_replica {
        let detail = "it is a replica, which takes no writes";
        findings.push(Check::Redis.problem(detail, "point --redis at its master"));
    }
    if settings.is_cluster {
        let detail = "it is a Redis Cluster, where a job's keys cannot change together";
        findings.push(Check::Redis.problem(detail, "use a Redis with `cluster-enabled no`"));
    }
    if !settings.forbidden.is_empty() {
        let detail = format!(
            "its ACL forbids this user {}",
            settings.forbidden.join(", ")
        );
        let remedy = "allow those, on the keys ~proofyard:* and the channels &proofyard:*";
        findings.push(Check::Redis.problem(detail, remedy));
    }
    if settings.evicts {
        let detail = "it evicts keys when full, which would lose jobs";
        findings.push(Check::Redis.problem(detail, set("maxmemory-policy noeviction")));
    }
    if !settings.append_only {
        let detail = "it would lose jobs in a crash";
        findings.push(Check::Redis.problem(detail, set("appendonly yes")));
    }
    if let Some(finding) = judge_fsync(settings.append_fsync.as_deref()) {
        findings.push(finding);
    }
    if let Some(finding) = judge_cap(settings.max_memory, max_backlog) {
        findings.push(finding);
    }
    if !settings.has_password {
        let detail = "whoever reaches it controls the cluster";
        findings.push(Check::Redis.warning(detail, set("requirepass PASSWORD")));
    }
    if findings.is_empty() {
        let cap = ByteSize(settings.max_memory);
        let detail = format!("{version}, durable, capped at {cap} and not evicting");
        findings.push(Check::Redis.ok(detail));
    }
    findings
}

fn judge_fsync(fsync: Option<&str>) -> Option<Finding> {
    let cause = match fsync {
        Some("always") => return None,
        Some(other) => format!("appendfsync is {other}"),
        None => "appendfsync cannot be read".into(),
    };
    let detail = format!("{cause}, so a power cut may lose jobs");
    Some(Check::Redis.warning(detail, set("appendfsync always")))
}

fn judge_cap(cap: u64, max_backlog: u64) -> Option<Finding> {
    // Unfinished jobs, urgent ones on top of those, and stopped ones.
    let room = max_backlog.saturating_mul(3);
    let detail = if cap == 0 {
        "its memory has no cap, so it may be killed when full".into()
    } else if cap < room {
        format!("its cap of {} is under three backlogs", ByteSize(cap))
    } else {
        return None;
    };
    let raise_cap = set(&format!("maxmemory {}mb", room.div_ceil(1 << 20)));
    Some(Check::Redis.warning(detail, format!("{raise_cap}, or lower --max-backlog")))
}
