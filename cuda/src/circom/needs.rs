//! How much of a card a circom key takes: arithmetic only.

use proofyard_circom::Curve;
use proofyard_circom::zkey::{Key, Shape};
use proofyard_groth16::{Error, Result, Term};

use super::turn::QUERIES;
use crate::assignment::{DeviceAssignment, WORD_VARIABLES};
use crate::kernels::{DensityWord, Group, R1cs, Scalar};
use crate::key::{Budget, RESULT_BYTES};
use crate::memory::aligned;
use crate::msm::{MsmPlan, query_scratch_bytes};
use crate::ntt::Ntt;
use crate::tuning::Tuning;

/// The arena never shrinks, so it grows for speed alone only to this part of what is free.
const AMPLE_SHARE: usize = 8;

/// In bytes. They come from the key's header, and so are upper bounds.
pub struct Needs {
    key: usize,
    slot: usize,
    pub least_arena: usize,
    /// With room for batch-affine addition, on a card that does it.
    ample_arena: usize,
}

/// What a key is given.
pub struct Allotment {
    pub slots: usize,
    pub arena_bytes: usize,
    /// All that it takes of the budget.
    pub bytes: usize,
}

impl Needs {
    pub fn of<C: Curve>(key: &Key<C>, tuning: &Tuning) -> Self {
        let Shape { wires, rows, .. } = key.shape;
        let densities = 3 * wires.div_ceil(WORD_VARIABLES) * size_of::<DensityWord>();
        // Every coefficient may differ, and every row be long.
        let terms = (key.term_count() + 2) * (size_of::<Term>() + size_of::<Scalar>());
        let matrices = terms + 3 * (rows + 1) * size_of::<u32>() + size_of::<R1cs>();
        let twiddles = Ntt::device_bytes(rows.ilog2(), tuning.twiddle_bits, tuning);

        // The quotient stays in one vector while its MSM takes the other's place.
        let vector = aligned(rows * size_of::<Scalar>());
        let of_h = MsmPlan::scratch_bytes(rows, Group::G1, 0, tuning);
        let of_wires = query_scratch_bytes(wires, wires, Group::G2, tuning);
        let least_arena = of_wires.max(vector + vector.max(of_h));
        let ample_h = MsmPlan::ample_bytes(rows, Group::G1, tuning);
        Self {
            key: key.point_bytes() as usize + densities + matrices + twiddles,
            slot: DeviceAssignment::device_bytes(wires, 0, wires) + QUERIES * RESULT_BYTES,
            least_arena,
            ample_arena: least_arena.max(vector + ample_h),
        }
    }

    /// It gives up speed before slots, and refuses if one slot is too many.
    pub fn within(&self, budget: &Budget) -> Result<Allotment> {
        let free = budget.free as usize;
        let allot = |slots, arena_bytes: usize| Allotment {
            slots,
            arena_bytes,
            bytes: self.key + slots * self.slot + arena_bytes.saturating_sub(budget.arena_bytes),
        };
        let ample = (free / AMPLE_SHARE).clamp(self.least_arena, self.ample_arena);
        let lean = (1..=budget.slots)
            .rev()
            .map(|slots| allot(slots, self.least_arena));
        let mut choices = [allot(budget.slots, ample)].into_iter().chain(lean);
        choices
            .find(|choice| choice.bytes <= free)
            .ok_or(Error::OutOfMemory {
                kind: "device",
                needed: allot(1, self.least_arena).bytes as u64,
                available: budget.free,
            })
    }
}
