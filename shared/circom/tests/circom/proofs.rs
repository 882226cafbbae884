use std::fs::File;
use std::os::unix::fs::FileExt;

use ff::Field;
use proofyard_circom::generate::Circuit;
use proofyard_circom::{Bls12381, Bn254, Curve, Error};
use serde_json::json;

use crate::{Files, rng};

fn every_shape_is_proved<C: Curve>() {
    let circuits = [
        Circuit::with_public(&[]),
        Circuit::with_public(&[C::Scalar::ZERO, -C::Scalar::ONE]),
        Circuit::random(0, 1, rng()),
        // One fills its domain, and the other needs the next.
        Circuit::random(3, 60, rng()),
        Circuit::random(3, 61, rng()),
        Circuit::chain(100, rng()),
        Circuit::bits(300, rng()),
    ];
    for (index, circuit) in circuits.iter().enumerate() {
        let files = Files::of::<C>(circuit);
        assert!(files.accept(&files.prove().unwrap()), "circuit {index}");
    }
}

#[test]
fn every_shape_is_proved_on_bn254() {
    every_shape_is_proved::<Bn254>();
}

#[test]
fn every_shape_is_proved_on_bls12_381() {
    every_shape_is_proved::<Bls12381>();
}

#[test]
fn a_circuit_of_several_pieces_of_terms_and_points_is_proved() {
    let files = Files::of::<Bn254>(&Circuit::bits(17_000, rng()));
    assert!(files.accept(&files.prove().unwrap()));
}

#[test]
fn each_proof_is_blinded_afresh_and_binds_its_public_values() {
    let mut circuit = Circuit::with_public(&[Field::ONE, 42.into()]);
    circuit.multiply(vec![(1, Field::ONE)], vec![(2, Field::ONE)]);
    let files = Files::of::<Bn254>(&circuit);
    let mut proof = files.prove().unwrap();
    let other = files.prove().unwrap();
    assert_eq!(proof.public, json!(["1", "42"]));
    for point in ["pi_a", "pi_b", "pi_c"] {
        assert_ne!(proof.proof[point], other.proof[point]);
    }

    proof.public[1] = "43".into();
    assert!(!files.accept(&proof));
}

#[test]
fn an_unsatisfied_witness_gets_no_proof_and_an_r1cs_names_its_row() {
    let mut circuit = Circuit::chain(20, rng());
    circuit.witness[9] = 5.into();
    let files = Files::of::<Bn254>(&circuit);
    assert!(matches!(
        files.prove(),
        Err(Error::Unsatisfied { constraint: 7 })
    ));
    let without = proofyard_circom::prove(&files.path("zkey"), &files.path("wtns"), None);
    assert!(matches!(without, Err(Error::UnsatisfiedOrWrongKey)));
}

#[test]
fn sections_may_lie_past_4_gib() {
    const HOLE: u64 = 5 << 30;
    let files = Files::of::<Bn254>(&Circuit::chain(5, rng()));
    let key = files.read("zkey");
    let mut start = key[..12].to_vec();
    // One more section, of a number that means nothing.
    start[8] += 1;
    start.extend(99u32.to_le_bytes());
    start.extend(HOLE.to_le_bytes());

    let file = File::create(files.path("zkey")).unwrap();
    file.write_all_at(&start, 0).unwrap();
    file.write_all_at(&key[12..], start.len() as u64 + HOLE)
        .unwrap();
    assert!(files.accept(&files.prove().unwrap()));
}
