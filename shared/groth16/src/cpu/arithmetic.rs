//! Plain arithmetic on many points, which is the reference for the kernels that derive parameters.

use blstrs::{G1Affine, G1Projective};
use ff::Field;
use group::Group;
use group::prime::PrimeCurveAffine;
use rayon::iter::repeat_n;
use rayon::prelude::*;

use super::curve::{Curve, wrap};
use super::msm;
use crate::Fr;
use crate::derived::PointArithmetic;
use crate::domain::twiddles;
use crate::error::Result;

/// So many points share one inversion.
const BATCH: usize = 512;

/// On the host's cores. It takes days for a circuit of 2^27 rows.
pub struct Arithmetic;

/// As [`Curve::normalize`], but any point may be the identity.
pub fn to_affine(points: &[G1Projective]) -> Vec<G1Affine> {
    let normalize = |(batch, out): (&[G1Projective], &mut [G1Affine])| {
        let is_finite = |point: &G1Projective| !bool::from(point.is_identity());
        let finite: Vec<_> = batch.iter().copied().filter(is_finite).collect();
        let finite_places = out
            .iter_mut()
            .zip(batch)
            .filter(|(_, point)| is_finite(point));
        for ((place, _), normalized) in finite_places.zip(G1Projective::normalize(&finite)) {
            *place = wrap(G1Affine::identity(), normalized);
        }
    };
    let mut affine = identities(points.len());
    let batches = points.par_chunks(BATCH).zip(affine.par_chunks_mut(BATCH));
    batches.for_each(normalize);
    affine
}

/// Filling a gigabyte of new memory would take one thread most of a second.
pub fn identities(count: usize) -> Vec<G1Affine> {
    repeat_n(G1Affine::identity(), count).collect()
}

fn times(point: G1Projective, scalar: Fr) -> G1Projective {
    if scalar == Fr::ONE {
        point
    } else if scalar == Fr::ZERO {
        G1Projective::identity()
    } else {
        point * scalar
    }
}

fn forward(points: &mut [G1Projective], block: usize, twiddles: &[Fr]) {
    if points.len() == 1 {
        return;
    }
    let (lower, upper) = points.split_at_mut(points.len() / 2);
    for (lower, upper) in lower.iter_mut().zip(upper.iter_mut()) {
        let product = times(*upper, twiddles[block]);
        *upper = *lower - product;
        *lower += product;
    }
    forward(lower, 2 * block, twiddles);
    forward(upper, 2 * block + 1, twiddles);
}

impl PointArithmetic for Arithmetic {
    fn multiply(&self, points: &mut [G1Affine], scalars: &[Fr]) -> Result<()> {
        let terms = points.par_iter().zip_eq(scalars);
        let products: Vec<_> = terms
            .map(|(point, &scalar)| times(point.into(), scalar))
            .collect();
        points.copy_from_slice(&to_affine(&products));
        Ok(())
    }

    fn transform(&self, points: &mut [G1Affine], len: usize) -> Result<()> {
        let twiddles = twiddles(len.ilog2(), 0);
        points.par_chunks_mut(len).for_each(|run| {
            let mut values: Vec<_> = run.iter().map(G1Projective::from).collect();
            forward(&mut values, 0, &twiddles);
            run.copy_from_slice(&to_affine(&values));
        });
        Ok(())
    }

    fn weighted_sum(&self, points: &[G1Affine], scalars: &[Fr]) -> Result<G1Projective> {
        let (points, scalars): (Vec<_>, Vec<_>) = points
            .iter()
            .zip(scalars)
            .filter(|(point, _)| !bool::from(point.is_identity()))
            .map(|(point, scalar)| (*point.as_ref(), scalar.to_bytes_le()))
            .unzip();
        Ok(msm::dense(&points, &scalars))
    }
}
