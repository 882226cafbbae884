//! How sorted entries are shared among the threads that add them up: arithmetic only.

use crate::driver::WARP;
use crate::kernels::Group;
use crate::tuning::Tuning;

/// Enough threads for many waves on the largest cards, so that the last, partly empty one costs
/// little.
const TARGET_THREADS: usize = 1 << 20;
/// Lengths are tried in steps of this many paddings.
const LENGTH_STEP: usize = 4;

/// Runs of entries of one length, each of which one thread adds up.
#[derive(Clone, Copy, Debug)]
pub struct Chunks {
    pub threads: usize,
    /// The most entries in a chunk.
    pub length: usize,
    /// The most chunks.
    pub count: usize,
    /// How often a chunk is halved by batch-affine addition, and so the bits that buckets are
    /// padded to. Zero for XYZZ sums alone.
    pub levels: u32,
}

impl Chunks {
    /// For XYZZ sums alone.
    pub fn plain(entries: usize, tuning: &Tuning) -> Self {
        let length = (entries / TARGET_THREADS).max(32).min(tuning.chunk);
        let threads = entries.div_ceil(length).max(1);
        Self {
            threads,
            length,
            count: threads,
            levels: 0,
        }
    }

    /// Has at least as many chunks as [`Self::plain`] gives for any number of entries up to `most`.
    pub fn most_plain(most: usize, tuning: &Tuning) -> Self {
        let shortest = Self::plain(0, tuning);
        let count = most
            .div_ceil(shortest.length)
            .min(2 * TARGET_THREADS + most / tuning.chunk)
            .max(1);
        Self {
            threads: count,
            count,
            ..shortest
        }
    }

    /// The ways to add pairs first, from the fastest to the one that needs least memory. `entries`
    /// counts the padding.
    pub fn paired(entries: usize, group: Group, tuning: &Tuning) -> impl Iterator<Item = Self> {
        let threads = match (tuning.pair_threads, group) {
            (Some([g1, _]), Group::G1) => g1,
            (Some([_, g2]), Group::G2) => g2,
            (None, _) => 0,
        };
        let levels = tuning.pair_levels;
        let [least, most] = tuning.pair_chunk;
        // The kernel rounds a chunk up to whole paddings, which must still fit its column.
        assert!(
            levels >= 2 && most.is_multiple_of(1 << levels),
            "{tuning:?}"
        );
        let share = if threads == 0 {
            0
        } else {
            entries.div_ceil(threads).next_multiple_of(1 << levels)
        };
        let lengths = (least..=share.min(most))
            .rev()
            .step_by(LENGTH_STEP << levels);
        lengths.map(move |length| Self {
            threads,
            length,
            count: threads * entries.div_ceil(threads * length),
            levels,
        })
    }

    /// Where the threads keep their pairs' sums.
    pub fn column_bytes(&self, group: Group) -> usize {
        let points = if self.levels == 0 {
            0
        } else {
            self.length / 4 * 3
        };
        self.threads.next_multiple_of(WARP) * points * group.affine_bytes()
    }

    /// The words that must start as zeros: the count of chunks taken, a key for each chunk's head,
    /// and one more, which the kernel that merges heads reads.
    pub fn marks(&self) -> usize {
        self.count + 2
    }
}

/// The most entries, once each of `runs` is padded to a multiple of 2^`levels`.
pub fn padded(entries: usize, runs: usize, levels: u32) -> usize {
    entries + runs * ((1 << levels) - 1)
}
