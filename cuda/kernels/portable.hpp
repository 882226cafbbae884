// What differs between the card and the host.
//
// No kernel uses shared memory, barriers or shuffles: each thread is a function of its index. So the same source also
// compiles as plain C++, where a launch is a loop, and all arithmetic and indexing can be tested without a GPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

using u32 = uint32_t;
using u64 = uint64_t;

// A digit, point or position that is absent.
constexpr u32 NONE = ~0u;

#ifdef __CUDACC__
#define INLINE __device__ __forceinline__
#define OUTLINE __device__ __noinline__
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")

INLINE u32 count_ones(u32 word) { return __popc(word); }
INLINE u32 highest_bit(u32 word) { return 31 - __clz(word); }
INLINE u32 lowest_bit(u32 word) { return __ffs(word) - 1; }
INLINE u32 reverse_bits(u32 word) { return __brev(word); }
INLINE u32 reverse_bytes(u32 word) { return __byte_perm(word, 0, 0x0123); }
INLINE u32 fetch_add(u32* cell, u32 amount) { return atomicAdd(cell, amount); }
INLINE void store_min(u32* cell, u32 value) { atomicMin(cell, value); }
// For data that passes once, and should not push anything out of the cache.
INLINE u32 load_once(const u32* cell) { return __ldcs(cell); }
INLINE void store_once(u32* cell, u32 value) { __stcs(cell, value); }
INLINE void assume_global(const void* pointer) { __builtin_assume(__isGlobal(pointer)); }
#else
#define INLINE inline
#define OUTLINE inline
#define UNROLL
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
INLINE u32 load_once(const u32* cell) { return *cell; }
INLINE void store_once(u32* cell, u32 value) { *cell = value; }
INLINE void assume_global(const void*) {}
#endif

INLINE u32 smaller(u32 a, u32 b) { return a < b ? a : b; }
INLINE u32 bits_below(u32 word, u32 bit) { return count_ones(word & ((1u << bit) - 1)); }

// Every kernel takes this one argument. `values` are its function's parameters after the thread index.
struct Launch {
    u64 threads;
    u64 count;
    u64 values[12];
};

template <class T> struct Argument {
    static INLINE T from(u64 value) { return (T)value; }
};

template <class T> struct Argument<T*> {
    static INLINE T* from(u64 value) {
        T* pointer = (T*)value;
        assume_global(pointer);
        return pointer;
    }
};

template <auto function, class Signature = decltype(function)> struct Kernel;

template <auto function, class... Parameters> struct Kernel<function, void (*)(u32, Parameters...)> {
    static constexpr u64 parameters = sizeof...(Parameters);

    template <size_t... index>
    static INLINE void spread(u32 thread, const Launch& launch, std::index_sequence<index...>) {
        function(thread, Argument<Parameters>::from(launch.values[index])...);
    }

    static INLINE void run(u32 thread, const Launch& launch) {
        spread(thread, launch, std::index_sequence_for<Parameters...>{});
    }
};
