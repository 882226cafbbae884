//! A job as a client asked for it, whichever way it came in.

use proofyard_types::Priority;

/// The most that [`JobRequest::label`] may hold.
pub const MAX_LABEL_BYTES: usize = 256;

/// A decoded request, still unchecked. Its kind decides which fields it must have.
///
/// Byte fields hold plain bytes, not base64.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct JobRequest {
    /// One of the workload's kinds, such as `porep`.
    pub kind: Option<String>,
    pub registered_proof: Option<RegisteredProof>,
    pub miner_id: Option<u64>,
    pub sector_number: Option<u64>,
    /// Where a WindowPoSt's first partition stands in a larger proof.
    pub partition_index: Option<u64>,
    /// By default, that of its kind.
    pub priority: Option<Priority>,
    pub label: Option<String>,
    /// In milliseconds since 1970.
    pub deadline_ms: Option<u64>,
    /// The first few fields that were not understood, each by the start of its name.
    pub unknown_fields: Vec<String>,
    /// False if a non-interactive PoRep's partitions are not to be aggregated.
    pub aggregate: Option<bool>,
    /// A PoSt's challenge seed.
    pub randomness: Option<Vec<u8>>,
    /// A SnapDeals sector's replica commitment before the update.
    pub comm_r_old: Option<Vec<u8>>,
    /// Its replica commitment after the update.
    pub comm_r_new: Option<Vec<u8>>,
    /// The commitment to its new data.
    pub comm_d_new: Option<Vec<u8>>,
    /// A PoRep's: the JSON of commit phase 1, bare or wrapped in `Phase1Out`.
    pub vanilla_proof: Option<Vec<u8>>,
    /// In bincode: one for each sector of a PoSt, or for each partition of a SnapDeals.
    pub vanilla_proofs: Option<Vec<Vec<u8>>>,
    /// The name of one of the operator's own circuits.
    pub circuit: Option<String>,
    /// A file with the value of each of that circuit's wires.
    pub witness: Option<Secret>,
    /// In place of that, the JSON of the signals that it is computed from.
    pub input: Option<Secret>,
}

/// Bytes that no log may show.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(pub Vec<u8>);

impl std::fmt::Debug for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Secret({} bytes)", self.0.len())
    }
}

/// A proof's version and sector size, as the client gave them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RegisteredProof {
    /// Its number on chain.
    Number(u64),
    /// Its Rust name, its Go name, or its number as text.
    Name(String),
}

/// What a sealing tool's file may leave out. These win over the file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct JobOverrides {
    pub miner: Option<u64>,
    pub sector: Option<u64>,
    pub label: Option<String>,
}

/// From a number, or an ID address such as `f01006`.
pub fn miner_number(text: &str) -> Option<u64> {
    let text = text.trim();
    let after_prefix = text.strip_prefix("f0").or(text.strip_prefix("t0"));
    after_prefix.unwrap_or(text).parse().ok()
}
