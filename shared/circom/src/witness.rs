//! A witness as plain values, and as the packed assignment that nodes and cards take. An assignment
//! holds plain integers, and either curve's are below its limit.

use proofyard_groth16::{Assignment, Error, Result, Run};
use rayon::prelude::*;

use crate::curve::{Curve, Element, ONE, Plain, ZERO};
use crate::zkey::Key;

const WORD_BITS: usize = u32::BITS as usize;

/// It fits its key, and each value is below the prime.
pub struct Witness(Vec<Plain>);

impl Witness {
    pub fn unpack<C: Curve>(assignment: &Assignment, key: &Key<C>) -> Result<Self> {
        check_fits(assignment, key)?;
        Ok(Self(values_of(assignment, key.shape.wires)))
    }

    pub fn values(&self) -> &[Plain] {
        &self.0
    }
}

pub fn is_too_large<C: Curve>(value: &Plain) -> bool {
    C::Scalar::from_montgomery(value).is_none()
}

/// It uses every core, since one would take as long as a card does to prove.
pub fn pack(values: &[Plain]) -> Result<Assignment> {
    let word_of = |values: &[Plain]| {
        let bits = values.iter().rev();
        bits.fold(0, |word, value| word << 1 | u32::from(*value == ONE))
    };
    let ones = values.par_chunks(WORD_BITS).map(word_of).collect();
    let is_wide: Vec<bool> = values
        .par_iter()
        .map(|value| *value != ZERO && *value != ONE)
        .collect();

    let mut runs = Vec::new();
    let mut wide_wires = Vec::new();
    let mut start = 0;
    for alike in is_wide.chunk_by(PartialEq::eq) {
        let len = alike.len() as u32;
        if alike[0] {
            runs.push(Run { start, len });
            wide_wires.extend(start..start + len);
        }
        start += len;
    }
    let scalars = wide_wires
        .par_iter()
        .map(|&wire| values[wire as usize])
        .collect();
    Assignment::from_parts(values.len(), ones, runs, scalars)
}

/// The first `count` of them.
pub fn values_of(assignment: &Assignment, count: usize) -> Vec<Plain> {
    let bit = |wire| {
        if assignment.ones().get(wire) {
            ONE
        } else {
            ZERO
        }
    };
    let mut values: Vec<Plain> = (0..count).map(bit).collect();
    let runs = assignment.runs().iter();
    let wires = runs.flat_map(|run| run.start..run.start + run.len);
    let wanted = wires.take_while(|&wire| (wire as usize) < count);
    for (wire, value) in wanted.zip(assignment.stored_scalars()) {
        values[wire as usize] = *value;
    }
    values
}

/// Refuses an assignment that is no witness for this key. Every prover asks this first.
pub fn check_fits<C: Curve>(assignment: &Assignment, key: &Key<C>) -> Result<()> {
    let count = assignment.variables();
    let wires = key.shape.wires;
    let reason = if count != wires || assignment.openings().is_some() {
        format!("it has {count} variables, and the key {wires} wires")
    } else if assignment.scalars().par_iter().any(is_too_large::<C>) {
        "a scalar is outside the field".into()
    } else {
        return Ok(());
    };
    Err(Error::BadAssignment(reason))
}
