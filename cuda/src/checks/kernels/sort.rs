//! The sort of an MSM's digits, at sizes that take all its passes.

use std::ops::Range;

use ff::Field;
use proofyard_groth16::Fr;
use rand::Rng;

use super::{Rig, awkward_scalar};
use crate::kernels::{Group, Scalar};
use crate::memory::{DeviceBuffer, Scratch};
use crate::msm::{MsmPlan, Sort};

/// The kernels' mark for padding, and for a scalar with no point.
const NONE: u32 = u32::MAX;
/// Ten sheets, the last of them short: several ranges, parts and stacks.
const SCALARS: usize = 40_000;

/// The signed digit that some bits of a scalar stand for.
fn digit(scalar: &Fr, bits: Range<usize>) -> i64 {
    let bytes = scalar.to_bytes_le();
    let bit = |nth: usize| i64::from(bytes[nth / 8] >> (nth % 8) & 1);
    let carry = bits.start.checked_sub(1).map_or(0, bit);
    let borrow = bit(bits.end - 1) << bits.len();
    let unsigned = bits.rev().fold(0, |value, nth| 2 * value + bit(nth));
    unsigned + carry - borrow
}

/// Each bucket's entries in rising order, with its padding.
fn plain_sort(
    plan: &MsmPlan,
    windows: Range<usize>,
    scalars: &[Fr],
    point_of: &[u32],
) -> Vec<Vec<u32>> {
    let mut buckets = vec![Vec::new(); windows.len() << plan.bucket_bits];
    for (nth, window) in windows.enumerate() {
        let bits = 256 * window / plan.windows..256 * (window + 1) / plan.windows;
        for (scalar, &point) in scalars.iter().zip(point_of) {
            let digit = digit(scalar, bits.clone());
            if digit != 0 && point != NONE {
                let key = (nth << plan.bucket_bits) + digit.unsigned_abs() as usize - 1;
                buckets[key].push(point << 1 | u32::from(digit < 0));
            }
        }
    }
    for bucket in &mut buckets {
        bucket.resize(bucket.len().next_multiple_of(1 << plan.chunks.levels), NONE);
    }
    buckets
}

/// The same by the kernels.
fn sort_on_card(
    rig: &mut Rig,
    plan: &MsmPlan,
    windows: Range<usize>,
    scalars: &[Fr],
    point_of: &[u32],
) -> Vec<Vec<u32>> {
    let canonical: Vec<_> = scalars.iter().copied().map(Scalar::canonical).collect();
    let scalars = rig.staging.upload_new(&canonical).unwrap();
    let point_of = rig.staging.upload_new(point_of).unwrap();
    let keys = windows.len() << plan.bucket_bits;
    let mut entries = rig.staging.upload_new(&vec![0; plan.entries()]).unwrap();
    let mut ends = DeviceBuffer::new(&rig.gpu, keys).unwrap();
    let mut scratch = DeviceBuffer::new(&rig.gpu, 16 << 20).unwrap();
    let stream = rig.timeline.stream();
    let outcome = stream.scope(|scope| {
        let sort = Sort {
            stream,
            plan,
            windows,
            scalars: scope.read(&scalars),
            point_of: Some(scope.read(&point_of)),
        };
        let mut entries = scope.write(&mut entries);
        let mut ends = scope.write(&mut ends);
        let scratch = Scratch::new(scope.write(&mut scratch));
        // SAFETY: the plan is for these scalars, and the windows are within one of its batches.
        unsafe { sort.run(&mut entries, &mut ends, scratch) }
    });
    outcome.unwrap();

    let entries = rig.staging.download_new(&entries).unwrap();
    let mut buckets = Vec::new();
    let mut start = 0;
    for end in rig.staging.download_new(&ends).unwrap() {
        let mut bucket = entries[start..end as usize].to_vec();
        bucket.sort_unstable();
        buckets.push(bucket);
        start = end as usize;
    }
    buckets
}

#[test]
fn even_and_crowded_buckets_get_the_entries_of_a_plain_sort() {
    for mut rig in Rig::each() {
        let plan = MsmPlan::new(SCALARS, Group::G1, usize::MAX, 0, rig.gpu.tuning());
        assert!(plan.radix.ranges() > 1 && plan.radix.stacks(SCALARS) > 1);
        assert_eq!(plan.chunks.levels > 0, rig.is_tiny(), "one tuning pads");
        let windows = plan.windows - plan.batch.min(4)..plan.windows;

        let rng = &mut rig.rng;
        let point = |nth| if rng.gen_bool(0.9) { 3 * nth } else { NONE };
        let point_of: Vec<u32> = (0..SCALARS as u32).map(point).collect();
        let even: Vec<Fr> = (0..SCALARS).map(|_| awkward_scalar(rng)).collect();
        // These overflow the shared memory of the last two passes.
        let crowded = vec![Fr::random(rng); SCALARS];

        for scalars in [even, crowded] {
            let ours = sort_on_card(&mut rig, &plan, windows.clone(), &scalars, &point_of);
            assert!(ours == plain_sort(&plan, windows.clone(), &scalars, &point_of));
        }
    }
}
