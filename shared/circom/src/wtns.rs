//! A witness: one value for each wire.

use std::path::Path;

use ff::Field;
use proofyard_groth16::host_memory;
use rayon::prelude::*;

use crate::curve::{Curve, Element, Plain, to_plain};
use crate::error::Result;
use crate::sections::{Sections, WTNS};
use crate::zkey::Key;

pub const HEADER: u32 = 1;
pub const VALUES: u32 = 2;

/// It fits its key, and each value is below the prime.
pub struct Witness(Vec<Plain>);

impl Witness {
    pub fn read<C: Curve>(path: &Path, key: &Key<C>) -> Result<Self> {
        let sections = Sections::open(path, WTNS)?;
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

        if values[0] != to_plain(&C::Scalar::ONE) {
            return Err(sections.fault("its first value is not 1"));
        }
        let is_too_large = |value: &Plain| C::Scalar::from_montgomery(value).is_none();
        if let Some(wire) = values.par_iter().position_first(is_too_large) {
            return Err(sections.fault(format!("the value of wire {wire} is not below the prime")));
        }
        Ok(Self(values))
    }

    pub fn values(&self) -> &[Plain] {
        &self.0
    }
}
