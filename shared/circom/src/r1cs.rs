//! A circuit's constraints. Unlike a key they include C, and so can say which one a witness breaks.

use std::path::Path;

use ff::Field;

use crate::curve::{Curve, from_plain};
use crate::error::{Error, Result};
use crate::quotient::Rows;
use crate::sections::{Fields, R1CS, Sections};
use crate::witness::Witness;
use crate::zkey::{Key, Shape};

pub const HEADER: u32 = 1;
pub const CONSTRAINTS: u32 = 2;

/// An open file, whose counts are its key's.
pub struct R1cs {
    sections: Sections<'static>,
    constraints: usize,
}

impl R1cs {
    pub fn open<C: Curve>(path: &Path, key: &Key<C>) -> Result<Self> {
        let sections = Sections::open(path, R1CS)?;
        let mut header = sections.fields(HEADER);
        header.expect_curve(C::NAME)?;
        let wires = header.count()?;
        let outputs = header.count()?;
        let public_inputs = header.count()?;
        let _private_inputs = header.count()?;
        let _labels: [u8; 8] = header.array()?;
        let constraints = header.count()?;

        let r1cs = Self {
            sections,
            constraints,
        };
        let shape = Shape::new(wires, outputs + public_inputs, constraints);
        // A key may have more padding.
        let padded = Shape {
            rows: shape.rows.max(key.shape.rows),
            ..shape
        };
        if padded != key.shape {
            return Err(r1cs.of_another_build());
        }
        Ok(r1cs)
    }

    fn of_another_build(&self) -> Error {
        self.sections
            .fault("it and the key are of different builds of the circuit")
    }

    pub fn first_unsatisfied<C: Curve>(
        &self,
        key: &Key<C>,
        witness: &Witness,
    ) -> Result<Option<usize>> {
        let of_key = Rows::evaluate(key, witness)?;
        let mut fields = self.sections.fields(CONSTRAINTS);
        for row in 0..self.constraints {
            let a = self.next_sum::<C>(&mut fields, witness)?;
            let b = self.next_sum::<C>(&mut fields, witness)?;
            let c = self.next_sum::<C>(&mut fields, witness)?;
            // Or the witness would be blamed for another circuit's constraint.
            if [a, b] != of_key.at(row) {
                return Err(self.of_another_build());
            }
            if a * b != c {
                return Ok(Some(row));
            }
        }
        Ok(None)
    }

    /// Reads one linear combination, and returns its value.
    fn next_sum<C: Curve>(&self, fields: &mut Fields, witness: &Witness) -> Result<C::Scalar> {
        let mut sum = C::Scalar::ZERO;
        for _ in 0..fields.count()? {
            let value = witness.values().get(fields.count()?);
            let value = value.and_then(from_plain::<C::Scalar>);
            let coefficient = from_plain::<C::Scalar>(&fields.array()?);
            let (Some(value), Some(coefficient)) = (value, coefficient) else {
                return Err(self.sections.fault("it is damaged: a term is out of range"));
            };
            sum += coefficient * value;
        }
        Ok(sum)
    }
}
