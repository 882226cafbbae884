//! One value for each row, in bit-reversed order.

use ff::Field;
use proofyard_groth16::{Assignment, Fr, Result};

use super::{Matrices, ReadyBlocks};
use crate::assignment::DeviceAssignment;
use crate::kernels::{EvaluateLongRows, EvaluateShortRows, Rows, Scalar, ScalarField, to_u32};
use crate::memory::{DeviceSlice, DeviceSliceMut, In};
use crate::timeline::Timeline;

/// What to evaluate for each row. The values are the kernels' `WANT_` flags.
#[derive(Clone, Copy, Debug)]
pub enum Wanted {
    A = 1,
    B = 2,
    /// (A·w)(B·w), which is C·w if the assignment is satisfied.
    Product = 3,
}

/// Which rows of the domain to evaluate. In bit-reversed order the even rows come first, and then
/// the odd ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowSet {
    All,
    Even,
    Odd,
}

/// How a row's value meets the output.
#[derive(Clone, Copy)]
pub enum Store<'a> {
    Replace,
    /// It is added to this multiple of the output.
    AddTo(Fr),
    /// The output is multiplied by it.
    Multiply,
    /// It is multiplied by the value in the same place here, and added to the output.
    AddTimes(DeviceSlice<'a, Scalar>),
}

/// One product of matrices and an assignment.
#[derive(Clone, Copy)]
pub struct Evaluation<'a> {
    pub wanted: Wanted,
    pub rows: RowSet,
    pub store: Store<'a>,
}

impl<'a> Evaluation<'a> {
    pub fn of(wanted: Wanted, rows: RowSet) -> Self {
        Self {
            wanted,
            rows,
            store: Store::Replace,
        }
    }

    pub fn stored(self, store: Store<'a>) -> Self {
        Self { store, ..self }
    }

    fn step_bits(&self) -> u32 {
        u32::from(self.rows != RowSet::All)
    }
}

impl Matrices {
    /// Fills `out` with the wanted values, and waits for it. `on_card` holds `assignment`.
    pub fn evaluate(
        &self,
        timeline: &Timeline,
        on_card: &mut DeviceAssignment,
        assignment: &Assignment,
        evaluation: Evaluation,
        out: &mut DeviceSliceMut<Scalar>,
    ) -> Result<()> {
        assert_eq!(
            out.len() << evaluation.step_bits(),
            1 << self.shape.domain_bits()
        );
        self.for_each_page(timeline, on_card, assignment, |ready| {
            self.evaluate_blocks(timeline, ready, evaluation, out)
        })
    }

    fn evaluate_blocks(
        &self,
        timeline: &Timeline,
        ready: ReadyBlocks,
        evaluation: Evaluation,
        out: &mut DeviceSliceMut<Scalar>,
    ) -> Result<()> {
        let ReadyBlocks {
            on_card,
            blocks,
            skipped_scalars,
        } = ready;
        let stream = timeline.stream();
        let step_bits = evaluation.step_bits();
        let range = self.rows_of(&blocks);
        let is_wanted = |row: &usize| match evaluation.rows {
            RowSet::All => true,
            RowSet::Even => row.is_multiple_of(2),
            RowSet::Odd => !row.is_multiple_of(2),
        };
        let first_row = (range.start..).find(is_wanted).expect("one of two");
        let count = (first_row..range.end).step_by(1 << step_bits).len();
        let run_bits = if count == out.len() {
            stream.gpu().tuning().row_run_bits.min(count.ilog2())
        } else {
            0
        };
        let (kept, factors) = match evaluation.store {
            Store::Replace => (None, None),
            Store::AddTo(kept) => (Some(kept), None),
            Store::Multiply => (None, Some(out.pointer())),
            Store::AddTimes(factors) => {
                assert_eq!(factors.len(), out.len());
                (Some(Fr::ONE), Some(factors.pointer()))
            }
        };
        let rows = Rows {
            wanted: evaluation.wanted as u32,
            first_row: to_u32(first_row),
            step_bits,
            run_bits,
            first_repeat: to_u32(blocks.start),
            repeats: to_u32(blocks.len()),
            skipped_scalars: to_u32(skipped_scalars),
            adds: kept.is_some(),
            multiplies: factors.is_some(),
        };
        let kept = Scalar::montgomery(kept.unwrap_or_default());
        let factors = factors.unwrap_or(In::NULL);

        stream.scope(|scope| {
            let (index, scalars) = on_card.arrays(scope);
            let r1cs = scope.read(&self.r1cs).pointer();
            let long_rows = scope.read(&self.long_rows);
            let short = EvaluateShortRows {
                r1cs,
                index: index.pointer(),
                scalars: scalars.pointer(),
                rows,
                kept,
                factors,
                out: out.pointer_mut(),
            };
            let long = EvaluateLongRows {
                r1cs,
                index: index.pointer(),
                scalars: scalars.pointer(),
                long_rows: long_rows.pointer(),
                rows,
                kept,
                factors,
                out: out.pointer_mut(),
            };
            // SAFETY: the circuit is valid, so these rows name only the head's variables, the
            // inputs and their own blocks'. Those are on the card, and `evaluate` has checked the
            // length of `out`.
            unsafe {
                stream.launch_on(Fr::CURVE, count, short)?;
                stream.launch_on(Fr::CURVE, long_rows.len() * blocks.len(), long)?;
            }
            timeline.end("matrices")
        })
    }
}
