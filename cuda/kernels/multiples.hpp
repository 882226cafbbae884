// Multiplies single points of G1 by scalars, and transforms vectors of points. Only a derivation needs that.
//
// A multiplication is mostly doublings, so it works in Jacobian coordinates, where one takes seven products and not
// nine. It halves their number by the method of Gallant, Lambert and Vanstone: with z the curve's parameter, z²·(x, y)
// is (β·x, −y), and a scalar is low + high·z² with both parts below 2^128.
//
// Points lie in memory in affine form. As in blst, the identity is (0, 0).
#pragma once

#include "recoding.hpp"
#include "reduce.hpp"

INLINE Fp beta() {
    return {{0x798a64e8, 0x30f1361b, 0x7ece5a2a, 0xf3b8ddab, 0xc61577f7, 0x16a8ca3a, 0x74fd029b, 0xc26a2ff8, 0x60701c6e,
             0x3636b766, 0x241b6160, 0x051ba4ab}};
}

// The identity has z = 0, and keeps it.
OUTLINE Jacobian<Fp> doubled(Jacobian<Fp> p) {
    Fp x_squared = squared(p.x), slope = x_squared + x_squared + x_squared;
    Fp y_squared = squared(p.y), twice = y_squared + y_squared, four_times = twice + twice;
    Fp s = p.x * four_times, x = squared(slope) - s - s;
    return {x, difference_of_products(slope, s - x, twice, four_times), (p.y + p.y) * p.z};
}

// `q` is not the identity.
OUTLINE Jacobian<Fp> plus(Jacobian<Fp> p, Affine<Fp> q) {
    Rejoin at_return;
    if (p.z.is_zero()) return {q.x, q.y, Fp::one()};
    Fp zz = squared(p.z), run = q.x * zz - p.x, rise = q.y * zz * p.z - p.y;
    if (run.is_zero()) return rise.is_zero() ? doubled(p) : Jacobian<Fp>{};
    Fp run_squared = squared(run), run_cubed = run * run_squared, scaled_x = p.x * run_squared;
    Fp x = squared(rise) - run_cubed - scaled_x - scaled_x;
    return {x, difference_of_products(rise, scaled_x - x, p.y, run_cubed), p.z * run};
}

INLINE Xyzz<Fp> lifted(const Affine<Fp>& point) {
    return point.y.is_zero() ? Xyzz<Fp>::identity() : Xyzz<Fp>::of(point);
}

// The identity's zzz is zero, and so is the reciprocal of that.
OUTLINE Affine<Fp> normalized(const Xyzz<Fp>& point) {
    Fp over_zzz = reciprocal(point.zzz);
    return {point.x * squared(point.zz * over_zzz), point.y * over_zzz};
}

// The multiples that such digits name, made affine with one inversion.
template <class Digits> INLINE void fill_table(Affine<Fp>* table, const Affine<Fp>& point) {
    constexpr int TABLE_POINTS = Digits::TABLE_POINTS;
    table[0] = point;
    if (TABLE_POINTS == 1) return;
    Affine<Fp> step = Digits::ARE_ODD ? normalized(doubled(Xyzz<Fp>::of(point))) : point;
    Fp z[TABLE_POINTS], earlier[TABLE_POINTS], product = Fp::one();
    Jacobian<Fp> multiple = {point.x, point.y, Fp::one()};
    NO_UNROLL
    for (int nth = 1; nth < TABLE_POINTS; nth++) {
        multiple = plus(multiple, step);
        table[nth] = {multiple.x, multiple.y};
        z[nth] = multiple.z, earlier[nth] = product;
        product = product * multiple.z;
    }
    Fp inverse = reciprocal(product);
    NO_UNROLL
    for (int nth = TABLE_POINTS - 1; nth > 0; nth--) {
        Fp over_z = inverse * earlier[nth], over_zz = squared(over_z);
        inverse = inverse * z[nth];
        table[nth] = {table[nth].x * over_zz, table[nth].y * over_zz * over_z};
    }
}

// The scalar is in Montgomery form. Short ones cost less if a whole warp has them.
template <class Digits> INLINE Xyzz<Fp> multiplied(const Affine<Fp>& point, const Fr& scalar) {
    if (point.y.is_zero()) return Xyzz<Fp>::identity();
    SplitScalar split(scalar.canonical());
    Digits low(split.low), high(split.high);
    Affine<Fp> table[Digits::TABLE_POINTS];
    fill_table<Digits>(table, point);
    Jacobian<Fp> sum = {};
    NO_UNROLL
    for (int bit = TOP_DIGIT; bit >= 0; bit--) {
        if (!sum.z.is_zero()) sum = doubled(sum);
        NO_UNROLL
        for (int is_high = 0; is_high < 2; is_high++) {
            int digit = is_high ? high.at(bit) : low.at(bit);
            if (digit == 0) continue;
            int magnitude = digit < 0 ? -digit : digit;
            Affine<Fp> addend = table[Digits::ARE_ODD ? magnitude / 2 : magnitude - 1];
            if (is_high) addend.x = addend.x * beta();
            sum = plus(sum, {addend.x, negated_if((digit < 0) != (is_high == 1), addend.y)});
        }
    }
    Fp zz = squared(sum.z);
    return {sum.x, sum.y, zz, zz * sum.z};
}

// Replaces two points by their sum and their difference.
OUTLINE void butterfly(Xyzz<Fp>& u, Xyzz<Fp>& v) {
    Xyzz<Fp> difference = u;
    add(u, v);
    v.y = Fp{} - v.y;
    add(difference, v);
    v = difference;
}

INLINE void multiply_points(u32 thread, Affine<Fp>* points, const Fr* scalars) {
    points[thread] = normalized(multiplied<FixedWindows>(points[thread], scalars[thread]));
}

// The top level of many transforms of 2·2^half_bits points, whose twiddle is one. A thread for each pair.
INLINE void halve_points(u32 thread, Affine<Fp>* points, u32 half_bits) {
    Affine<Fp>* first = points + (thread >> half_bits << (half_bits + 1)) + low_part(thread, half_bits);
    Xyzz<Fp> u = lifted(first[0]), v = lifted(first[1 << half_bits]);
    butterfly(u, v);
    first[0] = normalized(u), first[1 << half_bits] = normalized(v);
}

// Two levels of `runs` transforms, each of which has 2^block_bits blocks here. A thread for each four points.
// Neighbouring threads take the same places in different runs, so that they have the same twiddles.
//
// `twiddles` has t, t² and t³ for each block k, where t is the twiddle of block 2k. The fourth multiplication is by
// i, which is z³. That is short and has few ones, so it needs no table, and takes a third of the time of the others.
INLINE void quarter_points(u32 thread, Affine<Fp>* points, u32 runs, u32 quarter_bits, u32 block_bits,
                           const Fr* twiddles, Fr i) {
    u32 run = thread % runs, place = thread / runs, block = place >> quarter_bits;
    Affine<Fp>* first = points + ((run << block_bits | block) << (quarter_bits + 2)) + low_part(place, quarter_bits);
    Xyzz<Fp> values[4];
    NO_UNROLL
    for (u32 nth = 0; nth < 4; nth++) {
        const Affine<Fp>& point = first[nth << quarter_bits];
        values[nth] = nth == 0 || block == 0 ? lifted(point) : multiplied<Naf<5>>(point, twiddles[3 * block + nth - 1]);
    }
    butterfly(values[0], values[2]);
    butterfly(values[1], values[3]);
    values[3] = multiplied<Naf<2>>(normalized(values[3]), i);
    butterfly(values[0], values[1]);
    butterfly(values[2], values[3]);
    NO_UNROLL
    for (u32 nth = 0; nth < 4; nth++) first[nth << quarter_bits] = normalized(values[nth]);
}
