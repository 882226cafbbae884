//! Lets Lotus and damocles miners use a cluster, unchanged. Each adapter is a client of the HTTP API.
//!
//! ```text
//! lotus/       a remote worker of a lotus-miner, over JSON-RPC
//! damocles/    an external processor, on standard input and output
//! post.rs      reads a PoSt's sectors, and tells their faults from ours
//! prover.rs    gets one job proved, through any outage
//! ```
//!
//! In both systems a failure costs the provider far more than a wait.

pub mod damocles;
pub mod lotus;
mod post;
mod prover;

pub use prover::Prover;

/// Seeded, so that a failure can be repeated.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
