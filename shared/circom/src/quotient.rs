//! The scalars for a key's H points.
//!
//! With g a root of unity of order 2n, row j belongs to g^2j. The scalars are the values of
//! `a·b − c` at the odd powers of g. The key's points do the division by `xⁿ − 1`.

use ff::PrimeField;
use proofyard_groth16::cpu::ntt;
use proofyard_groth16::domain::{bit_reverse, twiddles_from};
use rayon::prelude::*;

use crate::curve::{Curve, Element, Plain, root_of_unity, to_plain};
use crate::error::Result;
use crate::witness::Witness;
use crate::zkey::{Key, Term};

/// Each row's value in A and in B, in the bit-reversed order that the transforms take.
pub struct Rows<F> {
    bits: u32,
    values: [Vec<F>; 2],
}

impl<F: PrimeField + Element> Rows<F> {
    pub fn evaluate<C: Curve<Scalar = F>>(key: &Key<C>, witness: &Witness) -> Result<Self> {
        let bits = key.shape.rows.ilog2();
        let mut values = [(); 2].map(|()| vec![F::ZERO; key.shape.rows]);
        // A plain value that is taken for Montgomery's form cancels the coefficient's scale.
        let product = |term: &Term<F>| {
            let value = F::from_montgomery(&witness.values()[term.wire]);
            term.scaled_coefficient * value.expect("it is below the prime")
        };
        for terms in key.terms() {
            let terms = terms?;
            let products: Vec<F> = terms.par_iter().map(product).collect();
            for (term, product) in terms.iter().zip(products) {
                values[term.matrix][bit_reverse(term.row, bits)] += product;
            }
        }
        Ok(Self { bits, values })
    }

    pub fn at(&self, row: usize) -> [F; 2] {
        let place = bit_reverse(row, self.bits);
        self.values.each_ref().map(|values| values[place])
    }

    pub fn into_quotient(self) -> Vec<Plain> {
        let Self { bits, values } = self;
        let [mut a, mut b] = values;
        // A key has no C. For a witness that satisfies the circuit, this is the same.
        let mut c: Vec<F> = a.par_iter().zip(&b).map(|(a, b)| *a * b).collect();

        let twiddles = twiddles_from(bits, 0, root_of_unity::<F>);
        [&mut a, &mut b, &mut c].into_par_iter().for_each(|values| {
            ntt::inverse(values, 0, &twiddles);
            ntt::forward(values, 1, &twiddles);
        });

        // Each inverse transform left a factor n.
        let over_n = F::TWO_INV.pow_vartime([u64::from(bits)]);
        let scalar = |index: usize| {
            let place = bit_reverse(index, bits);
            to_plain(&((a[place] * b[place] * over_n - c[place]) * over_n))
        };
        (0..a.len()).into_par_iter().map(scalar).collect()
    }
}
