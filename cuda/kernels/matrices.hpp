// A·w, B·w or their product, straight from the packed assignment, written in bit-reversed order.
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

// Laid out as `Descriptor` on the host.
struct Circuit {
    const u32* starts[2];
    const Term* terms[2];
    const Fr* coefficients;
    // Each block reads the head variables of the stretch this much later than the first block does.
    const u32* stretch_shifts;
    u32 stretch_start, stretch_len;
    u32 head_rows, block_rows, constraints, repeats;
    u32 head_inputs, block_inputs, inputs;
    u32 first_block_aux, block_aux;
    u32 domain_bits;
    // Rows with more terms than this are left to `evaluate_long_rows`.
    u32 short_terms;
    u32 row_run_bits;
};

struct RowSum {
    // Coefficients are in Montgomery form and scalars are not, so the two kinds of term are kept apart.
    Fr of_bits = {}, of_scalars = {};

    INLINE void add(const Circuit& circuit, const IndexWord* index, const Fr* scalars, u32 variable, u32 coefficient) {
        const IndexWord& word = index[variable / 32];
        u32 bit = variable % 32;
        if (word.ones >> bit & 1) {
            of_bits = of_bits + circuit.coefficients[coefficient];
        } else if (word.wide >> bit & 1) {
            Fr value = scalars[word.rank + bits_below(word.wide, bit)];
            if (coefficient > MINUS_ONE) value = value * circuit.coefficients[coefficient];
            of_scalars = of_scalars + negated_if(coefficient == MINUS_ONE, value);
        }
    }

    INLINE Fr total() const { return of_scalars.is_zero() ? of_bits : of_bits + of_scalars.montgomery(); }
};

INLINE Fr evaluate_row(const Circuit& circuit, const IndexWord* index, const Fr* scalars, u32 wanted, u32 stored_row,
                       u32 repeat) {
    Fr result = {};
    NO_UNROLL
    for (u32 matrix = 0; matrix < 2; matrix++) {
        if (!(wanted >> matrix & 1)) continue;
        RowSum sum;
        const Term* terms = circuit.terms[matrix];
        u32 end = circuit.starts[matrix][stored_row + 1];
        NO_UNROLL
        for (u32 at = circuit.starts[matrix][stored_row]; at < end; at++) {
            Term term = terms[at];
            bool block_input = term.variable >= circuit.head_inputs && term.variable < circuit.inputs;
            u32 stride = term.variable >= circuit.first_block_aux ? circuit.block_aux
                         : block_input                            ? circuit.block_inputs
                                                                  : 0;
            bool in_stretch = term.variable - circuit.stretch_start < circuit.stretch_len;
            u32 shift = in_stretch ? circuit.stretch_shifts[repeat] : repeat * stride;
            sum.add(circuit, index, scalars, term.variable + shift, term.coefficient);
        }
        Fr value = sum.total();
        result = matrix == 1 && (wanted & WANT_A) ? result * value : value;
    }
    return result;
}

INLINE u32 position_of(const Circuit& circuit, u32 row) { return (u64)reverse_bits(row) >> (32 - circuit.domain_bits); }

// One thread for each point of the domain.
INLINE void evaluate_short_rows(u32 thread, const Circuit* circuit, const IndexWord* index, const Fr* scalars,
                                u32 wanted, Fr* out) {
    // Neighbouring threads differ in the row's top bits, so that their reversed positions share a cache line.
    u32 run_bits = circuit->row_run_bits;
    u32 row = thread >> run_bits | low_part(thread, run_bits) << (circuit->domain_bits - run_bits);
    Fr value = {};
    if (row < circuit->constraints) {
        u32 repeat = row < circuit->head_rows ? 0 : (row - circuit->head_rows) / circuit->block_rows;
        u32 stored = row - repeat * circuit->block_rows;
        for (u32 matrix = 0; matrix < 2; matrix++) {
            if (circuit->starts[matrix][stored + 1] - circuit->starts[matrix][stored] > circuit->short_terms) return;
        }
        value = evaluate_row(*circuit, index, scalars, wanted, stored, repeat);
    } else if (wanted == WANT_A && row - circuit->constraints < circuit->inputs) {
        RowSum input;
        input.add(*circuit, index, scalars, row - circuit->constraints, PLUS_ONE);
        value = input.total();
    }
    out[position_of(*circuit, row)] = value;
}

// One thread for each long stored row in each block. Among short rows, one of these would stall a whole warp.
INLINE void evaluate_long_rows(u32 thread, const Circuit* circuit, const IndexWord* index, const Fr* scalars,
                               u32 wanted, Fr* out, const u32* long_rows) {
    u32 stored = long_rows[thread / circuit->repeats], repeat = thread % circuit->repeats;
    if (stored < circuit->head_rows && repeat > 0) return;
    u32 row = stored + repeat * circuit->block_rows;
    out[position_of(*circuit, row)] = evaluate_row(*circuit, index, scalars, wanted, stored, repeat);
}
