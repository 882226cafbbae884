// The last step of Pippenger's method: adds the buckets of each window into one weighted sum.
//
// Bucket d of a window is the sum B(d) of the points whose digit there is ±d, and the window's result is Σ d·B(d).
// For a run of buckets, let W be that sum with d counted from the run's start, and P their plain sum. Two runs of m
// buckets join as (W0 + W1 + m·P1, P0 + P1), so a tree of such nodes gives the result with no long serial chain.
// Above the lowest level a node keeps m·P in place of P, which takes one doubling a level. A level of the tree lies in
// memory window after window.
#pragma once

#include "buckets.hpp"

// Consecutive buckets: the sum of each times its place among them (from 1), and their plain sum.
template <class F> struct Node { Xyzz<F> weighted, plain; };

// From the top down, the running plain sum holds bucket d for d steps.
template <class F>
INLINE void reduce_buckets(u32 thread, const Xyzz<F>* buckets, const u32* ends, u32 fan, Node<F>* out) {
    Node<F> node = {Xyzz<F>::identity(), Xyzz<F>::identity()};
    for (u32 key = (thread + 1) * fan; key-- > thread * fan;) {
        if (start_of(ends, key) < ends[key]) add(node.plain, buckets[key]);
        add(node.weighted, node.plain);
    }
    out[thread] = node;
}

template <class F> INLINE Xyzz<F> doubled_times(Xyzz<F> point, u32 times) {
    for (u32 nth = 0; nth < times; nth++) point = doubled(point);
    return point;
}

// Joins `pairs` pairs of nodes, whose plain sums become m·P by so many `doublings`. Those that it writes need none.
//
// The upper levels cannot fill the card, and last as long as one thread's chain of additions. So the two sums have a
// thread each, in different warps: the weighted ones come first.
template <class F> INLINE void fold_nodes(u32 thread, const Node<F>* nodes, u32 pairs, u32 doublings, Node<F>* out) {
    u32 first_plain = divided_up(pairs, WARP) * WARP;
    if (thread < pairs) {
        const Node<F>& lower = nodes[2 * thread];
        const Node<F>& upper = nodes[2 * thread + 1];
        Xyzz<F> sum = doubled_times(upper.plain, doublings);
        add(sum, lower.weighted);
        add(sum, upper.weighted);
        out[thread].weighted = sum;
    } else if (thread >= first_plain) {
        u32 pair = thread - first_plain;
        Xyzz<F> sum = nodes[2 * pair].plain;
        add(sum, nodes[2 * pair + 1].plain);
        out[pair].plain = doubled_times(sum, doublings + 1);
    }
}

// The tree is linear, so those of two MSMs with the same windows can be added at any level. Only h needs that.
INLINE void add_nodes(u32 thread, Node<Fp>* totals, const Node<Fp>* nodes) {
    Node<Fp> total = totals[thread];
    add(total.weighted, nodes[thread].weighted);
    add(total.plain, nodes[thread].plain);
    totals[thread] = total;
}

// One level of a plain sum.
template <class F> INLINE void fold_points(u32 thread, const Xyzz<F>* points, u32 count, u32 fan, Xyzz<F>* out) {
    Xyzz<F> sum = Xyzz<F>::identity();
    for (u32 at = thread * fan; at < smaller(count, (thread + 1) * fan); at++) add(sum, points[at]);
    out[thread] = sum;
}

// blst's form, which is the point (x/z², y/z³).
template <class F> struct Jacobian { F x, y, z; };

// Every `stride`th point. z = zz will do.
template <class F> INLINE void export_points(u32 thread, const Xyzz<F>* points, u32 stride, Jacobian<F>* out) {
    Xyzz<F> point = points[thread * stride];
    out[thread] = {point.x * point.zz, point.y * point.zzz, point.zz};
}
