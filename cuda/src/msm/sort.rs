//! The radix sort that puts an MSM's points in the order of their buckets. `sort.hpp` describes
//! its passes.

use std::ops::Range;

use proofyard_groth16::Result;

use super::plan::MsmPlan;
use super::radix::sheets;
use super::scan::scan;
use crate::driver::BLOCK_THREADS;
use crate::kernels::{
    CountBuckets, ExtractDigits, PlaceEntries, Scalar, SortShape, SplitRanges, to_u32,
};
use crate::memory::{DeviceSlice, DeviceSliceMut, In, Scratch, Stream};

/// The sort of one batch of windows.
pub struct Sort<'a> {
    pub stream: &'a Stream,
    pub plan: &'a MsmPlan,
    pub windows: Range<usize>,
    pub scalars: DeviceSlice<'a, Scalar>,
    /// The number of each scalar's point, if that is not its own number.
    pub point_of: Option<DeviceSlice<'a, u32>>,
}

impl Sort<'_> {
    /// Fills `entries`, and `ends` with where each bucket's end.
    ///
    /// # Safety
    /// The plan is as [`MsmPlan::new`] made it for these scalars, and the windows are at most a
    /// batch of its own.
    pub unsafe fn run(
        &self,
        entries: &mut DeviceSliceMut<u32>,
        ends: &mut DeviceSliceMut<u32>,
        mut scratch: Scratch,
    ) -> Result<()> {
        let plan = self.plan;
        let count = self.scalars.len();
        assert!(self.point_of.is_none_or(|point_of| point_of.len() == count));
        assert_eq!(entries.len(), plan.entries());
        assert_eq!(ends.len(), self.windows.len() << plan.bucket_bits);
        let stream = self.stream;
        let shape = self.shape();
        let radix = plan.radix;
        let pad_bits = plan.chunks.levels;
        let point_of = self
            .point_of
            .map_or(In::NULL, |point_of| point_of.pointer());
        let threads_for = |blocks: usize| self.windows.len() * blocks * BLOCK_THREADS;

        let mut by_part = scratch.take(plan.digits());
        let mut range_bounds = scratch.take(plan.range_bounds());
        let mut part_bounds = scratch.take(plan.part_bounds());
        let mut used = scratch.take(1);
        stream.clear(&mut used)?;
        stream.clear(ends)?;

        // The entries' room is free until the last pass.
        let extract = ExtractDigits {
            shape,
            scalars: self.scalars.pointer(),
            point_of,
            by_range: entries.pointer_mut(),
            range_bounds: range_bounds.pointer_mut(),
        };
        let split = SplitRanges {
            shape,
            by_range: entries.pointer(),
            range_bounds: range_bounds.pointer(),
            used: used.pointer_mut(),
            by_part: by_part.pointer_mut(),
            part_bounds: part_bounds.pointer_mut(),
        };
        let count_buckets = CountBuckets {
            shape,
            by_part: by_part.pointer(),
            part_bounds: part_bounds.pointer(),
            pad_bits,
            sizes: ends.pointer_mut(),
        };
        let place = PlaceEntries {
            shape,
            by_part: by_part.pointer(),
            part_bounds: part_bounds.pointer(),
            point_of,
            pad_bits,
            bounds: ends.pointer_mut(),
            entries: entries.pointer_mut(),
        };
        let all_parts = radix.ranges() * radix.parts();
        // SAFETY: a digit of any scalar names one of its window's buckets, and the radix keeps each
        // pass's bins within shared memory. The plan has room for all digits, their bounds and
        // their padding. The digits that are placed are those that were counted.
        unsafe {
            stream.launch(threads_for(sheets(count)), extract)?;
            stream.launch(threads_for(radix.stacks(count) * radix.ranges()), split)?;
            stream.launch(threads_for(all_parts), count_buckets)?;
            scan(stream, ends, 0, entries.pointer_mut(), scratch)?;
            stream.launch(threads_for(all_parts), place)
        }
    }

    fn shape(&self) -> SortShape {
        SortShape {
            scalars: to_u32(self.scalars.len()),
            first_window: to_u32(self.windows.start),
            batch: to_u32(self.windows.len()),
            windows: to_u32(self.plan.windows),
            bucket_bits: self.plan.bucket_bits,
            range_bits: self.plan.radix.range_bits,
            part_bits: self.plan.radix.part_bits,
            has_point_of: self.point_of.is_some(),
        }
    }
}
