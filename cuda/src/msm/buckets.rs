//! Adds entries into their buckets, and hands sums to the host. `buckets.hpp` describes the arrays.

use std::mem::swap;

use proofyard_groth16::Result;

use super::chunks::Chunks;
use super::plan::POINT_FAN;
use crate::kernels::{
    Accumulate, AccumulatePairs, Affine, Coordinate, ExportPoints, FoldPoints, Jacobian, Quad,
    Xyzz, to_u32,
};
use crate::memory::{DeviceSlice, DeviceSliceMut, Out, Scratch, Stream};

/// Points, sorted by bucket.
pub struct Entries<'a, F> {
    pub points: DeviceSlice<'a, Affine<F>>,
    /// Each is a point's number above a sign bit.
    pub entries: DeviceSlice<'a, u32>,
    /// Where each bucket's entries end.
    pub ends: DeviceSlice<'a, u32>,
    pub chunks: Chunks,
}

impl<F: Coordinate> Entries<'_, F> {
    /// Adds each chunk's entries to `sums`, but for those of a bucket that an earlier chunk began,
    /// which go to `heads`. Returns the keys of the heads.
    ///
    /// # Safety
    /// The ends rise, to no more than `chunks` was made for. Up to there, each entry names one of
    /// the points, or is the padding that `chunks` asks for. `sums` has a place for each bucket,
    /// and `heads` for each chunk.
    pub unsafe fn accumulate<'a>(
        &self,
        stream: &Stream,
        sums: Out<Xyzz<F>>,
        heads: Out<Xyzz<F>>,
        scratch: &mut Scratch<'a>,
    ) -> Result<DeviceSliceMut<'a, u32>> {
        let chunks = self.chunks;
        let mut marks = scratch.take(chunks.marks());
        stream.clear(&mut marks)?;
        let (mut taken, mut head_keys) = marks.split_at(1);
        if chunks.levels == 0 {
            let kernel = Accumulate {
                points: self.points.pointer(),
                entries: self.entries.pointer(),
                ends: self.ends.pointer(),
                keys: to_u32(self.ends.len()),
                chunk: to_u32(chunks.length),
                sums,
                heads,
                head_keys: head_keys.pointer_mut(),
            };
            // SAFETY: the caller's promise.
            unsafe { stream.launch(chunks.threads, kernel) }?;
        } else {
            let mut columns = scratch.take(chunks.column_bytes(F::GROUP) / size_of::<Quad>());
            let kernel = AccumulatePairs {
                points: self.points.pointer(),
                entries: self.entries.pointer(),
                ends: self.ends.pointer(),
                keys: to_u32(self.ends.len()),
                longest_chunk: to_u32(chunks.length),
                sums,
                heads,
                head_keys: head_keys.pointer_mut(),
                threads: to_u32(chunks.threads),
                levels: chunks.levels,
                columns: columns.pointer_mut(),
                taken: taken.pointer_mut(),
            };
            // SAFETY: the caller's promise, and each thread has its column.
            unsafe { stream.launch(chunks.threads, kernel) }?;
        }
        Ok(head_keys)
    }
}

/// Adds up each of `out.len()` equal parts of `level`. If there are several, their length must be a
/// power of the fan.
pub fn fold_trees<'a, F: Coordinate>(
    stream: &Stream,
    mut level: DeviceSliceMut<'a, Xyzz<F>>,
    mut next: DeviceSliceMut<'a, Xyzz<F>>,
    out: DeviceSliceMut<Jacobian<F>>,
) -> Result<()> {
    let mut count = level.len();
    assert!(next.len() >= count.div_ceil(POINT_FAN));
    while count > out.len() {
        let fold = FoldPoints {
            points: level.pointer(),
            count: to_u32(count),
            fan: to_u32(POINT_FAN),
            out: next.pointer_mut(),
        };
        count = count.div_ceil(POINT_FAN);
        // SAFETY: every level but the first fits either array.
        unsafe { stream.launch(count, fold) }?;
        swap(&mut level, &mut next);
    }
    export(stream, level.as_slice().slice(0..count), 1, out)
}

/// Fills `out` with every `stride`th sum.
pub fn export<F: Coordinate>(
    stream: &Stream,
    sums: DeviceSlice<Xyzz<F>>,
    stride: usize,
    mut out: DeviceSliceMut<Jacobian<F>>,
) -> Result<()> {
    assert!(stride > 0 && out.len() <= sums.len() / stride);
    let kernel = ExportPoints {
        points: sums.pointer(),
        stride: to_u32(stride),
        out: out.pointer_mut(),
    };
    // SAFETY: checked above.
    unsafe { stream.launch(out.len(), kernel) }
}
