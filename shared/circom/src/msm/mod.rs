//! Multi-scalar multiplication (MSM) by Pippenger's method, with signed digits and affine buckets.
//! Its time depends on the scalars, as in every fast prover.

mod pairs;

use group::Group;
use halo2curves::CurveExt;
use pairs::Runs;
use rayon::prelude::*;

use crate::curve::{ONE, Plain, Point, ZERO};

const SCALAR_BITS: usize = 255;
const MAX_WINDOW_BITS: usize = 17;
/// Summing up a bucket costs about as much as this many affine additions.
const BUCKET_COST: usize = 4;
/// Points that are gathered before they are added: few enough for the cache, and enough to share
/// each inversion widely.
const GATHERED: usize = 1 << 12;

/// The sum of each point times the scalar in the same place.
pub fn msm<P: Point>(points: &[P], scalars: &[Plain]) -> P::CurveExt {
    assert!(points.len() == scalars.len() && u32::try_from(2 * points.len()).is_ok());
    // Most wires of a real circuit are bits, and much of B is infinity.
    let (ones, wide): (Vec<u32>, Vec<u32>) = (0..points.len() as u32)
        .filter(|&index| scalars[index as usize] != ZERO && !points[index as usize].is_infinity())
        .partition(|&index| scalars[index as usize] == ONE);

    let sum_of_ones = |indexes: &[u32]| {
        let mut runs = Runs::default();
        runs.push(indexes.iter().map(|&index| points[index as usize]));
        runs.take_sums()[0].to_curve()
    };
    let ones: P::CurveExt = ones.par_chunks(GATHERED).map(sum_of_ones).sum();
    ones + pippenger(points, scalars, &wide)
}

fn pippenger<P: Point>(points: &[P], scalars: &[Plain], indexes: &[u32]) -> P::CurveExt {
    let bits = window_bits(indexes.len());
    let sum_of = |window: usize| {
        let digit_of = |&index: &u32| digit(&scalars[index as usize], window, bits);
        let digits: Vec<i32> = indexes.iter().map(digit_of).collect();
        window_sum(points, &Buckets::sort(indexes, &digits, bits))
    };
    let sums: Vec<_> = (0..windows(bits))
        .into_par_iter()
        .with_max_len(1)
        .map(sum_of)
        .collect();

    let mut total = P::CurveExt::identity();
    for sum in sums.into_iter().rev() {
        for _ in 0..bits {
            total = total.double();
        }
        total += sum;
    }
    total
}

/// The last has room for a sign bit of zero.
fn windows(bits: usize) -> usize {
    SCALAR_BITS / bits + 1
}

fn window_bits(points: usize) -> usize {
    let cost = |&bits: &usize| windows(bits) * (points + (BUCKET_COST << (bits - 1)));
    (2..=MAX_WINDOW_BITS)
        .min_by_key(cost)
        .expect("there are some")
}

/// Booth's digit, from −2^(bits−1) to 2^(bits−1). It needs no carry, only the bit below its window.
fn digit(scalar: &Plain, window: usize, bits: usize) -> i32 {
    let bits_from = |first: usize| {
        let byte = |offset: usize| scalar.get(first / 8 + offset).copied().unwrap_or(0);
        u32::from_le_bytes([0, 1, 2, 3].map(byte)) >> (first % 8)
    };
    let with_bit_below = match window {
        0 => bits_from(0) << 1,
        _ => bits_from(window * bits - 1),
    };
    let with_bit_below = (with_bit_below & ((2 << bits) - 1)) as i32;
    let borrow = with_bit_below & (1 << bits);
    (with_bit_below + 1) / 2 - borrow
}

/// One window's points, sorted by the size of their digits.
struct Buckets {
    /// Twice a point's index, plus 1 if its digit is negative.
    entries: Vec<u32>,
    /// Where the entries of each size end. Those of size 0 are never read.
    ends: Vec<u32>,
}

impl Buckets {
    fn sort(indexes: &[u32], digits: &[i32], bits: usize) -> Self {
        let mut places = vec![0; (1 << (bits - 1)) + 1];
        for digit in digits {
            places[digit.unsigned_abs() as usize] += 1;
        }
        let mut start = 0;
        for place in &mut places {
            start += std::mem::replace(place, start);
        }

        let mut entries = vec![0; digits.len()];
        for (index, digit) in indexes.iter().zip(digits) {
            let place = &mut places[digit.unsigned_abs() as usize];
            entries[*place as usize] = 2 * index + u32::from(*digit < 0);
            *place += 1;
        }
        Self {
            entries,
            ends: places,
        }
    }

    fn of_size(&self, size: usize) -> &[u32] {
        &self.entries[self.ends[size - 1] as usize..self.ends[size] as usize]
    }
}

/// The sum of each bucket times its size, by running sums from the largest down.
fn window_sum<P: Point>(points: &[P], buckets: &Buckets) -> P::CurveExt {
    let signed_point = |&entry: &u32| {
        let point = points[entry as usize / 2];
        P::unchecked(*point.x(), [*point.y(), -*point.y()][entry as usize % 2])
    };
    let largest = (1..buckets.ends.len()).rfind(|&size| !buckets.of_size(size).is_empty());

    let mut runs = Runs::default();
    let mut running = P::CurveExt::identity();
    let mut total = P::CurveExt::identity();
    for size in (1..=largest.unwrap_or(0)).rev() {
        runs.push(buckets.of_size(size).iter().map(signed_point));
        if runs.points() >= GATHERED || size == 1 {
            for bucket in runs.take_sums() {
                running = running.add_mixed_vartime(&bucket);
                total += running;
            }
        }
    }
    total
}

#[cfg(test)]
mod tests;
