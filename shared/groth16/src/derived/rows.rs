//! Vectors of scalars that have a value for each row of the domain.

use ff::{Field, PrimeField};
use rayon::prelude::*;

use super::shift::is_shifted;
use crate::Fr;
use crate::circuit::Circuit;
use crate::cpu::ntt;
use crate::domain::{bit_reverse, twiddles};

/// Applies D to values in bit-reversed order.
pub fn differentiate(values: &mut [Fr], twiddles: &[Fr]) {
    ntt::inverse(values, 0, twiddles);
    let coefficients = values.par_iter_mut().enumerate();
    coefficients.for_each(|(power, value)| *value *= Fr::from(power as u64));
    ntt::forward(values, 0, twiddles);
}

/// `1 / n^power`, for a domain of `2^bits` rows.
pub fn over_n(bits: u32, power: u32) -> Fr {
    Fr::TWO_INV.pow_vartime([u64::from(bits * power)])
}

/// A circuit's domain. Its vectors are in bit-reversed order.
pub struct Domain {
    pub bits: u32,
    pub twiddles: Vec<Fr>,
}

impl Domain {
    pub fn of(circuit: &Circuit) -> Self {
        let bits = circuit.shape.domain_bits();
        Self {
            bits,
            twiddles: twiddles(bits - 1, 0),
        }
    }

    pub fn size(&self) -> usize {
        1 << self.bits
    }

    /// A row's place in a vector, or a place's row.
    pub fn reversed(&self, index: usize) -> usize {
        bit_reverse(index, self.bits)
    }

    pub fn tabulate(&self, value_in_row: impl Fn(usize) -> Fr + Sync) -> Vec<Fr> {
        let places = (0..self.size()).into_par_iter();
        places.map(|at| value_in_row(self.reversed(at))).collect()
    }

    /// Dm.
    pub fn shift_derivative(&self, circuit: &Circuit) -> Vec<Fr> {
        let shifts = [Fr::ZERO, Fr::ONE];
        let mut values = self.tabulate(|row| shifts[usize::from(is_shifted(circuit, row))]);
        differentiate(&mut values, &self.twiddles);
        values
    }
}

/// Any power of one scalar for a single multiplication, so that a vector of them needs no memory.
pub struct Powers {
    low: Vec<Fr>,
    high: Vec<Fr>,
}

impl Powers {
    /// For the exponents below `count`.
    pub fn new(base: Fr, count: usize) -> Self {
        let len = count.isqrt() + 1;
        let table = |step: Fr| {
            let powers = std::iter::successors(Some(Fr::ONE), |power| Some(power * step));
            powers.take(len).collect()
        };
        Self {
            low: table(base),
            high: table(base.pow_vartime([len as u64])),
        }
    }

    pub fn of(&self, exponent: usize) -> Fr {
        let len = self.low.len();
        self.low[exponent % len] * self.high[exponent / len]
    }
}
