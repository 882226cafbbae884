// A product in Fr with a factor t that is known beforehand, for 82 limb products where `operator*` takes 112.
//
// t is stored as t·2^(64k + 96) for each 64-bit piece k of the other factor. The pieces' products then lie in one
// place, and three steps of Montgomery's reduction do for eight. The result is in the other factor's form.
#pragma once

#include "field.hpp"

struct StoredFactor {
    Fr multiples[4];
};

// Rows lie on top of each other here, so any of their chains can carry out. Those carries are counted apart.
struct OverlappingRows {
    static constexpr int N = Fr::LIMBS;
    RowTotal<N> total;
    // From place N on.
    u32 carries[4] = {};

    // Leaves out the limbs of `a` below `first`, which is even.
    INLINE void add_row(int place, const u32* a, u32 factor, int first = 0) {
        UNROLL
        for (int odd = 0; odd < 2; odd++) {
            Chain chain;
            total.add_alternate(chain, place, a, first + odd, factor);
            carries[place + odd] = chain.add(carries[place + odd], 0);
        }
    }
};

// It reduces as `operator*` does, by adding m·(R − r) and taking the m·R away at the end.
INLINE Fr operator*(const Fr& value, const StoredFactor& factor) {
    constexpr int N = Fr::LIMBS, STEPS = 3;
    OverlappingRows rows;
    UNROLL
    for (int piece = 0; piece < 4; piece++) {
        Fr multiple = factor.multiples[piece];
        rows.add_row(0, multiple.limbs, value[2 * piece]);
        rows.add_row(1, multiple.limbs, value[2 * piece + 1]);
    }

    u32 complement[N], multiples[STEPS];
    UNROLL
    for (int i = 0; i < N; i++) complement[i] = ~Fr::modulus()[i];
    u64 carried = 0;
    UNROLL
    for (int i = 0; i < STEPS; i++) {
        u64 limb = carried + rows.total.parts[0][i] + rows.total.parts[1][i];
        multiples[i] = (u32)limb;
        carried = (limb >> 32) + multiples[i];
        rows.add_row(i, complement, multiples[i], 2);
    }

    Fr result = {{(u32)carried, (u32)(carried >> 32), 0, 0, 0, rows.carries[0], rows.carries[1], rows.carries[2]}};
    add_limbs<N>(result.limbs, rows.total.parts[0] + STEPS);
    add_limbs<N>(result.limbs, rows.total.parts[1] + STEPS);
    subtract_limbs<STEPS>(result.limbs + N - STEPS, multiples);
    return result.raised();
}
