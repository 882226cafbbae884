// A counting sort of an MSM's points by bucket, for a batch of windows.
//
// The 256 bits of a scalar are cut into windows of nearly equal width, so that none has few, crowded buckets. Digits
// are signed: a window borrows from the one above when its top bit is set, which halves the buckets.
//
//   scalars  8 limbs each, lowest first, not in Montgomery form
//   digits   u32 for each scalar, window after window: its key above a sign bit, or NONE for a zero digit
//   counts   u32 for each key. The scan makes them the buckets' starts, and the scatter their ends
//   entries  what `accumulate` reads
#pragma once

#include "portable.hpp"

INLINE int signed_digit(const u32* limbs, u32 window, u32 windows) {
    u32 low = 256 * window / windows, width = 256 * (window + 1) / windows - low;
    // The window's bits, above the top bit of the window below.
    u32 from = low == 0 ? 0 : low - 1, limb = from / 32;
    u64 pair = limbs[limb] | (limb < 7 ? (u64)limbs[limb + 1] << 32 : 0);
    u32 bits = (u32)(low == 0 ? pair << 1 : pair >> (from % 32)) & ((2u << width) - 1);
    return (int)((bits + 1) >> 1) - (int)(bits >> width << width);
}

// One thread for each scalar. A key is the window in the batch, then the digit's magnitude less one.
// Without `has_point_of`, scalar i belongs to point i.
INLINE void extract_digits(u32 thread, const u32* scalars, u32 count, bool has_point_of, const u32* point_of,
                           u32 first_window, u32 batch, u32 windows, u32 bucket_bits, u32* digits, u32* counts) {
    bool present = !has_point_of || point_of[thread] != NONE;
    for (u32 nth = 0; nth < batch; nth++) {
        int digit = present ? signed_digit(scalars + (u64)thread * 8, first_window + nth, windows) : 0;
        u32 key = (nth << bucket_bits) + (digit < 0 ? -digit : digit) - 1;
        if (digit != 0) fetch_add(&counts[key], 1);
        store_once(&digits[nth * count + thread], digit == 0 ? NONE : key << 1 | (digit < 0));
    }
}

// The way up of a prefix sum; `scan_tiles` is the way down.
INLINE void sum_tiles(u32 thread, const u32* values, u32 count, u32 tile, u32* sums) {
    u32 sum = 0;
    for (u32 at = thread * tile; at < smaller(count, (thread + 1) * tile); at++) sum += values[at];
    sums[thread] = sum;
}

// Replaces each value by the sum of those before it, given that sum for each tile.
INLINE void scan_tiles(u32 thread, u32* values, u32 count, u32 tile, const u32* before_tile) {
    u32 sum = thread == 0 ? 0 : before_tile[thread];
    for (u32 at = thread * tile; at < smaller(count, (thread + 1) * tile); at++) {
        u32 value = values[at];
        values[at] = sum;
        sum += value;
    }
}

// One thread for each digit. Moves `cursors` from the buckets' starts to their ends. A launch takes only a range of
// keys, small enough that the lines being filled stay in the cache until they are full.
INLINE void scatter_entries(u32 thread, const u32* digits, u32 count, bool has_point_of, const u32* point_of,
                            u32 first_key, u32 keys, u32* cursors, u32* entries) {
    u32 digit = load_once(&digits[thread]), key = digit >> 1;
    if (key - first_key >= keys) return;
    u32 scalar = thread % count;
    entries[fetch_add(&cursors[key], 1)] = (has_point_of ? point_of[scalar] : scalar) << 1 | (digit & 1);
}
