// Plain Montgomery arithmetic for the emulator, with the interface and layout of sppark's device fields.
#pragma once

#include "portable.hpp"

template <int N, const u32 (&MODULUS)[N]> class HostField {
    u32 limbs[N];

    // Adds or subtracts the modulus, and returns the carry or borrow.
    static bool shift(u32* value, int sign) {
        int64_t carry = 0;
        for (int i = 0; i < N; i++) {
            carry += (int64_t)value[i] + sign * (int64_t)MODULUS[i];
            value[i] = (u32)carry;
            carry >>= 32;
        }
        return carry != 0;
    }

    // Both moduli leave the top bit free, so twice the modulus fits.
    HostField reduced() const {
        HostField less = *this;
        return shift(less.limbs, -1) ? *this : less;
    }

    static HostField power_of_two(int exponent) {
        HostField value{};
        value[0] = 1;
        while (exponent--) value = value + value;
        return value;
    }

    static constexpr u32 minus_inverse() {
        u32 inverse = 1;
        for (int i = 0; i < 5; i++) inverse *= 2 - MODULUS[0] * inverse;
        return -inverse;
    }

public:
    u32& operator[](size_t i) { return limbs[i]; }
    const u32& operator[](size_t i) const { return limbs[i]; }

    static const HostField& one() {
        static const HostField value = power_of_two(32 * N);
        return value;
    }

    void zero() { *this = HostField{}; }

    bool is_zero() const {
        u32 any = 0;
        for (u32 limb : limbs) any |= limb;
        return any == 0;
    }

    friend HostField operator+(HostField a, const HostField& b) {
        u64 carry = 0;
        for (int i = 0; i < N; i++, carry >>= 32) a[i] = (u32)(carry += (u64)a[i] + b[i]);
        return a.reduced();
    }

    friend HostField operator-(HostField a, const HostField& b) {
        int64_t borrow = 0;
        for (int i = 0; i < N; i++, borrow >>= 32) a[i] = (u32)(borrow += (int64_t)a[i] - b[i]);
        if (borrow) shift(a.limbs, 1);
        return a;
    }

    friend HostField operator*(const HostField& a, const HostField& b) {
        constexpr u32 factor = minus_inverse();
        HostField sum{};
        for (int i = 0; i < N; i++) {
            u64 product = sum[0] + (u64)a[0] * b[i];
            u32 multiple = (u32)product * factor;
            u64 reduction = (u32)product + (u64)multiple * MODULUS[0];
            for (int j = 1; j < N; j++) {
                product = (product >> 32) + sum[j] + (u64)a[j] * b[i];
                reduction = (reduction >> 32) + (u32)product + (u64)multiple * MODULUS[j];
                sum[j - 1] = (u32)reduction;
            }
            sum[N - 1] = (u32)(product >> 32) + (u32)(reduction >> 32);
        }
        return sum.reduced();
    }

    friend HostField sqr(const HostField& a) { return a * a; }

    static HostField dot_product(const HostField& a, const HostField& b, const HostField& c, const HostField& d) {
        return a * b + c * d;
    }

    static HostField cneg(const HostField& a, bool negate) { return negate ? HostField{} - a : a; }

    // Into and out of Montgomery form.
    void to() {
        static const HostField square = power_of_two(64 * N);
        *this = *this * square;
    }
    void from() { *this = *this * power_of_two(0); }
};

inline constexpr u32 BASE_MODULUS[12] = {0xffffaaab, 0xb9feffff, 0xb153ffff, 0x1eabfffe, 0xf6b0f624, 0x6730d2a0,
                                         0xf38512bf, 0x64774b84, 0x434bacd7, 0x4b1ba7b6, 0x397fe69a, 0x1a0111ea};
inline constexpr u32 SCALAR_MODULUS[8] = {0x00000001, 0xffffffff, 0xfffe5bfe, 0x53bda402,
                                          0x09a1d805, 0x3339d808, 0x299d7d48, 0x73eda753};
