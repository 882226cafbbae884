//! The QAP's evaluation domain, and the conventions of the number-theoretic transforms (NTT) on it.
//!
//! A transform splits a polynomial modulo `x^2m − t²` into its remainders modulo `x^m − t` and
//! `x^m + t`. Numbering those blocks as a binary tree, block `k` splits into `2k` and `2k + 1` by
//! `t = twiddle(k)`. Starting at block 0 (`x^n − 1`) gives the values on the domain, in
//! bit-reversed order; starting at block 1 (`x^n + 1`) gives the values on a coset, with no scaling
//! pass.
//!
//! Write `a·b = low + xⁿ·high`. The quotient h is `high`, and the two remainders of `a·b` are
//! `low + high` and `low − high`. So h is half their difference: six transforms, and no use of the
//! C matrix.

use ff::{Field, PrimeField};
use rayon::prelude::*;

use crate::Fr;

/// The generator of the domain of `2^bits` points, as bellperson picks it.
pub fn root_of_unity(bits: u32) -> Fr {
    (bits..Fr::S).fold(Fr::ROOT_OF_UNITY, |root, _| root.square())
}

/// `twiddle(i << shift)` for each `i` below `2^bits`. A twiddle is the product of one root for each
/// bit of its number.
pub fn twiddles(bits: u32, shift: u32) -> Vec<Fr> {
    twiddles_from(bits, shift, root_of_unity)
}

/// The same in any field, and for any choice of roots.
pub fn twiddles_from<F: Field>(bits: u32, shift: u32, root_of_unity: fn(u32) -> F) -> Vec<F> {
    let mut table = vec![F::ONE; 1 << bits];
    for bit in 0..bits {
        let root = root_of_unity(bit + shift + 2);
        let (known, next) = table.split_at_mut(1 << bit);
        next.par_iter_mut()
            .zip(&*known)
            .for_each(|(next, known)| *next = *known * root);
    }
    table
}

/// What turns the difference of the two unscaled remainders into h.
///
/// Inverse transforms leave a factor n each. The remainder on the domain went through one of them,
/// and the one on the coset through three, so `h = first · domain − second · coset`.
pub fn quotient_factors(bits: u32) -> [Fr; 2] {
    let over_n = Fr::TWO_INV.pow_vartime([u64::from(bits)]);
    [Fr::TWO_INV * over_n, Fr::TWO_INV * over_n.cube()]
}

/// The lowest `bits` bits of `index`, in reverse order.
pub fn bit_reverse(index: usize, bits: u32) -> usize {
    index
        .reverse_bits()
        .checked_shr(usize::BITS - bits)
        .unwrap_or(0)
}
