//! What a node says of itself and its devices.

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};
use utoipa::ToSchema;

/// What a node does.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    ToSchema,
    Display,
    IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    Synth,
    Gpu,
}

impl Role {
    pub const ALL: [Self; 2] = [Self::Synth, Self::Gpu];
}

/// Memory is in bytes. A CPU device has none of its own.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[schema(as = Device)]
pub struct DeviceInfo {
    /// For a card, its number in `nvidia-smi`.
    pub ordinal: u32,
    /// As `nvidia-smi -L` shows it. A CPU device has none.
    pub uuid: Option<String>,
    pub name: String,
    pub total_memory: u64,
    pub free_memory: u64,
    /// The most seen in use.
    pub peak_memory: u64,
    /// Host memory that is pinned for it.
    pub pinned_memory: u64,
    /// How many take turns at its mutex, not counting their express standbys.
    pub workers: usize,
    /// For how much of the last minute they held the mutex, from 0 to 1.
    pub busy_share: f64,
    /// For how long they have held it since the node started.
    pub busy_seconds: f64,
    pub loaded: Vec<LoadedCircuit>,
    /// Why it takes no work, if it does not.
    pub set_aside: Option<String>,
}

/// A circuit whose proving key is on a device.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LoadedCircuit {
    pub circuit: String,
    pub bytes: u64,
    /// Some of it is in host memory.
    pub streamed: bool,
    /// It is proved with a derived file.
    #[serde(default)]
    pub derived: bool,
}
