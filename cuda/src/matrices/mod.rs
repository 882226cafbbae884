//! A circuit's R1CS matrices A and B on the card, and their products with an assignment.

use std::ops::Range;

use ff::Field;
use proofyard_groth16::derived::shifted_a;
use proofyard_groth16::{Assignment, Circuit, Fr, Matrix, ParamFile, Result, Shape, Term};

use crate::assignment::{DeviceAssignment, Page};
use crate::kernels::{
    EvaluateLongRows, EvaluateShortRows, R1cs, Rows, Scalar, ScalarField, SparseMatrix, to_u32,
};
use crate::memory::{DeviceBuffer, DeviceSlice, DeviceSliceMut, In, StagingBuffer};
use crate::timeline::Timeline;
use crate::tuning::Tuning;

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

/// One matrix in compressed rows.
pub struct DeviceMatrix {
    starts: DeviceBuffer<u32>,
    terms: DeviceBuffer<Term>,
}

impl DeviceMatrix {
    pub fn new(staging: &mut StagingBuffer, matrix: &Matrix) -> Result<Self> {
        Ok(Self {
            starts: staging.upload_new(&matrix.starts)?,
            terms: staging.upload_new(&matrix.terms)?,
        })
    }

    pub fn pointers(&self) -> SparseMatrix {
        SparseMatrix {
            starts: self.starts.pointer(),
            terms: self.terms.pointer(),
        }
    }
}

/// The two ways to weight the first query.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// h, by the quotient's coefficients.
    Coefficients,
    /// A derived file's U, as [`proofyard_groth16::derived`] explains.
    Derivative,
}

impl Form {
    pub fn of(params: &ParamFile) -> Self {
        match params.derived() {
            Some(_) => Self::Derivative,
            None => Self::Coefficients,
        }
    }
}

/// A validated circuit's A and B. For the derivative form, A is shifted.
pub struct Matrices {
    pub form: Form,
    shape: Shape,
    r1cs: DeviceBuffer<R1cs>,
    long_rows: DeviceBuffer<u32>,
    /// `r1cs` points to these.
    _matrices: [DeviceMatrix; 2],
    _coefficients: DeviceBuffer<Scalar>,
    _stretch_shifts: DeviceBuffer<u32>,
}

/// A circuit whose indexes are all in range, as the kernels need.
#[derive(Clone, Copy)]
pub struct ValidCircuit<'a>(&'a Circuit);

impl<'a> ValidCircuit<'a> {
    pub fn new(circuit: &'a Circuit) -> Result<Self> {
        circuit.validate()?;
        Ok(Self(circuit))
    }

    pub fn get(self) -> &'a Circuit {
        self.0
    }
}

/// The stored rows that have too many terms for the first kernel.
pub fn long_rows(a: &Matrix, b: &Matrix, tuning: &Tuning) -> Vec<u32> {
    let is_long =
        |&row: &usize| a.row(row).len().max(b.row(row).len()) > tuning.short_terms as usize;
    (0..a.starts.len() - 1)
        .filter(is_long)
        .map(to_u32)
        .collect()
}

/// The first variable that is neither an input nor the head's.
fn first_block_aux(shape: &Shape) -> usize {
    let [_, aux] = shape.block_variables(0);
    aux.start
}

impl Matrices {
    pub fn device_bytes(circuit: &Circuit, tuning: &Tuning) -> usize {
        let [a, b, _] = &circuit.matrices;
        let bytes =
            |matrix: &Matrix| size_of_val(&matrix.starts[..]) + size_of_val(&matrix.terms[..]);
        bytes(a)
            + bytes(b)
            + size_of_val(&circuit.coefficients[..])
            + size_of_val(&circuit.stretches.shifts[..])
            + size_of_val(&long_rows(a, b, tuning)[..])
            + size_of::<R1cs>()
    }

    /// The most full scalars that one block reads: its own, the head's and the inputs'.
    pub fn least_page(shape: &Shape) -> usize {
        first_block_aux(shape) + shape.block.aux
    }

    pub fn new(staging: &mut StagingBuffer, circuit: ValidCircuit, form: Form) -> Result<Self> {
        let circuit = circuit.get();
        let tuning = *staging.gpu().tuning();
        let shape = circuit.shape;
        let [a, b, _] = &circuit.matrices;
        let shifted = (form == Form::Derivative).then(|| shifted_a(circuit));
        let a = shifted.as_ref().unwrap_or(a);
        let long_rows = long_rows(a, b, &tuning);
        let a = DeviceMatrix::new(staging, a)?;
        let b = DeviceMatrix::new(staging, b)?;
        let coefficients: Vec<_> = circuit
            .coefficients
            .iter()
            .copied()
            .map(Scalar::montgomery)
            .collect();
        let coefficients = staging.upload_new(&coefficients)?;
        let stretch_shifts = staging.upload_new(&circuit.stretches.shifts)?;
        let stretch = &circuit.stretches.first;
        let r1cs = R1cs {
            matrices: [a.pointers(), b.pointers()],
            coefficients: coefficients.pointer(),
            stretch_shifts: stretch_shifts.pointer(),
            // An empty stretch may start anywhere.
            stretch_start: to_u32(stretch.start.min(shape.variables())),
            stretch_len: to_u32(stretch.len()),
            head_rows: to_u32(shape.head.rows),
            block_rows: to_u32(shape.block.rows),
            constraints: to_u32(shape.constraints()),
            head_inputs: to_u32(shape.head.inputs),
            block_inputs: to_u32(shape.block.inputs),
            inputs: to_u32(shape.inputs()),
            first_block_aux: to_u32(first_block_aux(&shape)),
            block_aux: to_u32(shape.block.aux),
            domain_bits: shape.domain_bits(),
            short_terms: tuning.short_terms,
        };
        Ok(Self {
            form,
            shape,
            r1cs: staging.upload_new(&[r1cs])?,
            long_rows: staging.upload_new(&long_rows)?,
            _matrices: [a, b],
            _coefficients: coefficients,
            _stretch_shifts: stretch_shifts,
        })
    }

    /// Fills `out` with the wanted values, in bit-reversed order, and waits for it. `on_card` holds
    /// `assignment`.
    pub fn evaluate(
        &self,
        timeline: &Timeline,
        on_card: &mut DeviceAssignment,
        assignment: &Assignment,
        evaluation: Evaluation,
        out: &mut DeviceSliceMut<Scalar>,
    ) -> Result<()> {
        assert_eq!(on_card.variables(), self.shape.variables());
        assert_eq!(
            out.len() << evaluation.step_bits(),
            1 << self.shape.domain_bits()
        );
        // A circuit that is all head goes as one empty block.
        let repeats = self.shape.repeats.max(1);
        on_card.complete(timeline, assignment)?;
        if on_card.is_whole() {
            return self.evaluate_blocks(timeline, on_card, 0..repeats, 0, evaluation, out);
        }
        let mut first = 0;
        while first < repeats {
            let page_until = |end| self.page(on_card, first..end);
            let fits = |page: Page| page.head + page.body.len() <= on_card.capacity();
            let more = (first + 2..=repeats).take_while(|&end| fits(page_until(end)));
            let end = more.last().unwrap_or(first + 1);
            let page = page_until(end);
            let skipped = page.skipped();
            on_card.turn_to(timeline, assignment, page)?;
            self.evaluate_blocks(timeline, on_card, first..end, skipped, evaluation, out)?;
            first = end;
        }
        Ok(())
    }

    /// The full scalars that some blocks read.
    fn page(&self, on_card: &DeviceAssignment, blocks: Range<usize>) -> Page {
        let before =
            |block| on_card.rank(first_block_aux(&self.shape) + block * self.shape.block.aux);
        Page {
            head: before(0),
            body: before(blocks.start)..before(blocks.end),
        }
    }

    /// The blocks' rows. The head's go with the first block, and the inputs' and the padding with
    /// the last.
    fn rows_of(&self, blocks: &Range<usize>) -> Range<usize> {
        let boundary = |block| match block {
            0 => 0,
            _ if block >= self.shape.repeats => 1 << self.shape.domain_bits(),
            _ => self.shape.head.rows + block * self.shape.block.rows,
        };
        boundary(blocks.start)..boundary(blocks.end)
    }

    /// Only for `evaluate`, which puts the blocks' scalars on the card.
    fn evaluate_blocks(
        &self,
        timeline: &Timeline,
        on_card: &DeviceAssignment,
        blocks: Range<usize>,
        skipped_scalars: usize,
        evaluation: Evaluation,
        out: &mut DeviceSliceMut<Scalar>,
    ) -> Result<()> {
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
            // inputs and their own blocks'. `evaluate` has checked the lengths of the index and of
            // `out`, and uploaded those scalars.
            unsafe {
                stream.launch_on(Fr::CURVE, count, short)?;
                stream.launch_on(Fr::CURVE, long_rows.len() * blocks.len(), long)?;
            }
            timeline.end("matrices")
        })
    }
}
