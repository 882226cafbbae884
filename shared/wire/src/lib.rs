//! Carries assignments from synth nodes to GPU nodes.
//!
//! A GPU node [`Exchange::expect`]s an assignment under a random secret. Within one process it is
//! then handed over as it is; from another, the synth node dials the GPU node and streams it.

mod encrypted;
mod exchange;
pub mod frames;
#[cfg(test)]
mod test_support;

pub use exchange::{Exchange, Expected, Privacy};
pub use frames::{Error, Result, Secret};
