//! Nodes, and the circuits that they can prove.

use std::collections::BTreeMap;

use proofyard_types::{DeviceInfo, Role};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A synth or GPU node.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Node)]
pub struct NodeView {
    pub name: String,
    pub role: Role,
    pub version: String,
    /// Nodes that share a process share this, and its memory.
    pub process: String,
    /// `working`, `draining` while it still holds partitions, `drained`, or `gone` if it was lost.
    pub state: String,
    /// Its last heartbeat.
    #[serde(default)]
    pub last_seen_ms: u64,
    pub partitions: usize,
    /// The process's resident bytes, now and at most.
    pub memory: Option<u64>,
    pub peak_memory: Option<u64>,
    /// The bytes that its host or container has.
    pub host_memory: u64,
    /// Those that it can prove.
    pub circuits: Vec<String>,
    pub devices: Vec<DeviceInfo>,
    /// What keeps it from some of its work: a broken path, or a circuit that it cannot load.
    #[serde(default)]
    pub problems: Vec<String>,
    /// What would make its proofs faster, such as a derived file.
    #[serde(default)]
    pub advice: Vec<String>,
}

/// A circuit, and where it can be proved.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Circuit)]
pub struct CircuitView {
    pub name: String,
    /// Whether this coordinator has its verifying key, and so accepts its jobs.
    pub accepted: bool,
    /// Whether the nodes that now take work could prove one.
    #[serde(default)]
    pub provable: bool,
    /// The `timings` that a partition has lately had.
    #[serde(default)]
    pub usual: BTreeMap<String, f64>,
    /// The GPU nodes that can prove it, and those of them that have it loaded. A tenant sees none.
    pub nodes: Vec<String>,
    pub loaded_on: Vec<String>,
}
