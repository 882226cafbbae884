//! The shift m, which makes both factors of a row zero when its bit is.
//!
//! A variable x is a bit by the row `(1 − x)·x = 0`. One factor is always 1, so the row would never
//! drop out. Without the constant, both are zero for half of the witnesses.

use crate::circuit::{Circuit, Matrix, Term};

const CONSTANT_ONE: Term = Term {
    variable: 0,
    coefficient: Term::PLUS_ONE,
};

/// Where the constant is among a stored row's terms in A, if the row is shifted. The derived file's
/// format depends on this rule.
fn shifted_term(circuit: &Circuit, stored_row: usize) -> Option<usize> {
    let [a, _, c] = &circuit.matrices;
    if !c.row(stored_row).is_empty() {
        return None;
    }
    let mut terms = a.row(stored_row).iter();
    terms.position(|&term| term == CONSTANT_ONE)
}

/// Whether m is one in any row of the domain.
pub fn is_shifted(circuit: &Circuit, row: usize) -> bool {
    let shape = &circuit.shape;
    row < shape.constraints() && shifted_term(circuit, shape.stored_row(row).0).is_some()
}

/// The matrix whose product with an assignment is `a − m`.
pub fn shifted_a(circuit: &Circuit) -> Matrix {
    let a = &circuit.matrices[Circuit::A];
    let mut starts = Vec::with_capacity(a.starts.len());
    let mut terms = Vec::with_capacity(a.terms.len());
    starts.push(0);
    for row in 0..a.starts.len() - 1 {
        let start = terms.len();
        terms.extend_from_slice(a.row(row));
        if let Some(place) = shifted_term(circuit, row) {
            terms.remove(start + place);
        }
        starts.push(terms.len() as u32);
    }
    Matrix { starts, terms }
}
