// An element of a prime field, in the Montgomery form that the host uses: a·R, always fully reduced. R is 2^32 for each
// limb. Every modulus leaves the top bit free, and it serves as a sign.
#pragma once

#include "limbs.hpp"

// Tells a curve's two fields apart, since they may have as many limbs.
enum class Role { COORDINATE, SCALAR };

template <int N, Role> struct alignas(16) Residue {
    static constexpr int LIMBS = N;
    u32 limbs[N];

    static INLINE Residue modulus();
    // R and R², reduced.
    static INLINE Residue one();
    static INLINE Residue radix_squared();
    // −1/modulus, modulo 2^32.
    static INLINE u32 minus_inverse();

    INLINE u32& operator[](int i) { return limbs[i]; }
    INLINE u32 operator[](int i) const { return limbs[i]; }

    INLINE bool is_zero() const {
        u32 any = 0;
        UNROLL
        for (int i = 0; i < N; i++) any |= limbs[i];
        return any == 0;
    }

    INLINE bool operator==(const Residue& other) const {
        u32 differing = 0;
        UNROLL
        for (int i = 0; i < N; i++) differing |= limbs[i] ^ other[i];
        return differing == 0;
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
