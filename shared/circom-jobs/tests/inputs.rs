//! From an input's JSON to its witness.

use std::time::Duration;

use num_bigint::BigUint;
use proofyard_circom::CurveName::{Bls12381, Bn254};
use proofyard_circom_jobs::input::for_each_value;
use proofyard_circom_jobs::{Calculator, Limits};
use proofyard_prover_suite::square::{ENDLESS, GREEDY, assemble, source};
use proofyard_types::{Fault, FaultCode};
use proofyard_workload::Result;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};

const ORDER: &str = "21888242871839275222246405745257275088548364400416034343698204186575808495617";
const MINUS_ONE: &str =
    "21888242871839275222246405745257275088548364400416034343698204186575808495616";
const SECRET: &str = "987654321";
const LIMITS: Limits = Limits {
    memory_bytes: 16 << 20,
    time: Duration::from_secs(600),
};

fn decimal(value: &[u8; 32]) -> String {
    BigUint::from_bytes_le(value).to_string()
}

/// Each as `name=value`.
fn values(json: &str) -> Result<Vec<String>> {
    let mut values = Vec::new();
    for_each_value(json, Bn254, &mut |name, value| {
        values.push(format!("{name}={}", decimal(&value)));
        Ok(())
    })?;
    Ok(values)
}

fn witness_by(source: &str, bits: usize, json: &str, limits: Limits) -> Result<Vec<String>, Fault> {
    let calculator = Calculator::new(&assemble(source)).unwrap();
    let values = calculator.witness(json, Bn254, bits + 3, limits)?;
    Ok(values.iter().map(decimal).collect())
}

#[track_caller]
fn assert_fault(outcome: Result<Vec<String>, Fault>, code: FaultCode, words: &str) {
    let fault = outcome.unwrap_err();
    assert!(
        fault.code == code && fault.detail.contains(words) && !fault.detail.contains(SECRET),
        "{fault:?}"
    );
}

#[test]
fn numbers_are_read_as_snarkjs_reads_them_and_never_rounded() {
    let cases = [
        (r#""12""#, "12"),
        (r#"" +12 ""#, "12"),
        (r#""0xfF""#, "255"),
        (r#""0B101""#, "5"),
        (r#""0o17""#, "15"),
        (r#""""#, "0"),
        (r#""\u0037""#, "7"),
        ("true", "1"),
        ("false", "0"),
        ("-0", "0"),
        ("5.0", "5"),
        ("1e3", "1000"),
        ("9007199254740993", "9007199254740993"),
        ("-1", MINUS_ONE),
        (r#""-1""#, MINUS_ONE),
        (ORDER, "0"),
        (&format!(r#""{ORDER}5""#), "5"),
    ];
    for (written, expected) in cases {
        assert_eq!(
            values(&format!(r#"{{"a": {written}}}"#)).unwrap(),
            [format!("a={expected}")]
        );
    }
}

#[test]
fn what_is_no_number_is_refused_by_its_place_and_is_not_quoted() {
    let long = format!("\"{}\"", SECRET.repeat(200));
    let cases = [
        "S.5",
        "null",
        r#""Se3""#,
        r#""-0xS""#,
        r#""S_0""#,
        r#""--S""#,
        r#""0x""#,
        "Se20",
        &long,
    ];
    for written in cases {
        let written = written.replace('S', SECRET);
        let detail = values(&format!(r#"{{"a": [[1], [2, {written}]]}}"#))
            .unwrap_err()
            .detail;
        assert!(
            detail.contains("a[1][1]") && !detail.contains(SECRET),
            "{detail}"
        );
    }
}

#[test]
fn arrays_are_flattened_and_a_buses_leaves_are_named() {
    let json = r#"{"a": [[1, 2], [], [[3]]], "p": {"films": [{"year": 4}, {"year": [5, 6]}]}}"#;
    let expected = [
        "a=1",
        "a=2",
        "a=3",
        "p.films[0].year=4",
        "p.films[1].year=5",
        "p.films[1].year=6",
    ];
    assert_eq!(values(json).unwrap(), expected);

    let deep = format!(r#"{{"a": {}{}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    assert!(
        values(&deep)
            .unwrap_err()
            .detail
            .contains("limit of 16 levels")
    );
}

#[test]
fn a_long_array_of_bits_gives_its_witness() {
    let bits: Vec<_> = (0..200_000)
        .map(|at: u32| (at.count_ones() % 2).to_string())
        .collect();
    let json = format!(r#"{{"bits": {bits:?}, "x": [12]}}"#);
    let witness = witness_by(&source(Bn254, bits.len()), bits.len(), &json, LIMITS).unwrap();
    assert_eq!(witness[..3], ["1", "144", "12"]);
    assert!(witness[3..] == bits);
}

#[test]
fn a_mistaken_input_says_what_is_wrong_with_a_late_module_or_an_early_one() {
    use FaultCode::{InvalidField, MissingField, UnsatisfiedWitness};
    let late = source(Bn254, 2);
    let early = late.replace("getInputSignalSize", "another");
    let cases = [
        (
            r#"{"x": S, "bit": [0, 1]}"#,
            InvalidField,
            ["no input \"bit\""; 2],
        ),
        (
            r#"{"bits": [0, 1]}"#,
            MissingField,
            ["an input is missing"; 2],
        ),
        (
            r#"{"x": S, "bits": [0]}"#,
            MissingField,
            ["\"bits\" has 1 values", "2 values are given"],
        ),
        (
            r#"{"bits": [0, 1, 1], "x": S}"#,
            InvalidField,
            ["more than the 2", "\"bits\" is more than"],
        ),
        (
            r#"{"x": 3, "bits": [0, S]}"#,
            UnsatisfiedWitness,
            ["(Error in template Square_0 line: 7)"; 2],
        ),
    ];
    for (json, code, words) in cases {
        for (source, words) in [&late, &early].into_iter().zip(words) {
            let outcome = witness_by(source, 2, &json.replace('S', SECRET), LIMITS);
            assert_fault(outcome, code.clone(), words);
        }
    }
}

#[test]
fn a_calculator_is_stopped_at_its_limits() {
    let run = |x: u32, limits| {
        witness_by(
            &source(Bn254, 2),
            2,
            &format!(r#"{{"x": {x}, "bits": [0, 1]}}"#),
            limits,
        )
    };
    let brief = Limits {
        time: Duration::from_millis(200),
        ..LIMITS
    };
    assert_fault(run(ENDLESS, brief), FaultCode::TimedOut, "limit of 200ms");
    assert_fault(
        run(GREEDY, LIMITS),
        FaultCode::OutOfMemory,
        "limit of 16.0 MiB",
    );
    let cramped = Limits {
        memory_bytes: 1,
        ..LIMITS
    };
    assert_fault(run(3, cramped), FaultCode::OutOfMemory, "limit of 1 B");
}

#[test]
fn a_module_that_is_not_the_keys_is_refused_with_its_cause() {
    let run = |source: String| witness_by(&source, 2, "{}", LIMITS);
    assert_fault(
        run(source(Bn254, 3)),
        FaultCode::BadParameters,
        "6 values, and the key has 5 wires",
    );
    assert_fault(
        run(source(Bls12381, 2)),
        FaultCode::BadParameters,
        "not for BN254",
    );

    let whole = assemble(&source(Bn254, 2));
    let cases = [
        (
            assemble(r#"(module (import "env" "memory" (memory 1)))"#),
            "from circom 1",
        ),
        (
            assemble(r#"(module (import "runtime" "novelty" (func)))"#),
            "\"novelty\"",
        ),
        (whole[..whole.len() / 2].into(), "cut short"),
    ];
    for (wasm, words) in cases {
        let cause = Calculator::new(&wasm).err().unwrap();
        assert!(cause.contains(words), "{cause}");
    }
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::with_cases(500)
    })]

    #[test]
    fn any_number_is_read_alike_in_every_base(bytes in prop::collection::vec(any::<u8>(), 0..40)) {
        let number = BigUint::from_bytes_le(&bytes);
        let json = format!(r#"{{"a": [{number}, "{number}", "{number:#x}", "{number:#o}", "{number:#b}"]}}"#);
        let expected = format!("a={}", number % ORDER.parse::<BigUint>().unwrap());
        prop_assert_eq!(values(&json).unwrap(), vec![expected; 5]);
    }

    #[test]
    fn no_damage_makes_an_error_quote_a_value(place: Index, byte in prop::sample::select(&b"\"[]{},:x \\"[..])) {
        let mut json = format!(r#"{{"b": 1, "p": {{"a": ["{SECRET}", {SECRET}]}}}}"#).into_bytes();
        let place = place.index(json.len());
        json[place] = byte;
        let text = String::from_utf8(json).unwrap();
        if let Err(refusal) = values(&text) {
            prop_assert!(!refusal.detail.contains("765"), "{}", refusal.detail);
        }
    }
}
