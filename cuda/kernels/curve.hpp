// Points of y² = x³ + b over Fp (G1) or Fp2 (G2).
//
// Sums are in XYZZ coordinates, so that adding an affine point takes ten multiplications and no inversion. A point is
// its coordinates one after another: two when affine, and four in XYZZ.
#pragma once

#include "fp2.hpp"

// The identity has no such form. Where one can occur, it has the mark that `pairs.hpp` describes.
template <class F> struct Affine { F x, y; };

// The point (x/zz, y/zzz) with zz³ = zzz², or the identity when zz is zero, as in cleared memory.
template <class F> struct Xyzz {
    F x, y, zz, zzz;

    static INLINE Xyzz identity() { return {}; }
    static INLINE Xyzz of(const Affine<F>& point) { return {point.x, point.y, F::one(), F::one()}; }
    INLINE bool is_identity() const { return zz.is_zero(); }
};

// The tangent rule, with the slope 3x² / 2y.
template <class F> OUTLINE Xyzz<F> doubled(Xyzz<F> p) {
    F two_y = p.y + p.y, v = squared(two_y), w = two_y * v, s = p.x * v;
    F x_squared = squared(p.x), slope = x_squared + x_squared + x_squared;
    F x = squared(slope) - s - s;
    return {x, slope * (s - x) - w * p.y, v * p.zz, w * p.zzz};
}

// The chord rule, for `sum` and a point that lies `run` and `rise` from it over the same denominators.
template <class F> INLINE void follow_chord(Xyzz<F>& sum, const F& run, const F& rise) {
    F run_squared = squared(run), run_cubed = run * run_squared;
    sum.zz = sum.zz * run_squared;
    sum.zzz = sum.zzz * run_cubed;
    F scaled_x = sum.x * run_squared;
    sum.x = squared(rise) - run_cubed - scaled_x - scaled_x;
    sum.y = difference_of_products(rise, scaled_x - sum.x, sum.y, run_cubed);
}

template <class F> INLINE void add_affine(Xyzz<F>& sum, const Affine<F>& point) {
    if (sum.is_identity()) {
        sum = Xyzz<F>::of(point);
        return;
    }
    F run = point.x * sum.zz - sum.x, rise = point.y * sum.zzz - sum.y;
    if (!run.is_zero()) {
        follow_chord(sum, run, rise);
    } else {
        sum = rise.is_zero() ? doubled(sum) : Xyzz<F>::identity();
    }
}

template <class F> OUTLINE void add(Xyzz<F>& sum, const Xyzz<F>& point) {
    Rejoin at_return;
    if (point.is_identity()) return;
    if (sum.is_identity()) {
        sum = point;
        return;
    }
    Xyzz<F> scaled = {sum.x * point.zz, sum.y * point.zzz, sum.zz * point.zz, sum.zzz * point.zzz};
    F run = point.x * sum.zz - scaled.x, rise = point.y * sum.zzz - scaled.y;
    if (!run.is_zero()) {
        follow_chord(scaled, run, rise);
        sum = scaled;
    } else {
        sum = rise.is_zero() ? doubled(sum) : Xyzz<F>::identity();
    }
}
