//! Circuits with their witnesses and keys, for tests and benchmarks. The keys are insecure: whoever
//! knows the generator's seed can prove anything with them.

mod circuits;
mod multiples;
mod setup;
mod writer;

use std::io;
use std::path::Path;

pub use circuits::{Circuit, Constraint};
use rand::RngCore;

use crate::curve::Curve;

/// Writes `stem` as .r1cs, .wtns, .zkey and .vk.json.
pub fn write<C: Curve>(
    circuit: &Circuit<C::Scalar>,
    stem: &Path,
    rng: impl RngCore,
) -> io::Result<()> {
    writer::r1cs(circuit, &stem.with_extension("r1cs"))?;
    writer::wtns(&circuit.witness, &stem.with_extension("wtns"))?;
    let setup = setup::Setup::<C>::new(circuit, rng);
    setup.write_key(circuit, &stem.with_extension("zkey"))?;
    std::fs::write(
        stem.with_extension("vk.json"),
        setup.verifying_key().to_string(),
    )
}
