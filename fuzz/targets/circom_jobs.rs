//! circom jobs' bodies and inputs, and the loading of witness calculators.
#![no_main]

use proofyard_circom::CurveName;
use proofyard_circom_jobs::input::for_each_value;
use proofyard_circom_jobs::{Calculator, is_job};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    is_job(bytes);
    is_job(&[br#"{"kind": "circom", "#, bytes].concat());
    let input = format!(r#"{{"a": {}}}"#, String::from_utf8_lossy(bytes));
    let _ = for_each_value(&input, CurveName::Bn254, &mut |_, _| Ok(()));
    let _ = Calculator::new(&[b"\0asm\x01\0\0\0", bytes].concat());
});
