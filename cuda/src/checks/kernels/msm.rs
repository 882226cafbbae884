//! Sums of points times full scalars.

use ff::Field;
use proofyard_groth16::Fr;

use super::known_points::{Checked, KnownPoints, ScalarOf};
use super::{ROOM_FOR_PAIRS, Rig, awkward_scalar};
use crate::kernels::{Bn254Fp, Bn254Fp2, Fp, Fp2, Group, Scalar};
use crate::memory::{DeviceBuffer, Scratch};
use crate::msm::{MAX_WINDOWS, Msm, MsmPlan, Phases, combine};
use crate::tuning::Tuning;

#[track_caller]
fn assert_msm<F: Checked>(rig: &mut Rig, scratch_bytes: usize, scalars: &[ScalarOf<F>], few: bool) {
    let known = KnownPoints::<F>::new(rig, scalars.len(), few);
    let canonical: Vec<_> = scalars.iter().copied().map(Scalar::canonical).collect();
    let on_card = rig.staging.upload_new(&canonical).unwrap();
    let mut scratch = DeviceBuffer::new(&rig.gpu, scratch_bytes).unwrap();
    let mut out = rig
        .staging
        .upload_new(&[bytemuck::Zeroable::zeroed(); MAX_WINDOWS])
        .unwrap();
    let windows = rig.timeline.stream().scope(|scope| {
        let points = scope.read(&known.on_card);
        let scratch = Scratch::new(scope.write(&mut scratch));
        let msm = Msm::new(
            &rig.timeline,
            Phases::all("msm"),
            points,
            scope.read(&on_card),
            scratch,
            0,
        );
        msm.finish(scope.write(&mut out))
    });
    let sum = combine(&rig.staging.download_new(&out).unwrap()[..windows.unwrap()]);
    assert!(
        sum == known.weighted_sum(scalars),
        "{} points, few: {few}",
        scalars.len()
    );
}

fn check_msm<F: Checked>(sizes: &[usize]) {
    for mut rig in Rig::each() {
        let tuning = &rig.gpu.tuning().clone();
        let most = *sizes.iter().max().unwrap();
        let scratch = MsmPlan::scratch_bytes(most, F::GROUP, 0, tuning) + ROOM_FOR_PAIRS;
        let adds_pairs = MsmPlan::new(most, F::GROUP, scratch, 0, tuning)
            .chunks
            .levels
            > 0;
        assert_eq!(
            adds_pairs,
            rig.is_tiny(),
            "the two tunings must cover both ways of adding"
        );
        for &count in sizes {
            for few in [false, true] {
                let scalars: Vec<_> = (0..count).map(|_| awkward_scalar(&mut rig.rng)).collect();
                assert_msm::<F>(&mut rig, scratch, &scalars, few);
            }
            let equal = vec![ScalarOf::<F>::random(&mut rig.rng); count];
            assert_msm::<F>(&mut rig, scratch, &equal, true);
        }
    }
}

#[test]
fn g1_msm_matches_the_scalar_field() {
    check_msm::<Fp>(&[0, 1, 2, 31, 32, 33, 255, 257, 4097]);
}

#[test]
fn g2_msm_matches_the_scalar_field() {
    check_msm::<Fp2>(&[0, 1, 2, 31, 33, 513]);
}

#[test]
fn bn254_msms_match_the_scalar_field() {
    check_msm::<Bn254Fp>(&[0, 1, 2, 31, 32, 33, 255, 257, 4097]);
    check_msm::<Bn254Fp2>(&[0, 1, 2, 31, 33, 513]);
}

#[test]
fn pairs_are_added_in_chunks_of_the_real_length() {
    // So few threads that each has as much to add as on a card at full size.
    let tuning = Tuning {
        pair_threads: Some([33, 33]),
        ..Tuning::default()
    };
    let count = 2048;
    let scratch = 16 << 20;
    let plan = MsmPlan::new(count, Group::G1, scratch, 0, &tuning);
    assert_eq!(plan.chunks.length, tuning.pair_chunk[1]);
    let mut rig = Rig::new(tuning);
    for few in [false, true] {
        let scalars: Vec<_> = (0..count).map(|_| Fr::random(&mut rig.rng)).collect();
        assert_msm::<Fp>(&mut rig, scratch, &scalars, few);
    }
}
