// Adds sorted points into their buckets, and buckets into one weighted sum for each window.
//
// Bucket d of a window is the sum B(d) of the points whose digit there is ±d, and the window's result is Σ d·B(d).
// For a run of buckets, let W be that sum with d counted from the run's start, and P their plain sum. Two runs of m
// buckets join as (W0 + W1 + m·P1, P0 + P1), so a tree of such nodes gives the result with no long serial chain.
//
//   entries  u32: a point's number above a sign bit, sorted by key
//   ends     u32 for each key: where its entries end, and the next key's begin
//   buckets  a Point for each key. Empty ones are never written or read, so nothing needs clearing
//   heads    a Point for each thread
//   nodes    one level of the tree, window after window
#pragma once

#include "curve.hpp"

INLINE u32 start_of(const u32* ends, u32 key) { return key == 0 ? 0 : ends[key - 1]; }

INLINE u32 key_at(const u32* ends, u32 keys, u32 entry) {
    u32 low = 0, high = keys - 1;
    while (low < high) {
        u32 middle = (low + high) / 2;
        if (ends[middle] > entry)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

// Every thread takes `span` entries, wherever buckets end, so that the load is even for any scalars. The part of a
// bucket that an earlier thread began goes to `heads`.
template <class F>
INLINE void accumulate(u32 thread, const Affine<F>* points, const u32* entries, const u32* ends, u32 keys, u32 span,
                       Point<F>* buckets, Point<F>* heads) {
    u32 at = thread * span, stop = smaller(ends[keys - 1], at + span);
    if (at >= stop) return;
    u32 key = key_at(ends, keys, at), end = ends[key];
    Point<F>* home = start_of(ends, key) < at ? &heads[thread] : &buckets[key];
    Point<F> sum = Point<F>::identity();
    NO_UNROLL
    for (; at < stop; at++) {
        if (at == end) {
            *home = sum;
            sum.zz.zero();
            key = ends[key + 1] > at ? key + 1 : key_at(ends, keys, at);
            end = ends[key];
            home = &buckets[key];
        }
        u32 entry = entries[at];
        Affine<F> point = points[entry >> 1];
        point.y = F::cneg(point.y, entry & 1);
        add_affine(sum, point);
    }
    *home = sum;
}

// The first thread that continued a bucket adds all of its heads to it.
template <class F>
INLINE void merge_heads(u32 thread, const u32* ends, u32 keys, u32 span, Point<F>* buckets, const Point<F>* heads) {
    u32 at = thread * span;
    if (at >= ends[keys - 1]) return;
    u32 key = key_at(ends, keys, at), start = start_of(ends, key);
    if (start == at || start + span < at) return;
    Point<F> sum = buckets[key];
    for (u32 next = thread; next * span < ends[key]; next++) add(sum, heads[next]);
    buckets[key] = sum;
}

// Consecutive buckets: the sum of each times its place among them (from 1), and their plain sum.
template <class F> struct Node { Point<F> weighted, plain; };

// From the top down, the running plain sum holds bucket d for d steps.
template <class F>
INLINE void reduce_buckets(u32 thread, const Point<F>* buckets, const u32* ends, u32 fan, Node<F>* out) {
    Node<F> node = {Point<F>::identity(), Point<F>::identity()};
    for (u32 key = (thread + 1) * fan; key-- > thread * fan;) {
        if (start_of(ends, key) < ends[key]) add(node.plain, buckets[key]);
        add(node.weighted, node.plain);
    }
    out[thread] = node;
}

// Joins `fan` nodes of 2^span_bits buckets each.
template <class F> INLINE void fold_nodes(u32 thread, const Node<F>* nodes, u32 fan, u32 span_bits, Node<F>* out) {
    Node<F> node = {Point<F>::identity(), Point<F>::identity()};
    Point<F> shifted = Point<F>::identity();
    for (u32 at = (thread + 1) * fan; at-- > thread * fan;) {
        add(shifted, node.plain);
        add(node.plain, nodes[at].plain);
        add(node.weighted, nodes[at].weighted);
    }
    for (u32 bit = 0; bit < span_bits; bit++) shifted = doubled(shifted);
    add(node.weighted, shifted);
    out[thread] = node;
}

// One level of a plain sum.
template <class F> INLINE void fold_points(u32 thread, const Point<F>* points, u32 count, u32 fan, Point<F>* out) {
    Point<F> sum = Point<F>::identity();
    for (u32 at = thread * fan; at < smaller(count, (thread + 1) * fan); at++) add(sum, points[at]);
    out[thread] = sum;
}

// Every `stride`th point, in blst's Jacobian form (X, Y, Z), which is the point (X/Z², Y/Z³). Z = zz will do.
template <class F> INLINE void export_points(u32 thread, const Point<F>* points, u32 stride, F* out) {
    Point<F> point = points[thread * stride];
    out[3 * thread] = point.x * point.zz;
    out[3 * thread + 1] = point.y * point.zzz;
    out[3 * thread + 2] = point.zz;
}
