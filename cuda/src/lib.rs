//! The CUDA backend. Matrix evaluation, the transforms and all five MSMs run on the card.
//!
//! Everything above [`driver`] is the same for a real card and for the emulator that the tests use.

// Driver calls, and views of pinned memory and of blst's points as bytes.
#![allow(unsafe_code)]

mod backend;
#[cfg(all(test, any(feature = "cuda", feature = "emulator")))]
mod checks;
pub mod driver;
mod gpu;
mod group;
mod layout;
mod matrices;
mod msm;
mod msm_plan;
mod ntt;
mod point_maker;
#[doc(hidden)]
pub mod primitives;
mod prover;
mod queries;
mod slot;
mod sort;
mod spans;
mod timeline;
mod tuning;

pub use backend::CudaBackend;
use tuning::Tuning;
