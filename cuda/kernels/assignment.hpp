// The packed assignment's index, laid out as `IndexWord` on the host: one for each 32 variables.
//
// A variable is one if its bit of `ones` is set, a full scalar if its bit of `wide` is, and otherwise zero. The full
// scalars lie in an array of their own, in order, so one's place is `rank` plus the wide bits below it.
#pragma once

#include "portable.hpp"

struct IndexWord {
    u32 ones;
    // Variables with a full scalar, and how many of those come before this word.
    u32 wide, rank;
};
