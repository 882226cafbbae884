//! Counts the scalars that the derivative form leaves in a job's last partition, with and without
//! the shift. A 32 GiB circuit takes 6 GiB of memory.
//!
//!     cargo run --release -p proofyard-filecoin --example zeros -- JOB.json

use anyhow::{Context, Result};
use ff::Field;
use proofyard_filecoin::{FastSynthesizer, job_from_file, shard, stock};
use proofyard_groth16::derived::shifted_a;
use proofyard_groth16::{Circuit, Fr};
use proofyard_workload::{JobOverrides, Synthesizer};
use rayon::prelude::*;

/// The rows in which either factor is not zero.
fn scalars_left(circuit: &Circuit, values: &[Fr]) -> usize {
    let is_left = |&row: &usize| {
        let is_zero = |matrix| circuit.evaluate(matrix, row, values) == Fr::ZERO;
        !(is_zero(Circuit::B) && is_zero(Circuit::A))
    };
    let rows = (0..circuit.shape.rows()).into_par_iter();
    rows.filter(is_left).count()
}

fn main() -> Result<()> {
    let path = std::env::args().nth(1).context("name a job file")?;
    let file = std::fs::read(&path).with_context(|| format!("cannot read {path}"))?;
    let mut sharded = shard(&job_from_file(&file, &JobOverrides::default())?)?;
    let last = sharded.partitions.pop().context("it has no partitions")?;
    let values = FastSynthesizer.synthesize(&last.input)?.unpack();
    let name = &sharded.listing.circuit;
    let mut circuit = stock::compile(name.parse().map_err(anyhow::Error::msg)?)?;

    let shape = circuit.shape;
    println!(
        "{name}: {} rows of {}",
        shape.rows(),
        1 << shape.domain_bits()
    );
    println!(
        "without the shift: {} scalars",
        scalars_left(&circuit, &values)
    );
    circuit.matrices[Circuit::A] = shifted_a(&circuit);
    println!("with it: {} scalars", scalars_left(&circuit, &values));
    Ok(())
}
