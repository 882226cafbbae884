// Products in a curve's two prime fields: Fp of its coordinates, and Fr of its scalars. The kernels are compiled once
// for each curve, and only this choice differs.
#pragma once

#ifdef CURVE_BN254
#include "bn254.hpp"
#else
#include "bls12_381.hpp"
#endif

template <class F> INLINE F negated_if(bool negate, const F& a) { return chosen(negate, F{} - a, a); }

// Asks for the schoolbook product, which is faster where several are under way and registers run short.
struct FewRegisters {};

// A product before its reduction, which costs more than the product: sums of these share one.
template <class F> struct Wide {
    static constexpr int N = F::LIMBS;
    u32 limbs[2 * N];

    INLINE Wide(const F& a, const F& b) { karatsuba_product<N>(limbs, a.limbs, b.limbs); }
    INLINE Wide(const F& a, const F& b, FewRegisters) { schoolbook_product<N>(limbs, a.limbs, b.limbs); }
    INLINE explicit Wide(const F& a) { square_limbs<N>(limbs, a.limbs); }
    INLINE Wide(const F& a, u32 limb) {
        RowTotal<N> total;
        total.start_with(a.limbs, limb);
        total.template read<0>(limbs);
    }
    INLINE void operator+=(const Wide& b) { add_limbs<2 * N>(limbs, b.limbs); }
    INLINE void operator-=(const Wide& b) { subtract_limbs<2 * N>(limbs, b.limbs); }

    // Divides by R: adds the multiple of the modulus that clears the lower half, and keeps the upper. The result is
    // within the modulus above the upper half, which may be negative.
    INLINE F over_radix() const {
        RowTotal<N> total;
        copy_limbs<N>(total.parts[0], limbs);
        UNROLL
        for (int i = 0; i < N; i++) {
            Chain carried = total.settle(i);
            total.add_row(i, F::modulus().limbs, total.settled(i) * F::minus_inverse(), 0, carried);
        }
        F result;
        total.template read<N>(result.limbs);
        add_limbs<N>(result.limbs, limbs + N);
        return result;
    }
};

using WideFp = Wide<Fp>;

// These are called and not inlined, so that a whole point addition fits the instruction cache.
OUTLINE Fp operator*(Fp a, Fp b) { return WideFp(a, b).over_radix().lowered(); }
OUTLINE Fp squared(Fp a) { return WideFp(a).over_radix().lowered(); }

// a·b − c·d.
INLINE Fp difference_of_products(const Fp& a, const Fp& b, const Fp& c, const Fp& d) {
    WideFp total(a, b);
    total += WideFp(c, Fp{} - d);
    return total.over_radix().lowered();
}

// Where r ends in the limbs (1, 2^32 − 1), the multiple m of r that clears a limb is that limb itself, if it is
// subtracted. We add m·(R − r) and take the m·R away at the end. R − r ends in (2^32 − 1, 0): those two limbs only move
// m up by one place, which saves a quarter of the reduction's multiplications.
INLINE Fr simply_reduced_product(const Fr& a, const Fr& b) {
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

INLINE Fr operator*(const Fr& a, const Fr& b) {
    if constexpr (R_ENDS_SIMPLY) {
        return simply_reduced_product(a, b);
    } else {
        return Wide<Fr>(a, b, FewRegisters{}).over_radix().lowered();
    }
}
