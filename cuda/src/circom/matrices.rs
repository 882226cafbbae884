//! A circom key's A and B on the card. To the kernels it is a circuit that is all head, and whose
//! rows for the inputs are ordinary ones.

use std::collections::HashMap;

use bytemuck::{Zeroable, cast};
use ff::Field;
use proofyard_circom::CurveName;
use proofyard_circom::curve::to_plain;
use proofyard_circom::zkey::{Key, Shape};
use proofyard_groth16::{Matrix, Result, Term, host_memory};

use crate::assignment::DeviceAssignment;
use crate::kernels::{EvaluateLongRows, EvaluateShortRows, OnCard, R1cs, Rows, Scalar, to_u32};
use crate::matrices::{DeviceMatrix, Wanted, long_rows};
use crate::memory::{DeviceBuffer, DeviceSliceMut, In, StagingBuffer};
use crate::timeline::Timeline;

/// The matrices in compressed rows, on the host. Each term lies within the key's shape.
pub struct SortedTerms {
    curve: CurveName,
    shape: Shape,
    matrices: [Matrix; 2],
    /// The distinct ones, from 1 and -1 on, in Montgomery form.
    coefficients: Vec<Scalar>,
}

impl SortedTerms {
    pub fn read<C: OnCard>(key: &Key<C>) -> Result<Self> {
        let term_bytes = size_of::<(u32, Term)>() + size_of::<Term>();
        host_memory::check((key.term_count() * term_bytes) as u64)?;
        let mut coefficients = Vec::from([C::Scalar::ONE, -C::Scalar::ONE].map(Scalar::montgomery));
        let mut indexes: HashMap<Scalar, u32> = coefficients.iter().copied().zip(0..).collect();
        let mut entries = [Vec::new(), Vec::new()];
        for terms in key.terms() {
            for term in terms? {
                // It is scaled by Montgomery's factor, so its plain value is that form.
                let value = cast(to_plain(&term.scaled_coefficient));
                let coefficient = *indexes.entry(value).or_insert_with(|| {
                    coefficients.push(value);
                    to_u32(coefficients.len() - 1)
                });
                let variable = to_u32(term.wire);
                entries[term.matrix].push((
                    to_u32(term.row),
                    Term {
                        variable,
                        coefficient,
                    },
                ));
            }
        }
        Ok(Self {
            curve: C::NAME,
            shape: key.shape,
            matrices: entries.map(|entries| compress(entries, key.shape.rows)),
            coefficients,
        })
    }
}

/// Each entry is a term with its row.
fn compress(mut entries: Vec<(u32, Term)>, rows: usize) -> Matrix {
    entries.sort_unstable_by_key(|(row, _)| *row);
    let mut starts = vec![0; rows + 1];
    for (row, _) in &entries {
        starts[*row as usize + 1] += 1;
    }
    for row in 0..rows {
        starts[row + 1] += starts[row];
    }
    let terms = entries.into_iter().map(|(_, term)| term).collect();
    Matrix { starts, terms }
}

/// The same on the card.
pub struct Matrices {
    curve: CurveName,
    shape: Shape,
    r1cs: DeviceBuffer<R1cs>,
    long_rows: DeviceBuffer<u32>,
    /// `r1cs` points to these.
    _matrices: [DeviceMatrix; 2],
    _coefficients: DeviceBuffer<Scalar>,
}

impl Matrices {
    pub fn new(staging: &mut StagingBuffer, terms: &SortedTerms) -> Result<Self> {
        let tuning = *staging.gpu().tuning();
        let Shape { wires, rows, .. } = terms.shape;
        let [a, b] = &terms.matrices;
        let long_rows = staging.upload_new(&long_rows(a, b, &tuning))?;
        let matrices = [
            DeviceMatrix::new(staging, a)?,
            DeviceMatrix::new(staging, b)?,
        ];
        let coefficients = staging.upload_new(&terms.coefficients)?;
        let r1cs = R1cs {
            matrices: matrices.each_ref().map(DeviceMatrix::pointers),
            coefficients: coefficients.pointer(),
            head_rows: to_u32(rows),
            constraints: to_u32(rows),
            first_block_aux: to_u32(wires),
            domain_bits: rows.ilog2(),
            short_terms: tuning.short_terms,
            ..R1cs::zeroed()
        };
        Ok(Self {
            curve: terms.curve,
            shape: terms.shape,
            r1cs: staging.upload_new(&[r1cs])?,
            long_rows,
            _matrices: matrices,
            _coefficients: coefficients,
        })
    }

    /// Fills `out` with each row's value, in bit-reversed order, and waits for it.
    pub fn evaluate(
        &self,
        timeline: &Timeline,
        witness: &DeviceAssignment,
        wanted: Wanted,
        out: &mut DeviceSliceMut<Scalar>,
    ) -> Result<()> {
        assert!(witness.variables() == self.shape.wires && witness.is_whole());
        assert_eq!(out.len(), self.shape.rows);
        let stream = timeline.stream();
        let rows = Rows {
            wanted: wanted as u32,
            first_row: 0,
            step_bits: 0,
            run_bits: stream.gpu().tuning().row_run_bits.min(out.len().ilog2()),
            first_repeat: 0,
            repeats: 1,
            skipped_scalars: 0,
            adds: false,
            multiplies: false,
        };
        stream.scope(|scope| {
            let (index, scalars) = witness.arrays(scope);
            let long_rows = scope.read(&self.long_rows);
            let short = EvaluateShortRows {
                r1cs: scope.read(&self.r1cs).pointer(),
                index: index.pointer(),
                scalars: scalars.pointer(),
                rows,
                kept: Scalar::zeroed(),
                factors: In::NULL,
                out: out.pointer_mut(),
            };
            let long = EvaluateLongRows {
                r1cs: short.r1cs,
                index: short.index,
                scalars: short.scalars,
                long_rows: long_rows.pointer(),
                rows,
                kept: short.kept,
                factors: In::NULL,
                out: short.out,
            };
            // SAFETY: every term names one of the key's wires and of these coefficients. All of a
            // witness for that many wires is on the card, and `out` has a place for each row.
            unsafe {
                stream.launch_on(self.curve, out.len(), short)?;
                stream.launch_on(self.curve, long_rows.len(), long)?;
            }
            timeline.end("matrices")
        })
    }
}
