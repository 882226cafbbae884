//! Times one partition's traced witness beside plain synthesis, each on one thread, and compares them.
//!
//!     cargo run --release -p proofyard-filecoin --example witness -- JOB.json

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use proofyard_filecoin::{FastSynthesizer, job_from_file, shard, stock};
use proofyard_groth16::{Fr, Witness};
use proofyard_workload::Synthesizer;

struct Plain;

impl stock::CircuitUser for Plain {
    type Output = proofyard_groth16::Result<Witness>;

    fn run(self, circuit: impl bellperson::Circuit<Fr>) -> Self::Output {
        let started = Instant::now();
        Witness::synthesize(circuit).inspect(|_| println!("plain synthesis: {:.2?}", started.elapsed()))
    }
}

fn main() -> Result<()> {
    rayon::ThreadPoolBuilder::new().num_threads(1).build_global()?;
    let job = job_from_file(&std::fs::read(std::env::args().nth(1).context("name a job file")?)?, None, None)?;
    let input = shard(&job)?.partitions.remove(0).input;
    let started = Instant::now();
    let traced = FastSynthesizer.synthesize(&input)?;
    println!("traced: {:.2?}, {} bytes packed, {traced:?}", started.elapsed(), traced.packed_bytes());
    ensure!(traced == Witness::join(vec![stock::with_circuit(&job, None, Plain)??]), "the witnesses differ");
    println!("the witnesses are equal");
    Ok(())
}
