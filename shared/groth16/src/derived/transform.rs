//! A transform of points from one file to another, a tile at a time, by the four-step method.
//!
//! The vector is a matrix, row after row. The first pass transforms its columns, multiplies by
//! twiddles, and writes them as the rows of a second matrix. The second pass transforms that one's
//! columns, which leaves the result in natural order. No task writes what it reads, so one that was
//! cut short can be done again.

use std::ops::Range;

use blstrs::G1Affine;
use ff::Field;
use rayon::prelude::*;

use super::arithmetic::PointArithmetic;
use super::point_file::PointFile;
use super::rows::Powers;
use crate::Fr;
use crate::cpu::identities;
use crate::domain::{bit_reverse, root_of_unity};
use crate::error::Result;

/// `factor·F(weight·source)`, or the same with G.
pub struct Transform<'a> {
    pub source: &'a PointFile,
    pub weight: Option<&'a (dyn Fn(usize) -> Fr + Sync)>,
    pub is_inverse: bool,
    pub factor: Fr,
    pub target: &'a PointFile,
}

/// What all transforms of one derivation share.
pub struct Tiles<'a> {
    pub arithmetic: &'a dyn PointArithmetic,
    pub domain_bits: u32,
    /// From half of `domain_bits`, rounded up, to all of them.
    pub tile_bits: u32,
    /// Holds the second matrix.
    pub between: &'a PointFile,
}

/// Some neighbouring columns of a matrix. In memory they lie one after another.
struct Columns {
    height: usize,
    /// Of the whole matrix.
    width: usize,
    numbers: Range<usize>,
}

impl Columns {
    fn len(&self) -> usize {
        self.height * self.numbers.len()
    }

    /// The row and the column of a place in memory.
    fn cell(&self, place: usize) -> (usize, usize) {
        (
            place % self.height,
            self.numbers.start + place / self.height,
        )
    }

    /// A value for each place in memory, from its row and its column.
    fn tabulate<T: Send>(&self, value: impl Fn(usize, usize) -> T + Sync) -> Vec<T> {
        let cells = (0..self.len()).into_par_iter().map(|at| self.cell(at));
        cells.map(|(row, column)| value(row, column)).collect()
    }

    fn read(&self, file: &PointFile) -> Result<Vec<G1Affine>> {
        let (first, count) = (self.numbers.start, self.numbers.len());
        let mut by_row = identities(self.len());
        let rows = by_row.par_chunks_mut(count).enumerate();
        rows.try_for_each(|(row, out)| file.read_into(row * self.width + first, out))?;
        Ok(self.tabulate(|row, column| by_row[row * count + column - first]))
    }

    fn write(&self, file: &PointFile, points: &[G1Affine]) -> Result<()> {
        (0..self.height).into_par_iter().try_for_each(|row| {
            let run: Vec<_> = points[row..].iter().step_by(self.height).copied().collect();
            file.write(row * self.width + self.numbers.start, &run)
        })
    }
}

impl Tiles<'_> {
    /// In each pass.
    pub fn count(&self) -> usize {
        1 << (self.domain_bits - self.tile_bits)
    }

    fn columns(&self, height_bits: u32, tile: usize) -> Columns {
        let count = 1 << (self.tile_bits - height_bits);
        Columns {
            height: 1 << height_bits,
            width: 1 << (self.domain_bits - height_bits),
            numbers: tile * count..(tile + 1) * count,
        }
    }

    pub fn first_pass(&self, transform: &Transform, tile: usize) -> Result<()> {
        let columns = self.columns(self.domain_bits / 2, tile);
        let mut points = columns.read(transform.source)?;
        if let Some(weight) = transform.weight {
            let weights = columns.tabulate(|row, column| weight(row * columns.width + column));
            self.arithmetic.multiply(&mut points, &weights)?;
        }
        self.transform_columns(&mut points, columns.height, transform.is_inverse)?;

        let mut root = root_of_unity(self.domain_bits);
        if transform.is_inverse {
            root = root.invert().expect("a root of unity");
        }
        let powers = Powers::new(root, 1 << self.domain_bits);
        let twiddles = columns.tabulate(|row, column| powers.of(row * column) * transform.factor);
        self.arithmetic.multiply(&mut points, &twiddles)?;
        self.between.write(tile << self.tile_bits, &points)?;
        self.between.sync()
    }

    pub fn second_pass(&self, transform: &Transform, tile: usize) -> Result<()> {
        let columns = self.columns(self.domain_bits.div_ceil(2), tile);
        let mut points = columns.read(self.between)?;
        self.transform_columns(&mut points, columns.height, transform.is_inverse)?;
        columns.write(transform.target, &points)?;
        transform.target.sync()
    }

    /// Leaves each in natural order. G's value in row j is F's in row −j.
    fn transform_columns(
        &self,
        points: &mut [G1Affine],
        len: usize,
        is_inverse: bool,
    ) -> Result<()> {
        self.arithmetic.transform(points, len)?;
        points.par_chunks_mut(len).for_each(|column| {
            let reversed = column.to_vec();
            for (row, point) in column.iter_mut().enumerate() {
                let forward_row = if is_inverse { (len - row) % len } else { row };
                *point = reversed[bit_reverse(forward_row, len.ilog2())];
            }
        });
        Ok(())
    }
}
