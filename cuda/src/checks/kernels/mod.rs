//! The steps of a proof, one at a time.

mod generated_points;
mod known_points;
mod msm;
mod ones;
mod quotient;
mod sort;
mod transforms;

use std::sync::Arc;

use proofyard_groth16::Assignment;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::support::{TINY, backend};
use crate::assignment::DeviceAssignment;
use crate::kernels::{Scalar, ScalarField};
use crate::memory::{Gpu, StagingBuffer};
use crate::timeline::Timeline;
use crate::tuning::Tuning;

const ROOM_FOR_PAIRS: usize = 256 << 10;

/// A card, and all that a check needs on it.
struct Rig {
    gpu: Arc<Gpu>,
    timeline: Timeline,
    staging: StagingBuffer,
    rng: ChaCha8Rng,
}

impl Rig {
    fn new(tuning: Tuning) -> Self {
        let gpu = backend(tuning).gpu(0).unwrap();
        let timeline = Timeline::new(&gpu).unwrap();
        timeline.start().unwrap();
        Self {
            staging: StagingBuffer::new(&gpu, 1 << 20).unwrap(),
            rng: ChaCha8Rng::seed_from_u64(7),
            timeline,
            gpu,
        }
    }

    fn each() -> [Self; 2] {
        [Tuning::default(), TINY].map(Self::new)
    }

    fn is_tiny(&self) -> bool {
        self.gpu.tuning().piece_bytes == TINY.piece_bytes
    }

    /// With room for `capacity` full scalars.
    fn upload(&self, assignment: &Assignment, capacity: usize) -> DeviceAssignment {
        let mut on_card =
            DeviceAssignment::new(&self.gpu, assignment.variables(), 0, capacity).unwrap();
        on_card.upload(assignment).unwrap();
        on_card
    }
}

fn montgomery(values: &[impl ScalarField]) -> Vec<Scalar> {
    values.iter().copied().map(Scalar::montgomery).collect()
}

/// Values at the edges of the field and of signed digits, among random ones.
fn awkward_scalar<S: ScalarField>(rng: &mut ChaCha8Rng) -> S {
    let power = S::from(2).pow_vartime([rng.gen_range(0..255)]);
    let edges = [S::ZERO, S::ONE, -S::ONE, power, power - S::ONE, -power];
    let edge = edges.get(rng.gen_range(0..12)).copied();
    edge.unwrap_or(S::random(rng))
}
