//! The R1CS matrices, and plain ways to read them.

use bytemuck::{Pod, Zeroable};
use ff::Field;

use super::shape::{Shape, Stretches};
use crate::Fr;
use crate::bits::Bits;
use crate::query::Query;

/// A matrix entry that is not zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Term {
    /// As the first block numbers it.
    pub variable: u32,
    /// An index into [`Circuit::coefficients`].
    pub coefficient: u32,
}

impl Term {
    pub const PLUS_ONE: u32 = 0;
    pub const MINUS_ONE: u32 = 1;
}

/// The rows of the head and the first block, in compressed sparse row form.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Matrix {
    /// Where each row starts in `terms`, then where the last one ends.
    pub starts: Vec<u32>,
    pub terms: Vec<Term>,
}

impl Matrix {
    /// The terms of one row of the head or the first block.
    pub fn row(&self, stored_row: usize) -> &[Term] {
        &self.terms[self.starts[stored_row] as usize..self.starts[stored_row + 1] as usize]
    }
}

/// An R1CS. [`Self::validate`] says whether its fields agree.
#[derive(Clone, PartialEq, Eq)]
pub struct Circuit {
    pub shape: Shape,
    pub stretches: Stretches,
    /// A, B and C. Proving reads only the first two.
    pub matrices: [Matrix; 3],
    /// The distinct coefficients, from 1 and -1 on.
    pub coefficients: Vec<Fr>,
    /// No assignment has more values that are not bits. Backends size their buffers by it.
    pub max_scalars: usize,
}

impl Circuit {
    pub const A: usize = 0;
    pub const B: usize = 1;
    pub const C: usize = 2;

    /// The variables and coefficient indexes of any constraint, with the block unrolled.
    pub fn terms(&self, matrix: usize, constraint: usize) -> impl Iterator<Item = (usize, u32)> {
        let (stored_row, repeat) = self.shape.stored_row(constraint);
        let stored = self.matrices[matrix].row(stored_row).iter();
        stored.map(move |term| {
            let variable = self.in_block(term.variable as usize, repeat);
            (variable, term.coefficient)
        })
    }

    /// The variable that a block reads where the first block reads `first`.
    pub(crate) fn in_block(&self, first: usize, repeat: usize) -> usize {
        self.stretches.moved(first, repeat) + repeat * self.shape.stride(first)
    }

    /// One row of a matrix times a plain assignment: the reference for the backends.
    pub fn evaluate(&self, matrix: usize, row: usize, values: &[Fr]) -> Fr {
        match row.checked_sub(self.shape.constraints()) {
            None => self
                .terms(matrix, row)
                .map(|(at, index)| values[at] * self.coefficients[index as usize])
                .sum(),
            Some(input) if matrix == Self::A && input < self.shape.inputs() => values[input],
            Some(_) => Fr::ZERO,
        }
    }

    /// The terms of the stored block.
    pub(crate) fn block_terms(&self, matrix: usize) -> &[Term] {
        let Matrix { starts, terms } = &self.matrices[matrix];
        &terms[starts[self.shape.head.rows] as usize..]
    }

    /// Which variables have a point in a query.
    ///
    /// # Panics
    /// For [`Query::H`], whose points belong to no variable.
    pub fn density(&self, query: Query) -> Bits {
        let shape = &self.shape;
        // It covers the head and the first block.
        let mut used = vec![false; shape.block_variables(0)[1].end];
        match query {
            Query::H => panic!("the h query has no density"),
            Query::L => used[shape.inputs()..].fill(true),
            Query::A => {
                self.mark_used(Self::A, &mut used);
                used[..shape.inputs()].fill(true);
            }
            Query::BG1 | Query::BG2 => self.mark_used(Self::B, &mut used),
        }
        let mut density = Bits::default();
        // The inputs, then the aux variables.
        let heads = shape.head_variables();
        for (head, block) in heads.into_iter().zip(shape.block_variables(0)) {
            density.append(&used[head].iter().copied().collect());
            let block = used[block].iter().copied().collect();
            for _ in 0..shape.repeats {
                density.append(&block);
            }
        }
        density
    }

    fn mark_used(&self, matrix: usize, used: &mut [bool]) {
        for term in &self.matrices[matrix].terms {
            used[term.variable as usize] = true;
        }
        for term in self.block_terms(matrix) {
            let variable = term.variable as usize;
            if self.stretches.first.contains(&variable) {
                for repeat in 0..self.shape.repeats {
                    used[self.stretches.moved(variable, repeat)] = true;
                }
            }
        }
    }
}

impl Query {
    /// How many points it has in a circuit's proving key.
    pub fn points(self, circuit: &Circuit) -> usize {
        match self {
            Self::H => (1 << circuit.shape.domain_bits()) - 1,
            _ => circuit.density(self).count_ones(),
        }
    }
}
