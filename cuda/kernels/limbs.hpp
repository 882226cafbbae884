// Whole numbers as 32-bit limbs, lowest first.
//
// The card multiplies two limbs and adds the product to an aligned pair of registers, carries included, in one
// instruction. That instruction sets the pace of the whole prover, and additions run beside it on another pipe. So
// everything here trades multiplications for additions.
#pragma once

#include "portable.hpp"

// Additions, or subtractions, that each take the carry of the one before. The card has a single carry flag, so one
// chain must end before the next begins.
class Chain {
#ifdef __CUDACC__
    bool begun = false;

#define CHAIN_STEP(instruction) asm volatile(instruction " %0, %0, %1;" : "+r"(a) : "r"(b))
#define CHAIN_PRODUCT(instruction)                                             \
    asm volatile(instruction " %0, %2, %3, %0; madc.hi.cc.u32 %1, %2, %3, %1;" \
                 : "+&r"(pair[0]), "+r"(pair[1])                               \
                 : "r"(a), "r"(b))

public:
    INLINE u32 add(u32 a, u32 b) {
        if (begun) CHAIN_STEP("addc.cc.u32");
        if (!begun) CHAIN_STEP("add.cc.u32");
        begun = true;
        return a;
    }

    INLINE u32 subtract(u32 a, u32 b) {
        if (begun) CHAIN_STEP("subc.cc.u32");
        if (!begun) CHAIN_STEP("sub.cc.u32");
        begun = true;
        return a;
    }

    INLINE void add_product(u32* pair, u32 a, u32 b) {
        if (begun) CHAIN_PRODUCT("madc.lo.cc.u32");
        if (!begun) CHAIN_PRODUCT("mad.lo.cc.u32");
        begun = true;
    }
#else
    u64 carry = 0;

public:
    u32 add(u32 a, u32 b) {
        u64 sum = carry + a + b;
        carry = sum >> 32;
        return (u32)sum;
    }

    u32 subtract(u32 a, u32 b) {
        u64 difference = (u64)a - b - carry;
        carry = difference >> 63;
        return (u32)difference;
    }

    void add_product(u32* pair, u32 a, u32 b) {
        u64 low = (u64)a * b + pair[0] + carry, high = (low >> 32) + pair[1];
        pair[0] = (u32)low, pair[1] = (u32)high, carry = high >> 32;
    }
#endif
};

// In place, on N limbs. The chain that they return holds the carry or the borrow.
template <int N> INLINE Chain add_limbs(u32* a, const u32* b) {
    Chain chain;
    UNROLL
    for (int i = 0; i < N; i++) a[i] = chain.add(a[i], b[i]);
    return chain;
}

template <int N> INLINE Chain subtract_limbs(u32* a, const u32* b) {
    Chain chain;
    UNROLL
    for (int i = 0; i < N; i++) a[i] = chain.subtract(a[i], b[i]);
    return chain;
}

// Returns the carry.
template <int N> INLINE u32 add_limbs_if(bool wanted, u32* a, const u32* b) {
    return wanted ? add_limbs<N>(a, b).add(0, 0) : 0;
}

template <int N> INLINE void copy_limbs(u32* to, const u32* from) {
    UNROLL
    for (int i = 0; i < N; i++) to[i] = from[i];
}

// A sum of rows, each an N-limb number times one limb. Products at even and at odd places cannot share aligned pairs,
// so the sum is kept in two parts, one for each.
template <int N> struct RowTotal {
    u32 parts[2][2 * N] = {};

    // Adds factor·a[j] at `place + j`, for every second j from `first` on.
    INLINE void add_alternate(Chain& chain, int place, const u32* a, int first, u32 factor) {
        UNROLL
        for (int j = 0; j < N; j++) {
            if (j >= first && (j - first) % 2 == 0) chain.add_product(&parts[(place + j) % 2][place + j], a[j], factor);
        }
    }

    // The even limbs of a row. Its odd limbs reach one place higher, and their top takes the carry.
    INLINE void add_even(Chain chain, int place, const u32* a, int first, u32 factor) {
        add_alternate(chain, place, a, first, factor);
        u32& top = parts[(place + 1) % 2][place + N];
        top = chain.add(top, 0);
    }

    // Leaves out the limbs of `a` below `first`. `carried` goes in with the lowest odd limb. The odd limbs' chain
    // carries nothing out: it ends at `place + N`, as does the whole sum, which no part exceeds.
    INLINE void add_row(int place, const u32* a, u32 factor, int first = 0, Chain carried = {}) {
        add_alternate(carried, place, a, first | 1, factor);
        if (first < N - 1) add_even({}, place, a, (first + 1) & ~1, factor);
    }

    // The sum so far must be zero, so that nothing carries.
    INLINE void start_with(const u32* a, u32 factor) {
        UNROLL
        for (int j = 0; j < N; j++) {
            u64 product = (u64)a[j] * factor;
            parts[j % 2][j] = (u32)product, parts[j % 2][j + 1] = (u32)(product >> 32);
        }
    }

    // Joins the two parts at one place, in the part that is aligned there. The chain holds the carry.
    INLINE Chain settle(int place) {
        Chain chain;
        if (place > 0) settled(place) = chain.add(settled(place), parts[(place + 1) % 2][place]);
        return chain;
    }

    INLINE u32& settled(int place) { return parts[place % 2][place]; }

    template <int FROM> INLINE void read(u32* out) const {
        copy_limbs<2 * N - FROM>(out, parts[0] + FROM);
        constexpr int SHARED_FROM = FROM > 0 ? FROM : 1;
        add_limbs<2 * N - SHARED_FROM>(out + SHARED_FROM - FROM, parts[1] + SHARED_FROM);
    }
};

template <int N> INLINE void schoolbook_product(u32* out, const u32* a, const u32* b) {
    RowTotal<N> total;
    total.start_with(a, b[0]);
    UNROLL
    for (int i = 1; i < N; i++) total.add_row(i, a, b[i]);
    total.template read<0>(out);
}

// Three half-size products where four would do: a0·b1 + a1·b0 = (a0 + a1)(b0 + b1) − a0·b0 − a1·b1.
template <int N> INLINE void karatsuba_product(u32* out, const u32* a, const u32* b) {
    constexpr int HALF = N / 2;
    schoolbook_product<HALF>(out, a, b);
    schoolbook_product<HALF>(out + N, a + HALF, b + HALF);

    u32 a_sum[HALF], b_sum[HALF], middle[N + 1];
    copy_limbs<HALF>(a_sum, a), copy_limbs<HALF>(b_sum, b);
    u32 a_carry = add_limbs<HALF>(a_sum, a + HALF).add(0, 0), b_carry = add_limbs<HALF>(b_sum, b + HALF).add(0, 0);
    schoolbook_product<HALF>(middle, a_sum, b_sum);
    middle[N] = (a_carry & b_carry) + add_limbs_if<HALF>(a_carry, middle + HALF, b_sum);
    middle[N] += add_limbs_if<HALF>(b_carry, middle + HALF, a_sum);
    middle[N] = subtract_limbs<N>(middle, out).subtract(middle[N], 0);
    middle[N] = subtract_limbs<N>(middle, out + N).subtract(middle[N], 0);

    Chain chain = add_limbs<N + 1>(out + HALF, middle);
    UNROLL
    for (int i = HALF + N + 1; i < 2 * N; i++) out[i] = chain.add(out[i], 0);
}

// Each product of two different limbs is taken once, and doubled.
template <int N> INLINE void square_limbs(u32* out, const u32* a) {
    RowTotal<N> total;
    UNROLL
    for (int i = 0; i < N - 1; i++) total.add_row(i, a, a[i], i + 1);
    total.template read<0>(out);
    add_limbs<2 * N>(out, out);
    Chain chain;
    UNROLL
    for (int i = 0; i < N; i++) chain.add_product(out + 2 * i, a[i], a[i]);
}
