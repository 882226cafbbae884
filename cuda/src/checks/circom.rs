//! circom's keys on a card.

use proofyard_circom::generate::Circuit;
use proofyard_circom::{Bls12381, Bn254};
use proofyard_groth16::{CheckedProof, DeviceOptions, Error, ProvingKey};
use proofyard_prover_suite::circom::{Files, assert_conforms, proof_of, rng};
use proofyard_prover_suite::{StockParams, sums};

use super::rig::CIRCUIT;
use super::support::{TINY, backend, backends};
use proofyard_groth16::Backend;

#[test]
fn circom_proofs_conform_on_bn254() {
    for backend in backends() {
        assert_conforms::<Bn254>(&backend);
    }
}

#[test]
fn circom_proofs_conform_on_bls12_381() {
    for backend in backends() {
        assert_conforms::<Bls12381>(&backend);
    }
}

#[test]
fn a_circom_key_takes_no_more_than_it_said_and_is_refused_with_less() {
    let files = Files::of::<Bn254>(&Circuit::random(2, 100, rng()));
    let (key, witness) = files.open();
    let backend = backend(TINY);
    let overhead = backend.gpu(0).unwrap().driver().overhead();
    let open = |room| {
        let options = DeviceOptions {
            memory_limit: Some(overhead + room),
            slots: 2,
        };
        backend.open(0, options).unwrap()
    };

    let Err(Error::OutOfMemory { needed, .. }) = key.load(&*open(0).0, &|_| {}) else {
        panic!("it was not refused");
    };
    let (too_small, _) = open(needed - 1);
    assert!(key.has_room(&*too_small), "unloading would not help");
    assert!(key.load(&*too_small, &|_| {}).is_err());
    let (device, mut arena) = open(needed);
    let free_before = device.status().free_memory;
    assert!(key.has_room(&*device));
    let prover = key.load(&*device, &|_| {}).unwrap().prover;
    prover.reserve(&mut arena).unwrap();
    assert!(matches!(
        proof_of(&*prover, &mut arena, &witness),
        CheckedProof::Right(_)
    ));
    assert!(
        !key.has_room(&*device),
        "a second copy fits only without the first"
    );
    // A real card hands out memory in larger pages.
    if cfg!(not(feature = "cuda")) {
        assert!(free_before - device.status().free_memory <= needed);
    }
}

#[test]
fn a_circom_key_and_a_streamed_circuit_take_turns_in_one_arena() {
    let options = DeviceOptions {
        memory_limit: None,
        slots: 2,
    };
    let (device, mut arena) = backend(TINY).open(0, options).unwrap();
    let stock = StockParams::generate(CIRCUIT, 1);
    let other = device
        .load(CIRCUIT.compile(), &stock.open(), &|_| {})
        .unwrap();
    other.reserve(&mut arena).unwrap();
    let files = Files::of::<Bn254>(&Circuit::bits(100, rng()));
    let (key, witness) = files.open();
    let prover = key.load(&*device, &|_| {}).unwrap().prover;
    prover.reserve(&mut arena).unwrap();

    for _ in 0..2 {
        assert!(matches!(
            proof_of(&*prover, &mut arena, &witness),
            CheckedProof::Right(_)
        ));
        let sums = sums(&*other, &mut arena, &CIRCUIT.assignment());
        stock.assert_same_proof(CIRCUIT, &sums, "beside a circom key");
    }
}
