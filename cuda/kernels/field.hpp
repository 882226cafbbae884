// The prime fields of BLS12-381, in the Montgomery form that blst uses on the host: a·R, always fully reduced.
// Fp has 12 limbs and R = 2^384; Fr has 8 and R = 2^256. Both moduli leave the top bit free, and it serves as a sign.
#pragma once

#include "limbs.hpp"

template <int N> struct alignas(16) Residue {
    static constexpr int LIMBS = N;
    u32 limbs[N];

    static INLINE Residue modulus();
    // R and R², reduced.
    static INLINE Residue one();
    static INLINE Residue radix_squared();

    INLINE u32& operator[](int i) { return limbs[i]; }
    INLINE u32 operator[](int i) const { return limbs[i]; }

    INLINE bool is_zero() const {
        u32 any = 0;
        UNROLL
        for (int i = 0; i < N; i++) any |= limbs[i];
        return any == 0;
    }

    INLINE bool is_negative() const { return (int)limbs[N - 1] < 0; }

    // From above −modulus to below it.
    INLINE Residue raised() {
        add_limbs_if<N>(is_negative(), limbs, modulus().limbs);
        return *this;
    }

    // From below twice the modulus.
    INLINE Residue lowered() const {
        Residue less = *this;
        subtract_limbs<N>(less.limbs, modulus().limbs);
        return chosen(less.is_negative(), *this, less);
    }

    // Limb by limb, since the compiler would branch for a whole one.
    friend INLINE Residue chosen(bool first, Residue a, const Residue& b) {
        UNROLL
        for (int i = 0; i < N; i++) a[i] = first ? a[i] : b[i];
        return a;
    }

    friend INLINE Residue operator-(Residue a, const Residue& b) {
        subtract_limbs<N>(a.limbs, b.limbs);
        return a.raised();
    }

    friend INLINE Residue unreduced_sum(Residue a, const Residue& b) {
        add_limbs<N>(a.limbs, b.limbs);
        return a;
    }

    friend INLINE Residue operator+(const Residue& a, const Residue& b) { return unreduced_sum(a, b).lowered(); }

    // Into and out of Montgomery form.
    INLINE Residue montgomery() const { return *this * radix_squared(); }
    INLINE Residue canonical() const { return *this * Residue{{1}}; }
};

using Fp = Residue<12>;
using Fr = Residue<8>;

template <> INLINE Fp Fp::modulus() {
    return {{0xffffaaab, 0xb9feffff, 0xb153ffff, 0x1eabfffe, 0xf6b0f624, 0x6730d2a0, 0xf38512bf, 0x64774b84, 0x434bacd7,
             0x4b1ba7b6, 0x397fe69a, 0x1a0111ea}};
}
template <> INLINE Fp Fp::one() {
    return {{0x0002fffd, 0x76090000, 0xc40c0002, 0xebf4000b, 0x53c758ba, 0x5f489857, 0x70525745, 0x77ce5853, 0xa256ec6d,
             0x5c071a97, 0xfa80e493, 0x15f65ec3}};
}
template <> INLINE Fp Fp::radix_squared() {
    return {{0x1c341746, 0xf4df1f34, 0x09d104f1, 0x0a76e6a6, 0x4c95b6d5, 0x8de5476c, 0x939d83c0, 0x67eb88a9, 0xb519952d,
             0x9a793e85, 0x92cae3aa, 0x11988fe5}};
}
template <> INLINE Fr Fr::modulus() {
    return {{0x00000001, 0xffffffff, 0xfffe5bfe, 0x53bda402, 0x09a1d805, 0x3339d808, 0x299d7d48, 0x73eda753}};
}
template <> INLINE Fr Fr::one() {
    return {{0xfffffffe, 0x00000001, 0x00034802, 0x5884b7fa, 0xecbc4ff5, 0x998c4fef, 0xacc5056f, 0x1824b159}};
}
template <> INLINE Fr Fr::radix_squared() {
    return {{0xf3f29c6d, 0xc999e990, 0x87925c23, 0x2b6cedcb, 0x7254398f, 0x05d31496, 0x9f59ff11, 0x0748d9d9}};
}

// −1/p modulo 2^32.
constexpr u32 MINUS_INVERSE_OF_P = 0xfffcfffd;

template <class F> INLINE F negated_if(bool negate, const F& a) { return chosen(negate, F{} - a, a); }

// Asks for the schoolbook product, which is faster where several are under way and registers run short.
struct FewRegisters {};

// A product in Fp before its reduction, which costs more than the product: sums of these share one.
struct WideFp {
    u32 limbs[2 * Fp::LIMBS];

    INLINE WideFp(const Fp& a, const Fp& b) { karatsuba_product<Fp::LIMBS>(limbs, a.limbs, b.limbs); }
    INLINE WideFp(const Fp& a, const Fp& b, FewRegisters) { schoolbook_product<Fp::LIMBS>(limbs, a.limbs, b.limbs); }
    INLINE explicit WideFp(const Fp& a) { square_limbs<Fp::LIMBS>(limbs, a.limbs); }
    INLINE void operator+=(const WideFp& b) { add_limbs<2 * Fp::LIMBS>(limbs, b.limbs); }
    INLINE void operator-=(const WideFp& b) { subtract_limbs<2 * Fp::LIMBS>(limbs, b.limbs); }

    // Divides by R: adds the multiple of p that clears the lower half, and keeps the upper. The result is within p
    // above the upper half, which may be negative.
    INLINE Fp over_radix() const {
        constexpr int N = Fp::LIMBS;
        RowTotal<N> total;
        copy_limbs<N>(total.parts[0], limbs);
        UNROLL
        for (int i = 0; i < N; i++) {
            Chain carried = total.settle(i);
            total.add_row(i, Fp::modulus().limbs, total.settled(i) * MINUS_INVERSE_OF_P, 0, carried);
        }
        Fp result;
        total.read<N>(result.limbs);
        add_limbs<N>(result.limbs, limbs + N);
        return result;
    }
};

// These are called and not inlined, so that a whole point addition fits the instruction cache.
OUTLINE Fp operator*(Fp a, Fp b) { return WideFp(a, b).over_radix().lowered(); }
OUTLINE Fp squared(Fp a) { return WideFp(a).over_radix().lowered(); }

// a·b − c·d.
INLINE Fp difference_of_products(const Fp& a, const Fp& b, const Fp& c, const Fp& d) {
    WideFp total(a, b);
    total += WideFp(c, Fp{} - d);
    return total.over_radix().lowered();
}

// r ends in the limbs (1, 2^32 − 1), so the multiple m of r that clears a limb is that limb itself, if it is
// subtracted. We add m·(R − r) and take the m·R away at the end. R − r ends in (2^32 − 1, 0): those two limbs only move
// m up by one place, which saves a quarter of the reduction's multiplications.
INLINE Fr operator*(const Fr& a, const Fr& b) {
    constexpr int N = Fr::LIMBS;
    u32 complement[N], multiples[N];
    UNROLL
    for (int i = 0; i < N; i++) complement[i] = ~Fr::modulus()[i];
    RowTotal<N> total;
    UNROLL
    for (int i = 0; i < N; i++) {
        if (i == 0) total.start_with(a.limbs, b[0]);
        if (i > 0) total.add_row(i, a.limbs, b[i], 0, total.settle(i));
        u32 multiple = multiples[i] = total.settled(i), &above = total.parts[i % 2][i + 1];
        Chain odd, even;
        total.add_alternate(odd, i, complement, 3, multiple);
        above = even.add(above, multiple);
        total.add_even(even, i, complement, 2, multiple);
    }
    Fr result;
    total.read<N>(result.limbs);
    subtract_limbs<N>(result.limbs, multiples);
    return result.raised();
}
