//! The suite that every backend must pass.

use proofyard_prover_suite as suite;

use super::support::{TINY, backend, backends};
use crate::tuning::Tuning;

#[test]
fn proofs_match_bellperson() {
    for backend in backends() {
        suite::proofs_match_bellperson(&backend);
    }
}

#[test]
fn a_filecoin_proof_matches_bellperson() {
    suite::filecoin_proof_matches_bellperson(&backend(Tuning::default()));
}

#[test]
fn parameters_match_bellperson() {
    suite::parameters_match_bellperson(&backend(Tuning::default()));
}

#[test]
fn bad_input_is_refused() {
    // A large key is not read until its first turn: see `residency.rs`.
    let all_keys_small = Tuning {
        small_key_bytes: usize::MAX,
        ..TINY
    };
    for tuning in [Tuning::default(), all_keys_small] {
        suite::bad_input_is_refused(&backend(tuning));
    }
}

#[test]
fn derived_proofs_match_bellperson() {
    for backend in backends() {
        suite::derived_proofs_match_bellperson(&backend);
    }
}
