//! Separate processes on a real Redis.

use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::command::{proofyard, text};
use super::params::params;
use super::proxy::Proxy;
use super::redis_server::{RedisServer, free_port};
use super::server::Server;
use super::wait::wait_until_eq;

pub const LEASE_SECONDS: u64 = 3;

/// How the keys start that outlast every job.
const LASTING_KEYS: [&str; 12] = [
    "format",
    "probe",
    "tallies",
    "node:",
    "orders:",
    "turns:",
    "index:nodes",
    "lost:",
    "index:lost",
    "pace",
    "index:tenants",
    "index:usage:",
];

/// Its coordinator and its Redis. Nodes last as long as their handles.
pub struct Cluster {
    pub api: Server,
    pub redis: RedisServer,
}

pub fn role(name: &str, redis_url: &str) -> Command {
    static STARTED: AtomicUsize = AtomicUsize::new(0);
    let mut command = proofyard(&[name, "--redis", redis_url]);
    command
        // Tests share a data folder, from which a new node could get a dead one's name.
        .env(
            "PROOFYARD_NAME",
            format!("{name}-{}", STARTED.fetch_add(1, Relaxed)),
        )
        .env("PROOFYARD_LEASE", LEASE_SECONDS.to_string())
        .env("PROOFYARD_PARAMS", text(params()))
        .env("PROOFYARD_INSECURE_PARAMS", "1")
        .env("PROOFYARD_LISTEN", "127.0.0.1:0")
        .env("PROOFYARD_SYNTH_WORKERS", "1");
    command
}

impl Cluster {
    pub fn start() -> Self {
        Self::with(&[])
    }

    pub fn with(coordinator_flags: &[&str]) -> Self {
        let redis = RedisServer::start(&[]);
        let api = Server::start(role("coordinator", &redis.url).args(coordinator_flags));
        Self { api, redis }
    }

    pub fn command(&self, name: &str) -> Command {
        role(name, &self.redis.url)
    }

    pub fn node(&self, name: &str, flags: &[&str]) -> Server {
        Server::start(self.command(name).args(flags))
    }

    pub fn coordinator(&self) -> Server {
        self.node("coordinator", &[])
    }

    pub fn synth_node(&self) -> Server {
        self.node("synth-node", &[])
    }

    pub fn gpu_node(&self) -> Server {
        self.node("gpu-node", &[])
    }

    pub fn gpu_node_with_one_worker(&self) -> Server {
        self.node("gpu-node", &["--workers-per-device", "1"])
    }

    /// One whose assignments come through a proxy.
    pub fn proxied_gpu_node(&self, flags: &[&str]) -> (Server, Proxy) {
        let port = free_port();
        let proxy = Proxy::to(port);
        let mut command = self.command("gpu-node");
        command
            .args(["--listen", &format!("127.0.0.1:{port}")])
            .args(["--advertise", &proxy.address])
            .args(flags);
        (Server::start(&mut command), proxy)
    }

    /// When the first of all leases runs out, in microseconds by Redis's clock.
    pub fn first_lease_end(&self) -> u64 {
        let leases = "proofyard:index:leases";
        let first = self.redis.command(&["ZRANGE", leases, "0", "0"]);
        let first = first.first().expect("no lease is held");
        let (end, _job) = first.split_once('_').unwrap();
        end.parse().unwrap()
    }
}

/// Waits until Redis has no keys but the lasting ones, and those that start with one of `more`.
#[track_caller]
pub fn wait_until_only_kept(redis: &RedisServer, more: &[&str]) {
    let is_kept = |key: &str| {
        let mut starts = LASTING_KEYS.iter().chain(more);
        starts.any(|start| key.starts_with(&format!("proofyard:{start}")))
    };
    wait_until_eq("the keys left over", Vec::<String>::new(), || {
        let mut keys = redis.command(&["KEYS", "*"]);
        keys.retain(|key| !is_kept(key));
        keys
    });

    let counters = redis.command(&["HGETALL", "proofyard:tallies"]);
    for [name, count] in counters.as_chunks().0 {
        let counts_kept_jobs = name.starts_with("jobs:done") && more.contains(&"job:");
        if !name.starts_with("ever:") && !counts_kept_jobs {
            assert_eq!(count, "0", "{name}");
        }
    }
}
