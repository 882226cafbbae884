//! Filecoin's proof kinds, for every sector size: PoRep, WindowPoSt, WinningPoSt and SnapDeals.
//!
//! The stock crates define the circuits, the public inputs and the verifier. Witnesses come from `trace`, which
//! computes what the stock gadgets would, without running them.

mod admission;
mod circuit_id;
mod commit1;
mod convert;
mod job;
mod json;
mod merkle;
pub mod params;
mod partition;
mod porep;
mod post;
mod registered;
mod request;
mod request_schema;
mod sample;
mod snap;
mod snarkpack;
pub mod stock;
mod trace;

pub use admission::Admission;
pub use circuit_id::{CircuitId, Kind, SectorSize};
pub use convert::job_from_file;
pub use job::{parameters_of, shard};
pub use params::ParamStore;
pub use partition::FastSynthesizer;
pub use sample::{Sample, sample};
