//! Where a circuit's rows and variables lie.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// The size of a circuit's head, or of one block. Aux variables are the private ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extent {
    pub rows: usize,
    pub inputs: usize,
    pub aux: usize,
}

/// How a circuit is laid out. Variables are numbered inputs first, from the constant one, then aux.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    /// What comes before the blocks. A block may use these variables and its own, but no other
    /// block's.
    pub head: Extent,
    pub block: Extent,
    pub repeats: usize,
}

impl Shape {
    /// How many public inputs there are, with the constant one.
    pub fn inputs(&self) -> usize {
        self.head.inputs + self.block.inputs * self.repeats
    }

    pub fn variables(&self) -> usize {
        self.inputs() + self.head.aux + self.block.aux * self.repeats
    }

    pub fn constraints(&self) -> usize {
        self.head.rows + self.block.rows * self.repeats
    }

    /// The constraints, then bellperson's row `input · 0 = 0` for each input.
    pub fn rows(&self) -> usize {
        self.constraints() + self.inputs()
    }

    /// The QAP's evaluation domain has a point for each row, and `2^domain_bits` in all.
    pub fn domain_bits(&self) -> u32 {
        self.rows().next_power_of_two().ilog2()
    }

    /// The row of the head or the first block that a constraint repeats, and its block's number.
    pub(crate) fn stored_row(&self, constraint: usize) -> (usize, usize) {
        let past_head = constraint.checked_sub(self.head.rows);
        let repeat = past_head.map_or(0, |rows| rows / self.block.rows);
        (constraint - repeat * self.block.rows, repeat)
    }

    /// The head's input and aux variables.
    pub fn head_variables(&self) -> [Range<usize>; 2] {
        [
            0..self.head.inputs,
            self.inputs()..self.inputs() + self.head.aux,
        ]
    }

    /// How far a variable of the first block moves from one block to the next. A head's stays.
    pub(super) fn stride(&self, variable: usize) -> usize {
        if variable >= self.inputs() + self.head.aux {
            self.block.aux
        } else if (self.head.inputs..self.inputs()).contains(&variable) {
            self.block.inputs
        } else {
            0
        }
    }

    /// One block's input and aux variables.
    pub fn block_variables(&self, repeat: usize) -> [Range<usize>; 2] {
        let [inputs, aux] = self.head_variables();
        let nth = |start: usize, len: usize| start + repeat * len..start + (repeat + 1) * len;
        [
            nth(inputs.end, self.block.inputs),
            nth(aux.end, self.block.aux),
        ]
    }
}

/// Head variables of which each block reads a stretch of its own, such as the bits of its
/// challenge.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stretches {
    /// The first block's.
    pub first: Range<usize>,
    /// How much later each block's lies.
    pub shifts: Vec<u32>,
}

impl Stretches {
    /// The head variable that a block reads where the first block reads `variable`.
    pub fn moved(&self, variable: usize, repeat: usize) -> usize {
        if self.first.contains(&variable) {
            variable + self.shifts[repeat] as usize
        } else {
            variable
        }
    }
}
