// The R1CS products A·w, B·w or both multiplied, straight from the packed assignment, written in bit-reversed order.
//
// A row's value is Σ coefficient·w[variable] over its terms. Each matrix is in compressed rows: row r has the terms
// from `starts[r]` up to `starts[r + 1]`, and a term names its coefficient in a table of the few distinct ones. Only
// the head and the first block are stored: a later block has the same terms, with its variables shifted. After the
// constraints comes one row of A for each public input, as bellperson adds them, and zeros up to the domain's size.
#pragma once

#include "assignment.hpp"
#include "field.hpp"

struct alignas(8) Term {
    u32 variable, coefficient;
};

constexpr u32 PLUS_ONE = 0, MINUS_ONE = 1;
constexpr u32 WANT_A = 1, WANT_B = 2;

struct SparseMatrix {
    const u32* starts;
    const Term* terms;
};

struct R1cs {
    SparseMatrix matrices[2];
    const Fr* coefficients;
    // Each block reads the head variables of the stretch this much later than the first block does.
    const u32* stretch_shifts;
    u32 stretch_start;
    u32 stretch_len;
    u32 head_rows;
    u32 block_rows;
    u32 constraints;
    u32 head_inputs;
    u32 block_inputs;
    u32 inputs;
    u32 first_block_aux;
    u32 block_aux;
    u32 domain_bits;
    // Rows with more terms than this are left to `evaluate_long_rows`.
    u32 short_terms;
};

// What one launch evaluates: the rows of some blocks, and of those either all or every second one.
struct Rows {
    u32 wanted;
    u32 first_row;
    // The rows lie 2^this apart, and the output has a place for each such row of the domain.
    u32 step_bits;
    // 2^this neighbouring threads write neighbouring places. Zero unless the launch covers the whole domain.
    u32 run_bits;
    u32 first_repeat;
    u32 repeats;
    // So many full scalars of earlier blocks are left out of the array.
    u32 skipped_scalars;
    // Whether to add to a multiple of what the output holds.
    bool adds;
    // Whether first to multiply by the value in the same place of `factors`, which may be the output.
    bool multiplies;
};

struct Witness {
    const IndexWord* index;
    const Fr* scalars;
    u32 skipped_scalars;
};

struct RowSum {
    // Coefficients are in Montgomery form and scalars are not, so the two kinds of term are kept apart.
    Fr of_bits = {}, of_scalars = {};

    INLINE void add(const R1cs& r1cs, const Witness& witness, u32 variable, u32 coefficient) {
        const IndexWord& word = witness.index[variable / 32];
        u32 bit = variable % 32;
        if (word.ones >> bit & 1) {
            of_bits = of_bits + r1cs.coefficients[coefficient];
        } else if (word.wide >> bit & 1) {
            u32 skipped = variable >= r1cs.first_block_aux ? witness.skipped_scalars : 0;
            Fr value = witness.scalars[word.rank + bits_below(word.wide, bit) - skipped];
            if (coefficient > MINUS_ONE) value = value * r1cs.coefficients[coefficient];
            of_scalars = of_scalars + negated_if(coefficient == MINUS_ONE, value);
        }
    }

    INLINE Fr total() const { return of_scalars.is_zero() ? of_bits : of_bits + of_scalars.montgomery(); }
};

// A constraint, as one of the stored rows in one of the blocks.
struct Constraint {
    u32 stored_row, repeat;

    static INLINE Constraint in_row(const R1cs& r1cs, u32 row) {
        u32 repeat = row < r1cs.head_rows ? 0 : (row - r1cs.head_rows) / r1cs.block_rows;
        return {row - repeat * r1cs.block_rows, repeat};
    }

    INLINE u32 row(const R1cs& r1cs) const { return stored_row + repeat * r1cs.block_rows; }

    // The head's rows go with the first block only.
    INLINE bool exists(const R1cs& r1cs) const { return stored_row >= r1cs.head_rows || repeat == 0; }

    INLINE bool is_long(const R1cs& r1cs) const {
        for (const SparseMatrix& matrix : r1cs.matrices) {
            if (matrix.starts[stored_row + 1] - matrix.starts[stored_row] > r1cs.short_terms) return true;
        }
        return false;
    }

    // Its value in A, which is matrix 0, or in B.
    INLINE Fr factor(const R1cs& r1cs, const Witness& witness, u32 matrix) const {
        RowSum sum;
        const Term* terms = r1cs.matrices[matrix].terms;
        u32 end = r1cs.matrices[matrix].starts[stored_row + 1];
        NO_UNROLL
        for (u32 at = r1cs.matrices[matrix].starts[stored_row]; at < end; at++) {
            Term term = terms[at];
            bool block_input = term.variable >= r1cs.head_inputs && term.variable < r1cs.inputs;
            u32 stride = term.variable >= r1cs.first_block_aux ? r1cs.block_aux : block_input ? r1cs.block_inputs : 0;
            bool in_stretch = term.variable - r1cs.stretch_start < r1cs.stretch_len;
            u32 shift = in_stretch ? r1cs.stretch_shifts[repeat] : repeat * stride;
            sum.add(r1cs, witness, term.variable + shift, term.coefficient);
        }
        return sum.total();
    }

    INLINE Fr evaluate(const R1cs& r1cs, const Witness& witness, u32 wanted) const {
        Fr result = {};
        NO_UNROLL
        for (u32 matrix = 0; matrix < 2; matrix++) {
            if (!(wanted >> matrix & 1)) continue;
            Fr value = factor(r1cs, witness, matrix);
            result = matrix == 1 && (wanted & WANT_A) ? result * value : value;
        }
        return result;
    }
};

// A's value in a row that comes after the constraints. B's is zero.
INLINE Fr input_or_padding(const R1cs& r1cs, const Witness& witness, u32 row) {
    RowSum input;
    if (row - r1cs.constraints < r1cs.inputs) input.add(r1cs, witness, row - r1cs.constraints, PLUS_ONE);
    return input.total();
}

INLINE void store_row(const R1cs& r1cs, const Rows& rows, u32 row, Fr value, const Fr& kept, const Fr* factors,
                      Fr* out) {
    u32 place_bits = r1cs.domain_bits - rows.step_bits;
    u32 place = bit_reversed(row >> rows.step_bits, place_bits);
    if (rows.multiplies && !value.is_zero()) value = value * factors[place];
    if (rows.adds) {
        Fr earlier = out[place];
        value = value + (kept == Fr::one() ? earlier : earlier * kept);
    }
    out[place] = value;
}

// One thread for each row, be it a constraint's, an input's or padding.
INLINE void evaluate_short_rows(u32 thread, const R1cs* r1cs, const IndexWord* index, const Fr* scalars, Rows rows,
                                Fr kept, const Fr* factors, Fr* out) {
    Witness witness = {index, scalars, rows.skipped_scalars};
    // Neighbouring threads differ in the row's top bits, so that their reversed places share a cache line.
    u32 top = low_part(thread, rows.run_bits) << (r1cs->domain_bits - rows.run_bits);
    u32 row = rows.first_row + (thread >> rows.run_bits << rows.step_bits) + top;
    Fr value = {};
    if (row < r1cs->constraints) {
        Constraint constraint = Constraint::in_row(*r1cs, row);
        if (constraint.is_long(*r1cs)) return;
        value = constraint.evaluate(*r1cs, witness, rows.wanted);
    } else if (rows.wanted == WANT_A) {
        value = input_or_padding(*r1cs, witness, row);
    }
    store_row(*r1cs, rows, row, value, kept, factors, out);
}

// One thread for each long stored row in each block. Among short rows, one of these would stall a whole warp.
INLINE void evaluate_long_rows(u32 thread, const R1cs* r1cs, const IndexWord* index, const Fr* scalars,
                               const u32* long_rows, Rows rows, Fr kept, const Fr* factors, Fr* out) {
    Witness witness = {index, scalars, rows.skipped_scalars};
    Constraint constraint = {long_rows[thread / rows.repeats], rows.first_repeat + thread % rows.repeats};
    u32 row = constraint.row(*r1cs);
    if (!constraint.exists(*r1cs) || low_part(row ^ rows.first_row, rows.step_bits) != 0) return;
    store_row(*r1cs, rows, row, constraint.evaluate(*r1cs, witness, rows.wanted), kept, factors, out);
}
