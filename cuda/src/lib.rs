//! The CUDA backend. Matrix evaluation, the transforms and the MSMs all run on the card.
//!
//! Each layer uses only those before it:
//!
//! | Modules | Job |
//! |---|---|
//! | [`driver`] | A real card, or the emulator that the tests use |
//! | `memory` | Buffers, streams and transfers, with safe owners |
//! | `kernels`, `timeline` | Typed launches, their timing, and giving way between them |
//! | `openings`, `assignment`, `matrices`, `ntt`, `quotient`, `msm` | The steps of a proof: safe functions that size and check each launch |
//! | `point_maker`, `point_arithmetic` | Generating and deriving parameters |
//! | `key` | Which of a proving key's points stay on the card, and how the others reach it |
//! | `card`, `backlog`, `slot`, `queries`, `turn`, `prover` | Filecoin's proofs, from those steps |
//! | `circom` | circom's, on either curve |
//! | `backend` | The traits of [`proofyard_groth16`] |

// Driver calls, pinned memory and kernel launches.
#![allow(unsafe_code)]

mod assignment;
mod backend;
mod backlog;
mod card;
#[cfg(all(test, any(feature = "cuda", feature = "emulator")))]
mod checks;
mod circom;
pub mod driver;
mod kernels;
mod key;
mod matrices;
mod memory;
mod msm;
mod ntt;
mod openings;
mod point_arithmetic;
mod point_maker;
#[doc(hidden)]
pub mod primitives;
mod prover;
mod queries;
mod quotient;
mod slot;
mod timeline;
mod tuning;
mod turn;

pub use backend::CudaBackend;
