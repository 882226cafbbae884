//! Both factors of each row, in row order, as `factors.hpp` describes.

use proofyard_groth16::{Assignment, Result};

use super::{Matrices, ReadyBlocks};
use crate::assignment::DeviceAssignment;
use crate::driver::BLOCK_THREADS;
use crate::kernels::{FactorLongRows, FactorRows, FactorShortRows, Scalar, to_u32};
use crate::memory::DeviceSliceMut;
use crate::timeline::Timeline;

/// What to do with a row's factors a and b, and its places in their two vectors.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Factors {
    /// Each goes to its own vector.
    Write,
    /// Each multiplies the other's vector, and the sum goes to a's.
    Combine,
}

impl Matrices {
    /// Waits for the kernels. `on_card` holds `assignment`.
    pub fn factors(
        &self,
        timeline: &Timeline,
        on_card: &mut DeviceAssignment,
        assignment: &Assignment,
        factors: Factors,
        of_a: &mut DeviceSliceMut<Scalar>,
        of_b: &mut DeviceSliceMut<Scalar>,
    ) -> Result<()> {
        assert_eq!([of_a.len(), of_b.len()], [1 << self.shape.domain_bits(); 2]);
        let stream = timeline.stream();
        self.for_each_page(timeline, on_card, assignment, |ready| {
            let rows = self.factor_rows(&ready, factors);
            stream.scope(|scope| {
                let (index, scalars) = ready.on_card.arrays(scope);
                let long_rows = scope.read(&self.long_rows);
                let short = FactorShortRows {
                    r1cs: scope.read(&self.r1cs).pointer(),
                    index: index.pointer(),
                    scalars: scalars.pointer(),
                    rows,
                    of_a: of_a.pointer_mut(),
                    of_b: of_b.pointer_mut(),
                };
                let long = FactorLongRows {
                    r1cs: short.r1cs,
                    index: short.index,
                    scalars: short.scalars,
                    long_rows: long_rows.pointer(),
                    rows,
                    of_a: short.of_a,
                    of_b: short.of_b,
                };
                // SAFETY: the circuit is valid, so these rows name only the head's variables, the
                // inputs and their own blocks'. Those are on the card, and both vectors have a
                // place for each row.
                unsafe {
                    stream.launch(rows.lanes as usize * rows.lane_rows as usize, short)?;
                    stream.launch(long_rows.len() * ready.blocks.len(), long)?;
                }
                timeline.end("matrices")
            })
        })
    }

    fn factor_rows(&self, ready: &ReadyBlocks, factors: Factors) -> FactorRows {
        let rows = self.rows_of(&ready.blocks);
        let lane_rows = self.shape.block.rows.max(1).next_multiple_of(BLOCK_THREADS);
        FactorRows {
            first_row: to_u32(rows.start),
            end_row: to_u32(rows.end),
            first_repeat: to_u32(ready.blocks.start),
            repeats: to_u32(ready.blocks.len()),
            skipped_scalars: to_u32(ready.skipped_scalars),
            lanes: to_u32(rows.len().div_ceil(lane_rows)),
            lane_rows: to_u32(lane_rows),
            combines: factors == Factors::Combine,
        }
    }
}
