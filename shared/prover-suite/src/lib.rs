//! The checks that every backend must pass, with bellperson as the judge. Each panics on a failure.

pub mod arkworks;
mod checks;
pub mod circom;
mod derived;
mod loaded;
mod random_circuit;
pub mod square;
mod stock_params;
mod window_post;

pub use checks::{
    bad_input_is_refused, filecoin_proof_matches_bellperson, parameters_match_bellperson,
    proofs_match_bellperson,
};
pub use derived::{SHIFTED, derivation_matches_its_shortcut, derived_proofs_match_bellperson};
pub use loaded::{Loaded, OPTIONS, sums};
pub use random_circuit::{RandomCircuit, Values, circuits};
pub use stock_params::{StockParams, blinding};
pub use window_post::{FirstSectors, first_sectors, window_post_in_least_memory};
