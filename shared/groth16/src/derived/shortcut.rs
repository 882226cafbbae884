//! Writes the same derived file from the secrets of generated parameters, for tests and benchmarks.
//! It transforms the points' logarithms, which is a thousand times less work.

use std::ops::Range;

use blstrs::G1Projective;
use ff::Field;
use rayon::prelude::*;

use super::columns::{Weights, sum_columns};
use super::derivation::Derivation;
use super::file::DerivedFile;
use super::point_file::decode;
use super::rows::{Domain, Powers, differentiate, over_n};
use super::shift::is_shifted;
use crate::Fr;
use crate::cpu::ntt;
use crate::error::Result;
use crate::point_maker::PointMaker;
use crate::query::G1_BYTES;
use crate::setup::Trapdoor;

const POINTS_PER_TASK: usize = 1 << 18;

impl Derivation<'_> {
    /// As [`Self::run`], for parameters that were made from `trapdoor`.
    pub fn run_with_trapdoor(
        &self,
        trapdoor: Trapdoor,
        maker: &dyn PointMaker,
    ) -> Result<DerivedFile> {
        let _lock = self.open_journal()?;
        let derived = self.open_unfinished()?;
        let logarithms = Logarithms::new(self, &derived, trapdoor, maker);
        let rows = self.circuit.shape.rows();
        let tasks = (0..rows).into_par_iter().step_by(POINTS_PER_TASK);
        tasks.try_for_each(|first| {
            let rows = first..rows.min(first + POINTS_PER_TASK);
            let u: Vec<_> = rows
                .map(|row| logarithms.u[logarithms.place(row)])
                .collect();
            derived
                .u
                .write_encoded(first, make(maker, &u)?.as_flattened())
        })?;
        sum_columns(self.circuit, &logarithms)?;
        self.finish(derived)
    }
}

fn make(maker: &dyn PointMaker, logarithms: &[Fr]) -> Result<Vec<[u8; G1_BYTES]>> {
    let mut encoded = vec![[0; G1_BYTES]; logarithms.len()];
    maker.g1(logarithms, encoded.as_flattened_mut())?;
    Ok(encoded)
}

/// Those of U, `Dm·U + T` and V. G's value in row j is F's in row −j, so they lie mirrored.
struct Logarithms<'a> {
    derivation: &'a Derivation<'a>,
    derived: &'a DerivedFile,
    maker: &'a dyn PointMaker,
    domain: Domain,
    u: Vec<Fr>,
    y: Vec<Fr>,
    v: Vec<Fr>,
}

impl<'a> Logarithms<'a> {
    fn new(
        derivation: &'a Derivation,
        derived: &'a DerivedFile,
        trapdoor: Trapdoor,
        maker: &'a dyn PointMaker,
    ) -> Self {
        let circuit = derivation.circuit;
        let domain = Domain::of(circuit);
        let n = domain.size();
        let tau = Powers::new(trapdoor.tau, n);
        let vanishing = tau.of(n - 1) * trapdoor.tau - Fr::ONE;
        let first_of_h = vanishing * trapdoor.delta.invert().expect("not zero");
        let transform_h = |factor: Fr, weight: fn(usize) -> Fr| {
            let factor = factor * first_of_h;
            let term = |i| tau.of(i) * factor * weight(i);
            let mut values: Vec<_> = (0..n).into_par_iter().map(term).collect();
            values[n - 1] = Fr::ZERO;
            ntt::forward(&mut values, 0, &domain.twiddles);
            values
        };
        let u = transform_h(over_n(domain.bits, 3), |_| Fr::ONE);
        let v = transform_h(-over_n(domain.bits, 2), |i| Fr::from(i as u64));

        // T mirrored is D of m·U mirrored.
        let row_at = |place| (n - domain.reversed(place)) % n;
        let shifted = |(place, &u)| {
            if is_shifted(circuit, row_at(place)) {
                u
            } else {
                Fr::ZERO
            }
        };
        let mut y: Vec<_> = u.par_iter().enumerate().map(shifted).collect();
        differentiate(&mut y, &domain.twiddles);
        let shift_derivative = domain.shift_derivative(circuit);
        y.par_iter_mut().enumerate().for_each(|(place, y)| {
            *y += u[place] * shift_derivative[domain.reversed(row_at(place))];
        });
        Self {
            derivation,
            derived,
            maker,
            domain,
            u,
            y,
            v,
        }
    }

    fn place(&self, row: usize) -> usize {
        let n = self.domain.size();
        self.domain.reversed((n - row) % n)
    }
}

impl Weights for Logarithms<'_> {
    type Value = Fr;
    type Total = Fr;

    fn in_rows(&self, rows: Range<usize>) -> Result<Vec<Fr>> {
        let places = rows.into_par_iter().map(|row| self.place(row));
        let y = places.clone().map(|place| self.y[place]);
        Ok(y.chain(places.map(|place| self.v[place])).collect())
    }

    fn multiply(&self, values: &mut [Fr], scalars: &[Fr]) -> Result<()> {
        let pairs = values.par_iter_mut().zip(scalars);
        pairs.for_each(|(value, scalar)| *value *= scalar);
        Ok(())
    }

    fn take(&self, first: usize, totals: Vec<Fr>) -> Result<()> {
        let tasks = totals.par_chunks(POINTS_PER_TASK).enumerate();
        tasks.try_for_each(|(nth, totals)| {
            let to_point = |bytes| G1Projective::from(decode(bytes).expect("it was just made"));
            let encoded = make(self.maker, totals)?;
            let changes = encoded.par_iter().map(to_point).collect();
            self.derivation
                .write_l(self.derived, first + nth * POINTS_PER_TASK, changes)
        })
    }
}
