//! One interface to blst's bulk operations on G1 and G2.

use blst::MultiPoint;
use blstrs::{G1Affine, G1Projective, G2Affine, G2Projective};
use group::Group;
use group::prime::PrimeCurveAffine;

use crate::Fr;
use crate::scalar::ScalarBytes;

/// G1 or G2, as blstrs' projective type.
pub trait Curve: Group<Scalar = Fr> {
    /// An affine point, as blst takes them in bulk.
    type Point: Copy + Default + Send + Sync;
    const ENCODED_BYTES: usize;

    /// Refuses points off the curve, and the identity, which no parameter may be.
    fn decode(bytes: &[u8]) -> Option<Self::Point>;
    fn encode(point: &Self::Point, out: &mut [u8]);
    /// Makes them affine, with one shared inversion.
    fn normalize(points: &[Self]) -> Vec<Self::Point>;
    fn add_point(&mut self, point: &Self::Point);
    fn plain_sum(points: &[Self::Point]) -> Self;
    /// An MSM, by Pippenger's method.
    fn weighted_sum(points: &[Self::Point], scalars: &[ScalarBytes]) -> Self;
}

macro_rules! implement_curve {
    ($projective:ty, $affine:ty, $point:ty, $batch:ty, $bytes:expr) => {
        impl Curve for $projective {
            type Point = $point;
            const ENCODED_BYTES: usize = $bytes;

            fn decode(bytes: &[u8]) -> Option<$point> {
                let compressed = bytes[0] & 0x80 != 0;
                let point =
                    <$affine>::from_uncompressed_unchecked(bytes.try_into().ok()?).into_option()?;
                (!compressed && !bool::from(point.is_identity())).then(|| *point.as_ref())
            }

            fn encode(point: &$point, out: &mut [u8]) {
                out.copy_from_slice(&wrap(<$affine>::identity(), *point).to_uncompressed());
            }

            fn normalize(points: &[Self]) -> Vec<$point> {
                let raw: Vec<_> = points.iter().map(|point| *point.as_ref()).collect();
                if raw.is_empty() {
                    Vec::new()
                } else {
                    <$batch>::from(&raw).as_slice().to_vec()
                }
            }

            fn add_point(&mut self, point: &$point) {
                *self += wrap(<$affine>::identity(), *point);
            }

            fn plain_sum(points: &[$point]) -> Self {
                if points.is_empty() {
                    Self::identity()
                } else {
                    wrap(Self::identity(), points.add())
                }
            }

            fn weighted_sum(points: &[$point], scalars: &[ScalarBytes]) -> Self {
                match points {
                    [] => Self::identity(),
                    _ => wrap(Self::identity(), points.mult(scalars.as_flattened(), 255)),
                }
            }
        }
    };
}

implement_curve!(
    G1Projective,
    G1Affine,
    blst::blst_p1_affine,
    blst::p1_affines,
    96
);
implement_curve!(
    G2Projective,
    G2Affine,
    blst::blst_p2_affine,
    blst::p2_affines,
    192
);

pub(super) fn wrap<Raw, Wrapper: AsMut<Raw>>(mut wrapper: Wrapper, raw: Raw) -> Wrapper {
    *wrapper.as_mut() = raw;
    wrapper
}
