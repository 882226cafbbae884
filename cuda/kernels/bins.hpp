// One pass of a radix sort, by one block of threads: it reads its values, counts them into bins in shared memory, and
// writes them out bin after bin.
#pragma once

#include "portable.hpp"

constexpr u32 MAX_BINS = 256;

// Where each bin's values go. After `clear`, `count` each value, then `line_up`, then `take_place` for each value.
struct Bins {
    // The sums before a bin are taken in two levels, to keep each thread's loop short.
    static constexpr u32 GROUP = 16;
    u32 sizes[MAX_BINS], group_sizes[MAX_BINS / GROUP], cursors[MAX_BINS], total;

    INLINE void clear(u32 place) {
        for (u32 bin = place; bin < MAX_BINS; bin += BLOCK_THREADS) sizes[bin] = 0;
    }

    INLINE void count(u32 bin) { fetch_add(&sizes[bin], 1); }

    INLINE void line_up(u32 thread, u32 bins) {
        in_step(thread, [&](u32 group) {
            if (group >= MAX_BINS / GROUP) return;
            u32 size = 0;
            for (u32 bin = group * GROUP; bin < (group + 1) * GROUP; bin++) size += sizes[bin];
            group_sizes[group] = size;
        });
        in_step(thread, [&](u32 place) {
            for (u32 bin = place; bin < bins; bin += BLOCK_THREADS) {
                u32 start = 0;
                for (u32 group = 0; group < bin / GROUP; group++) start += group_sizes[group];
                for (u32 earlier = bin - bin % GROUP; earlier < bin; earlier++) start += sizes[earlier];
                cursors[bin] = start;
                if (bin == bins - 1) total = start + sizes[bin];
            }
        });
    }

    INLINE u32 take_place(u32 bin) { return fetch_add(&cursors[bin], 1); }

    // Once all values have their places: where each bin starts, and where the last one ends, counted from `home`.
    INLINE void write_bounds(u32 place, u32 bins, u32 home, u32* bounds) const {
        for (u32 bin = place; bin <= bins; bin += BLOCK_THREADS) bounds[bin] = home + start_of(cursors, bin);
    }
};

// One bin's values from each of `count` blocks of the pass before, whose bounds lie `stride` apart. No value is NONE.
struct Runs {
    // A run is about as long as a warp is wide, so a few threads share it, and each has several loads under way.
    static constexpr u32 MOST_AT_ONCE_BITS = 5, LOADS = 8;
    const u32 *values, *bounds;
    u32 stride, count;

    // Calls `visit` with this thread's share of the values, each after the number of its run.
    template <class Visit> INLINE void for_each(u32 place, Visit visit) const {
        u32 at_once = 1 << smaller(highest_bit(count | 1), MOST_AT_ONCE_BITS), lanes = BLOCK_THREADS / at_once;
        for (u32 run = place / lanes; run < count; run += at_once) {
            u32 end = bounds[run * stride + 1];
            for (u32 at = bounds[run * stride] + place % lanes; at < end; at += LOADS * lanes) {
                u32 loaded[LOADS];
                UNROLL
                for (u32 i = 0; i < LOADS; i++) loaded[i] = at + i * lanes < end ? values[at + i * lanes] : NONE;
                UNROLL
                for (u32 i = 0; i < LOADS; i++) {
                    if (loaded[i] != NONE) visit(run, loaded[i]);
                }
            }
        }
    }
};

// Collects a block's scattered writes to `out`, so that they reach it in whole lines. Those beyond its capacity go
// there singly, which is slower, and takes very uneven scalars.
template <u32 CAPACITY> struct WriteBuffer {
    u32 values[CAPACITY];

    INLINE void put(u32* out, u32 at, u32 value) {
        if (at < CAPACITY) {
            values[at] = value;
        } else {
            out[at] = value;
        }
    }

    INLINE void flush(u32 place, u32* out, u32 count) const {
        for (u32 at = place; at < smaller(count, CAPACITY); at += BLOCK_THREADS) out[at] = values[at];
    }
};
