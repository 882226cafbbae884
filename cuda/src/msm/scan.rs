//! The prefix sum that turns the sizes of buckets into their starts.

use proofyard_groth16::Result;

use super::plan::SCAN_TILE;
use crate::kernels::{ScanTiles, SumTiles, to_u32};
use crate::memory::{DeviceSliceMut, Out, Scratch, Stream};

/// Replaces the buckets' sizes by their starts, and writes their padding.
///
/// # Safety
/// `entries` has room for the sum of the padded values.
pub unsafe fn scan(
    stream: &Stream,
    values: &mut DeviceSliceMut<u32>,
    pad_bits: u32,
    entries: Out<u32>,
    mut scratch: Scratch,
) -> Result<()> {
    let tiles = values.len().div_ceil(SCAN_TILE);
    let mut sums = scratch.take(tiles);
    let up = SumTiles {
        values: values.pointer(),
        count: to_u32(values.len()),
        tile: to_u32(SCAN_TILE),
        pad_bits,
        sums: sums.pointer_mut(),
    };
    let down = ScanTiles {
        values: values.pointer_mut(),
        count: up.count,
        tile: up.tile,
        pad_bits: up.pad_bits,
        before_tile: sums.pointer(),
        entries,
    };
    // SAFETY: there is a thread and a sum for each tile, and the sums add up to what the values
    // do.
    unsafe {
        if tiles > 1 {
            stream.launch(tiles, up)?;
            scan(stream, &mut sums, pad_bits, entries, scratch)?;
        }
        stream.launch(tiles, down)
    }
}
