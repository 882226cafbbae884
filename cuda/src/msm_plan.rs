//! Window widths and scratch sizes for an MSM: arithmetic only.

use crate::Tuning;
use crate::gpu::aligned;
use crate::group::Group;

pub const MAX_WINDOWS: usize = 64;
/// 24 bits each: wider windows have more buckets than any query has points to put in them.
const MIN_WINDOWS: usize = 11;
pub const SCAN_TILE: usize = 32;
pub const NODE_FAN: usize = 4;
pub const POINT_FAN: usize = 8;
/// Enough threads for many waves on the largest cards, so that the last, partly empty one costs little.
const TARGET_THREADS: usize = 1 << 20;

/// The lowest bit of a window, as in the kernels' `signed_digit`.
pub fn window_start(window: usize, windows: usize) -> usize {
    256 * window / windows
}

/// Sizes are planned for this many scalars or more. With few such steps, the largest plan can be found by trying all.
fn round_up(count: usize) -> usize {
    count.max(1).next_multiple_of(1 << count.max(1).ilog2().saturating_sub(2))
}

fn span_for(entries: usize, tuning: &Tuning) -> usize {
    (entries / TARGET_THREADS).max(32).min(tuning.span)
}

#[derive(Clone, Copy, Debug)]
pub struct MsmPlan {
    capacity: usize,
    pub windows: usize,
    /// Each window has room for 2^this buckets; narrower ones leave the upper half empty.
    pub bucket_bits: u32,
    /// Windows that are sorted and accumulated together.
    pub batch: usize,
    /// Entries that one thread adds up.
    pub span: usize,
    /// Buckets in each node at the lowest level.
    pub fan: usize,
}

impl MsmPlan {
    pub fn new(scalars: usize, tuning: &Tuning) -> Self {
        let capacity = round_up(scalars);
        let cost = |&windows: &usize| {
            let buckets = |window| 1 << (window_start(window + 1, windows) - window_start(window, windows) - 1);
            (0..windows).map(|window| 10 * capacity + tuning.bucket_cost * buckets(window)).sum::<usize>()
        };
        let windows = (MIN_WINDOWS..=MAX_WINDOWS).min_by_key(cost).expect("a range with members");
        let bucket_bits = 256usize.div_ceil(windows) as u32 - 1;
        let batch = (tuning.batch_digits / capacity).clamp(1, windows);
        let fan = if batch << bucket_bits >= 1 << 20 { 16 } else { 4 };
        Self { capacity, windows, bucket_bits, batch, span: span_for(capacity * batch, tuning), fan }
    }

    pub fn nodes_per_window(&self) -> usize {
        (1 << self.bucket_bits) / self.fan
    }

    /// Digits, entries, cursors, the scan's upper levels, buckets, heads, and two levels of nodes.
    pub fn regions(&self, group: Group) -> [usize; 8] {
        let (digits, keys, sum) = (self.capacity * self.batch, self.batch << self.bucket_bits, group.sum_bytes());
        let nodes = 2 * sum * self.windows * self.nodes_per_window();
        let scan = 8 * keys / SCAN_TILE + aligned(1) * 8;
        [4 * digits, 4 * digits, 4 * keys, scan, sum * keys, sum * digits.div_ceil(self.span), nodes, nodes / 2]
    }

    /// Enough for any number of scalars up to `most`.
    pub fn scratch_bytes(most: usize, group: Group, tuning: &Tuning) -> usize {
        let steps = std::iter::successors(Some(1), |&step| (step < most).then(|| round_up(step + 1)));
        steps.map(|step| Self::new(step, tuning).regions(group).map(aligned).iter().sum()).max().unwrap_or(0)
    }
}

/// For adding up those of `points` whose variable is one.
pub struct OnesPlan {
    points: usize,
    pub span: usize,
    pub threads: usize,
}

impl OnesPlan {
    pub fn new(points: usize, tuning: &Tuning) -> Self {
        let span = span_for(points, tuning);
        Self { points, span, threads: points.div_ceil(span).max(1) }
    }

    /// The count, the entries, and two levels of partial sums.
    pub fn regions(&self, group: Group) -> [usize; 4] {
        [4, 4 * self.points, group.sum_bytes() * self.threads, group.sum_bytes() * self.threads.div_ceil(POINT_FAN)]
    }

    /// Enough for any number of points up to `most`.
    pub fn scratch_bytes(most: usize, group: Group, tuning: &Tuning) -> usize {
        let threads = most.div_ceil(span_for(0, tuning)).min(2 * TARGET_THREADS + most / tuning.span).max(1);
        Self { threads, ..Self::new(most, tuning) }.regions(group).map(aligned).iter().sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reserved_scratch_covers_every_smaller_size() {
        let tuning = &Tuning::default();
        let sizes: Vec<usize> =
            (0..28).flat_map(|bits| [(1 << bits) - 1, 1 << bits, (1 << bits) + 1, 3 << bits >> 1]).collect();
        for &most in &sizes {
            let (msm, ones) =
                (MsmPlan::scratch_bytes(most, Group::G2, tuning), OnesPlan::scratch_bytes(most, Group::G2, tuning));
            for &size in sizes.iter().filter(|&&size| size <= most) {
                assert!(MsmPlan::new(size, tuning).regions(Group::G2).map(aligned).iter().sum::<usize>() <= msm);
                assert!(OnesPlan::new(size, tuning).regions(Group::G2).map(aligned).iter().sum::<usize>() <= ones);
            }
        }
    }

    #[test]
    fn the_largest_msm_works_inside_one_spare_vector() {
        let tuning = &Tuning::default();
        assert_eq!(MsmPlan::new(1 << 27, tuning).windows, 12);
        assert!(MsmPlan::scratch_bytes(1 << 27, Group::G1, tuning) <= 32 << 27);
    }
}
