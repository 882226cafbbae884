// The transforms of the host's `domain` module, a few levels of its block tree in each pass.
//
// A block holds a polynomial modulo x^2m − t², as its lower half u and its upper half v. `split` replaces them by the
// remainders modulo x^m − t and x^m + t, which are u + t·v and u − t·v. `join` undoes that but for a factor 2.
// The vector is transformed in place, 32 bytes for each value. Neighbouring threads take neighbouring values, so their
// loads coalesce in all but the last passes.
//
// Three levels (eight values in registers) cost about as long in multiplications as in memory traffic, and the two
// overlap, so shared memory would gain little.
#pragma once

#include "field.hpp"

// A full table would be as large as the vector, so the deepest levels multiply an entry from each of two.
struct Twiddles {
    const Fr *low, *high;
    u32 low_bits;

    INLINE Fr of(u32 block) const {
        Fr twiddle = low[block & ((1u << low_bits) - 1)];
        if (block >> low_bits) twiddle = twiddle * high[block >> low_bits];
        return twiddle;
    }

    // Minus a twiddle's inverse is its mirror image among the blocks of its level.
    INLINE Fr minus_inverse_of(u32 block) const {
        return Fr::cneg(of(block ^ ((1u << highest_bit(block | 1)) - 1)), block == 0);
    }
};

// The values that one thread takes through a pass: 2^LEVELS of them, 2^stride_bits apart, in one block.
template <int LEVELS> struct Group {
    static constexpr int SIZE = 1 << LEVELS;
    Fr values[SIZE];
    Fr* first;
    u32 stride_bits, block;

    INLINE Group(u32 thread, Fr* vector, u32 stride_bits, u32 first_block) : stride_bits(stride_bits) {
        u32 nth = thread >> stride_bits;
        block = first_block + nth;
        first = vector + ((u64)nth << (stride_bits + LEVELS)) + (thread & ((1u << stride_bits) - 1));
        UNROLL
        for (int i = 0; i < SIZE; i++) values[i] = first[(u64)i << stride_bits];
    }

    INLINE void store() const {
        UNROLL
        for (int i = 0; i < SIZE; i++) first[(u64)i << stride_bits] = values[i];
    }

    template <int LEVEL> INLINE void split(const Twiddles& twiddles) {
        constexpr int HALF = SIZE >> (LEVEL + 1);
        UNROLL
        for (int part = 0; part < 1 << LEVEL; part++) {
            Fr twiddle = twiddles.of((block << LEVEL) + part);
            UNROLL
            for (int i = 2 * HALF * part; i < 2 * HALF * part + HALF; i++) {
                Fr product = values[i + HALF] * twiddle;
                values[i + HALF] = values[i] - product;
                values[i] = values[i] + product;
            }
        }
        if constexpr (LEVEL + 1 < LEVELS) split<LEVEL + 1>(twiddles);
    }

    template <int LEVEL> INLINE void join(const Twiddles& twiddles) {
        if constexpr (LEVEL + 1 < LEVELS) join<LEVEL + 1>(twiddles);
        constexpr int HALF = SIZE >> (LEVEL + 1);
        UNROLL
        for (int part = 0; part < 1 << LEVEL; part++) {
            Fr twiddle = twiddles.minus_inverse_of((block << LEVEL) + part);
            UNROLL
            for (int i = 2 * HALF * part; i < 2 * HALF * part + HALF; i++) {
                Fr difference = values[i + HALF] - values[i];
                values[i] = values[i] + values[i + HALF];
                values[i + HALF] = difference * twiddle;
            }
        }
    }
};

template <int LEVELS>
INLINE void forward_pass(u32 thread, Fr* vector, u32 stride_bits, u32 first_block, const Fr* low, const Fr* high,
                         u32 low_bits) {
    Group<LEVELS> group(thread, vector, stride_bits, first_block);
    group.template split<0>({low, high, low_bits});
    group.store();
}

template <int LEVELS>
INLINE void inverse_pass(u32 thread, Fr* vector, u32 stride_bits, u32 first_block, const Fr* low, const Fr* high,
                         u32 low_bits) {
    Group<LEVELS> group(thread, vector, stride_bits, first_block);
    group.template join<0>({low, high, low_bits});
    group.store();
}

INLINE void multiply_vectors(u32 thread, Fr* product, const Fr* factor) {
    Fr a = product[thread], b = factor[thread];
    product[thread] = a * b;
}

// Overwrites the coset's remainder with h. The factors are not in Montgomery form, so neither is h.
INLINE void finish_quotient(u32 thread, Fr* coset, const Fr* domain, const Fr* factors) {
    Fr on_domain = domain[thread], on_coset = coset[thread];
    coset[thread] = on_domain * factors[0] - on_coset * factors[1];
}
