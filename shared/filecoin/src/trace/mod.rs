//! Witnesses without the gadgets: each function computes natively, and emits the variables that the stock gadget would
//! allocate, in its order. Tests compare the result with plain synthesis bit for bit.
//!
//! Tracing also checks everything that the circuit enforces, so a vanilla proof that traces can be proved.

pub mod path;
pub mod porep;
pub mod poseidon;
pub mod post;
pub mod sha256;
pub mod snap;

use proofyard_groth16::{Fr, Witness};

use crate::merkle::Node;

/// The error finishes a sentence about the part that was being traced.
pub type Traced<T> = Result<T, String>;

fn named(name: &str, node: Node) -> Traced<Fr> {
    node.scalar().map_err(|fault| format!("{name} {fault}"))
}

pub trait Sink: Default + Send {
    fn input(&mut self, value: Fr);

    /// Returns the value, for chaining.
    fn scalar(&mut self, value: Fr) -> Fr;

    /// The low `count` bits of `value`, at most 32, lowest first.
    fn bits(&mut self, value: u32, count: usize);
}

impl Sink for Witness {
    fn input(&mut self, value: Fr) {
        self.inputs.push(value);
    }

    #[inline]
    fn scalar(&mut self, value: Fr) -> Fr {
        self.aux.push(value);
        value
    }

    #[inline]
    fn bits(&mut self, value: u32, count: usize) {
        self.aux.push_bits(value, count);
    }
}

/// Keeps only the public inputs, for checking or hashing without building a witness.
#[derive(Default)]
pub struct Inputs(pub Vec<Fr>);

impl Sink for Inputs {
    fn input(&mut self, value: Fr) {
        self.0.push(value);
    }

    fn scalar(&mut self, value: Fr) -> Fr {
        value
    }

    fn bits(&mut self, _: u32, _: usize) {}
}
