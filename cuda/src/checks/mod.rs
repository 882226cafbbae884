//! Each kernel against its CPU reference: on the card with the `cuda` feature, and otherwise on the
//! emulator.

#[cfg(feature = "emulator")]
mod cards;
mod circom;
mod derived;
mod kernels;
mod memory;
mod openings;
mod proofs;
mod residency;
mod rig;
mod support;
mod yielding;
