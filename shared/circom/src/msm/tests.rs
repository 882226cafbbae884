use ff::Field;
use group::Curve;
use halo2curves::{bls12381, bn256};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;
use crate::curve::{from_plain, to_plain};

/// The points are known multiples of the generator, so the sum can be worked out among the scalars.
/// They are few, so that equal and opposite ones meet in every bucket.
fn agrees_with_the_sum_of_scalars<P: Point>() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let logarithms = [0, 1, 2, 3, 77].map(P::ScalarExt::from);
    let known: Vec<_> = logarithms
        .into_iter()
        .flat_map(|logarithm| [logarithm, -logarithm])
        .map(|logarithm| (logarithm, (P::generator() * logarithm).to_affine()))
        .collect();

    for count in [0, 1, 2, 3, 50, 5 * GATHERED] {
        let mut expected = P::ScalarExt::ZERO;
        let mut points = Vec::new();
        let mut scalars = Vec::new();
        for _ in 0..count {
            let (logarithm, point) = known[rng.gen_range(0..known.len())];
            let scalar = match rng.gen_range(0..6) {
                0 | 1 => P::ScalarExt::ONE,
                2 => P::ScalarExt::from(rng.gen_range(0..4)),
                3 => -P::ScalarExt::ONE,
                _ => P::ScalarExt::random(&mut rng),
            };
            expected += logarithm * scalar;
            points.push(point);
            scalars.push(to_plain(&scalar));
        }
        assert_eq!(
            msm(&points, &scalars),
            P::generator() * expected,
            "{count} points"
        );
    }
}

#[test]
fn each_group_agrees_with_the_sum_of_scalars() {
    agrees_with_the_sum_of_scalars::<bn256::G1Affine>();
    agrees_with_the_sum_of_scalars::<bn256::G2Affine>();
    agrees_with_the_sum_of_scalars::<bls12381::G1Affine>();
    agrees_with_the_sum_of_scalars::<bls12381::G2Affine>();
}

#[test]
fn digits_of_every_width_make_up_their_scalar() {
    use bls12381::Fr;

    let mut rng = ChaCha8Rng::seed_from_u64(2);
    let mut scalars = vec![Fr::ZERO, -Fr::ONE];
    scalars.extend((0..100).map(|_| Fr::random(&mut rng)));
    for (scalar, bits) in scalars
        .iter()
        .map(to_plain)
        .zip((2..=MAX_WINDOW_BITS).cycle())
    {
        let mut sum = Fr::ZERO;
        for window in (0..windows(bits)).rev() {
            let digit = digit(&scalar, window, bits);
            assert!(digit.abs() <= 1 << (bits - 1));
            let size = Fr::from(u64::from(digit.unsigned_abs()));
            sum = sum * Fr::from(1 << bits) + if digit < 0 { -size } else { size };
        }
        assert_eq!(Some(sum), from_plain(&scalar), "{bits} bits");
    }
}
