//! `prove`, as a circom user runs it. shared/circom/tests has the proofs themselves judged.

use std::fs;
use std::process::Output;

use proofyard_circom::Bn254;
use proofyard_circom::generate::{self, Circuit};
use rand::SeedableRng;
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::support::proofyard;

const SECRET: u64 = 987_654_321_987;

/// A folder with a circuit which says that its public 49 is the square of a secret.
fn folder_with(secret: u64) -> TempDir {
    let mut circuit = Circuit::with_public(&[49.into()]);
    circuit.witness.push(secret.into());
    let only = |wire| vec![(wire, 1.into())];
    circuit.constraints.push([only(2), only(2), only(1)]);

    let folder = tempdir().unwrap();
    let rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    generate::write::<Bn254>(&circuit, &folder.path().join("c"), rng).unwrap();
    folder
}

fn prove(folder: &TempDir, rest: &[&str]) -> Output {
    let mut command = proofyard(&["prove", "c.zkey", "c.wtns"]);
    command.args(rest).current_dir(folder).output().unwrap()
}

#[track_caller]
fn assert_fails_and_writes_nothing(folder: &TempDir, rest: &[&str], words: &str) {
    let output = prove(folder, rest);
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success() && said.contains(words), "{said}");
    assert!(!said.contains(&SECRET.to_string()) && !said.contains(&format!("{SECRET:x}")));
    assert!(
        !folder.path().join("proof.json").exists() && !folder.path().join("public.json").exists()
    );
}

#[test]
fn it_writes_the_two_files_of_snarkjs() {
    let folder = folder_with(7);
    assert!(
        prove(&folder, &["proof.json", "public.json"])
            .status
            .success()
    );
    let read = |name| serde_json::from_slice::<Value>(&fs::read(folder.path().join(name)).unwrap());
    assert_eq!(read("public.json").unwrap(), json!(["49"]));
    assert_eq!(read("proof.json").unwrap()["pi_b"][2], json!(["1", "0"]));
}

#[test]
fn an_unsatisfied_witness_leaves_no_file_and_is_not_quoted() {
    let folder = folder_with(SECRET);
    assert_fails_and_writes_nothing(
        &folder,
        &["proof.json", "public.json"],
        "does not satisfy the circuit",
    );
    assert_fails_and_writes_nothing(
        &folder,
        &["proof.json", "public.json", "--r1cs", "c.r1cs"],
        "does not satisfy constraint 0",
    );
}

#[test]
fn an_output_that_cannot_be_written_costs_no_input_and_leaves_no_half() {
    let folder = folder_with(7);
    let cases = [
        (["proof.json", "./c.wtns"], "would be overwritten"),
        (["proof.json", "proof.json"], "would be overwritten"),
        (["proof.json", "nowhere/public.json"], "cannot write"),
        (["proof.json", "."], "it is a folder"),
        (["proof.json", "/dev/full"], "No space left"),
    ];
    for (outputs, words) in cases {
        assert_fails_and_writes_nothing(&folder, &outputs, words);
    }
    assert!(
        prove(&folder, &["/dev/stdout", "/dev/stdout"])
            .status
            .success()
    );
}
