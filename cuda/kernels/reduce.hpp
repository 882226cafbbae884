// The last step of Pippenger's method: adds the buckets of each window into one weighted sum.
//
// Bucket d of a window is the sum B(d) of the points whose digit there is ±d, and the window's result is Σ d·B(d).
// For a run of buckets, let W be that sum with d counted from the run's start, and P their plain sum. Two runs of m
// buckets join as (W0 + W1 + m·P1, P0 + P1), so a tree of such nodes gives the result with no long serial chain.
// A level of the tree lies in memory window after window.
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

// Joins `fan` nodes of 2^node_bits buckets each.
template <class F> INLINE void fold_nodes(u32 thread, const Node<F>* nodes, u32 fan, u32 node_bits, Node<F>* out) {
    Node<F> node = {Xyzz<F>::identity(), Xyzz<F>::identity()};
    Xyzz<F> shifted = Xyzz<F>::identity();
    for (u32 at = (thread + 1) * fan; at-- > thread * fan;) {
        add(shifted, node.plain);
        add(node.plain, nodes[at].plain);
        add(node.weighted, nodes[at].weighted);
    }
    for (u32 bit = 0; bit < node_bits; bit++) shifted = doubled(shifted);
    add(node.weighted, shifted);
    out[thread] = node;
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
