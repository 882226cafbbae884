//! The checks of the derivative form.

use std::fs;

use proofyard_groth16::Backend;
use proofyard_groth16::derived::Derivation;

use crate::loaded::{open_first, sums};
use crate::random_circuit::{RandomCircuit, Values, circuits};
use crate::stock_params::StockParams;

/// A small circuit with blocks, padding, and rows that make bits. Its domain has 64 points.
pub const SHIFTED: RandomCircuit = RandomCircuit {
    seed: 20,
    head: 3,
    block: 6,
    repeats: 3,
    values: Values::Bits,
    witness: 0,
};

/// The derivative form gives the bytes of bellperson's proof.
pub fn derived_proofs_match_bellperson(backend: &dyn Backend) {
    let (device, mut arena) = open_first(backend);
    // The first has a single row, and so no quotient.
    for circuit in circuits().into_iter().skip(1).chain([SHIFTED]) {
        let compiled = circuit.compile();
        let stock = StockParams::generate(circuit, circuit.seed);
        let params = stock.open_derived(&compiled);
        let prover = device.load(compiled, &params, &|_| {}).unwrap();
        prover.reserve(&mut arena).unwrap();
        let sums = sums(&*prover, &mut arena, &circuit.assignment());
        stock.assert_same_proof(circuit, &sums, &format!("{circuit:?}"));
    }
}

/// From bellperson's parameter file alone, in tiles of any size, the backend derives the bytes that
/// the secrets give.
pub fn derivation_matches_its_shortcut(backend: &dyn Backend) {
    let device = backend.default_devices().unwrap()[0];
    let all = circuits();
    for (circuit, tile_bits) in [
        (all[1], 0),
        (all[2], 9),
        (all[3], 0),
        (SHIFTED, 4),
        (all[4], 5),
    ] {
        let compiled = circuit.compile();
        let stock = StockParams::generate(circuit, circuit.seed);
        stock.open_derived(&compiled);
        let path = stock.path.with_file_name("from the points");
        let derivation = Derivation::new(&compiled, &stock.open(), &path).unwrap();
        let derivation = derivation.with_tile_bits(tile_bits);
        let arithmetic = backend.point_arithmetic(device, derivation.tile()).unwrap();
        derivation.run(&*arithmetic, &|_| {}).unwrap();
        let is_same = fs::read(path).unwrap() == fs::read(stock.derived_path()).unwrap();
        assert!(is_same, "files differ for {circuit:?}");
    }
}
