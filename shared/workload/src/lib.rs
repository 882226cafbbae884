//! What the services need to know about the proofs they make: one trait for each role.
//!
//! A job comes in as a [`JobRequest`], and the coordinator's [`Workload`] cuts it into partitions.
//! A synth node's [`Synthesizer`] makes an assignment of each. A GPU node proves that with a
//! circuit and a proving key from its [`ProvingKeyStore`].

mod deprecated;
mod refusal;
mod request;
mod roles;
mod sharded;

#[expect(deprecated, reason = "they are released")]
pub use deprecated::{Judge, Library, Listing, Particulars};
pub use proofyard_types::{CircuitSpec, Fault, Priority};
pub use refusal::{Code, Refusal, Result, catching_panics};
pub use request::{
    JobOverrides, JobRequest, MAX_LABEL_BYTES, RegisteredProof, Secret, miner_number,
};
pub use roles::{DerivedStatus, ProvingKeyStore, Schema, SynthesisError, Synthesizer, Workload};
pub use sharded::{Handling, Shard, Sharded};
