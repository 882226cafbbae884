use ff::Field;
use proofyard_circom::generate::Circuit;
use proofyard_circom::{Bls12381, Bn254};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::{Files, rng};

/// Where a witness's values start: after the file's header, section 1, and section 2's own header.
const VALUES: usize = 12 + 52 + 12;
/// Where a key's counts of wires, public wires and rows start, after its protocol and two primes.
const COUNTS: usize = 12 + 16 + 12 + 72;

fn chain() -> Files {
    Files::of::<Bn254>(&Circuit::chain(6, rng()))
}

/// With one file replaced for the time.
#[track_caller]
fn assert_refused(files: &Files, extension: &str, bytes: &[u8], words: &str) {
    let original = files.read(extension);
    files.write(extension, bytes);
    let error = files.prove().unwrap_err().to_string();
    assert!(
        error.contains(words) && error.contains(&format!("circuit.{extension}")),
        "{error}"
    );
    files.write(extension, &original);
}

fn edited(mut bytes: Vec<u8>, place: usize, new: &[u8]) -> Vec<u8> {
    bytes[place..][..new.len()].copy_from_slice(new);
    bytes
}

#[test]
fn a_bad_key_is_refused_with_its_cause() {
    let files = chain();
    let key = files.read("zkey");
    let cases = [
        (24, &[2][..], "it is a PLONK key; `snarkjs groth16 setup`"),
        (24, &[10], "it is an FFLONK key"),
        (4, &[2], "version 2"),
        (8, &[8], "it lacks section 7"),
        (8, &[255; 4], "over 1000 sections"),
        (28, &[1], "section 1 twice"),
        (COUNTS - 1, &[0], "not that of BN254"),
        (COUNTS, &[255; 4], "section 5 has 512 bytes"),
        (COUNTS + 4, &[8], "header is damaged"),
        (COUNTS + 8, &[0, 0, 0, 16], "over 2^27 rows"),
        (COUNTS + 12, &[0; 64], "header is infinity"),
        (
            key.len() - 9,
            &[1],
            "point 7 of section 7 is not on the curve",
        ),
    ];
    for (place, new, words) in cases {
        assert_refused(&files, "zkey", &edited(key.clone(), place, new), words);
    }
    assert_refused(
        &files,
        "zkey",
        &files.read("wtns"),
        "it is a .wtns file, not a .zkey",
    );
}

#[test]
fn a_bad_witness_is_refused_with_its_cause() {
    let files = chain();
    let longer = Files::of::<Bn254>(&Circuit::chain(7, rng()));
    let other_curve = Files::of::<Bls12381>(&Circuit::chain(6, rng()));
    let witness = files.read("wtns");
    let cases = [
        (longer.read("wtns"), "9 values, and the key 8 wires"),
        (
            other_curve.read("wtns"),
            "for BLS12-381, and the key for BN254",
        ),
        (witness[VALUES..].to_vec(), "not a .wtns file"),
        (br#"{"secret": "3"}"#.to_vec(), "not a .wtns file"),
        (
            edited(witness.clone(), VALUES, &[2]),
            "first value is not 1",
        ),
        (
            edited(witness, VALUES + 3 * 32, &[255; 32]),
            "wire 3 is not below the prime",
        ),
    ];
    for (bytes, words) in cases {
        assert_refused(&files, "wtns", &bytes, words);
    }
    assert_refused(&files, "r1cs", &longer.read("r1cs"), "different builds");
}

#[test]
fn the_witness_is_not_blamed_for_a_wrong_key_or_another_circuits_r1cs() {
    let files = chain();
    let mut key = files.read("zkey");
    // Its last three points change places, and each is still on the curve.
    let end = key.len();
    key[end - 3 * 128..].rotate_left(128);
    files.write("zkey", &key);
    assert!(matches!(
        files.prove(),
        Err(proofyard_circom::Error::WrongKey)
    ));

    let mut other = Circuit::chain(6, rng());
    other.constraints[2][0].push((0, Field::ONE));
    assert_refused(
        &files,
        "r1cs",
        &Files::of::<Bn254>(&other).read("r1cs"),
        "different builds",
    );
}

#[test]
fn a_file_that_is_cut_anywhere_says_so() {
    let files = chain();
    for extension in ["zkey", "wtns", "r1cs"] {
        let whole = files.read(extension);
        for length in (0..whole.len()).step_by(13) {
            assert_refused(&files, extension, &whole[..length], "cut short");
        }
    }
}

#[test]
fn damage_gives_an_error_or_a_proof_and_a_damaged_witness_no_wrong_one() {
    let files = chain();
    let mut unsatisfied = files.read("wtns");
    unsatisfied[VALUES + 7 * 32] ^= 1;
    let mut runner = TestRunner::new(Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::with_cases(200)
    });
    let extensions = prop::sample::select(vec!["zkey", "wtns", "r1cs"]);
    let edits = prop::collection::vec((any::<Index>(), any::<bool>(), any::<u8>()), 1..4);

    let test = |(extension, edits): (&str, Vec<(Index, bool, u8)>)| {
        let originals = ["zkey", "wtns", "r1cs"].map(|name| (name, files.read(name)));
        // Only then are the constraints read.
        if extension == "r1cs" {
            files.write("wtns", &unsatisfied);
        }
        let mut bytes = files.read(extension);
        for (place, is_in_header, byte) in edits {
            let within = if is_in_header { 130 } else { bytes.len() };
            bytes[place.index(within)] = byte;
        }
        files.write(extension, &bytes);
        if let Ok(proof) = files.prove() {
            prop_assert!(extension != "r1cs" && files.accept(&proof));
        }
        for (name, bytes) in originals {
            files.write(name, &bytes);
        }
        Ok(())
    };
    runner.run(&(extensions, edits), test).unwrap();
}
