//! Window widths and scratch sizes for an MSM: arithmetic only.
//!
//! Scratch is reserved for XYZZ sums. Batch-affine addition needs more, so it is used only where
//! there happens to be room.

use std::iter::successors;

use super::chunks::{Chunks, padded};
use super::radix::{Radix, sheets};
use crate::kernels::Group;
use crate::memory::{aligned, aligned_total};
use crate::tuning::Tuning;

/// The most windows that a scalar is cut into.
pub const MAX_WINDOWS: usize = 64;
/// 24 bits each: wider windows have more buckets than any query has points to put in them.
const MIN_WINDOWS: usize = 11;
/// An entry is a point's number and a sign in 32 bits, and the kernels count entries in 32 bits
/// too.
pub const MAX_POINTS: usize = 1 << 30;
/// How many inputs one thread joins, in each kind of tree.
pub const SCAN_TILE: usize = 32;
pub const POINT_FAN: usize = 4;
/// Of 32 variables each, for a thread that lists ones.
pub const WORDS_PER_THREAD: usize = 16;

/// The lowest bit of a window, as in the kernels' `Window`.
pub fn window_start(window: usize, windows: usize) -> usize {
    256 * window / windows
}

/// The magnitudes that a window's digits can have.
fn window_buckets(window: usize, windows: usize) -> usize {
    1 << (window_start(window + 1, windows) - window_start(window, windows) - 1)
}

/// Sizes are planned for this many scalars or more. With few such steps, the largest plan can be
/// found by trying all.
fn round_up(count: usize) -> usize {
    let count = count.max(1);
    count.next_multiple_of(1 << count.ilog2().saturating_sub(2))
}

pub fn u32_bytes(count: usize) -> usize {
    count * size_of::<u32>()
}

/// How one MSM is cut up.
#[derive(Clone, Copy, Debug)]
pub struct MsmPlan {
    group: Group,
    /// The most scalars.
    capacity: usize,
    pub windows: usize,
    /// Each window has room for 2^this buckets; narrower ones leave the upper half empty.
    pub bucket_bits: u32,
    /// Windows that are sorted and accumulated together, in one step.
    pub batch: usize,
    pub radix: Radix,
    pub chunks: Chunks,
    /// Buckets in each node at the lowest level.
    pub fan: usize,
}

impl MsmPlan {
    /// The fastest that works within `room` bytes, and leaves `spare` of them free between its
    /// steps. `room` must be at least [`Self::scratch_bytes`].
    pub fn new(scalars: usize, group: Group, room: usize, spare: usize, tuning: &Tuning) -> Self {
        let wider = Self::plain(scalars, group, tuning.pair_bucket_cost, tuning);
        // A window in G2 is long enough alone to keep urgent work waiting.
        let batch = match group {
            Group::G1 => wider.batch.max(tuning.pair_batch),
            Group::G2 => wider.batch,
        };
        let batched = Self { batch, ..wider }.paired(tuning).take(1);
        batched
            .chain(wider.paired(tuning))
            .find(|plan| plan.bytes(spare) <= room)
            .unwrap_or_else(|| Self::plain(scalars, group, tuning.bucket_cost, tuning))
    }

    /// The same with pairs added first, from the fastest way to the one that needs least memory.
    fn paired(self, tuning: &Tuning) -> impl Iterator<Item = Self> {
        let entries = padded(self.digits(), self.keys(), tuning.pair_levels);
        Chunks::paired(entries, self.group, tuning).map(move |chunks| Self { chunks, ..self })
    }

    /// Enough for any number of scalars up to `most`.
    pub fn scratch_bytes(most: usize, group: Group, spare: usize, tuning: &Tuning) -> usize {
        successors(Some(1), |&size| (size < most).then(|| round_up(size + 1)))
            .map(|size| Self::plain(size, group, tuning.bucket_cost, tuning).bytes(spare))
            .fold(0, usize::max)
    }

    /// With so much, no plan for that many scalars is held back by its room.
    pub fn ample_bytes(scalars: usize, group: Group, tuning: &Tuning) -> usize {
        Self::new(scalars, group, usize::MAX, 0, tuning).bytes(0)
    }

    fn plain(scalars: usize, group: Group, bucket_cost: usize, tuning: &Tuning) -> Self {
        let capacity = round_up(scalars);
        let cost = |&windows: &usize| {
            (0..windows)
                .map(|window| 10 * capacity + bucket_cost * window_buckets(window, windows))
                .sum::<usize>()
        };
        let windows = (MIN_WINDOWS..=MAX_WINDOWS)
            .min_by_key(cost)
            .expect("a range with members");
        let bucket_bits = 256usize.div_ceil(windows) as u32 - 1;
        // Batches of nearly one size.
        let largest_batch = (tuning.batch_digits / capacity).max(1);
        let batch = windows.div_ceil(windows.div_ceil(largest_batch));
        let fan = if batch << bucket_bits >= 1 << 20 {
            16
        } else {
            4
        };
        Self {
            group,
            capacity,
            windows,
            bucket_bits,
            batch,
            radix: Radix::new(capacity, bucket_bits),
            chunks: Chunks::plain(capacity * batch, tuning),
            fan,
        }
    }

    /// The most digits in a batch.
    pub fn digits(&self) -> usize {
        self.capacity * self.batch
    }

    /// The buckets of a batch.
    pub fn keys(&self) -> usize {
        self.batch << self.bucket_bits
    }

    /// The most entries in a batch, with the buckets' padding.
    pub fn entries(&self) -> usize {
        padded(self.digits(), self.keys(), self.chunks.levels)
    }

    /// The most bounds that the sort's first pass notes.
    pub fn range_bounds(&self) -> usize {
        self.batch * sheets(self.capacity) * (self.radix.ranges() + 1)
    }

    /// The same for its second.
    pub fn part_bounds(&self) -> usize {
        let blocks = self.radix.stacks(self.capacity) * self.radix.ranges();
        self.batch * blocks * (self.radix.parts() + 1)
    }

    pub fn nodes_per_window(&self) -> usize {
        (1 << self.bucket_bits) / self.fan
    }

    /// At the lowest level, in all windows.
    pub fn nodes(&self) -> usize {
        self.windows * self.nodes_per_window()
    }

    /// The most that any plan for so many scalars has.
    pub fn most_nodes(scalars: usize, group: Group, tuning: &Tuning) -> usize {
        let nodes = |cost| Self::plain(scalars, group, cost, tuning).nodes();
        nodes(tuning.bucket_cost).max(nodes(tuning.pair_bucket_cost))
    }

    /// The lowest nodes stay from step to step. The rest is free in between.
    fn bytes(&self, spare: usize) -> usize {
        let nodes = 2 * self.group.xyzz_bytes() * self.nodes();
        let next_nodes = aligned(nodes / 2);
        aligned(nodes) + self.step_bytes().max(next_nodes).max(spare)
    }

    fn step_bytes(&self) -> usize {
        let sorted = aligned_total(&[u32_bytes(self.entries()), u32_bytes(self.keys())]);
        // A u32 for each tile, twice over for the levels above, and the alignment of up to eight
        // levels.
        let scan = u32_bytes(2 * self.keys() / SCAN_TILE) + aligned(1) * 8;
        let sorting = aligned_total(&[
            u32_bytes(self.digits()),
            u32_bytes(self.range_bounds()),
            u32_bytes(self.part_bounds()),
            u32_bytes(1),
            scan,
        ]);
        let adding = aligned_total(&[
            self.group.xyzz_bytes() * self.keys(),
            self.group.xyzz_bytes() * self.chunks.count,
            u32_bytes(self.chunks.marks()),
            self.chunks.column_bytes(self.group),
        ]);
        sorted + sorting.max(adding)
    }
}

/// How to add up those of a query's points whose variable is one.
pub struct OnesPlan {
    group: Group,
    /// The most entries, with their padding.
    pub entries: usize,
    pub chunks: Chunks,
}

impl OnesPlan {
    /// As [`MsmPlan::new`], for `points` among `words` of variables.
    pub fn new(points: usize, words: usize, group: Group, room: usize, tuning: &Tuning) -> Self {
        let entries = padded(points, words.div_ceil(WORDS_PER_THREAD), tuning.pair_levels);
        let plain = Self {
            group,
            entries: points,
            chunks: Chunks::plain(points, tuning),
        };
        Chunks::paired(entries, group, tuning)
            .map(|chunks| Self {
                group,
                entries,
                chunks,
            })
            .find(|plan| plan.bytes() <= room)
            .unwrap_or(plain)
    }

    /// Enough for any number of points up to `most`.
    pub fn scratch_bytes(most: usize, group: Group, tuning: &Tuning) -> usize {
        let largest = Self {
            group,
            entries: most,
            chunks: Chunks::most_plain(most, tuning),
        };
        largest.bytes()
    }

    /// The count, the entries, two levels of partial sums, the heads' keys and the columns.
    fn bytes(&self) -> usize {
        aligned_total(&[
            u32_bytes(1),
            u32_bytes(self.entries),
            self.group.xyzz_bytes() * self.chunks.count,
            self.group.xyzz_bytes() * self.chunks.count.div_ceil(POINT_FAN),
            u32_bytes(self.chunks.marks()),
            self.chunks.column_bytes(self.group),
        ])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on_hopper() -> Tuning {
        Tuning {
            pair_threads: Some([132 * 384, 132 * 256]),
            ..Tuning::default()
        }
    }

    #[test]
    fn reserved_scratch_covers_every_smaller_size() {
        let tuning = &on_hopper();
        let group = Group::G2;
        let spare = 64 << 20;
        let sizes: Vec<usize> = (0..28)
            .flat_map(|bits| [(1 << bits) - 1, 1 << bits, (1 << bits) + 1, 3 << bits >> 1])
            .collect();
        for &most in &sizes {
            let msm = MsmPlan::scratch_bytes(most, group, spare, tuning);
            let ones = OnesPlan::scratch_bytes(most, group, tuning);
            for &size in sizes.iter().filter(|&&size| size <= most) {
                assert!(MsmPlan::new(size, group, msm, spare, tuning).bytes(spare) <= msm);
                assert!(OnesPlan::new(size, size / 8, group, ones, tuning).bytes() <= ones);
            }
        }
    }

    #[test]
    fn an_msm_takes_one_window_at_a_time_before_it_gives_up_pairs() {
        let plan = MsmPlan::new(1 << 27, Group::G1, 3 << 30, 0, &on_hopper());
        assert_eq!((plan.batch, plan.chunks.levels), (1, 3));
    }

    #[test]
    fn the_largest_msm_adds_pairs_inside_one_spare_vector() {
        let vector = 32 << 27;
        let plan = |tuning| MsmPlan::new(1 << 27, Group::G1, vector, 0, &tuning);
        assert!(MsmPlan::scratch_bytes(1 << 27, Group::G1, 0, &on_hopper()) <= vector);
        assert_eq!(plan(on_hopper()).windows, 12);
        assert_eq!(plan(on_hopper()).chunks.levels, 3);
        assert_eq!(plan(on_hopper()).batch, 2);
        assert_eq!(plan(Tuning::default()).chunks.levels, 0);
    }
}
