//! A circom circuit with a witness calculator. Its public signal is the square of a private `x`, and
//! it also takes an array of two or more `bits`.

use proofyard_circom::generate::Circuit;
use proofyard_circom::{Curve, CurveName};

/// With these for `x`, the calculator never ends, or takes ever more memory.
pub const ENDLESS: u32 = 1001;
pub const GREEDY: u32 = 1002;

/// With a witness in which all bits are zero.
pub fn circuit<C: Curve>(x: u32, bits: usize) -> Circuit<C::Scalar> {
    let x = C::Scalar::from(x.into());
    let only = |wire| vec![(wire, 1.into())];
    let mut circuit = Circuit::with_public(&[x * x]);
    circuit.witness.push(x);
    circuit.constraints.push([only(2), only(2), only(1)]);
    for wire in 3..3 + bits {
        circuit.witness.push(0.into());
        circuit
            .constraints
            .push([only(wire), only(wire), only(wire)]);
    }
    circuit
}

/// Its calculator, in WebAssembly's text form.
pub fn source(curve: CurveName, bits: usize) -> String {
    let prime: String = curve
        .order()
        .iter()
        .map(|byte| format!("\\{byte:02x}"))
        .collect();
    include_str!("square.wat")
        .replace("PRIME", &prime)
        .replace("PAGES", &(bits / 2048 + 2).to_string())
        .replace("BITS", &bits.to_string())
        .replace("ENDLESS", &ENDLESS.to_string())
        .replace("GREEDY", &GREEDY.to_string())
}

pub fn assemble(source: &str) -> Vec<u8> {
    wat::parse_str(source).unwrap()
}
