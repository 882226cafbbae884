use serde::{Deserialize, Serialize};

use crate::Micros;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Synth,
    Gpu,
}

/// A worker's record, rewritten at each heartbeat.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Node {
    pub name: String,
    pub role: Role,
    /// Nodes that share a process share this, and its memory.
    pub process: String,
    /// The process's peak resident memory in bytes, where the system tells.
    pub peak_memory: Option<u64>,
    pub alive_until: Micros,
    pub status: Status,
}

/// What a GPU node says of itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Status {
    /// The circuits that it has parameters for.
    pub circuits: Vec<String>,
    pub devices: Vec<DeviceInfo>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeviceInfo {
    pub ordinal: u32,
    pub name: String,
    pub peak_memory: u64,
}

impl Node {
    pub fn proves(&self, circuit: &str) -> bool {
        self.status.circuits.iter().any(|known| known == circuit)
    }
}

pub(crate) fn process_name() -> String {
    format!("{}-{}", sysinfo::System::host_name().unwrap_or_default(), std::process::id())
}

pub(crate) fn peak_memory() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.trim().strip_suffix(" kB")?;
    Some(kib.parse::<u64>().ok()? << 10)
}
