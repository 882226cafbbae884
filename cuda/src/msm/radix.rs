//! How the passes of the sort share out the bits of a bucket's number: arithmetic only.

/// As in `sort.hpp` and `bins.hpp`.
const SHEET: usize = 1 << 12;
const MAX_PART_BUCKET_BITS: u32 = 9;
const MAX_BIN_BITS: u32 = 8;
/// The last pass has room in shared memory for the digits of so many sheets.
const SHEETS_PER_PART: usize = 2;

pub fn sheets(scalars: usize) -> usize {
    scalars.div_ceil(SHEET)
}

/// A window's buckets are cut into ranges, and each range into parts.
#[derive(Clone, Copy, Debug)]
pub struct Radix {
    pub range_bits: u32,
    pub part_bits: u32,
}

impl Radix {
    /// For windows with room for 2^`bucket_bits` buckets, of which some use only half.
    pub fn new(scalars: usize, bucket_bits: u32) -> Self {
        let parts = sheets(scalars).div_ceil(SHEETS_PER_PART);
        let least = bucket_bits.saturating_sub(MAX_PART_BUCKET_BITS);
        let most = (bucket_bits - 1).min(2 * MAX_BIN_BITS);
        let bits = parts.next_power_of_two().ilog2().clamp(least, most);
        Self {
            range_bits: bits / 2,
            part_bits: bits.div_ceil(2),
        }
    }

    pub fn ranges(self) -> usize {
        1 << self.range_bits
    }

    /// In each range.
    pub fn parts(self) -> usize {
        1 << self.part_bits
    }

    pub fn stacks(self, scalars: usize) -> usize {
        sheets(scalars).div_ceil(self.ranges())
    }
}
