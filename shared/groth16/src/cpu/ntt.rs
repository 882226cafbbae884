//! The number-theoretic transforms (NTT) of [`crate::domain`].

use ff::Field;
use rayon::prelude::*;

/// Below this length a transform stays on one thread, and in its cache.
const SERIAL_LEN: usize = 1 << 12;

/// Coefficients to bit-reversed values, from block 0 (the domain) or 1 (the coset).
pub fn forward<F: Field>(values: &mut [F], block: usize, twiddles: &[F]) {
    if values.len() == 1 {
        return;
    }
    let (low, high) = values.split_at_mut(values.len() / 2);
    let twiddle = twiddles[block];
    butterflies(low, high, |low, high| {
        let product = *high * twiddle;
        *high = *low - product;
        *low += product;
    });
    descend(low, high, block, twiddles, forward);
}

/// Bit-reversed values to coefficients, times their number.
pub fn inverse<F: Field>(values: &mut [F], block: usize, twiddles: &[F]) {
    if values.len() == 1 {
        return;
    }
    let (low, high) = values.split_at_mut(values.len() / 2);
    descend(low, high, block, twiddles, inverse);
    // A twiddle's inverse is minus its mirror image among the blocks of its level.
    let twiddle = block
        .checked_ilog2()
        .map_or(twiddles[0], |level| -twiddles[block ^ ((1 << level) - 1)]);
    butterflies(low, high, |low, high| {
        let difference = *low - *high;
        *low += *high;
        *high = difference * twiddle;
    });
}

#[inline]
fn butterflies<F: Field>(low: &mut [F], high: &mut [F], butterfly: impl Fn(&mut F, &mut F) + Sync) {
    if low.len() < SERIAL_LEN {
        low.iter_mut()
            .zip(high)
            .for_each(|(low, high)| butterfly(low, high));
    } else {
        low.par_iter_mut()
            .zip(high)
            .with_min_len(SERIAL_LEN)
            .for_each(|(low, high)| butterfly(low, high));
    }
}

#[inline]
fn descend<F: Field>(
    low: &mut [F],
    high: &mut [F],
    block: usize,
    twiddles: &[F],
    transform: fn(&mut [F], usize, &[F]),
) {
    if low.len() < SERIAL_LEN {
        transform(low, 2 * block, twiddles);
        transform(high, 2 * block + 1, twiddles);
    } else {
        rayon::join(
            || transform(low, 2 * block, twiddles),
            || transform(high, 2 * block + 1, twiddles),
        );
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;
    use crate::Fr;
    use crate::domain::{bit_reverse, root_of_unity, twiddles};

    #[test]
    fn transforms_agree_with_evaluating_the_polynomial() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        for (bits, block) in [0, 1, 2, 5, 14]
            .into_iter()
            .flat_map(|bits| [(bits, 0), (bits, 1)])
        {
            let n = 1 << bits;
            let coefficients: Vec<Fr> = (0..n).map(|_| Fr::random(&mut rng)).collect();
            let mut values = coefficients.clone();
            let table = twiddles(bits, 0);
            forward(&mut values, block, &table);
            for point in (0..n).step_by(n / 32 + 1) {
                let x = root_of_unity(bits + 1).pow_vartime([(2 * point + block) as u64]);
                let plain = coefficients
                    .iter()
                    .rfold(Fr::ZERO, |sum, coefficient| sum * x + coefficient);
                assert_eq!(
                    values[bit_reverse(point, bits)],
                    plain,
                    "2^{bits}, block {block}, point {point}"
                );
            }
            inverse(&mut values, block, &table);
            assert!(
                values
                    .iter()
                    .zip(&coefficients)
                    .all(|(value, c)| *value == c * Fr::from(n as u64))
            );
        }
    }
}
