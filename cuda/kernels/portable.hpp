// What differs between the card and the host.
//
// Each thread is a function of its index, and threads cooperate only through `in_step`. So the same source also
// compiles as plain C++, where a launch is a loop, and all arithmetic and indexing can be tested without a GPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

using u32 = uint32_t;
using u64 = uint64_t;

// A digit, point or position that is absent.
constexpr u32 NONE = ~0u;
constexpr u32 BLOCK_THREADS = 128, WARP = 32;

// The widest load or store.
struct alignas(16) Quad {
    u32 words[4];
};

#ifdef __CUDACC__
#define INLINE __device__ __forceinline__
#define OUTLINE __device__ __noinline__
#define SHARED __shared__
#define UNROLL _Pragma("unroll")
#define UNROLL_BY_8 _Pragma("unroll 8")
#define NO_UNROLL _Pragma("unroll 1")

INLINE u32 count_ones(u32 word) { return __popc(word); }
INLINE u32 highest_bit(u32 word) { return 31 - __clz(word); }
INLINE u32 lowest_bit(u32 word) { return __ffs(word) - 1; }
INLINE u32 reverse_bits(u32 word) { return __brev(word); }
INLINE u32 reverse_bytes(u32 word) { return __byte_perm(word, 0, 0x0123); }
INLINE u32 fetch_add(u32* cell, u32 amount) { return atomicAdd(cell, amount); }
INLINE void store_min(u32* cell, u32 value) { atomicMin(cell, value); }
INLINE void assume_global(const void* pointer) { __builtin_assume(__isGlobal(pointer)); }

// Every thread of the block does `step`, given its place in the block, before any goes on. Steps hand their results
// on in SHARED memory.
template <class Step> INLINE void in_step(u32 thread, Step step) {
    step(thread % BLOCK_THREADS);
    __syncthreads();
}

// Makes the threads that entered a function together leave it together. An OUTLINE function with several returns needs
// one: otherwise CUDA 13.0's assembler lets one branch overwrite a uniform register that another has yet to read.
struct Rejoin {
    u32 threads = __activemask();

    INLINE ~Rejoin() { __syncwarp(threads); }
};
#else
#define INLINE inline
#define OUTLINE inline
#define SHARED
#define UNROLL _Pragma("GCC unroll 24")
#define UNROLL_BY_8
#define NO_UNROLL

INLINE u32 count_ones(u32 word) { return __builtin_popcount(word); }
INLINE u32 highest_bit(u32 word) { return 31 - __builtin_clz(word); }
INLINE u32 lowest_bit(u32 word) { return __builtin_ctz(word); }
INLINE u32 reverse_bits(u32 word) {
    u32 reversed = 0;
    for (int bit = 0; bit < 32; bit++) reversed |= (word >> bit & 1) << (31 - bit);
    return reversed;
}
INLINE u32 reverse_bytes(u32 word) { return __builtin_bswap32(word); }
INLINE u32 fetch_add(u32* cell, u32 amount) { return std::exchange(*cell, *cell + amount); }
INLINE void store_min(u32* cell, u32 value) { *cell = value < *cell ? value : *cell; }
INLINE void assume_global(const void*) {}

// A block's first thread acts for all of them.
template <class Step> INLINE void in_step(u32 thread, Step step) {
    if (thread % BLOCK_THREADS != 0) return;
    for (u32 place = BLOCK_THREADS; place-- > 0;) step(place);
}

struct [[maybe_unused]] Rejoin {};
#endif

INLINE u32 smaller(u32 a, u32 b) { return a < b ? a : b; }
INLINE u32 divided_up(u32 a, u32 b) { return (a + b - 1) / b; }
INLINE u32 rounded_up(u32 a, u32 bits) { return (a + (1u << bits) - 1) >> bits << bits; }
INLINE u32 low_part(u32 word, u32 bits) { return word & ((1u << bits) - 1); }
INLINE u32 bit_reversed(u32 index, u32 bits) { return (u64)reverse_bits(index) >> (32 - bits); }
INLINE u32 bits_below(u32 word, u32 bit) { return count_ones(low_part(word, bit)); }
INLINE u32 start_of(const u32* ends, u32 nth) { return nth == 0 ? 0 : ends[nth - 1]; }

template <class T> constexpr u32 QUADS_IN = sizeof(T) / sizeof(Quad);

// A value whose quads lie `stride` apart, so that those of neighbouring threads can lie side by side.
template <class T> INLINE T load_quads(const Quad* first, u32 stride) {
    Quad quads[QUADS_IN<T>];
    UNROLL
    for (u32 i = 0; i < QUADS_IN<T>; i++) quads[i] = first[i * stride];
    T value;
    memcpy(&value, quads, sizeof value);
    return value;
}

template <class T> INLINE void store_quads(Quad* first, u32 stride, const T& value) {
    Quad quads[QUADS_IN<T>];
    memcpy(quads, &value, sizeof value);
    UNROLL
    for (u32 i = 0; i < QUADS_IN<T>; i++) first[i * stride] = quads[i];
}
