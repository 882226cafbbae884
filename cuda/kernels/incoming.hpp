// Loads that go on while the thread multiplies.
//
// An ordinary load must land before any function is called, and the multiplier is one. A copy to shared memory need
// not, and holds no registers meanwhile.
#pragma once

#include "field.hpp"

// A field element as quads `stride` apart, or nothing if `first` is null.
struct Strided {
    const Quad* first;
    u32 stride;

    template <class F> INLINE F load() const {
        assume_global(first);
        return load_quads<F>(first, stride);
    }
};

struct alignas(8) EntryPair {
    u32 left, right;
};

constexpr u32 INCOMING_SLOTS = 5;

// After `fetch` and `await_fetches`, `value` is the element until the slot's next fetch; for nothing, it is any value.
// This plain form loads it only then. It serves Fp2, which would not fit shared memory and has more to multiply.
template <class F, u32 SLOT> struct Incoming {
    Strided from;

    INLINE void fetch(Strided element) { from = element; }
    INLINE F value() const { return from.first ? from.load<F>() : F{}; }
};

#if __CUDA_ARCH__ >= 800
// Through the L1 cache, where the pieces of a line share one request.
template <class T> INLINE void start_copy(T* to, const T* from) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"((u32)__cvta_generic_to_shared(to)), "l"(from),
                 "n"(sizeof(T))
                 : "memory");
}

SHARED EntryPair incoming_entries[BLOCK_THREADS];

struct IncomingEntries {
    INLINE void fetch(const EntryPair* pair) { start_copy(&incoming_entries[threadIdx.x], pair); }
    INLINE EntryPair value() const { return incoming_entries[threadIdx.x]; }
};

SHARED Quad incoming_quads[INCOMING_SLOTS][QUADS_IN<Fp>][BLOCK_THREADS];

template <u32 SLOT> struct Incoming<Fp, SLOT> {
    static_assert(SLOT < INCOMING_SLOTS);
    static INLINE Quad* landing(u32 quad) { return &incoming_quads[SLOT][quad][threadIdx.x]; }

    INLINE void fetch(Strided element) {
        if (!element.first) return;
        UNROLL
        for (u32 i = 0; i < QUADS_IN<Fp>; i++) start_copy(landing(i), element.first + i * element.stride);
    }

    INLINE Fp value() const { return load_quads<Fp>(landing(0), BLOCK_THREADS); }
};

INLINE void await_fetches() { asm volatile("cp.async.wait_all;" ::: "memory"); }
#else
struct IncomingEntries {
    const EntryPair* from;

    INLINE void fetch(const EntryPair* pair) { from = pair; }
    INLINE EntryPair value() const { return *from; }
};

INLINE void await_fetches() {}
#endif
