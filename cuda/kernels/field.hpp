// The fields of BLS12-381, in the Montgomery form that blst uses on the host: a·R in 32-bit limbs, lowest first.
// Fp has 12 limbs and R = 2^384; Fr has 8 and R = 2^256.
#pragma once

#include "portable.hpp"

#ifdef __CUDACC__
#include <ff/bls12-381.hpp>
using Fp = bls12_381::fp_mont;
using Fr = bls12_381::fr_mont;
#else
#include "host_field.hpp"
using Fp = HostField<12, BASE_MODULUS>;
using Fr = HostField<8, SCALAR_MODULUS>;
#endif

constexpr int FP_LIMBS = 12;

template <class F> INLINE F zero() {
    F value;
    value.zero();
    return value;
}

// One shared copy of the multiplier. Inlined, a G2 addition would not fit the instruction cache.
OUTLINE Fp called_product(Fp a, Fp b) { return a * b; }

// real + imaginary·i, with i² = −1.
struct Fp2 {
    Fp real, imaginary;

    static INLINE Fp2 one() { return {Fp::one(), ::zero<Fp>()}; }
    INLINE void zero() { real.zero(), imaginary.zero(); }
    INLINE bool is_zero() const { return real.is_zero() && imaginary.is_zero(); }

    friend INLINE Fp2 operator+(const Fp2& a, const Fp2& b) { return {a.real + b.real, a.imaginary + b.imaginary}; }
    friend INLINE Fp2 operator-(const Fp2& a, const Fp2& b) { return {a.real - b.real, a.imaginary - b.imaginary}; }

    friend INLINE Fp2 operator*(const Fp2& a, const Fp2& b) {
        Fp both = called_product(a.real + a.imaginary, b.real + b.imaginary);
        Fp reals = called_product(a.real, b.real), imaginaries = called_product(a.imaginary, b.imaginary);
        return {reals - imaginaries, both - reals - imaginaries};
    }

    friend INLINE Fp2 sqr(const Fp2& a) {
        Fp cross = called_product(a.real, a.imaginary);
        return {called_product(a.real + a.imaginary, a.real - a.imaginary), cross + cross};
    }

    static INLINE Fp2 dot_product(const Fp2& a, const Fp2& b, const Fp2& c, const Fp2& d) { return a * b + c * d; }

    static INLINE Fp2 cneg(const Fp2& a, bool negate) {
        return {Fp::cneg(a.real, negate), Fp::cneg(a.imaginary, negate)};
    }
};

// p − 1, not in Montgomery form.
INLINE Fp largest_element() {
    Fp value = Fp::cneg(Fp::one(), true);
    value.from();
    return value;
}

// a^(p − 2).
OUTLINE Fp reciprocal(Fp a) {
    Fp exponent = largest_element(), power = Fp::one();
    exponent[0] -= 1;
    NO_UNROLL
    for (int bit = 380; bit >= 0; bit--) {
        power = sqr(power);
        if (exponent[bit / 32] >> (bit % 32) & 1) power = power * a;
    }
    return power;
}

INLINE Fp2 reciprocal(const Fp2& a) {
    Fp scale = reciprocal(called_product(a.real, a.real) + called_product(a.imaginary, a.imaginary));
    return {called_product(a.real, scale), Fp::cneg(called_product(a.imaginary, scale), true)};
}
