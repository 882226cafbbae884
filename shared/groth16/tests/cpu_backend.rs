use proofyard_groth16::cpu::CpuBackend;
use proofyard_groth16::{Backend, ParamFile};
use proofyard_prover_suite::{self as suite, OPTIONS, StockParams};

#[test]
fn proofs_match_bellperson() {
    suite::proofs_match_bellperson(&CpuBackend);
}

#[test]
fn parameters_match_bellperson() {
    suite::parameters_match_bellperson(&CpuBackend);
}

#[test]
fn bad_input_is_refused() {
    suite::bad_input_is_refused(&CpuBackend);
}

#[test]
fn an_arena_reaches_only_its_own_device() {
    let circuit = suite::circuits()[3];
    let stock = StockParams::generate(circuit, 0);
    let [(device, mut own), (_, mut other)] = [0, 1].map(|ordinal| CpuBackend.open(ordinal, OPTIONS).unwrap());
    let prover = device.load(circuit.compile(), &ParamFile::open(&stock.path).unwrap(), &|_| {}).unwrap();
    prover.reserve(&mut own).unwrap();
    let error = prover.stage(circuit.assignment()).unwrap().run(&mut other).unwrap_err();
    assert_eq!(error.to_string(), "device 0 was given the arena of device 1");
}

#[test]
fn a_filecoin_proof_matches_bellperson() {
    suite::filecoin_proof_matches_bellperson(&CpuBackend);
}
