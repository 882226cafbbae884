//! Groth16 on BLS12-381, over bellperson's circuits and parameter files.
//!
//! A circuit is compiled once into R1CS matrices ([`Circuit`]). Each proof then needs only a packed
//! [`Assignment`]. A [`Backend`] turns the two, with a proving key ([`ParamFile`]), into five curve
//! points ([`Sums`]), and [`Sums::blind`] makes the proof of them.
//!
//! [`ProvingKey`] is the same with the curve and the file formats hidden, so that keys of other forms
//! can share a device.

mod assignment;
mod backend;
mod bits;
mod checked;
mod circuit;
pub mod cpu;
pub mod derived;
pub mod domain;
mod error;
pub mod host_memory;
pub mod openings;
mod params;
mod point_maker;
mod proof;
mod proving_key;
mod query;
mod scalar;
mod self_test;
pub mod setup;
mod verifier;
mod witness;

pub use assignment::{Assignment, IndexWord, Run};
pub use backend::{
    Arena, Backend, Device, DeviceOptions, DeviceStatus, KernelTimes, Progress, Prover, Scheduler,
    Staged,
};
pub use bits::Bits;
pub use blstrs::Scalar as Fr;
pub use checked::{CheckedProof, checking};
pub use circuit::{Circuit, Extent, Matrix, Shape, Stretches, Term};
pub use error::{Error, Result};
pub use params::{ParamFile, VerifyingKey};
pub use proof::{Blinding, PROOF_BYTES, ProofBytes, Sums};
pub use proving_key::{CompiledKey, LoadedKey, ProvingKey, WitnessCheck};
pub use query::Query;
pub use scalar::ScalarBytes;
pub use self_test::SelfTest;
pub use verifier::Verifier;
pub use witness::Witness;
