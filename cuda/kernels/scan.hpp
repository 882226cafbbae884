// A prefix sum, which turns the sizes of buckets into their starts. Each thread has a tile of neighbouring values.
#pragma once

#include "portable.hpp"

// The way up; `scan_tiles` is the way down. Values count as padded to multiples of 2^pad_bits.
INLINE void sum_tiles(u32 thread, const u32* values, u32 count, u32 tile, u32 pad_bits, u32* sums) {
    u32 sum = 0, end = smaller(count, (thread + 1) * tile);
    for (u32 at = thread * tile; at < end; at++) sum += rounded_up(values[at], pad_bits);
    sums[thread] = sum;
}

// Replaces each value by the sum of those before it, given that sum for each tile. A bucket's padding comes first, so
// its cursor starts behind that. Sums of padded values need none, so only the lowest level writes to `entries`.
INLINE void scan_tiles(u32 thread, u32* values, u32 count, u32 tile, u32 pad_bits, const u32* before_tile,
                       u32* entries) {
    u32 sum = thread == 0 ? 0 : before_tile[thread];
    for (u32 at = thread * tile; at < smaller(count, (thread + 1) * tile); at++) {
        u32 value = values[at];
        for (u32 padded = value; padded < rounded_up(value, pad_bits); padded++) entries[sum++] = NONE;
        values[at] = sum;
        sum += value;
    }
}
