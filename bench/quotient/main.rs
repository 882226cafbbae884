//! Times the derivative form of a real witness, and the MSM over its scalars. It needs no
//! parameters: the points are random.
//!
//!     cargo run --release --features cuda --example quotient porep-32g
//!
//! A small card's way must give the same sum as a large one's.

use anyhow::{Context, Error, Result, ensure};
use ff::Field;
use proofyard_cuda::CudaBackend;
use proofyard_cuda::driver::Cuda;
use proofyard_cuda::primitives::Primitives;
use proofyard_filecoin::{FastSynthesizer, sample, shard, stock};
use proofyard_groth16::Fr;
use proofyard_workload::Synthesizer;
use rand::thread_rng;
use rayon::prelude::*;

fn main() -> Result<()> {
    let name = std::env::args().nth(1).context("name a circuit")?;
    let id = name.parse().map_err(Error::msg)?;
    let circuit = stock::compile(id)?;
    let job = shard(&sample(id, rand::random(), None)?)?;
    let assignment = FastSynthesizer.synthesize(&job.partitions[0].input)?;
    let rows = (0..1_usize << circuit.shape.domain_bits()).into_par_iter();
    let logs: Vec<_> = rows.map(|_| Fr::random(thread_rng())).collect();
    let mut card = Primitives::new(&CudaBackend::new(Cuda), &logs)?;

    let mut sums = Vec::new();
    for (vectors, in_halves) in [("one vector and a half", true), ("two vectors", false)] {
        card.derivative_form(&circuit, &assignment, in_halves)?;
        println!("{vectors}: {:.1?}", card.phases()?.0);
        sums.push(card.msm()?);
        println!("its MSM: {:.1?}", card.phases()?.0);
    }
    ensure!(sums[0] == sums[1], "the two ways differ");
    Ok(())
}
