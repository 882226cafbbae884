// 1/a in Fp by Bernstein and Yang's division steps, for about the time of 40 multiplications, where a^(p − 2) takes
// 500.
//
// From (f, g) = (p, a), a step adds or subtracts f to make g even, and halves it; it may swap the two first. That ends
// with g = 0 and f = ±1. Thirty steps depend only on the lowest thirty bits, so they are run on those, and the matrix
// that they amount to is then applied to the whole numbers. (d, e) follow (f, g) modulo p, such that d·a = f·R² and
// e·a = g·R², so ±d ends as the answer.
#pragma once

#include "field.hpp"

// A signed number in 30-bit limbs, so that sums of a few products fit 64 bits. The top limb holds the sign.
struct Signed30 {
    static constexpr int LIMBS = Fp::LIMBS + 1, BITS = 30, MASK = (1 << BITS) - 1;
    int limbs[LIMBS];

    static INLINE Signed30 of(const Fp& a) {
        Signed30 result;
        UNROLL
        for (int i = 0; i < LIMBS; i++) {
            int word = BITS * i / 32;
            u64 pair = a[word] | (word + 1 < Fp::LIMBS ? (u64)a[word + 1] << 32 : 0);
            result.limbs[i] = (int)(pair >> (BITS * i % 32) & MASK);
        }
        return result;
    }

    INLINE Fp packed() const {
        Fp result;
        UNROLL
        for (int i = 0; i < Fp::LIMBS; i++) result[i] = (u32)limbs[i] >> 2 * i | (u32)limbs[i + 1] << (BITS - 2 * i);
        return result;
    }

    INLINE bool is_negative() const { return limbs[LIMBS - 1] < 0; }

    INLINE bool is_zero() const {
        int any = 0;
        UNROLL
        for (int i = 0; i < LIMBS; i++) any |= limbs[i];
        return any == 0;
    }
};

// u·a + v·b + w·p, without its lowest DROPPED limbs.
template <int DROPPED> INLINE Signed30 combination(int u, const Signed30& a, int v, const Signed30& b, int w) {
    constexpr int N = Signed30::LIMBS;
    Signed30 result, p = Signed30::of(Fp::modulus());
    int64_t sum = 0;
    UNROLL
    for (int i = 0; i < N + DROPPED; i++, sum >>= Signed30::BITS) {
        if (i < N) sum += (int64_t)u * a.limbs[i] + (int64_t)v * b.limbs[i] + (int64_t)w * p.limbs[i];
        if (i >= DROPPED) result.limbs[i - DROPPED] = (int)(i < N + DROPPED - 1 ? sum & Signed30::MASK : sum);
    }
    return result;
}

// 2^30 times the new f or g is u·f + v·g.
struct StepRow {
    int u, v;

    INLINE Signed30 exactly(const Signed30& f, const Signed30& g) const { return combination<1>(u, f, v, g, 0); }

    // Adds the least multiple of p that makes the division exact, so the result grows by at most p/2.
    INLINE Signed30 modulo_p(const Signed30& d, const Signed30& e) const {
        u32 multiple = ((u32)u * d.limbs[0] + (u32)v * e.limbs[0]) * Fp::minus_inverse();
        return combination<1>(u, d, v, e, (int)(multiple << 2) >> 2);
    }
};

// Zero for zero.
OUTLINE Fp reciprocal(Fp a) {
    Signed30 f = Signed30::of(Fp::modulus()), g = Signed30::of(a), d = {}, e = Signed30::of(Fp::radix_squared());
    // An estimate of how much longer f is than g, in half bits.
    int lead = 1;
    NO_UNROLL
    while (!g.is_zero()) {
        int low_f = f.limbs[0], low_g = g.limbs[0];
        StepRow of_f = {1, 0}, of_g = {0, 1};
        NO_UNROLL
        for (int step = 0; step < Signed30::BITS; step++) {
            bool odd = low_g & 1, swap = odd && lead > 0;
            int sign = swap ? -1 : odd, sum = low_g + sign * low_f;
            StepRow of_sum = {of_g.u + sign * of_f.u, of_g.v + sign * of_f.v};
            if (swap) low_f = low_g, of_f = of_g, lead = -lead;
            low_g = sum >> 1, of_g = of_sum, of_f = {2 * of_f.u, 2 * of_f.v}, lead += 2;
        }
        Signed30 next_f = of_f.exactly(f, g), next_d = of_f.modulo_p(d, e);
        g = of_g.exactly(f, g), f = next_f;
        e = of_g.modulo_p(d, e), d = next_d;
    }
    // Any a takes fewer than 900 steps, so d is within 16p of zero.
    d = combination<0>(f.is_negative() ? -1 : 1, d, 0, d, 0);
    while (!d.is_negative()) d = combination<0>(1, d, 0, d, -1);
    while (d.is_negative()) d = combination<0>(1, d, 0, d, 1);
    return d.packed();
}
