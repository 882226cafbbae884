//! Writes a BN254 circuit with its witness and an insecure key, for benchmarks.
//!
//!     cargo run --release -p proofyard-circom --example generate -- chain|bits CONSTRAINTS STEM

use std::error::Error;

use proofyard_circom::Bn254;
use proofyard_circom::generate::{self, Circuit};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

const USAGE: &str = "usage: generate chain|bits CONSTRAINTS STEM";

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [kind, constraints, stem] = &arguments[..] else {
        return Err(USAGE.into());
    };
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let circuit = match kind.as_str() {
        "chain" => Circuit::chain(constraints.parse()?, &mut rng),
        "bits" => Circuit::bits(constraints.parse()?, &mut rng),
        _ => return Err(USAGE.into()),
    };
    Ok(generate::write::<Bn254>(&circuit, stem.as_ref(), rng)?)
}
