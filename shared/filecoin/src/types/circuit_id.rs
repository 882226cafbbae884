//! Proof kinds and sector sizes. One of each names a circuit.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use proofyard_workload::{Code, Priority};
use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray, VariantNames};

use super::json::quoted;

/// The size of a sector. Queued partitions store it by its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, VariantArray)]
pub enum SectorSize {
    KiB2,
    MiB8,
    MiB512,
    GiB32,
    GiB64,
}

impl SectorSize {
    /// In the order of the registered proofs' numbers.
    pub const ALL: [Self; 5] = *Self::VARIANTS.as_array().unwrap();

    pub fn bytes(self) -> u64 {
        match self {
            Self::KiB2 => 2 << 10,
            Self::MiB8 => 8 << 20,
            Self::MiB512 => 512 << 20,
            Self::GiB32 => 32 << 30,
            Self::GiB64 => 64 << 30,
        }
    }

    /// As in the names of circuits.
    fn short_name(self) -> &'static str {
        match self {
            Self::KiB2 => "2k",
            Self::MiB8 => "8m",
            Self::MiB512 => "512m",
            Self::GiB32 => "32g",
            Self::GiB64 => "64g",
        }
    }

    /// As in the names of registered proofs.
    pub(crate) fn long_name(self) -> &'static str {
        match self {
            Self::KiB2 => "2KiB",
            Self::MiB8 => "8MiB",
            Self::MiB512 => "512MiB",
            Self::GiB32 => "32GiB",
            Self::GiB64 => "64GiB",
        }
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

    /// How many layers of labels sealing makes.
    pub(crate) fn layers(self) -> usize {
        match self {
            Self::KiB2 | Self::MiB8 | Self::MiB512 => 2,
            Self::GiB32 | Self::GiB64 => 11,
        }
    }

    /// The dimensions of its SnapDeals proof.
    pub(crate) fn update(self) -> storage_proofs_update::PublicParams {
        storage_proofs_update::PublicParams::from_sector_size(self.bytes())
    }
}

/// What a job proves. Queued partitions store it by its number.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    IntoStaticStr,
    VariantArray,
    VariantNames,
)]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    #[strum(serialize = "porep")]
    PoRep,
    WindowPost,
    WinningPost,
    SnapDeals,
}

impl Kind {
    pub const ALL: [Self; 4] = *<Self as VariantArray>::VARIANTS.as_array().unwrap();
    pub const NAMES: [&str; 4] = *<Self as VariantNames>::VARIANTS.as_array().unwrap();

    /// As a job's `kind`.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// As people write it, such as `wpost`, `WindowPoSt` or `window-post`.
    pub fn from_any_spelling(text: &str) -> Result<Self, String> {
        let letters = text.to_lowercase().replace(['-', '_', ' '], "");
        match letters.as_str() {
            "porep" | "c2" | "commit2" => Ok(Self::PoRep),
            "windowpost" | "window" | "wpost" | "wdpost" => Ok(Self::WindowPost),
            "winningpost" | "winning" | "winpost" | "wnpost" => Ok(Self::WinningPost),
            "snapdeals" | "snapdeal" | "snap" => Ok(Self::SnapDeals),
            _ => Err(format!(
                "{} is not a kind; give one of {}",
                quoted(text),
                Self::NAMES.join(", ")
            )),
        }
    }

    /// As in the names of circuits.
    fn short_name(self) -> &'static str {
        match self {
            Self::PoRep => "porep",
            Self::WindowPost => "wpost",
            Self::WinningPost => "winning",
            Self::SnapDeals => "snap",
        }
    }

    /// A WinningPoSt has one epoch, and a WindowPoSt one window.
    pub fn time_allowed(self) -> Option<Duration> {
        let seconds = match self {
            Self::PoRep | Self::SnapDeals => return None,
            Self::WindowPost => 30 * 60,
            Self::WinningPost => 30,
        };
        Some(Duration::from_secs(seconds))
    }

    pub(crate) fn default_priority(self) -> Priority {
        match self {
            Self::PoRep | Self::SnapDeals => Priority::Normal,
            Self::WindowPost => Priority::High,
            Self::WinningPost => Priority::Critical,
        }
    }

    /// Whether its proofs are due within seconds.
    pub(crate) fn is_express(self) -> bool {
        self == Self::WinningPost
    }
}

/// A circuit, named like `porep-32g` or `wpost-2k`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CircuitId {
    pub kind: Kind,
    pub size: SectorSize,
}

impl CircuitId {
    pub fn all() -> impl Iterator<Item = Self> {
        Kind::ALL
            .into_iter()
            .flat_map(|kind| SectorSize::ALL.map(|size| Self { kind, size }))
    }

    /// For a name that came from the queue.
    pub(crate) fn known(name: &str) -> proofyard_workload::Result<Self> {
        name.parse()
            .map_err(|cause: String| Code::InvalidField.because(cause))
    }
}

impl fmt::Display for CircuitId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.kind.short_name(), self.size.short_name())
    }
}

impl FromStr for CircuitId {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let (kind, size) = name.trim().split_once('-').unwrap_or_default();
        let is_named = |circuit: &Self| {
            circuit.kind.short_name().eq_ignore_ascii_case(kind)
                && circuit.size.short_name().eq_ignore_ascii_case(size)
        };
        Self::all().find(is_named).ok_or_else(|| {
            format!(
                "{} is not a circuit; join porep, wpost, winning or snap to 2k, 8m, 512m, 32g or \
                 64g, as in wpost-32g",
                quoted(name)
            )
        })
    }
}
