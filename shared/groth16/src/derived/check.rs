//! Tests every point of a derived file against the parameter file, with no secret.
//!
//! For any p and w, with `b = Bw` and `c = Cw`, the right points satisfy
//!
//! ```text
//! Σ pⱼ·Uⱼ + Σ wᵢ·(L'ᵢ − Lᵢ) = Σ gᵢ·Hᵢ        g = (G(p + Dm·b + m·Db) − n·i·Gc) / n³
//! ```
//!
//! p and w are the powers of two random scalars, so wrong points pass with a chance below 2^−220.

use std::sync::Mutex;

use blstrs::G1Projective;
use ff::Field;
use group::Group;
use rand::rngs::OsRng;
use rayon::prelude::*;

use super::arithmetic::PointArithmetic;
use super::derivation::{Derivation, TILES_IN_FLIGHT};
use super::file::DerivedFile;
use super::point_file::PointFile;
use super::rows::{Domain, Powers, differentiate, over_n};
use super::shift::is_shifted;
use super::tasks::run_tasks;
use crate::Fr;
use crate::circuit::Circuit;
use crate::cpu::ntt;
use crate::error::Result;

/// The scalars of one such equation.
pub struct Relation {
    p: Powers,
    w: Powers,
    g: Vec<Fr>,
}

impl Relation {
    pub fn random(circuit: &Circuit, domain: &Domain) -> Self {
        let p = Powers::new(Fr::random(OsRng), circuit.shape.rows());
        let w = Powers::new(Fr::random(OsRng), circuit.shape.variables());
        let g = weights_of_h(circuit, domain, &p, &w);
        Self { p, w, g }
    }
}

impl Derivation<'_> {
    pub(super) fn is_right(
        &self,
        arithmetic: &dyn PointArithmetic,
        derived: &DerivedFile,
        Relation { p, w, g }: &Relation,
    ) -> Result<bool> {
        let sum = |points: &PointFile, weight: &(dyn Fn(usize) -> Fr + Sync)| {
            let total = Mutex::new(G1Projective::identity());
            let tiles = points.stored.len().div_ceil(self.tile());
            run_tasks(tiles, TILES_IN_FLIGHT, |tile| {
                let first = points.stored.start + tile * self.tile();
                let indexes = first..points.stored.end.min(first + self.tile());
                let weights: Vec<_> = indexes.clone().into_par_iter().map(weight).collect();
                let of_tile = arithmetic.weighted_sum(&points.read(indexes)?, &weights)?;
                *total.lock().expect("no task has panicked") += of_tile;
                Ok(())
            })?;
            Result::Ok(total.into_inner().expect("no task has panicked"))
        };
        let of_derived = sum(&derived.u, &|j| p.of(j))? + sum(&derived.l, &|i| w.of(i))?;
        let of_params = sum(&self.h, &|i| g[i])? + sum(&self.l, &|i| w.of(i))?;
        Ok(of_derived == of_params)
    }
}

/// g, in natural order.
fn weights_of_h(circuit: &Circuit, domain: &Domain, p: &Powers, w: &Powers) -> Vec<Fr> {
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

    let mut g = domain.shift_derivative(circuit);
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
