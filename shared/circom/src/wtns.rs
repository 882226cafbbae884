//! A witness's file: one value for each wire.

use std::borrow::Cow;

use proofyard_groth16::Assignment;
use rayon::prelude::*;

use crate::curve::{Curve, ONE, Plain};
use crate::error::Result;
use crate::sections::{Sections, WTNS};
use crate::witness::{is_too_large, pack};
use crate::zkey::Key;

pub const HEADER: u32 = 1;
pub const VALUES: u32 = 2;

/// Whether these bytes begin as such a file does.
pub fn is_wtns(bytes: &[u8]) -> bool {
    bytes.starts_with(WTNS.letters.as_bytes())
}

/// Refuses one that does not fit the key.
pub fn read<C: Curve>(sections: &Sections, key: &Key<C>) -> Result<Assignment> {
    let mut header = sections.fields(HEADER);
    header.expect_curve(C::NAME)?;
    let count = header.count()?;
    let wires = key.shape.wires;
    if count != wires {
        return Err(sections.fault(format!(
            "it has {count} values, and the key {wires} wires; they are of different builds of the circuit"
        )));
    }

    sections.check_size(VALUES, (count * size_of::<Plain>()) as u64)?;
    let bytes: Cow<[u8]> = sections.whole(VALUES)?;
    let (values, _) = bytes.as_chunks();
    if values[0] != ONE {
        return Err(sections.fault("its first value is not 1"));
    }
    if let Some(wire) = values.par_iter().position_first(is_too_large::<C>) {
        return Err(sections.fault(format!("the value of wire {wire} is not below the prime")));
    }
    Ok(pack(values)?)
}
