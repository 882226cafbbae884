//! A node's record.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Instant;

use proofyard_queue::Spec;
use proofyard_store::Micros;
use proofyard_types::{CircuitSpec, DeviceInfo, Fault, Role};
use serde::{Deserialize, Serialize};

use crate::orders::LoadOutcome;
use crate::turns::Turn;

/// A synth or GPU node's record, rewritten at each heartbeat. Coordinators have none.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Node {
    pub name: String,
    pub role: Role,
    pub version: String,
    /// Nodes that share a process share this, and its memory.
    pub process: String,
    /// The process's resident memory in bytes, now and at most, where the system tells.
    pub memory: Option<u64>,
    pub peak_memory: Option<u64>,
    /// Zero in the record of an older release.
    #[serde(default)]
    pub joined_at: Micros,
    /// Its last heartbeat. Zero in the record of an older release too.
    #[serde(default)]
    pub seen_at: Micros,
    pub alive_until: Micros,
    /// It takes no new work.
    pub draining: bool,
    /// How many partitions it has leased.
    pub held: usize,
    pub status: Status,
}

/// What a node's own role adds to its record.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Status {
    /// What its host or container has, in bytes.
    pub host_memory: u64,
    /// A synth node's: how many partitions it makes at once, express ones aside.
    #[serde(default)]
    pub synth_workers: usize,
    /// A synth node's: the largest assignment that its memory allows.
    pub max_assignment_bytes: u64,
    /// A synth node's: the circuits whose assignments it makes in a compact form, and their sizes.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub compact_bytes: BTreeMap<String, u64>,
    /// A synth node's: for each circuit whose witnesses it can compute, the digest of that program.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub programs: BTreeMap<String, String>,
    /// A synth node's: the GPU nodes that it cannot send to, each with its address and the cause.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub unreachable: BTreeMap<String, String>,
    /// A GPU node's: where synth nodes reach it. An older release does not say.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub address: String,
    /// A GPU node's: the circuits that it has a file for and cannot prove, and why.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub unusable: BTreeMap<String, Fault>,
    /// A GPU node's: what would make its proofs faster.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub advice: Vec<String>,
    /// A GPU node's: what it can prove now.
    pub offers: Vec<CircuitSpec>,
    pub devices: Vec<DeviceInfo>,
    /// For each circuit, how the last order to load or unload it went.
    pub outcomes: BTreeMap<String, LoadOutcome>,
    /// A GPU node's, and the moment that they count back from.
    /// They are stored apart from the record.
    #[serde(skip)]
    pub turns: Option<(Vec<Turn>, Instant)>,
}

impl Node {
    /// A nameless one that is in no store, for the tests of what reads records.
    pub fn made_up(role: Role, status: Status) -> Self {
        Self {
            name: String::new(),
            role,
            version: String::new(),
            process: String::new(),
            memory: None,
            peak_memory: None,
            joined_at: 0,
            seen_at: 1,
            alive_until: 0,
            draining: false,
            held: 0,
            status,
        }
    }

    /// Whether it runs under this process's host name.
    pub fn is_on_this_host(&self) -> bool {
        self.process
            .rsplit_once('-')
            .is_some_and(|(host, _)| host == host_name())
    }

    /// Whether it is from before format 2, and so finds no job that is due or has a tenant.
    pub fn is_outdated(&self) -> bool {
        self.seen_at == 0
    }

    pub fn last_seen(&self) -> Micros {
        if self.is_outdated() {
            self.alive_until
        } else {
            self.seen_at
        }
    }

    /// Whether its process was on this host, and has ended. A restarted container has the same
    /// process number again.
    pub(crate) fn has_ended_here(&self) -> bool {
        let (_, number) = self.process.rsplit_once('-').unwrap_or_default();
        let is_running = Path::new("/proc").join(number).exists();
        self.is_in_this_process() || (self.is_on_this_host() && !is_running)
    }

    pub fn is_in_this_process(&self) -> bool {
        self.process == process_name()
    }

    /// Whether it takes partitions of that circuit now.
    pub fn proves(&self, circuit: &CircuitSpec) -> bool {
        !self.draining && self.offers(circuit)
    }

    /// How many of its cards take partitions of that circuit now.
    pub fn cards_for(&self, circuit: &CircuitSpec) -> usize {
        let devices = self.status.devices.iter();
        let working = devices.filter(|device| device.set_aside.is_none());
        if self.proves(circuit) {
            working.count()
        } else {
            0
        }
    }

    /// Whether it could, if it were not draining.
    pub fn offers(&self, circuit: &CircuitSpec) -> bool {
        self.status
            .offers
            .iter()
            .any(|offer| offer.matches(circuit))
    }
}

impl Status {
    /// The size of a circuit's assignment, as this synth node makes it.
    pub fn assignment_bytes(&self, circuit: &CircuitSpec) -> u64 {
        let compact = self.compact_bytes.get(&circuit.circuit);
        compact.copied().unwrap_or(circuit.assignment_bytes)
    }

    /// Whether this synth node has the memory to make that.
    pub fn has_room_for(&self, circuit: &CircuitSpec) -> bool {
        self.assignment_bytes(circuit) <= self.max_assignment_bytes
    }

    /// Whether this synth node has the program that a job needs, if it needs one.
    pub fn can_run(&self, job: &Spec) -> bool {
        job.program.is_none() || job.program.as_ref() == self.programs.get(&job.circuit.circuit)
    }

    /// Whether it differs in something that others wait for or act on, and not only in its
    /// measurements.
    pub(crate) fn is_news_after(&self, earlier: &Self) -> bool {
        let is_changed = |(now, then): (&DeviceInfo, &DeviceInfo)| {
            now.loaded != then.loaded || now.set_aside != then.set_aside
        };
        self.offers != earlier.offers
            || self.programs != earlier.programs
            || self.unreachable != earlier.unreachable
            || self.unusable != earlier.unusable
            || self.advice != earlier.advice
            || self.outcomes != earlier.outcomes
            || self.devices.iter().zip(&earlier.devices).any(is_changed)
    }
}

pub fn host_name() -> String {
    sysinfo::System::host_name().unwrap_or_default()
}

/// This process's [`Node::process`].
pub(crate) fn process_name() -> String {
    format!("{}-{}", host_name(), std::process::id())
}
