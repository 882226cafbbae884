//! Tests every point of a derived file against the parameter file, with no secret.
//!
//! For any p and w, with `b = Bw` and `c = Cw`, the right points satisfy
//!
//! ```text
//! Σ pⱼ·Uⱼ + Σ wᵢ·(L'ᵢ − Lᵢ) = Σ gᵢ·Hᵢ        g = (G(p + Dm·b + m·Db) − n·i·Gc) / n³
//! ```
//!
//! p and w are the powers of two random scalars, so wrong points pass with a chance below 2^−220.

use blstrs::G1Projective;
use ff::Field;
use group::Group;
use rand::rngs::OsRng;
use rayon::prelude::*;

use super::arithmetic::PointArithmetic;
use super::derivation::Derivation;
use super::file::DerivedFile;
use super::point_file::PointFile;
use super::rows::{Domain, Powers, differentiate, over_n};
use super::shift::is_shifted;
use crate::Fr;
use crate::circuit::Circuit;
use crate::cpu::ntt;
use crate::error::Result;

impl Derivation<'_> {
    /// `shift_derivative` is Dm.
    pub(super) fn is_right(
        &self,
        arithmetic: &dyn PointArithmetic,
        derived: &DerivedFile,
        domain: &Domain,
        shift_derivative: Vec<Fr>,
    ) -> Result<bool> {
        let shape = &self.circuit.shape;
        let p = Powers::new(Fr::random(OsRng), shape.rows());
        let w = Powers::new(Fr::random(OsRng), shape.variables());
        let g = weights_of_h(self.circuit, domain, shift_derivative, &p, &w);

        let sum = |points: &PointFile, weight: &(dyn Fn(usize) -> Fr + Sync)| {
            let mut total = G1Projective::identity();
            for first in points.stored.clone().step_by(self.tile()) {
                let indexes = first..points.stored.end.min(first + self.tile());
                let weights: Vec<_> = indexes.clone().into_par_iter().map(weight).collect();
                total += arithmetic.weighted_sum(&points.read(indexes)?, &weights)?;
            }
            Result::Ok(total)
        };
        let of_derived = sum(&derived.u, &|j| p.of(j))? + sum(&derived.l, &|i| w.of(i))?;
        let of_params = sum(&self.h, &|i| g[i])? + sum(&self.l, &|i| w.of(i))?;
        Ok(of_derived == of_params)
    }
}

/// g, in natural order.
fn weights_of_h(
    circuit: &Circuit,
    domain: &Domain,
    shift_derivative: Vec<Fr>,
    p: &Powers,
    w: &Powers,
) -> Vec<Fr> {
    let product = |matrix| {
        domain.tabulate(|row| {
            if row >= circuit.shape.constraints() {
                return Fr::ZERO;
            }
            let terms = circuit.terms(matrix, row);
            let term = |(at, index)| w.of(at) * circuit.coefficients[index as usize];
            terms.map(term).sum()
        })
    };

    let mut g = shift_derivative;
    let mut b = product(Circuit::B);
    g.par_iter_mut().zip(&b).for_each(|(g, b)| *g *= b);
    differentiate(&mut b, &domain.twiddles);
    let places = g.par_iter_mut().zip(b).enumerate();
    places.for_each(|(place, (g, derivative))| {
        let row = domain.reversed(place);
        if row < circuit.shape.rows() {
            *g += p.of(row);
        }
        if is_shifted(circuit, row) {
            *g += derivative;
        }
    });
    ntt::inverse(&mut g, 0, &domain.twiddles);

    let mut c = product(Circuit::C);
    ntt::inverse(&mut c, 0, &domain.twiddles);
    let factor = over_n(domain.bits, 3);
    let places = g.par_iter_mut().zip(c).enumerate();
    places.for_each(|(i, (g, c))| *g = (*g - c * Fr::from((i * domain.size()) as u64)) * factor);
    g
}
