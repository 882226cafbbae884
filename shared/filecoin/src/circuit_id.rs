use std::collections::HashMap;
use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use filecoin_proofs::PoStConfig;
use serde::{Deserialize, Serialize};

use crate::registered;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum SectorSize {
    KiB2,
    MiB8,
    MiB512,
    GiB32,
    GiB64,
}

impl SectorSize {
    /// In the order of the registered proofs' numbers.
    pub const ALL: [Self; 5] = [Self::KiB2, Self::MiB8, Self::MiB512, Self::GiB32, Self::GiB64];

    pub fn bytes(self) -> u64 {
        1 << [11, 23, 29, 35, 36][self as usize]
    }

    fn short_name(self) -> &'static str {
        ["2k", "8m", "512m", "32g", "64g"][self as usize]
    }

    /// As in the names of registered proofs.
    pub(crate) fn long_name(self) -> &'static str {
        ["2KiB", "8MiB", "512MiB", "32GiB", "64GiB"][self as usize]
    }

    fn node_bits(self) -> usize {
        (self.bytes() / 32).ilog2() as usize
    }

    /// The levels of the binary SHA-256 tree over a sector's data.
    pub(crate) fn data_arities(self) -> Vec<usize> {
        vec![2; self.node_bits()]
    }

    /// The levels of the Poseidon trees over its columns and its replica, from the leaves up.
    pub(crate) fn replica_arities(self) -> Vec<usize> {
        [vec![8; self.node_bits() / 3], vec![2; self.node_bits() % 3]].concat()
    }

    pub(crate) fn layers(self) -> usize {
        if self.bytes() < Self::GiB32.bytes() { 2 } else { 11 }
    }

    pub(crate) fn window_post(self) -> PoStConfig {
        registered::latest_window_post(self).as_v1_config()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    PoRep,
    WindowPost,
}

/// A circuit, named like `porep-32g` or `wpost-2k`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CircuitId {
    pub kind: Kind,
    pub size: SectorSize,
}

impl CircuitId {
    pub fn all() -> impl Iterator<Item = Self> {
        [Kind::PoRep, Kind::WindowPost].into_iter().flat_map(|kind| SectorSize::ALL.map(|size| Self { kind, size }))
    }

    /// The official name of its parameter files, without the extension.
    pub fn file_stem(self) -> &'static str {
        static STEMS: LazyLock<HashMap<CircuitId, String>> =
            LazyLock::new(|| CircuitId::all().map(|id| (id, id.derive_stem())).collect());
        &STEMS[&self]
    }

    fn derive_stem(self) -> String {
        let identifier = match self.kind {
            Kind::PoRep => registered::interactive_seal(self.size).circuit_identifier(),
            Kind::WindowPost => registered::latest_window_post(self.size).circuit_identifier(),
        };
        format!("v{}-{}", storage_proofs_core::parameter_cache::VERSION, identifier.expect("a registered circuit"))
    }
}

impl fmt::Display for CircuitId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", if self.kind == Kind::PoRep { "porep" } else { "wpost" }, self.size.short_name())
    }
}

impl FromStr for CircuitId {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::all().find(|circuit| circuit.to_string().eq_ignore_ascii_case(name.trim())).ok_or_else(|| {
            let known: Vec<_> = Self::all().map(|circuit| circuit.to_string()).collect();
            format!("{name:?} is not a circuit that this version proves; it has {}", known.join(", "))
        })
    }
}
