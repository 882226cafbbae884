// Adds sorted points into their buckets. Over half of the kernels' time is spent here.
//
// The entries are cut into spans of one length, wherever buckets end, so that every thread has as much to add. The
// part of a bucket that an earlier span began is that span's head, and is added in afterwards. One thread adds all of a
// bucket's heads, which is slow only if a great many scalars share a digit.
//
//   entries    u32: a point's number above a sign bit, sorted by key. For pairs, NONE pads each bucket
//   ends       u32 for each key: where its entries end, and the next key's begin
//   buckets    a Point for each key. Empty ones are never written or read, so nothing needs clearing
//   heads      a Point for each span
//   head_keys  u32 for each span, and one more: its head's key plus one, or zero as they were cleared
#pragma once

#include "pairs.hpp"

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

template <class F> struct Buckets {
    const u32* ends;
    u32 keys;
    Point<F>*sums, *heads;
    u32* head_keys;

    INLINE u32 entries() const { return ends[keys - 1]; }

    // Span `nth` has the entries from `at` to `stop`. Each point of `in` stands for 2^levels of them.
    template <class Source> INLINE void add_span(u32 nth, u32 at, u32 stop, const Source& in, u32 levels) const {
        u32 key = key_at(ends, keys, at), end = ends[key], count = (stop - at) >> levels;
        Point<F>* home = &sums[key];
        if (start_of(ends, key) < at) home = &heads[nth], head_keys[nth] = key + 1;
        Point<F> sum = Point<F>::identity();
        NO_UNROLL
        for (u32 point = 0; point < count; point++, at += 1 << levels) {
            Affine<F> addend = in.point(in.handle(point));
            if (at == end) {
                *home = sum;
                sum.zz = {};
                key = ends[key + 1] > at ? key + 1 : key_at(ends, keys, at);
                end = ends[key];
                home = &sums[key];
            }
            if (!marks_identity(addend.x)) add_affine(sum, addend);
        }
        *home = sum;
    }
};

// One thread for each span.
template <class F>
INLINE void accumulate(u32 thread, const Affine<F>* points, const u32* entries, const u32* ends, u32 keys, u32 span,
                       Point<F>* sums, Point<F>* heads, u32* head_keys) {
    Buckets<F> buckets = {ends, keys, sums, heads, head_keys};
    u32 at = thread * span, stop = smaller(buckets.entries(), at + span);
    if (at < stop) buckets.add_span(thread, at, stop, Gathered<F>{points, entries + at}, 0);
}

// The same, but a span is first halved `levels` times by adding pairs. Buckets are padded to multiples of 2^levels
// entries, so no pair lies across two. The levels take turns in two parts of a column of 3/4·`longest_span` points.
// Columns for every span would not fit, so there are only as many threads as run at once, each with several spans.
template <class F>
INLINE void accumulate_pairs(u32 thread, const Affine<F>* points, const u32* entries, const u32* ends, u32 keys,
                             u32 longest_span, Point<F>* sums, Point<F>* heads, u32* head_keys, u32 threads, u32 levels,
                             Quad* columns) {
    Buckets<F> buckets = {ends, keys, sums, heads, head_keys};
    u32 total = buckets.entries();
    if (total == 0) return;
    u32 spans = threads * divided_up(total, threads * longest_span), span = divided_up(total >> levels, spans)
                                                                            << levels;
    for (u32 nth = thread; nth * span < total; nth += threads) {
        u32 at = nth * span, stop = smaller(total, at + span);
        Column<F> level = Column<F>::of(thread, columns, longest_span / 4 * 3), spare = level.after(longest_span / 2);
        add_pairs(Gathered<F>{points, entries + at}, (stop - at) / 2, level);
        NO_UNROLL
        for (u32 halvings = 2; halvings <= levels; halvings++) {
            Column<F> below = level;
            level = spare, spare = below;
            add_pairs(below, (stop - at) >> halvings, level);
        }
        buckets.add_span(nth, at, stop, level, levels);
    }
}

// One thread for each span. The first that continued a bucket adds all of its heads to it.
template <class F> INLINE void merge_heads(u32 thread, Point<F>* sums, const Point<F>* heads, const u32* head_keys) {
    u32 mark = head_keys[thread];
    if (mark == 0 || head_keys[thread - 1] == mark) return;
    Point<F> sum = sums[mark - 1];
    for (u32 nth = thread; head_keys[nth] == mark; nth++) add(sum, heads[nth]);
    sums[mark - 1] = sum;
}
