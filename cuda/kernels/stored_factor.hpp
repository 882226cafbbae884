// A product in Fr with a factor t that is known beforehand, for 82 limb products where `operator*` takes 112 (on
// BN254, 88 and 128).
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

constexpr int REDUCTION_STEPS = 3;

// The part of the rows' sum above the limbs that the reduction has cleared. Those carried `carried` into it.
INLINE Fr upper_part(const OverlappingRows& rows, u64 carried) {
    Fr result = {{(u32)carried, (u32)(carried >> 32), 0, 0, 0, rows.carries[0], rows.carries[1], rows.carries[2]}};
    add_limbs<Fr::LIMBS>(result.limbs, rows.total.parts[0] + REDUCTION_STEPS);
    add_limbs<Fr::LIMBS>(result.limbs, rows.total.parts[1] + REDUCTION_STEPS);
    return result;
}

// Each step adds the multiple of r that clears a limb.
INLINE Fr reduced(OverlappingRows& rows) {
    u64 carried = 0;
    UNROLL
    for (int i = 0; i < REDUCTION_STEPS; i++) {
        u32 limb = (u32)carried + rows.total.parts[0][i] + rows.total.parts[1][i];
        rows.add_row(i, Fr::modulus().limbs, limb * Fr::minus_inverse());
        carried = (carried + rows.total.parts[0][i] + rows.total.parts[1][i]) >> 32;
    }
    return upper_part(rows, carried).lowered();
}

// As in `simply_reduced_product`, it adds m·(R − r) and takes the m·R away at the end.
INLINE Fr simply_reduced(OverlappingRows& rows) {
    constexpr int N = Fr::LIMBS;
    u32 complement[N], multiples[REDUCTION_STEPS];
    UNROLL
    for (int i = 0; i < N; i++) complement[i] = ~Fr::modulus()[i];
    u64 carried = 0;
    UNROLL
    for (int i = 0; i < REDUCTION_STEPS; i++) {
        u64 limb = carried + rows.total.parts[0][i] + rows.total.parts[1][i];
        multiples[i] = (u32)limb;
        carried = (limb >> 32) + multiples[i];
        rows.add_row(i, complement, multiples[i], 2);
    }
    Fr result = upper_part(rows, carried);
    subtract_limbs<REDUCTION_STEPS>(result.limbs + N - REDUCTION_STEPS, multiples);
    return result.raised();
}

INLINE Fr operator*(const Fr& value, const StoredFactor& factor) {
    OverlappingRows rows;
    UNROLL
    for (int piece = 0; piece < 4; piece++) {
        Fr multiple = factor.multiples[piece];
        rows.add_row(0, multiple.limbs, value[2 * piece]);
        rows.add_row(1, multiple.limbs, value[2 * piece + 1]);
    }
    return R_ENDS_SIMPLY ? simply_reduced(rows) : reduced(rows);
}
