//! The microbenchmarks behind the defaults in `cuda/src/tuning.rs`, on generated data at full size.
//!
//!     cargo run --release -p proofyard-cuda --features cuda --example kernels [BITS]
//!
//! Every variant must give the default's result.

use std::time::Instant;

use blstrs::{G1Affine, G1Projective};
use ff::Field;
use group::{Curve, Group};
use proofyard_cuda::CudaBackend;
use proofyard_cuda::driver::Cuda;
use proofyard_cuda::primitives::{Primitives, Tuning};
use proofyard_groth16::{Backend, Fr, Result};
use rand::{Rng, thread_rng};
use rayon::prelude::*;

const REPEATS: usize = 4;
/// As for a 32 GiB PoRep in the derivative form.
const ZERO_SHARE: f64 = 1.0 / 3.0;
/// A derivation's tile, and the length of its longer columns.
const TILE_BITS: u32 = 22;
const COLUMN_BITS: u32 = 14;

type Change = fn(&mut Tuning);

/// Each changes one setting of the transforms and one of the MSM, since neither affects the other.
const VARIANTS: [(&str, &str, Change); 6] = [
    ("default", "default", |_| {}),
    ("no stored multiples", "pairs four times", |tuning| {
        tuning.unstored_levels = 31;
        tuning.pair_levels = 4;
    }),
    ("2^22 stored multiples", "a window more", |tuning| {
        tuning.unstored_levels = 2;
        tuning.pair_bucket_cost = 200;
    }),
    ("compact tables", "pairs twice", |tuning| {
        tuning.twiddle_bits = tuning.compact_twiddle_bits;
        tuning.pair_levels = 2;
    }),
    ("2^18 stored multiples", "chunks of 1024", |tuning| {
        tuning.unstored_levels = 6;
        tuning.pair_chunk[1] = 1024;
    }),
    ("tables of 2^22", "one window at a time", |tuning| {
        tuning.twiddle_bits = 22;
        tuning.pair_batch = 1;
    }),
];

fn random_scalars(count: usize, zero_share: f64) -> Vec<Fr> {
    let scalar = |_| match thread_rng().gen_bool(zero_share) {
        true => Fr::ZERO,
        false => Fr::random(thread_rng()),
    };
    (0..count).into_par_iter().map(scalar).collect()
}

fn milliseconds(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let started = Instant::now();
    work()?;
    Ok(1e3 * started.elapsed().as_secs_f64())
}

fn time_variants(bits: u32) -> Result<()> {
    let logs = random_scalars(1 << bits, 0.0);
    let scalars = random_scalars(1 << bits, ZERO_SHARE);
    let mut expected = None;
    for (of_transforms, of_msm, change) in VARIANTS {
        let mut tuning = Tuning::default();
        change(&mut tuning);
        let mut card = Primitives::new(&CudaBackend::tuned(Cuda, tuning), &logs)?;
        card.transform(false, 1)?;
        card.transform(true, 1)?;
        let [forward, inverse] =
            [false, true].map(|inverse| milliseconds(|| card.transform(inverse, REPEATS)));
        let [forward, inverse] = [forward?, inverse?].map(|total| total / REPEATS as f64);
        println!("transform, {of_transforms}: forward {forward:.1} ms, inverse {inverse:.1} ms");
        let of_transformed = card.msm()?;

        card.set_vector(&scalars)?;
        let sums = [of_transformed, card.msm()?];
        println!("MSM, {of_msm}: {:.1?}", card.phases()?.0);
        assert_eq!(*expected.get_or_insert(sums), sums);
    }
    Ok(())
}

fn time_point_arithmetic() -> Result<()> {
    let tile = 1 << TILE_BITS;
    let backend = CudaBackend::new(Cuda);
    let arithmetic = backend.point_arithmetic(backend.default_devices()?[0], tile)?;
    let mut points: Vec<G1Affine> = vec![G1Projective::generator().to_affine(); tile];
    let scalars = random_scalars(tile, 0.0);
    let multiply = milliseconds(|| arithmetic.multiply(&mut points, &scalars))?;
    let transform = milliseconds(|| arithmetic.transform(&mut points, 1 << COLUMN_BITS))?;
    println!(
        "2^{TILE_BITS} points, with copies: multiplied in {multiply:.0} ms, through {COLUMN_BITS} levels in {transform:.0} ms"
    );
    Ok(())
}

fn main() -> Result<()> {
    let bits = std::env::args()
        .nth(1)
        .map_or(27, |bits| bits.parse().expect("a number of bits"));
    time_point_arithmetic()?;
    time_variants(bits)
}
