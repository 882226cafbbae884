// Both factors of each row at once, in row order, for the derivative form on a card that has two whole vectors.
//
// The first use writes a and b to the vectors. Once each has been replaced by its derivative, the second leaves
// b·Da + a·Db in a's.
#pragma once

#include "matrices.hpp"

// The rows of some blocks.
struct FactorRows {
    u32 first_row;
    u32 end_row;
    u32 first_repeat;
    u32 repeats;
    // As in `Rows`.
    u32 skipped_scalars;
    // The rows are cut into so many lanes, each about as long as a block.
    u32 lanes;
    // A multiple of BLOCK_THREADS.
    u32 lane_rows;
    // Whether this is the second use.
    bool combines;
};

// A factor is often a bit, and then needs no multiplication.
INLINE Fr weighted(const Fr& factor, const Fr* derivative) {
    if (factor.is_zero()) return factor;
    Fr value = *derivative;
    return factor == Fr::one() ? value : factor * value;
}

INLINE void use_factors(const FactorRows& rows, u32 row, const Fr& a, const Fr& b, Fr* of_a, Fr* of_b) {
    if (rows.combines) {
        of_a[row] = weighted(b, of_a + row) + weighted(a, of_b + row);
    } else {
        of_a[row] = a;
        of_b[row] = b;
    }
}

// One thread for each place in each lane. The lanes advance together, so that they read a stored row while the cache
// still has it.
INLINE void factor_short_rows(u32 thread, const R1cs* r1cs, const IndexWord* index, const Fr* scalars, FactorRows rows,
                              Fr* of_a, Fr* of_b) {
    Witness witness = {index, scalars, rows.skipped_scalars};
    u32 nth = thread / BLOCK_THREADS, lane = nth % rows.lanes;
    u32 row = rows.first_row + lane * rows.lane_rows + nth / rows.lanes * BLOCK_THREADS + thread % BLOCK_THREADS;
    if (row >= rows.end_row) return;
    Fr a, b = {};
    if (row < r1cs->constraints) {
        Constraint constraint = Constraint::in_row(*r1cs, row);
        if (constraint.is_long(*r1cs)) return;
        a = constraint.factor(*r1cs, witness, 0);
        b = constraint.factor(*r1cs, witness, 1);
    } else {
        a = input_or_padding(*r1cs, witness, row);
    }
    use_factors(rows, row, a, b, of_a, of_b);
}

// One thread for each long stored row in each block.
INLINE void factor_long_rows(u32 thread, const R1cs* r1cs, const IndexWord* index, const Fr* scalars,
                             const u32* long_rows, FactorRows rows, Fr* of_a, Fr* of_b) {
    Witness witness = {index, scalars, rows.skipped_scalars};
    Constraint constraint = {long_rows[thread / rows.repeats], rows.first_repeat + thread % rows.repeats};
    if (!constraint.exists(*r1cs)) return;
    Fr a = constraint.factor(*r1cs, witness, 0);
    Fr b = constraint.factor(*r1cs, witness, 1);
    use_factors(rows, constraint.row(*r1cs), a, b, of_a, of_b);
}
