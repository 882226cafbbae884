// The kernels' entry points on the card.
#include "kernel_list.hpp"

constexpr u32 BLOCK_THREADS = 128;

#define ENTRY_POINT(name, blocks, function)                                                   \
    extern "C" __global__ void __launch_bounds__(BLOCK_THREADS, blocks) name(Launch launch) { \
        u32 thread = blockIdx.x * BLOCK_THREADS + threadIdx.x;                                \
        if (thread < launch.threads) Kernel<function>::run(thread, launch);                   \
    }

ALL_KERNELS(ENTRY_POINT)
