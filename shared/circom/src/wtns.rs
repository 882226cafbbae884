//! A witness: one value for each wire.

use proofyard_groth16::{Assignment, Bits, Error, Run, host_memory};
use rayon::prelude::*;

use crate::curve::{Curve, Element, ONE, Plain, ZERO};
use crate::error::Result;
use crate::sections::{Sections, WTNS};
use crate::zkey::Key;

pub const HEADER: u32 = 1;
pub const VALUES: u32 = 2;

/// It fits its key, and each value is below the prime.
pub struct Witness(Vec<Plain>);

impl Witness {
    pub fn read<C: Curve>(sections: &Sections, key: &Key<C>) -> Result<Self> {
        let mut header = sections.fields(HEADER);
        header.expect_curve(C::NAME)?;
        let count = header.count()?;
        let wires = key.shape.wires;
        if count != wires {
            return Err(sections.fault(format!(
                "it has {count} values, and the key {wires} wires; they are of different builds of the circuit"
            )));
        }

        let bytes = (count * size_of::<Plain>()) as u64;
        sections.check_size(VALUES, bytes)?;
        host_memory::check(bytes)?;
        let mut values = vec![Plain::default(); count];
        sections.fill(VALUES, 0, values.as_flattened_mut())?;

        if values[0] != ONE {
            return Err(sections.fault("its first value is not 1"));
        }
        if let Some(wire) = values.par_iter().position_first(is_too_large::<C>) {
            return Err(sections.fault(format!("the value of wire {wire} is not below the prime")));
        }
        Ok(Self(values))
    }

    pub fn unpack<C: Curve>(assignment: &Assignment, key: &Key<C>) -> Result<Self> {
        check_fits(assignment, key)?;
        Ok(Self(values_of(assignment, key.shape.wires)))
    }

    pub fn values(&self) -> &[Plain] {
        &self.0
    }
}

/// Whether these bytes begin as a `.wtns` file does.
pub fn is_wtns(bytes: &[u8]) -> bool {
    bytes.starts_with(WTNS.letters.as_bytes())
}

fn is_too_large<C: Curve>(value: &Plain) -> bool {
    C::Scalar::from_montgomery(value).is_none()
}

/// An assignment holds plain integers, and either curve's are below its limit.
pub fn pack(values: &[Plain]) -> proofyard_groth16::Result<Assignment> {
    let ones: Bits = values.iter().map(|value| *value == ONE).collect();
    let mut runs: Vec<Run> = Vec::new();
    let mut scalars = Vec::new();
    for (wire, value) in (0..).zip(values) {
        if *value == ZERO || *value == ONE {
            continue;
        }
        match runs.last_mut() {
            Some(last) if last.start + last.len == wire => last.len += 1,
            _ => runs.push(Run {
                start: wire,
                len: 1,
            }),
        }
        scalars.push(*value);
    }
    Assignment::from_parts(values.len(), ones.words().into(), runs, scalars)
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
pub fn check_fits<C: Curve>(
    assignment: &Assignment,
    key: &Key<C>,
) -> proofyard_groth16::Result<()> {
    let count = assignment.variables();
    let wires = key.shape.wires;
    let reason = if count != wires || assignment.openings().is_some() {
        format!("it has {count} variables, and the key {wires} wires")
    } else if assignment.scalars().iter().any(is_too_large::<C>) {
        "a scalar is outside the field".into()
    } else {
        return Ok(());
    };
    Err(Error::BadAssignment(reason))
}
