// The kernels' entry point on the host, for tests.
#include "portable.hpp"

// Both curves' builds are linked into one program, and give the same names to different things.
namespace {
#include "kernel_list.hpp"
}

// Threads run last to first, so that a kernel which leans on the natural order fails.
#define RUN_IF_NAMED(kernel, blocks, ballast, function)                                           \
    if (!strcmp(name, #kernel) && launch->argument_bytes == Kernel<function>::argument_bytes) {   \
        for (u32 thread = launch->threads; thread-- > 0;) Kernel<function>::run(thread, *launch); \
        return true;                                                                              \
    }

// The build names it after the curve. False if no kernel has this name and size of arguments.
extern "C" bool EMULATE(const char* name, const void* bytes) {
    const Launch* launch = (const Launch*)bytes;
    ALL_KERNELS(RUN_IF_NAMED)
    return false;
}
