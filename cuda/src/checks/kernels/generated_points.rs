//! The multiples of the generators that test parameters are made of.

use ff::Field;
use proofyard_groth16::cpu::CpuBackend;
use proofyard_groth16::{Backend, Fr};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::awkward_scalar;
use crate::checks::support::backends;
use crate::kernels::Group;

#[test]
fn generated_points_match_the_cpu() {
    let rng = &mut ChaCha8Rng::seed_from_u64(3);
    let mut scalars = vec![Fr::ZERO, Fr::ONE, -Fr::ONE];
    scalars.extend((0..130).map(|_| awkward_scalar::<Fr>(rng)));
    let points = |backend: &dyn Backend| {
        let maker = backend.point_maker(50).unwrap();
        let mut g1 = vec![0; scalars.len() * Group::G1.affine_bytes()];
        let mut g2 = vec![0; scalars.len() * Group::G2.affine_bytes()];
        maker.g1(&scalars, &mut g1).unwrap();
        maker.g2(&scalars, &mut g2).unwrap();
        [g1, g2]
    };
    assert!(points(&backends()[0]) == points(&CpuBackend));
}
