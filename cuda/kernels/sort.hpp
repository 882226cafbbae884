// The first step of Pippenger's method: a radix sort of an MSM's points by bucket, for a batch of windows.
//
// The 256 bits of a scalar are cut into windows of nearly equal width, so that none has few, crowded buckets. Digits
// are signed: a window borrows from the one above when its top bit is set, which halves the buckets. A digit's key is
// its window in the batch, then its magnitude less one.
//
// Scattered accesses to the card's memory are slow, so each of three passes sorts a few thousand digits at a time in
// shared memory. A window's buckets are cut into ranges, and each range into parts. Neighbouring scalars make a sheet,
// and as many neighbouring sheets as there are ranges make a stack.
//
//   pass             a block takes          and sorts it by   each digit is then, from its top bit down
//   extract_digits   a sheet                range             bucket in the range, sign, place in the sheet
//   split_ranges     one range of a stack   part              bucket in the part, sign, place in the sheet, sheet
//   place_entries    one part               bucket            an entry, as `accumulate` reads it
//
// The first two leave out zero digits, and note the bounds of their bins. Scalars are not in Montgomery form.
#pragma once

#include "bins.hpp"
#include "field.hpp"

constexpr u32 SHEET_BITS = 12, SHEET = 1 << SHEET_BITS, MAX_PART_BUCKETS = 512;

// What one sort works on.
struct SortShape {
    u32 scalars;
    u32 first_window;
    u32 batch;
    u32 windows;
    // Each window has room for 2^this buckets.
    u32 bucket_bits;
    u32 range_bits;
    u32 part_bits;
    // Without it, scalar i belongs to point i.
    bool has_point_of;
};

INLINE u32 sheets_of(const SortShape& shape) { return divided_up(shape.scalars, SHEET); }
INLINE u32 stacks_of(const SortShape& shape) { return divided_up(sheets_of(shape), 1 << shape.range_bits); }

struct Window {
    u32 low, width;

    // The `nth` of a batch.
    INLINE Window(const SortShape& shape, u32 nth) {
        low = 256 * (shape.first_window + nth) / shape.windows;
        width = 256 * (shape.first_window + nth + 1) / shape.windows - low;
    }

    // Its bucket above a sign bit, or NONE for zero.
    INLINE u32 digit_of(const u32* limbs) const {
        // The window's bits, above the top bit of the window below.
        u32 from = low == 0 ? 0 : low - 1, limb = from / 32;
        u64 pair = limbs[limb] | (u64)limbs[smaller(limb + 1, 7)] << 32;
        u32 bits = (u32)(low == 0 ? pair << 1 : pair >> (from % 32)) & ((2u << width) - 1);
        int digit = (int)((bits + 1) >> 1) - (int)(bits >> width << width);
        return digit == 0 ? NONE : ((digit < 0 ? -digit : digit) - 1) << 1 | (digit < 0);
    }
};

// A block of threads for each window of each sheet.
INLINE void extract_digits(u32 thread, SortShape shape, const Fr* scalars, const u32* point_of, u32* by_range,
                           u32* range_bounds) {
    SHARED u32 found[SHEET];
    SHARED Bins bins;
    SHARED WriteBuffer<SHEET> sorted;
    u32 nth = thread / BLOCK_THREADS % shape.batch, sheet = thread / BLOCK_THREADS / shape.batch;
    u32 first = sheet * SHEET, length = smaller(SHEET, shape.scalars - first), home = nth * shape.scalars + first;
    Window window(shape, nth);
    u32 ranges = 1 << shape.range_bits, shift = window.width - shape.range_bits;
    range_bounds += (nth * sheets_of(shape) + sheet) * (ranges + 1);

    in_step(thread, [&](u32 place) {
        bins.clear(place);
        UNROLL_BY_8
        for (u32 at = place; at < length; at += BLOCK_THREADS) found[at] = window.digit_of(scalars[first + at].limbs);
        if (!shape.has_point_of) return;
        UNROLL_BY_8
        for (u32 at = place; at < length; at += BLOCK_THREADS) found[at] |= point_of[first + at] == NONE ? NONE : 0;
    });
    in_step(thread, [&](u32 place) {
        UNROLL_BY_8
        for (u32 at = place; at < length; at += BLOCK_THREADS) {
            if (found[at] != NONE) bins.count(found[at] >> shift);
        }
    });
    bins.line_up(thread, ranges);
    in_step(thread, [&](u32 place) {
        UNROLL_BY_8
        for (u32 at = place; at < length; at += BLOCK_THREADS) {
            u32 digit = found[at];
            if (digit == NONE) continue;
            sorted.values[bins.take_place(digit >> shift)] = low_part(digit, shift) << SHEET_BITS | at;
        }
    });
    in_step(thread, [&](u32 place) {
        bins.write_bounds(place, ranges, home, range_bounds);
        sorted.flush(place, by_range + home, bins.total);
    });
}

// A block of threads for each range of each stack, window after window. Each takes its room in `by_part` from `used`,
// which starts at zero.
INLINE void split_ranges(u32 thread, SortShape shape, const u32* by_range, const u32* range_bounds, u32* used,
                         u32* by_part, u32* part_bounds) {
    SHARED Bins bins;
    SHARED WriteBuffer<SHEET> sorted;
    SHARED u32 home;
    u32 ranges = 1 << shape.range_bits, parts = 1 << shape.part_bits;
    u32 sheets = sheets_of(shape), stacks = stacks_of(shape), block = thread / BLOCK_THREADS;
    u32 range = block % ranges, stack = block / ranges % stacks, nth = block / ranges / stacks;
    u32 first_sheet = stack * ranges;
    range_bounds += (nth * sheets + first_sheet) * (ranges + 1) + range;
    part_bounds += ((nth * ranges + range) * stacks + stack) * (parts + 1);
    Runs runs = {by_range, range_bounds, ranges + 1, smaller(ranges, sheets - first_sheet)};
    u32 shift = Window(shape, nth).width - shape.range_bits - shape.part_bits + SHEET_BITS;

    in_step(thread, [&](u32 place) { bins.clear(place); });
    in_step(thread, [&](u32 place) { runs.for_each(place, [&](u32, u32 digit) { bins.count(digit >> shift); }); });
    bins.line_up(thread, parts);
    in_step(thread, [&](u32 place) {
        if (place == 0) home = fetch_add(used, bins.total);
    });
    in_step(thread, [&](u32 place) {
        runs.for_each(place, [&](u32 sheet, u32 digit) {
            u32 at = bins.take_place(digit >> shift);
            sorted.put(by_part + home, at, low_part(digit, shift) << shape.range_bits | sheet);
        });
    });
    in_step(thread, [&](u32 place) {
        bins.write_bounds(place, parts, home, part_bounds);
        sorted.flush(place, by_part + home, bins.total);
    });
}

// A block's part, in a launch with a block for each part of each range, window after window.
struct Part {
    // One for each stack.
    Runs runs;
    u32 first_key, buckets, range_bits;

    INLINE Part(u32 thread, const SortShape& shape, const u32* by_part, const u32* part_bounds) {
        u32 parts = 1 << shape.part_bits, stacks = stacks_of(shape), block = thread / BLOCK_THREADS;
        u32 cut_bits = shape.range_bits + shape.part_bits, nth = block >> cut_bits;
        runs = {by_part, part_bounds + block / parts * stacks * (parts + 1) + block % parts, parts + 1, stacks};
        buckets = 1 << (Window(shape, nth).width - 1 - cut_bits);
        first_key = (nth << shape.bucket_bits) + low_part(block, cut_bits) * buckets;
        range_bits = shape.range_bits;
    }

    INLINE u32 bucket_of(u32 digit) const { return digit >> (range_bits + SHEET_BITS + 1); }
    INLINE u32 sign_of(u32 digit) const { return digit >> (range_bits + SHEET_BITS) & 1; }

    INLINE u32 scalar_of(u32 stack, u32 digit) const {
        u32 sheet = stack << range_bits | low_part(digit, range_bits);
        return sheet * SHEET + (digit >> range_bits) % SHEET;
    }
};

// Writes each bucket's size, padded to a multiple of 2^pad_bits. A narrow window's upper keys are left as they are.
INLINE void count_buckets(u32 thread, SortShape shape, const u32* by_part, const u32* part_bounds, u32 pad_bits,
                          u32* sizes) {
    SHARED u32 counts[MAX_PART_BUCKETS];
    Part part(thread, shape, by_part, part_bounds);

    in_step(thread, [&](u32 place) {
        for (u32 bucket = place; bucket < part.buckets; bucket += BLOCK_THREADS) counts[bucket] = 0;
    });
    in_step(thread, [&](u32 place) {
        part.runs.for_each(place, [&](u32, u32 digit) { fetch_add(&counts[part.bucket_of(digit)], 1); });
    });
    in_step(thread, [&](u32 place) {
        for (u32 bucket = place; bucket < part.buckets; bucket += BLOCK_THREADS)
            sizes[part.first_key + bucket] = rounded_up(counts[bucket], pad_bits);
    });
}

// Fills the buckets, each with its padding last, and moves `bounds` from their starts to their ends.
INLINE void place_entries(u32 thread, SortShape shape, const u32* by_part, const u32* part_bounds, const u32* point_of,
                          u32 pad_bits, u32* bounds, u32* entries) {
    SHARED u32 cursors[MAX_PART_BUCKETS];
    SHARED WriteBuffer<2 * SHEET> sorted;
    Part part(thread, shape, by_part, part_bounds);
    bounds += part.first_key;
    u32 home = bounds[0];

    in_step(thread, [&](u32 place) {
        for (u32 bucket = place; bucket < part.buckets; bucket += BLOCK_THREADS)
            cursors[bucket] = bounds[bucket] - home;
    });
    in_step(thread, [&](u32 place) {
        part.runs.for_each(place, [&](u32 stack, u32 digit) {
            u32 scalar = part.scalar_of(stack, digit), point = shape.has_point_of ? point_of[scalar] : scalar;
            u32 at = fetch_add(&cursors[part.bucket_of(digit)], 1);
            sorted.put(entries + home, at, point << 1 | part.sign_of(digit));
        });
    });
    in_step(thread, [&](u32 place) {
        for (u32 bucket = place; bucket < part.buckets; bucket += BLOCK_THREADS) {
            u32 end = rounded_up(cursors[bucket], pad_bits);
            for (u32 at = cursors[bucket]; at < end; at++) sorted.put(entries + home, at, NONE);
            bounds[bucket] = home + end;
        }
    });
    in_step(thread,
            [&](u32 place) { sorted.flush(place, entries + home, rounded_up(cursors[part.buckets - 1], pad_bits)); });
}
