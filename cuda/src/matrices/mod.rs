//! A circuit's R1CS matrices A and B on the card, and their products with an assignment.

mod evaluation;
mod factors;

use std::ops::Range;

use proofyard_groth16::derived::shifted_a;
use proofyard_groth16::{Assignment, Circuit, Matrix, ParamFile, Result, Shape, Term};

pub use self::evaluation::{Evaluation, RowSet, Store, Wanted};
pub use self::factors::Factors;
use crate::assignment::{DeviceAssignment, Page};
use crate::kernels::{R1cs, Scalar, SparseMatrix, to_u32};
use crate::memory::{DeviceBuffer, StagingBuffer};
use crate::timeline::Timeline;
use crate::tuning::Tuning;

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

/// Blocks whose full scalars are on the card.
struct ReadyBlocks<'a> {
    on_card: &'a DeviceAssignment,
    blocks: Range<usize>,
    /// Those of earlier blocks, which are left out there.
    skipped_scalars: usize,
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

    /// Puts the full scalars on the card for as many blocks at a time as fit, and lets `evaluate`
    /// work on those. `on_card` holds `assignment`.
    fn for_each_page(
        &self,
        timeline: &Timeline,
        on_card: &mut DeviceAssignment,
        assignment: &Assignment,
        mut evaluate: impl FnMut(ReadyBlocks) -> Result<()>,
    ) -> Result<()> {
        assert_eq!(on_card.variables(), self.shape.variables());
        // A circuit that is all head goes as one empty block.
        let repeats = self.shape.repeats.max(1);
        on_card.complete(timeline, assignment)?;
        if on_card.is_whole() {
            return evaluate(ReadyBlocks {
                on_card,
                blocks: 0..repeats,
                skipped_scalars: 0,
            });
        }
        let mut first = 0;
        while first < repeats {
            let page_until = |end| self.page(on_card, first..end);
            let fits = |page: Page| page.head + page.body.len() <= on_card.capacity();
            let more = (first + 2..=repeats).take_while(|&end| fits(page_until(end)));
            let end = more.last().unwrap_or(first + 1);
            let page = page_until(end);
            let skipped_scalars = page.skipped();
            on_card.turn_to(timeline, assignment, page)?;
            evaluate(ReadyBlocks {
                on_card,
                blocks: first..end,
                skipped_scalars,
            })?;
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
}
