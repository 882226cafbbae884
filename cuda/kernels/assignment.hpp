// The packed assignment's index, laid out as `IndexWord` on the host: one for each 32 variables.
#pragma once

#include "portable.hpp"

struct IndexWord {
    u32 ones;
    // Variables with a full scalar, and how many of those come before this word.
    u32 wide, rank;
};
