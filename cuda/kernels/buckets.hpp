// The second step of Pippenger's method: adds sorted points into their buckets. Over half of the kernels' time is spent
// here.
//
// The entries are cut into chunks of one length, wherever buckets end, so that every thread has as much to add. The
// part of a bucket that an earlier chunk began is that chunk's head, and is added in afterwards. One thread adds all of
// a bucket's heads, which is slow only if a great many scalars share a digit.
//
//   entries    u32: a point's number above a sign bit, sorted by key. For pairs, NONE pads each bucket
//   ends       u32 for each key: where its entries end, and the next key's begin
//   buckets    an Xyzz for each key. Empty ones are never written or read, so nothing needs clearing
//   heads      an Xyzz for each chunk
//   head_keys  u32 for each chunk, and one more: its head's key plus one, or zero as they were cleared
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
    Xyzz<F>*sums, *heads;
    u32* head_keys;

    INLINE u32 entries() const { return ends[keys - 1]; }

    // Chunk `nth` has the entries from `at` to `stop`. Each point of `in` stands for 2^levels of them.
    template <class Source> INLINE void add_chunk(u32 nth, u32 at, u32 stop, const Source& in, u32 levels) const {
        u32 key = key_at(ends, keys, at), end = ends[key], count = (stop - at) >> levels;
        Xyzz<F>* home = &sums[key];
        if (start_of(ends, key) < at) home = &heads[nth], head_keys[nth] = key + 1;
        Xyzz<F> sum = Xyzz<F>::identity();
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

// One thread for each chunk.
template <class F>
INLINE void accumulate(u32 thread, const Affine<F>* points, const u32* entries, const u32* ends, u32 keys, u32 chunk,
                       Xyzz<F>* sums, Xyzz<F>* heads, u32* head_keys) {
    Buckets<F> buckets = {ends, keys, sums, heads, head_keys};
    u32 at = thread * chunk, stop = smaller(buckets.entries(), at + chunk);
    if (at < stop) buckets.add_chunk(thread, at, stop, Gathered<F>{points, entries + at}, 0);
}

// The same, but a chunk is first halved `levels` times by adding pairs. Buckets are padded to multiples of 2^levels
// entries, so no pair lies across two. The levels take turns in two parts of a column of 3/4·`longest_chunk` points.
// Columns for every chunk would not fit, so there are only as many threads as run at once. Some run faster than others,
// so after its first chunk each takes the next that is left, by `taken`, which starts at zero.
template <class F>
INLINE void accumulate_pairs(u32 thread, const Affine<F>* points, const u32* entries, const u32* ends, u32 keys,
                             u32 longest_chunk, Xyzz<F>* sums, Xyzz<F>* heads, u32* head_keys, u32 threads, u32 levels,
                             Quad* columns, u32* taken) {
    Buckets<F> buckets = {ends, keys, sums, heads, head_keys};
    u32 total = buckets.entries();
    if (total == 0) return;
    u32 chunks = threads * divided_up(total, threads * longest_chunk), chunk = divided_up(total >> levels, chunks)
                                                                               << levels;
    for (u32 nth = thread; nth * chunk < total; nth = threads + fetch_add(taken, 1)) {
        u32 at = nth * chunk, stop = smaller(total, at + chunk);
        Column<F> level = Column<F>::of(thread, columns, longest_chunk / 4 * 3), spare = level.after(longest_chunk / 2);
        add_pairs(Gathered<F>{points, entries + at}, (stop - at) / 2, level);
        NO_UNROLL
        for (u32 halvings = 2; halvings <= levels; halvings++) {
            Column<F> below = level;
            level = spare, spare = below;
            add_pairs(below, (stop - at) >> halvings, level);
        }
        buckets.add_chunk(nth, at, stop, level, levels);
    }
}

// One thread for each chunk. The first that continued a bucket adds all of its heads to it.
template <class F> INLINE void merge_heads(u32 thread, Xyzz<F>* sums, const Xyzz<F>* heads, const u32* head_keys) {
    u32 mark = head_keys[thread];
    if (mark == 0 || head_keys[thread - 1] == mark) return;
    Xyzz<F> sum = sums[mark - 1];
    for (u32 nth = thread; head_keys[nth] == mark; nth++) add(sum, heads[nth]);
    sums[mark - 1] = sum;
}
