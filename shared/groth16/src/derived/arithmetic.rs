//! The part of a derivation that a backend does.

use blstrs::{G1Affine, G1Projective};

use crate::Fr;
use crate::error::Result;

/// Works on many points of G1 at once. Any of them may be the identity.
pub trait PointArithmetic: Send + Sync {
    /// Multiplies each point by the scalar in the same place.
    fn multiply(&self, points: &mut [G1Affine], scalars: &[Fr]) -> Result<()>;

    /// Takes each run of `len` points from coefficients to values in bit-reversed order, as
    /// [`crate::cpu::ntt::forward`] does from block 0. `len` is a power of two within one tile.
    fn transform(&self, points: &mut [G1Affine], len: usize) -> Result<()>;

    /// An MSM.
    fn weighted_sum(&self, points: &[G1Affine], scalars: &[Fr]) -> Result<G1Projective>;
}
