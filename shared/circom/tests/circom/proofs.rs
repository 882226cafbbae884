use std::fs::File;
use std::os::unix::fs::FileExt;

use ff::Field;
use proofyard_circom::generate::Circuit;
use proofyard_circom::{Bls12381, Bn254, Error};
use proofyard_groth16::cpu::CpuBackend;
use proofyard_prover_suite::circom::assert_conforms;
use serde_json::json;

use crate::{Files, rng};

#[test]
fn the_cpu_conforms_on_bn254() {
    assert_conforms::<Bn254>(&CpuBackend);
}

#[test]
fn the_cpu_conforms_on_bls12_381() {
    assert_conforms::<Bls12381>(&CpuBackend);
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
    let without =
        proofyard_circom::prove(&CpuBackend, &files.path("zkey"), &files.path("wtns"), None);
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

#[test]
fn a_proof_from_elsewhere_is_taken_only_as_it_was_written() {
    let files = Files::of::<Bls12381>(&Circuit::chain(3, rng()));
    let key = files.open().0.key;
    let sound = serde_json::to_value(files.prove().unwrap()).unwrap();
    let accepts = |json| key.accepts(&serde_json::from_value(json).unwrap());
    assert!(accepts(sound.clone()));

    let changes = [
        ("/public/0", json!("5")),
        ("/public", json!([])),
        ("/proof/pi_a", sound["proof"]["pi_c"].clone()),
        // On the curve, and outside the group.
        ("/proof/pi_a", json!(["0", "2", "1"])),
        ("/proof/pi_a/2", json!("2")),
        ("/proof/pi_b", json!("text")),
        ("/proof/curve", json!("<script>")),
        ("/proof", json!(null)),
    ];
    for (place, value) in changes {
        let mut json = sound.clone();
        *json.pointer_mut(place).unwrap() = value;
        assert!(!accepts(json), "{place}");
    }
}
