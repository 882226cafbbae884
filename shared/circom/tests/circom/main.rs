//! Generated circuits on both curves, from their files to arkworks' verdict.

mod bad_files;
mod proofs;

use proofyard_prover_suite::circom::{Files, rng};
