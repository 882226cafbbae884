//! Sums of the points whose scalars are one.

use proofyard_groth16::cpu::Curve;
use proofyard_groth16::{Assignment, Bits};
use rand::Rng;

use super::known_points::{Checked, KnownPoints};
use super::{ROOM_FOR_PAIRS, Rig};
use crate::kernels::{Bn254Fp, Bn254Fp2, Fp, Fp2};
use crate::memory::{DeviceBuffer, Scratch};
use crate::msm::{Density, DeviceDensity, JointOnes, OnesPlan, QuerySum, combine};

/// Of `words` words of variables, which follow three others. Only bits within `mask` can be one.
fn assert_ones<F: Checked>(rig: &mut Rig, words: usize, few: bool, mask: u32) {
    let range = 3..3 + words;
    let mut assignment = Assignment::default();
    let mut present = Bits::default();
    for _ in 0..range.end {
        assignment.push_bits(rig.rng.r#gen::<u32>() & mask, 32);
        present.push(rig.rng.r#gen(), 32);
    }
    let variables = (32 * range.start..32 * range.end).filter(|&variable| present.get(variable));
    let weight = |variable| u64::from(assignment.ones().get(variable)).into();
    let weights: Vec<_> = variables.map(weight).collect();

    let known = KnownPoints::<F>::new(rig, weights.len(), few);
    let on_card = rig.upload(&assignment, 0);
    let density = DeviceDensity::new(&mut rig.staging, Density::new(&present)).unwrap();
    let scratch_bytes = OnesPlan::scratch_bytes(weights.len(), F::GROUP, rig.gpu.tuning());
    let mut scratch = DeviceBuffer::new(&rig.gpu, scratch_bytes + ROOM_FOR_PAIRS).unwrap();
    let mut out = DeviceBuffer::new(&rig.gpu, 1).unwrap();
    let outcome = rig.timeline.stream().scope(|scope| {
        let points = scope.read(&known.on_card);
        let sum = QuerySum::new(
            scope,
            &rig.timeline,
            points,
            &density,
            on_card.slice(scope, range),
        );
        sum.add_ones(
            Scratch::new(scope.write(&mut scratch)),
            scope.write(&mut out),
        )
    });
    outcome.unwrap();
    let sum = combine(&rig.staging.download_new(&out).unwrap());
    assert!(
        sum == known.weighted_sum(&weights),
        "{words} words, few: {few}"
    );
}

#[test]
fn sums_of_ones_match_the_scalar_field() {
    let cases = [
        (1, false, 0),
        (1, true, !0),
        (7, false, !0),
        (9, true, 1),
        (65, true, !0),
    ];
    for mut rig in Rig::each() {
        for (words, few, mask) in cases {
            assert_ones::<Fp>(&mut rig, words, few, mask);
            assert_ones::<Fp2>(&mut rig, words, few, mask);
            assert_ones::<Bn254Fp>(&mut rig, words, few, mask);
            assert_ones::<Bn254Fp2>(&mut rig, words, few, mask);
        }
    }
}

/// As [`assert_ones`], for each of so many assignments at once.
fn assert_joint_ones<F: Checked<Host: Curve>>(
    rig: &mut Rig,
    members: usize,
    words: usize,
    few: bool,
) {
    let range = 3..3 + words;
    let mut present = Bits::default();
    let mut assignments = vec![Assignment::default(); members];
    for word in 0..range.end {
        present.push(rig.rng.r#gen(), 32);
        // Half of the words are the same in all, so that one bucket has many heads.
        let common = rig.rng.r#gen();
        for assignment in &mut assignments {
            let own = rig.rng.r#gen();
            assignment.push_bits(if word % 2 == 0 { common } else { own }, 32);
        }
    }
    let variables = (32 * range.start..32 * range.end).filter(|&variable| present.get(variable));
    let variables: Vec<_> = variables.collect();

    let known = KnownPoints::<F>::new(rig, variables.len(), few);
    let upload = |assignment| rig.upload(assignment, 0);
    let on_card: Vec<_> = assignments.iter().map(upload).collect();
    let density = DeviceDensity::new(&mut rig.staging, Density::new(&present)).unwrap();
    let mut scratch = DeviceBuffer::new(&rig.gpu, ROOM_FOR_PAIRS + (8 << 20)).unwrap();
    let mut out = DeviceBuffer::new(&rig.gpu, members).unwrap();
    let outcome = rig.timeline.stream().scope(|scope| {
        let points = scope.read(&known.on_card);
        let indexes = on_card.iter().map(|member| member.arrays(scope).0);
        let joint = JointOnes::new(scope, &rig.timeline, points, &density, range, indexes);
        let mut scratch = Scratch::new(scope.write(&mut scratch));
        let mut out = scope.write(&mut out);
        let too_little = Scratch::new(scratch.take(256));
        assert!(!joint.add(too_little, out.reborrow())?);
        joint.add(scratch, out)
    });
    assert!(outcome.unwrap());
    let sums = rig.staging.download_new(&out).unwrap();
    for (assignment, sum) in assignments.iter().zip(sums) {
        let values = assignment.unpack();
        let weights: Vec<_> = variables.iter().map(|&variable| values[variable]).collect();
        assert!(
            combine(&[sum]) == known.weighted_sum(&weights),
            "{members} members, {words} words, few: {few}"
        );
    }
}

#[test]
fn joint_sums_of_ones_match_the_scalar_field() {
    for mut rig in Rig::each() {
        for (members, words, few) in [(3, 1, false), (8, 9, false), (5, 65, true)] {
            assert_joint_ones::<Fp>(&mut rig, members, words, few);
            assert_joint_ones::<Fp2>(&mut rig, members, words, few);
        }
        // More than one block of threads sorts these.
        assert_joint_ones::<Fp>(&mut rig, 8, 530, true);
    }
}
