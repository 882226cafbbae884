//! A job that is ready to be queued.

use proofyard_types::{CircuitSpec, Priority};

/// A job that has been checked and cut into partitions.
#[derive(Debug)]
pub struct Sharded {
    pub kind: &'static str,
    /// The circuit that proves it, and the key once `Workload::shard` has named one. The field's
    /// name is released.
    pub listing: CircuitSpec,
    /// Its proof comes from `Workload::aggregate`, and is not just the partitions' in order.
    pub aggregated: bool,
    pub miner_id: Option<u64>,
    pub sector_number: Option<u64>,
    pub priority: Priority,
    pub label: Option<String>,
    pub partitions: Vec<Shard>,
}

/// One partition, which becomes one Groth16 proof. Only its workload can read these bytes.
#[derive(Debug)]
pub struct Shard {
    /// For `Synthesizer::synthesize`. It is part of the job's identity, so equal jobs must give
    /// equal bytes.
    pub input: Vec<u8>,
    /// For `Workload::verify`: the public inputs, derived from the job and not from any worker's
    /// result.
    pub statement: Vec<u8>,
}

/// What a job needs of the services, beyond what every job does.
#[derive(Debug, Default)]
pub struct Handling {
    /// Its input is a user's witness, or gives one. That is a secret, and may break the circuit.
    pub has_users_witness: bool,
    /// The digest that its circuit must have in `Synthesizer::programs`.
    pub program: Option<String>,
}
