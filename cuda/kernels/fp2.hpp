// The field of G2's coordinates: real + imaginary·i, with i² = −1, and the real part first in memory.
#pragma once

#include "reciprocal.hpp"

struct Fp2 {
    Fp real, imaginary;

    static INLINE Fp2 one() { return {Fp::one(), {}}; }
    INLINE bool is_zero() const { return real.is_zero() && imaginary.is_zero(); }

    friend INLINE Fp2 operator+(const Fp2& a, const Fp2& b) { return {a.real + b.real, a.imaginary + b.imaginary}; }
    friend INLINE Fp2 operator-(const Fp2& a, const Fp2& b) { return {a.real - b.real, a.imaginary - b.imaginary}; }

    friend INLINE Fp2 chosen(bool first, const Fp2& a, const Fp2& b) {
        return {chosen(first, a.real, b.real), chosen(first, a.imaginary, b.imaginary)};
    }
};

// Three products and two reductions.
OUTLINE Fp2 operator*(Fp2 a, Fp2 b) {
    WideFp mixed(unreduced_sum(a.real, a.imaginary), unreduced_sum(b.real, b.imaginary), FewRegisters{});
    WideFp reals(a.real, b.real, FewRegisters{}), imaginaries(a.imaginary, b.imaginary, FewRegisters{});
    mixed -= reals;
    mixed -= imaginaries;
    reals -= imaginaries;
    return {reals.over_radix().raised().lowered(), mixed.over_radix().lowered()};
}

// A product has room for one factor that is not reduced.
INLINE Fp2 squared(const Fp2& a) {
    return {unreduced_sum(a.real, a.imaginary) * (a.real - a.imaginary), unreduced_sum(a.real, a.real) * a.imaginary};
}

INLINE Fp2 difference_of_products(const Fp2& a, const Fp2& b, const Fp2& c, const Fp2& d) { return a * b - c * d; }

INLINE Fp2 reciprocal(const Fp2& a) {
    Fp scale = reciprocal(squared(a.real) + squared(a.imaginary));
    return {a.real * scale, Fp{} - a.imaginary * scale};
}
