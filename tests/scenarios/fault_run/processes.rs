//! The cluster of a fault run, and what can be done to it.

use std::fs;

use rand::Rng;
use rand::seq::SliceRandom;
use tempfile::{TempDir, tempdir};

use crate::support::cluster::role;
use crate::support::proxy::{Link, Proxy};
use crate::support::redis_server::{RedisServer, free_port};
use crate::support::{Connection, Server, link, params_with_winning, signal, text, with_stand_in};

const ROLES: [&str; 6] = [
    "coordinator",
    "coordinator",
    "synth-node",
    "synth-node",
    "gpu-node",
    "gpu-node",
];
const STALLED_UPLOADS: usize = 600;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Kill,
    Pause,
    /// These two are of the link to Redis.
    Cut,
    Silence,
    /// SIGHUP, and then SIGTERM.
    Stop,
    /// Its log cannot be written, or Redis is over its `maxmemory`.
    Full,
    /// These two are of the path on which a GPU node takes assignments.
    Unreachable,
    TransfersCut,
    /// Its parameter files are links to nothing, or half copied.
    Unmounted,
    Copying,
    WrongProof,
    /// A coordinator has many uploads that stall.
    Crowd,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Victim {
    /// By its place in [`ROLES`].
    Server(usize),
    Redis,
}

impl Victim {
    pub fn name(self) -> &'static str {
        match self {
            Self::Server(nth) => ROLES[nth],
            Self::Redis => "redis",
        }
    }

    fn faults(self) -> Vec<Fault> {
        use Fault::*;
        let own: &[Fault] = match self.name() {
            "coordinator" => &[Stop, Unmounted, Copying, Crowd],
            "synth-node" => &[Stop],
            "gpu-node" => &[
                Stop,
                Unmounted,
                Copying,
                Unreachable,
                TransfersCut,
                WrongProof,
            ],
            _ => &[],
        };
        [&[Kill, Pause, Cut, Silence, Full], own].concat()
    }
}

/// Faults are dealt from it, so that a long run has every fault on every victim.
pub fn shuffled_deck(rng: &mut impl Rng) -> Vec<(Victim, Fault)> {
    let servers = (0..ROLES.len()).map(Victim::Server);
    let mut deck = Vec::new();
    for victim in servers.chain([Victim::Redis]) {
        deck.extend(victim.faults().into_iter().map(|fault| (victim, fault)));
    }
    deck.shuffle(rng);
    deck
}

/// What one server has to itself, and keeps through restarts.
struct Host {
    redis_link: Proxy,
    assignment_port: u16,
    assignment_link: Proxy,
    params: TempDir,
}

impl Host {
    fn new(redis: &RedisServer) -> Self {
        let assignment_port = free_port();
        let host = Self {
            redis_link: Proxy::to(redis.port),
            assignment_port,
            assignment_link: Proxy::to(assignment_port),
            params: tempdir().unwrap(),
        };
        host.replace_files(|name| link(name, params_with_winning(), host.params.path()));
        host
    }

    /// Removes each parameter file, and lets `put` put something under its name.
    fn replace_files(&self, put: impl Fn(&str)) {
        for file in params_with_winning().read_dir().unwrap().flatten() {
            let _ = fs::remove_file(self.params.path().join(file.file_name()));
            put(file.file_name().to_str().unwrap());
        }
    }
}

/// A server for each of [`ROLES`], and their Redis.
pub struct Processes {
    pub servers: Vec<Server>,
    pub redis: RedisServer,
    hosts: Vec<Host>,
    crowd: Vec<Connection>,
    has_stand_ins: bool,
    max_jobs: u64,
}

impl Processes {
    pub fn start(has_stand_ins: bool, max_jobs: u64) -> Self {
        rlimit::increase_nofile_limit(u64::MAX).unwrap();
        let redis = RedisServer::start(&[]);
        let mut processes = Self {
            servers: Vec::new(),
            hosts: ROLES.iter().map(|_| Host::new(&redis)).collect(),
            redis,
            crowd: Vec::new(),
            has_stand_ins,
            max_jobs,
        };
        for nth in 0..ROLES.len() {
            processes.servers.push(processes.start_server(nth));
        }
        processes
    }

    fn start_server(&self, nth: usize) -> Server {
        let host = &self.hosts[nth];
        let mut command = role(ROLES[nth], &format!("redis://{}", host.redis_link.address));
        command
            .env("PROOFYARD_PARAMS", text(host.params.path()))
            .env("PROOFYARD_MAX_JOBS", self.max_jobs.to_string());
        if ROLES[nth] == "gpu-node" {
            command
                .args(["--listen", &format!("127.0.0.1:{}", host.assignment_port)])
                .args(["--advertise", &host.assignment_link.address]);
        }
        if self.has_stand_ins {
            with_stand_in(&mut command);
        }
        Server::start(&mut command)
    }

    pub fn inflict(&mut self, victim: Victim, fault: Fault) {
        let Victim::Server(nth) = victim else {
            return self.inflict_on_redis(fault);
        };
        let server = &mut self.servers[nth];
        let host = &self.hosts[nth];
        let folder = host.params.path();
        match fault {
            Fault::Kill => server.kill(),
            Fault::Pause => server.signal("STOP"),
            Fault::Cut => host.redis_link.set(Link::Cut),
            Fault::Silence => host.redis_link.set(Link::Silent),
            Fault::Stop => {
                server.signal("HUP");
                server.signal("TERM");
            }
            Fault::Full => server.limit_file_size(Some(0)),
            Fault::Unreachable => host.assignment_link.set(Link::Cut),
            Fault::TransfersCut => host.assignment_link.set(Link::CutPastGreeting),
            Fault::Unmounted => host.replace_files(|name| link(name, &folder.join("disk"), folder)),
            Fault::Copying => host.replace_files(|name| {
                let whole = fs::read(params_with_winning().join(name)).unwrap();
                fs::write(folder.join(name), &whole[..whole.len() / 2]).unwrap();
            }),
            Fault::WrongProof => server.start_fault("wrong-once"),
            Fault::Crowd => {
                let uploads = (0..STALLED_UPLOADS).map(|_| Connection::stalled_upload(&server.url));
                self.crowd.extend(uploads);
            }
        }
    }

    fn inflict_on_redis(&mut self, fault: Fault) {
        match fault {
            Fault::Kill => self.redis.kill(),
            Fault::Pause => signal(&self.redis.process, "STOP"),
            Fault::Cut => self.set_redis_links(Link::Cut),
            Fault::Silence => self.set_redis_links(Link::Silent),
            _ => self.set_max_memory("1"),
        }
    }

    pub fn mend(&mut self, victim: Victim, fault: Fault) {
        let Victim::Server(nth) = victim else {
            return self.mend_redis(fault);
        };
        let host = &self.hosts[nth];
        match fault {
            Fault::Kill => self.servers[nth] = self.start_server(nth),
            Fault::Stop => {
                assert!(self.servers.remove(nth).ended().success());
                self.servers.insert(nth, self.start_server(nth));
            }
            Fault::Pause => self.servers[nth].signal("CONT"),
            Fault::Cut | Fault::Silence => host.redis_link.set(Link::Open),
            Fault::Full => self.servers[nth].limit_file_size(None),
            Fault::Unreachable | Fault::TransfersCut => host.assignment_link.set(Link::Open),
            Fault::Unmounted | Fault::Copying => {
                host.replace_files(|name| link(name, params_with_winning(), host.params.path()))
            }
            Fault::WrongProof => {}
            Fault::Crowd => self.crowd.clear(),
        }
    }

    fn mend_redis(&mut self, fault: Fault) {
        match fault {
            Fault::Kill => self.redis.restart(),
            Fault::Pause => signal(&self.redis.process, "CONT"),
            Fault::Cut | Fault::Silence => self.set_redis_links(Link::Open),
            _ => self.set_max_memory("0"),
        }
    }

    fn set_redis_links(&self, link: Link) {
        for host in &self.hosts {
            host.redis_link.set(link);
        }
    }

    fn set_max_memory(&self, bytes: &str) {
        self.redis.command(&["CONFIG", "SET", "maxmemory", bytes]);
    }
}
