// The number-theoretic transforms (NTT) of the host's `domain` module, up to ten levels of its block tree in each pass.
//
// A block holds a polynomial modulo x^2m − t², as its lower half u and its upper half v. `split` replaces them by the
// remainders modulo x^m − t and x^m + t, which are u + t·v and u − t·v. `join` undoes that but for a factor 2.
//
// The vector is transformed in place, 32 bytes for each value. A pass cuts it into tiles that its levels do not leave,
// one for each block of threads. A tile stays in shared memory between rounds, in each of which a thread takes a few
// values through a few levels in registers.
#pragma once

#include "stored_factor.hpp"

constexpr u32 TILE_BITS = 10, ROUND_LEVELS = 2;

// The upper levels' few twiddles are stored with their multiples. A full table would be as large as the vector, so the
// deepest levels multiply an entry from each of `low` and `high`.
struct Twiddles {
    const StoredFactor* stored;
    const Fr* low;
    const Fr* high;
    u32 stored_blocks;
    u32 low_bits;
};

template <int COUNT> INLINE void scale(Fr* values, const Twiddles& twiddles, u32 block) {
    // Pointers inside a struct of arguments do not say so themselves.
    assume_global(twiddles.stored), assume_global(twiddles.low), assume_global(twiddles.high);
    if (block < twiddles.stored_blocks) {
        UNROLL
        for (int i = 0; i < COUNT; i++) values[i] = values[i] * twiddles.stored[block];
        return;
    }
    Fr twiddle = twiddles.low[low_part(block, twiddles.low_bits)];
    if (block >> twiddles.low_bits) twiddle = twiddle * twiddles.high[block >> twiddles.low_bits];
    UNROLL
    for (int i = 0; i < COUNT; i++) values[i] = values[i] * twiddle;
}

// Minus a twiddle's inverse is that of its mirror image among the blocks of its level. Not for block 0.
INLINE u32 mirrored(u32 block) { return block ^ ((1u << highest_bit(block)) - 1); }

// Rows 2^stride_bits apart in the vector, each of 2^column_bits neighbours so that loads use whole bursts.
struct Tile {
    Fr* vector;
    u32 origin, bits, column_bits, stride_bits;
    // Each value is split into two quads, and shifted about, so that a warp's accesses fall in different banks.
    Quad* shared;

    INLINE u32 place(u32 at) const { return origin + low_part(at, column_bits) + (at >> column_bits << stride_bits); }

    static INLINE u32 banked(u32 at) { return at ^ (at >> ROUND_LEVELS & 7); }

    INLINE Fr load(u32 at) const { return load_quads<Fr>(shared + banked(at), 1 << TILE_BITS); }
    INLINE void store(u32 at, const Fr& value) const { store_quads(shared + banked(at), 1 << TILE_BITS, value); }
};

// The values that one thread takes through a round, all in one block. Block 0's twiddle is one.
template <int LEVELS> struct Group {
    static constexpr int SIZE = 1 << LEVELS;
    Fr values[SIZE];
    u32 block;

    template <int LEVEL = 0> INLINE void split(const Twiddles& twiddles) {
        constexpr int HALF = SIZE >> (LEVEL + 1);
        UNROLL
        for (int part = 0; part < 1 << LEVEL; part++) {
            Fr *lower = values + 2 * HALF * part, *upper = lower + HALF;
            if (part > 0 || block > 0) scale<HALF>(upper, twiddles, (block << LEVEL) + part);
            UNROLL
            for (int i = 0; i < HALF; i++) mix(lower[i], upper[i]);
        }
        if constexpr (LEVEL + 1 < LEVELS) split<LEVEL + 1>(twiddles);
    }

    template <int LEVEL = 0> INLINE void join(const Twiddles& twiddles) {
        if constexpr (LEVEL + 1 < LEVELS) join<LEVEL + 1>(twiddles);
        constexpr int HALF = SIZE >> (LEVEL + 1);
        UNROLL
        for (int part = 0; part < 1 << LEVEL; part++) {
            Fr *lower = values + 2 * HALF * part, *upper = lower + HALF;
            if (part > 0 || block > 0) {
                UNROLL
                for (int i = 0; i < HALF; i++) mix_reversed(lower[i], upper[i]);
                scale<HALF>(upper, twiddles, mirrored((block << LEVEL) + part));
            } else {
                UNROLL
                for (int i = 0; i < HALF; i++) mix(lower[i], upper[i]);
            }
        }
    }

private:
    static INLINE void mix(Fr& u, Fr& v) {
        Fr difference = u - v;
        u = u + v, v = difference;
    }

    static INLINE void mix_reversed(Fr& u, Fr& v) {
        Fr difference = v - u;
        u = u + v, v = difference;
    }
};

// What a pass does to each value as it loads it from the vector.
struct Unchanged {
    INLINE Fr operator()(u32, const Fr& value) const { return value; }
};

// Takes a tile through the levels that pair values 2^low and more apart in it. `root` is the transform's first block,
// above the bits of a place in the vector. A pass's first round loads from the vector, and its last stores there.
template <bool FORWARD, int LEVELS, class Prepare>
INLINE void transform_round(u32 thread, const Tile& tile, u32 low, u32 root, const Twiddles& twiddles,
                            Prepare prepare) {
    bool top = low + LEVELS == tile.bits, bottom = low == tile.column_bits;
    u32 stride_bits = low - tile.column_bits + tile.stride_bits;
    in_step(thread, [&](u32 first) {
        NO_UNROLL
        for (u32 nth = first; nth < 1u << (tile.bits - LEVELS); nth += BLOCK_THREADS) {
            u32 at = nth >> low << (low + LEVELS) | low_part(nth, low), place = tile.place(at);
            Group<LEVELS> group;
            group.block = (root | place) >> (stride_bits + LEVELS);
            if (FORWARD ? top : bottom) {
                UNROLL
                for (u32 i = 0; i < group.SIZE; i++) group.values[i] = tile.vector[place + (i << stride_bits)];
                UNROLL
                for (u32 i = 0; i < group.SIZE; i++)
                    group.values[i] = prepare(place + (i << stride_bits), group.values[i]);
            } else {
                UNROLL
                for (u32 i = 0; i < group.SIZE; i++) group.values[i] = tile.load(at + (i << low));
            }
            FORWARD ? group.split(twiddles) : group.join(twiddles);
            if (FORWARD ? bottom : top) {
                UNROLL
                for (u32 i = 0; i < group.SIZE; i++) tile.vector[place + (i << stride_bits)] = group.values[i];
            } else {
                UNROLL
                for (u32 i = 0; i < group.SIZE; i++) tile.store(at + (i << low), group.values[i]);
            }
        }
    });
}

// The lowest of a pass's `levels` pairs values 2^stride_bits apart.
struct Pass {
    u32 tile_bits;
    u32 levels;
    u32 stride_bits;
    u32 root;
};

// A block of threads for each tile of 2^tile_bits values.
template <bool FORWARD, class Prepare = Unchanged>
INLINE void transform_pass(u32 thread, Fr* vector, Pass pass, const Twiddles& twiddles, Prepare prepare = {}) {
    SHARED Quad shared[QUADS_IN<Fr> << TILE_BITS];
    u32 nth = thread / BLOCK_THREADS;
    u32 column_bits = pass.tile_bits - pass.levels;
    u32 beside_bits = pass.stride_bits - column_bits;
    u32 origin = nth >> beside_bits << (pass.stride_bits + pass.levels) | low_part(nth, beside_bits) << column_bits;
    Tile tile = {vector, origin, pass.tile_bits, column_bits, pass.stride_bits, shared};
    // Levels that do not fill a round go singly, at the top.
    u32 full = pass.levels / ROUND_LEVELS, rounds = full + pass.levels % ROUND_LEVELS;
    NO_UNROLL
    for (u32 done = 0; done < rounds; done++) {
        u32 round = FORWARD ? rounds - 1 - done : done;
        u32 below = column_bits + round + smaller(round, full) * (ROUND_LEVELS - 1);
        if (round < full) {
            transform_round<FORWARD, ROUND_LEVELS>(thread, tile, below, pass.root, twiddles, prepare);
        } else {
            transform_round<FORWARD, 1>(thread, tile, below, pass.root, twiddles, prepare);
        }
    }
}

INLINE void forward_pass(u32 thread, Fr* vector, Pass pass, Twiddles twiddles) {
    transform_pass<true>(thread, vector, pass, twiddles);
}

INLINE void inverse_pass(u32 thread, Fr* vector, Pass pass, Twiddles twiddles) {
    transform_pass<false>(thread, vector, pass, twiddles);
}

// The first `inverse_pass` of a derivative. A forward transform of values in row order has left the coefficient of
// power i in the place of row −i. Each is multiplied by its power, and taken out of Montgomery form.
INLINE void differentiating_pass(u32 thread, Fr* vector, Pass pass, Twiddles twiddles, u32 bits) {
    transform_pass<false>(thread, vector, pass, twiddles, [=](u32 place, const Fr& coefficient) {
        u32 row = bit_reversed(place, bits), power = low_part(0 - row, bits);
        return Wide<Fr>(coefficient, power).over_radix().lowered();
    });
}

INLINE void multiply_vectors(u32 thread, Fr* target, const Fr* source, bool has_factor, Fr factor) {
    Fr a = target[thread], b = source[thread];
    Fr product = a * b;
    target[thread] = has_factor ? product * factor : product;
}

// A factor that is not in Montgomery form takes its vector out of that form.
INLINE void mix_vectors(u32 thread, Fr* target, const Fr* source, Fr target_factor, Fr source_factor) {
    Fr a = target[thread], b = source[thread];
    target[thread] = a * target_factor + b * source_factor;
}

// Multiplies coefficient i by `first + i·step`. Those are not in Montgomery form, and take the vector out of it.
INLINE void weigh_coefficients(u32 thread, Fr* vector, Fr first, u32 step) {
    Fr value = vector[thread];
    vector[thread] = value * (first + Fr{{thread * step}});
}

// Swaps the highest `run_bits` of an index with as many just above its lowest `run_bits`.
INLINE u32 with_top_bits_low(u32 index, u32 bits, u32 run_bits) {
    u32 distance = bits - 2 * run_bits;
    u32 difference = low_part((index ^ index >> distance) >> run_bits, run_bits) << run_bits;
    return index ^ difference ^ difference << distance;
}

// Between natural and bit-reversed order, in place. Neighbouring threads differ in their places' lowest and highest
// `run_bits`, so that both ends of their swaps fill cache lines. `bits` is at least three times as many.
INLINE void reverse_order(u32 thread, Fr* vector, u32 bits, u32 run_bits) {
    u32 place = with_top_bits_low(thread, bits, run_bits), other = bit_reversed(place, bits);
    if (with_top_bits_low(other, bits, run_bits) <= thread) return;
    Fr own = vector[place], others = vector[other];
    vector[place] = others, vector[other] = own;
}
