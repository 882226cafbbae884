//! A GPU node's settings.

use std::sync::Arc;
use std::time::Duration;

use proofyard_types::CircuitSpec;
use proofyard_wire::Exchange;
use proofyard_workload::ProvingKeyStore;

/// Given a circuit's name and its bytes to load, returns what to tell as they go by.
pub type LoadProgress = fn(&str, u64) -> Box<dyn Fn(u64) + Sync>;

/// Says yes or no to a circuit's name.
pub type CircuitFilter = Arc<dyn Fn(&str) -> bool + Send + Sync>;

/// A GPU node's settings.
#[derive(Clone)]
pub struct Config {
    pub name: String,
    /// Their ordinals.
    pub devices: Vec<u32>,
    pub workers_per_device: usize,
    /// For each device, in bytes.
    pub memory_limit: Option<u64>,
    /// If given, it takes only the circuits that pass.
    pub only: Option<CircuitFilter>,
    /// Where synth nodes in other processes reach `exchange`.
    pub address: String,
    pub exchange: Exchange,
    pub load_progress: LoadProgress,
    /// For one partition, from its upload to its proof.
    pub step_limit: Duration,
    /// How long a device is set aside before it is tested again.
    pub retest_interval: Duration,
}

impl Config {
    /// The circuits that it takes, of those that there are parameters for.
    pub(crate) fn circuits(&self, keys: &dyn ProvingKeyStore) -> Vec<CircuitSpec> {
        let mut circuits = keys.circuits();
        circuits.retain(|spec| self.takes(&spec.circuit));
        circuits
    }

    pub(crate) fn takes(&self, circuit: &str) -> bool {
        self.only.as_ref().is_none_or(|passes| passes(circuit))
    }
}
