// Writes a scalar as two short rows of signed digits, for multiplying a single point.
//
// Each kind of digits gives the one at a bit, which is mostly zero. It also says which multiples of the point a table
// must hold: the first TABLE_POINTS of all, or of the odd ones.
#pragma once

#include "field.hpp"

using u128 = unsigned __int128;

// Signed digits reach one bit above a number.
constexpr int TOP_DIGIT = 128;

// The scalar is low + high·z², where z is the curve's parameter.
struct SplitScalar {
    u128 low = 0, high = 0;

    // By long division, which is nothing beside the doublings.
    INLINE explicit SplitScalar(const Fr& scalar) {
        const u128 z_squared = (u128)0xac45a4010001a402 << 64 | 0x0000000100000000;
        NO_UNROLL
        for (int bit = 255; bit >= 0; bit--) {
            bool overflows = low >> 127;
            low = low << 1 | (scalar[bit / 32] >> bit % 32 & 1);
            bool fits = overflows || low >= z_squared;
            if (fits) low -= z_squared;
            high = high << 1 | fits;
        }
    }
};

// A digit at every fourth bit. Threads with different scalars still add at the same steps.
struct FixedWindows {
    static constexpr int WIDTH = 4, TABLE_POINTS = 1 << (WIDTH - 1);
    static constexpr bool ARE_ODD = false;
    u128 number;

    INLINE explicit FixedWindows(u128 number) : number(number) {}

    // As in the sort, a digit borrows from the one above when its top bit is set.
    INLINE int at(int bit) const {
        if (bit % WIDTH != 0) return 0;
        u32 bits = low_part((u32)(bit == 0 ? number << 1 : number >> (bit - 1)), WIDTH + 1);
        return (int)((bits + 1) >> 1) - (int)(bits >> WIDTH << WIDTH);
    }
};

// The non-adjacent form (wNAF): odd digits, at least WIDTH bits apart. They are fewer, but their places depend on the
// scalar, so this is faster only if a warp's threads all have the same one.
template <int WIDTH> struct Naf {
    static constexpr int TABLE_POINTS = 1 << (WIDTH - 2);
    static constexpr bool ARE_ODD = true;
    signed char digits[TOP_DIGIT + 1];

    // Neither part of a split scalar is so near 2^128 that it could overflow.
    INLINE explicit Naf(u128 number) {
        NO_UNROLL
        for (int bit = 0; bit <= TOP_DIGIT; bit++) {
            int digit = number & 1 ? (int)low_part((u32)number, WIDTH) : 0;
            if (digit >> (WIDTH - 1)) digit -= 1 << WIDTH;
            digits[bit] = (signed char)digit;
            number = (number - digit) >> 1;
        }
    }

    INLINE int at(int bit) const { return digits[bit]; }
};
