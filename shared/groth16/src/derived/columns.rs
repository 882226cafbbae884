//! `Bᵀy + Cᵀv`: for each variable, the sum over its terms in B and in C of the coefficient times
//! that row's weight. The weights are points in a derivation, and their logarithms in its shortcut.

use std::iter::{Sum, empty};
use std::ops::{Add, AddAssign, Range, Sub};
use std::sync::Mutex;

use rayon::iter::repeat_n;
use rayon::prelude::*;

use super::tasks::run_tasks;
use crate::Fr;
use crate::circuit::{Circuit, Term};
use crate::error::Result;

/// The constant one has millions of terms, so longer columns are shared among threads.
const ADDENDS_PER_TASK: usize = 1 << 12;
/// Each takes about 4 GiB for a 32 GiB PoRep.
const BLOCKS_IN_FLIGHT: usize = 2;

/// The two vectors y and v.
pub trait Weights: Sync {
    type Value: Copy + Send + Sync;
    type Total: Copy
        + Send
        + Sync
        + Sum
        + AddAssign
        + Add<Self::Value, Output = Self::Total>
        + Sub<Self::Value, Output = Self::Total>;

    /// y in these rows, followed by v in them.
    fn in_rows(&self, rows: Range<usize>) -> Result<Vec<Self::Value>>;

    fn multiply(&self, values: &mut [Self::Value], scalars: &[Fr]) -> Result<()>;

    /// Takes the totals of the variables from `first` on. Each variable comes once.
    fn take(&self, first: usize, totals: Vec<Self::Total>) -> Result<()>;
}

/// One term, as something to add or subtract.
struct Addend {
    variable: u32,
    /// Its place among the rows' weights, which are followed by the multiples.
    value: u32,
    is_negative: bool,
}

/// The terms of some stored rows, by variable.
struct Columns {
    addends: Vec<Addend>,
    /// For each term whose coefficient is not ±1: the place of its row's weight.
    multiplied: Vec<u32>,
    coefficients: Vec<Fr>,
}

fn zero<T: Sum>() -> T {
    empty().sum()
}

impl Columns {
    fn new(circuit: &Circuit, stored_rows: Range<usize>) -> Self {
        let mut addends = Vec::new();
        let mut multiplied = Vec::new();
        let mut coefficients = Vec::new();
        let rows_of = |matrix: usize| {
            let rows = stored_rows.clone();
            rows.map(move |row| circuit.matrices[matrix].row(row))
        };
        for (terms, weight) in rows_of(Circuit::B).chain(rows_of(Circuit::C)).zip(0..) {
            for term in terms {
                let mut value = weight;
                if term.coefficient > Term::MINUS_ONE {
                    value = (2 * stored_rows.len() + multiplied.len()) as u32;
                    multiplied.push(weight);
                    coefficients.push(circuit.coefficients[term.coefficient as usize]);
                }
                addends.push(Addend {
                    variable: term.variable,
                    value,
                    is_negative: term.coefficient == Term::MINUS_ONE,
                });
            }
        }
        addends.par_sort_unstable_by_key(|addend| addend.variable);
        Self {
            addends,
            multiplied,
            coefficients,
        }
    }

    /// Each variable that has terms, as the stored rows number it, and its total over `rows`.
    fn totals<W: Weights>(
        &self,
        weights: &W,
        rows: Range<usize>,
    ) -> Result<Vec<(usize, W::Total)>> {
        let mut values = weights.in_rows(rows)?;
        let multiplied = self.multiplied.par_iter();
        let mut multiples: Vec<_> = multiplied.map(|&at| values[at as usize]).collect();
        weights.multiply(&mut multiples, &self.coefficients)?;
        values.append(&mut multiples);

        let add = |total: W::Total, addend: &Addend| match addend.is_negative {
            true => total - values[addend.value as usize],
            false => total + values[addend.value as usize],
        };
        let add_all = |addends: &[Addend]| addends.iter().fold(zero(), add);
        let total = |column: &[Addend]| match column.len() > ADDENDS_PER_TASK {
            true => column.par_chunks(ADDENDS_PER_TASK).map(add_all).sum(),
            false => add_all(column),
        };
        let columns = self.addends.par_chunk_by(|a, b| a.variable == b.variable);
        let with_variable = |column: &[Addend]| (column[0].variable as usize, total(column));
        Ok(columns.map(with_variable).collect())
    }
}

/// Gives `weights` every variable's total, block by block.
pub fn sum_columns<W: Weights>(circuit: &Circuit, weights: &W) -> Result<()> {
    let shape = &circuit.shape;
    let head_rows = 0..shape.head.rows;
    // The inputs and the head's variables, to which any block may add.
    let mut shared = vec![zero(); shape.head_variables()[1].end];
    for (variable, total) in Columns::new(circuit, head_rows.clone()).totals(weights, head_rows)? {
        shared[variable] = total;
    }

    let rows_of = |repeat: usize| {
        let first = shape.head.rows + repeat * shape.block.rows;
        first..first + shape.block.rows
    };
    let block = Columns::new(circuit, rows_of(0));
    let first_own = shared.len();
    let shared = Mutex::new(shared);
    run_tasks(shape.repeats, BLOCKS_IN_FLIGHT, |repeat| {
        let totals = block.totals(weights, rows_of(repeat))?;
        let mut own: Vec<_> = repeat_n(zero(), shape.block.aux).collect();
        let mut shared = shared.lock().expect("no task has panicked");
        for (variable, total) in totals {
            match variable.checked_sub(first_own) {
                Some(place) => own[place] = total,
                None => shared[circuit.in_block(variable, repeat)] += total,
            }
        }
        drop(shared);
        weights.take(shape.block_variables(repeat)[1].start, own)
    })?;
    weights.take(0, shared.into_inner().expect("no task has panicked"))
}
