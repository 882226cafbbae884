//! The sums of the ones of several assignments, for about twice the cost of one assignment's.
//! `joint_ones.hpp` says how.

use std::ops::Range;

use proofyard_groth16::{IndexWord, Result};

use super::buckets::{Entries, fold_trees};
use super::chunks::{Chunks, padded};
use super::density::DeviceDensity;
use super::plan::{MAX_POINTS, POINT_FAN, SCAN_TILE, u32_bytes};
use super::query::ones_phase;
use super::scan::scan;
use crate::driver::BLOCK_THREADS;
use crate::kernels::{
    Affine, Coordinate, CountPatterns, DensityWord, ExtractPlane, Group, Jacobian, PickBuckets,
    ScatterPatterns, Xyzz, to_u32,
};
use crate::memory::{DeviceSlice, DeviceSliceMut, Scope, Scratch, aligned_total};
use crate::timeline::Timeline;
use crate::tuning::Tuning;

/// As in `joint_ones.hpp`.
pub const MAX_MEMBERS: usize = 8;
/// Two would save a quarter of their additions, which the sort would take back.
pub const LEAST_MEMBERS: usize = 3;
const WORDS_PER_BLOCK: usize = 4 * BLOCK_THREADS;
/// The widest that each member's tree gets: enough threads to fill a card.
const MAX_WIDTH: usize = POINT_FAN.pow(7);

/// The sizes of one joint sum.
#[derive(Clone, Copy)]
struct JointPlan {
    group: Group,
    members: usize,
    words: usize,
    /// The most entries, with their padding.
    entries: usize,
    chunks: Chunks,
}

impl JointPlan {
    /// The fastest within `room` bytes, for `points` among `words` of variables. `None` if there is
    /// none.
    fn new(
        members: usize,
        points: usize,
        words: usize,
        group: Group,
        room: usize,
        tuning: &Tuning,
    ) -> Option<Self> {
        assert!((LEAST_MEMBERS..=MAX_MEMBERS).contains(&members));
        let plain = Self {
            group,
            members,
            words,
            entries: points,
            chunks: Chunks::plain(points, tuning),
        };
        let entries = padded(points, plain.patterns(), tuning.pair_levels);
        let paired = Chunks::paired(entries, group, tuning).map(|chunks| Self {
            entries,
            chunks,
            ..plain
        });
        paired.chain([plain]).find(|plan| plan.bytes() <= room)
    }

    fn patterns(&self) -> usize {
        1 << self.members
    }

    /// Of the lowest level of each member's tree. As a power of the fan, it lets one launch fold
    /// all the trees.
    fn width(&self) -> usize {
        let parts = self.patterns() + self.chunks.count;
        POINT_FAN.pow(parts.ilog(POINT_FAN) - 1).min(MAX_WIDTH)
    }

    fn bytes(&self) -> usize {
        let sum_bytes = |count: usize| count * self.group.xyzz_bytes();
        let level = self.members * self.width();
        let sorted = aligned_total(&[u32_bytes(self.entries), u32_bytes(self.patterns())]);
        let sorting = aligned_total(&[
            u32_bytes(self.members * self.words),
            u32_bytes(self.patterns().div_ceil(SCAN_TILE)),
            u32_bytes(1),
        ]);
        let adding = aligned_total(&[
            sum_bytes(self.patterns()),
            sum_bytes(self.chunks.count),
            sum_bytes(level),
            sum_bytes(level.div_ceil(POINT_FAN)),
            u32_bytes(self.chunks.marks()),
            self.chunks.column_bytes(self.group),
        ]);
        sorted + sorting.max(adding)
    }
}

/// Some words of variables, with their points and each member's index of them.
pub struct JointOnes<'a, F> {
    timeline: &'a Timeline,
    points: DeviceSlice<'a, Affine<F>>,
    density: DeviceSlice<'a, DensityWord>,
    indexes: Vec<DeviceSlice<'a, IndexWord>>,
}

impl<'a, F: Coordinate> JointOnes<'a, F> {
    /// `indexes` are whole.
    ///
    /// # Panics
    /// Unless `points` has as many points as the density gives to those words.
    pub fn new<'env>(
        scope: &'a Scope<'env>,
        timeline: &'a Timeline,
        points: DeviceSlice<'a, Affine<F>>,
        density: &'env DeviceDensity,
        words: Range<usize>,
        indexes: impl Iterator<Item = DeviceSlice<'a, IndexWord>>,
    ) -> Self {
        assert_eq!(points.len(), density.host().points(&words).len());
        assert!(points.len() <= MAX_POINTS);
        Self {
            timeline,
            points,
            indexes: indexes.map(|index| index.slice(words.clone())).collect(),
            density: density.words(scope).slice(words),
        }
    }

    /// Leaves each member's sum in `out`. Returns false, having done nothing, if the scratch is too
    /// small.
    pub fn add(&self, mut scratch: Scratch, out: DeviceSliceMut<Jacobian<F>>) -> Result<bool> {
        let stream = self.timeline.stream();
        let members = self.indexes.len();
        assert_eq!(out.len(), members);
        let Some(plan) = JointPlan::new(
            members,
            self.points.len(),
            self.density.len(),
            F::GROUP,
            scratch.bytes(),
            stream.gpu().tuning(),
        ) else {
            return Ok(false);
        };

        let mut entries = scratch.take(plan.entries);
        let mut ends = scratch.take(plan.patterns());
        // SAFETY: the plan was made for these points, and sized both arrays.
        unsafe { self.sort(&plan, &mut entries, &mut ends, scratch.reborrow()) }?;

        let mut sums = scratch.take::<Xyzz<F>>(plan.patterns());
        let mut heads = scratch.take(plan.chunks.count);
        let mut level = scratch.take(members * plan.width());
        let next = scratch.take(level.len().div_ceil(POINT_FAN));
        stream.clear(&mut sums)?;
        let sorted = Entries {
            points: self.points,
            entries: entries.as_slice(),
            ends: ends.as_slice(),
            chunks: plan.chunks,
        };
        // SAFETY: the sort wrote the entries and the ends by the same plan, and `new` checked that
        // the density counts these points.
        let head_keys = unsafe {
            sorted.accumulate(
                stream,
                sums.pointer_mut(),
                heads.pointer_mut(),
                &mut scratch,
            )
        }?;

        let pick = PickBuckets {
            sums: sums.pointer(),
            patterns: to_u32(sums.len()),
            heads: heads.pointer(),
            head_keys: head_keys.pointer(),
            chunks: to_u32(heads.len()),
            width: to_u32(plan.width()),
            out: level.pointer_mut(),
        };
        // SAFETY: the heads' keys are as `accumulate` left them, and each thread has its place.
        unsafe { stream.launch(level.len(), pick) }?;
        fold_trees(stream, level, next, out)?;
        self.timeline.end(ones_phase(F::GROUP))?;
        Ok(true)
    }

    /// Fills `entries` in the order of their patterns, and `ends` with where each pattern's end.
    ///
    /// # Safety
    /// The plan is for these members and points, and the arrays have its lengths.
    unsafe fn sort(
        &self,
        plan: &JointPlan,
        entries: &mut DeviceSliceMut<u32>,
        ends: &mut DeviceSliceMut<u32>,
        mut scratch: Scratch,
    ) -> Result<()> {
        let stream = self.timeline.stream();
        let words = plan.words;
        let mut planes = scratch.take(plan.members * words);
        for (member, index) in self.indexes.iter().enumerate() {
            let place = member * words..(member + 1) * words;
            let extract = ExtractPlane {
                index: index.pointer(),
                density: self.density.pointer(),
                plane: planes.reborrow().slice(place).pointer_mut(),
            };
            // SAFETY: a thread for each word of the three arrays.
            unsafe { stream.launch(words, extract) }?;
        }

        stream.clear(ends)?;
        let threads = words.div_ceil(WORDS_PER_BLOCK) * BLOCK_THREADS;
        let count = CountPatterns {
            planes: planes.pointer(),
            members: to_u32(plan.members),
            words: to_u32(words),
            words_per_block: to_u32(WORDS_PER_BLOCK),
            counts: ends.pointer_mut(),
        };
        let scatter = ScatterPatterns {
            planes: count.planes,
            members: count.members,
            words: count.words,
            words_per_block: count.words_per_block,
            density: self.density.pointer(),
            cursors: ends.pointer_mut(),
            entries: entries.pointer_mut(),
        };
        let pad_bits = plan.chunks.levels;
        // SAFETY: every pattern has a count. Only variables with a point are counted, each once,
        // so `entries` has room for them and their padding. The scatter finds the same ones.
        unsafe {
            stream.launch(threads, count)?;
            scan(stream, ends, pad_bits, entries.pointer_mut(), scratch)?;
            stream.launch(threads, scatter)
        }
    }
}
