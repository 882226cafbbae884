//! Filecoin's proof kinds: interactive PoRep and WindowPoSt, for every sector size.
//!
//! The stock crates define the circuits, the public inputs and the verifier. Witnesses come from `trace`, which
//! computes what the stock gadgets would, without running them.

mod admission;
mod circuit_id;
mod commit1;
mod convert;
mod merkle;
mod param_store;
mod param_writer;
mod partition;
mod porep;
mod post;
mod registered;
mod request;
mod sample;
pub mod stock;
mod trace;

pub use admission::{Admission, circuit_of, shard};
pub use circuit_id::{CircuitId, Kind, SectorSize};
pub use convert::job_from_file;
pub use param_store::ParamStore;
pub use param_writer::generate_params;
pub use partition::FastSynthesizer;
pub use sample::sample;
