//! Filecoin's proof kinds, for every sector size: PoRep, WindowPoSt, WinningPoSt and SnapDeals.
//!
//! The stock crates, which are Filecoin's own, define the circuits, the public inputs and the
//! verifier. This crate generates the same witnesses as their gadgets, without running them.
//!
//! A module imports only those above it in this table.
//!
//! | Module | Job |
//! |---|---|
//! | `types` | Circuit names, vanilla proofs and queued partitions, with their encodings |
//! | `protocol` | What the stock crates decide: registered proofs, challenges, public inputs |
//! | `witness` | Witness generation |
//! | `kinds` | Checks a request of each kind and cuts it into partitions |
//! | `request` | Decodes JSON bodies and sealing tools' files into requests |
//! | `sample` | Valid jobs, made without sealing |
//! | [`stock`] | The stock circuits, compiled or with a job's values, and the stock verifier |
//! | [`params`] | Parameter files; implements a GPU node's trait |
//! | [`sectors`] | Reads PoSts' vanilla proofs from sealed sectors, and checks them one by one |
//! | `snarkpack` | Aggregation |
//! | `workload`, `synthesizer` | Implement the coordinator's trait and a synth node's |
//! | `deprecated` | Released names, and the coordinator's older trait |
//!
//! # Adding a proof kind
//!
//! 1. Append it to `Kind` and to `Partition` in `types`, which are stored by number. The compiler
//!    then lists the matches that lack it.
//! 2. Give its registered proofs, its parameter files' name and its public inputs in `protocol`.
//! 3. Give its circuit, as a head and a repeated block, and its verifier in `stock`.
//! 4. Write a file like `kinds/snap.rs`. A new field goes in `JobRequest`, `request/body.rs` and
//!    `request/schema.rs`.
//! 5. Generate its witness in `witness`, or at first call `Witness::synthesize` on the stock
//!    circuit. Write a valid job in `sample`.
//! 6. In `tests/witness.rs`, compare its witness and its compiled circuit with the stock ones.

mod deprecated;
mod kinds;
pub mod params;
mod protocol;
mod request;
mod sample;
pub mod sectors;
mod snarkpack;
pub mod stock;
mod synthesizer;
mod types;
mod witness;
mod workload;

#[expect(deprecated, reason = "it is released")]
pub use deprecated::Admission;
pub use params::ParamStore;
pub use request::bytes::{job_from_file, parameters_of, shard};
pub use sample::job::{Sample, sample};
pub use synthesizer::FastSynthesizer;
pub use types::circuit_id::{CircuitId, Kind, SectorSize};
pub use workload::FilecoinWorkload;
