//! The arithmetic that derives parameters, and the derivative form on a card that is short of memory.

use blstrs::{G1Affine, G1Projective};
use ff::Field;
use group::{Curve, Group};
use proofyard_groth16::cpu::Arithmetic;
use proofyard_groth16::derived::PointArithmetic;
use proofyard_groth16::domain::root_of_unity;
use proofyard_groth16::{Fr, Prover};
use proofyard_prover_suite::{self as suite, RandomCircuit, StockParams, Values, sums};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::rig::{CIRCUIT, TWO_SLOTS, open};
use super::support::backend;
use crate::key::{Economy, Planner};
use crate::point_arithmetic::CudaPointArithmetic;
use crate::prover::CudaProver;
use crate::tuning::Tuning;

const TILE: usize = 32;

fn on_card() -> CudaPointArithmetic {
    CudaPointArithmetic::new(&backend(Tuning::default()).gpu(0).unwrap(), TILE).unwrap()
}

/// So few that sums keep meeting equal points, opposite ones and the identity.
fn awkward_points(count: usize) -> Vec<G1Affine> {
    let logs = [1, 1, -1, 0, 2, 0, -2_i64].into_iter().cycle();
    let point = |log: i64| {
        let multiple = G1Projective::generator() * Fr::from(log.unsigned_abs());
        if log < 0 { -multiple } else { multiple }.to_affine()
    };
    logs.take(count).map(point).collect()
}

#[test]
fn multiples_and_sums_of_points_match_the_cpu() {
    let rng = &mut ChaCha8Rng::seed_from_u64(1);
    let z_squared = Fr::from(0xd201_0000_0001_0000).square();
    let two_to = |power| Fr::from(2).pow_vartime([power]);
    let edges = [
        Fr::ZERO,
        Fr::from(8),
        z_squared,
        root_of_unity(2),
        two_to(127),
        two_to(128),
    ];
    let mut scalars = Vec::new();
    for edge in edges {
        scalars.extend([
            edge,
            edge + Fr::ONE,
            edge - Fr::ONE,
            -edge,
            Fr::random(&mut *rng),
        ]);
    }
    // Each meets two points, so that none meets only the identity.
    let scalars: Vec<_> = scalars.iter().flat_map(|&scalar| [scalar; 2]).collect();
    let results = |arithmetic: &dyn PointArithmetic| {
        let mut points = awkward_points(scalars.len());
        let sum = arithmetic.weighted_sum(&points, &scalars).unwrap();
        arithmetic.multiply(&mut points, &scalars).unwrap();
        (sum, points)
    };
    assert_eq!(results(&on_card()), results(&Arithmetic));
}

#[test]
fn transforms_of_points_match_the_cpu() {
    let card = on_card();
    for bits in 0..=TILE.ilog2() {
        let transformed = |arithmetic: &dyn PointArithmetic| {
            let mut points = awkward_points(2 * TILE);
            arithmetic.transform(&mut points, 1 << bits).unwrap();
            points
        };
        assert_eq!(transformed(&card), transformed(&Arithmetic), "2^{bits}");
    }
}

#[test]
fn derivation_matches_its_shortcut() {
    suite::derivation_matches_its_shortcut(&backend(Tuning::default()));
}

#[test]
fn the_derivative_form_gives_the_same_proof_in_every_kind_of_layout() {
    let frugal = Economy {
        half_vector: true,
        slots: 1,
        paged: true,
    };
    for (values, economy) in [
        (Values::Mixed, frugal),
        (Values::Bits, frugal),
        (Values::Bits, TWO_SLOTS),
    ] {
        let circuit = RandomCircuit { values, ..CIRCUIT };
        let compiled = circuit.compile();
        let stock = StockParams::generate(circuit, 0);
        let params = stock.open_derived(&compiled);
        let (card, mut arena) = open(64 << 20);
        let choose = |planner: &Planner| Ok(planner.streaming(12 << 10, economy));
        let prover = CudaProver::load(card, compiled, &params, &|_| {}, choose).unwrap();
        prover.reserve(&mut arena).unwrap();
        for case in ["streamed", "cached"] {
            let sums = sums(&prover, &mut arena, &circuit.assignment());
            stock.assert_same_proof(circuit, &sums, &format!("{values:?}, {case}"));
        }
    }
}
