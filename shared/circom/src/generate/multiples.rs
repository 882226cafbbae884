//! Many multiples of a group's generator, from a table of its multiples by each digit.

use group::{Curve, Group};
use halo2curves::CurveExt;
use rayon::prelude::*;

use crate::curve::{Point, to_plain};

/// Points made affine with one shared inversion.
const BATCH: usize = 512;

/// For each byte of a scalar, the multiples by each of its values.
pub struct Multiples<P>(Vec<Vec<P>>);

impl<P: Point> Multiples<P> {
    pub fn new() -> Self {
        let row = |byte: usize| {
            let unit = (0..8 * byte).fold(P::CurveExt::generator(), |point, _| point.double());
            let multiples =
                std::iter::successors(Some(P::CurveExt::identity()), |sum| Some(*sum + unit));
            to_affine(&Vec::from_iter(multiples.take(256)))
        };
        Self((0..32).into_par_iter().map(row).collect())
    }

    pub fn of(&self, scalars: &[P::ScalarExt]) -> Vec<P> {
        let multiple = |scalar: &P::ScalarExt| {
            let mut sum = P::CurveExt::identity();
            for (row, byte) in self.0.iter().zip(to_plain(scalar)) {
                sum = sum.add_mixed_vartime(&row[usize::from(byte)]);
            }
            sum
        };
        let batch = |scalars: &[P::ScalarExt]| {
            to_affine::<P>(&Vec::from_iter(scalars.iter().map(multiple)))
        };
        scalars.par_chunks(BATCH).flat_map_iter(batch).collect()
    }

    pub fn encoded(&self, scalars: &[P::ScalarExt]) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(scalars.len() * P::BYTES);
        for point in self.of(scalars) {
            point.encode(&mut bytes);
        }
        bytes
    }
}

fn to_affine<P: Point>(points: &[P::CurveExt]) -> Vec<P> {
    let mut affine = vec![P::identity(); points.len()];
    P::CurveExt::batch_normalize(points, &mut affine);
    affine
}
