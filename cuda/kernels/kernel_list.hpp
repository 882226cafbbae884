// Every kernel: its name, how many blocks should fit on a multiprocessor (which caps its registers), and its function.
#pragma once

#include "buckets.hpp"
#include "matrices.hpp"
#include "ntt.hpp"
#include "points.hpp"
#include "select.hpp"
#include "sort.hpp"

#define GROUP_KERNELS(X, group, F, blocks)          \
    X(accumulate_##group, blocks, accumulate<F>)    \
    X(merge_heads_##group, 2, merge_heads<F>)       \
    X(reduce_buckets_##group, 2, reduce_buckets<F>) \
    X(fold_nodes_##group, 2, fold_nodes<F>)         \
    X(fold_points_##group, 2, fold_points<F>)       \
    X(export_points_##group, 2, export_points<F>)   \
    X(decode_points_##group, 2, decode_points<F>)   \
    X(make_points_##group, 2, make_points<F>)

#define ALL_KERNELS(X)                           \
    X(short_rows, 8, evaluate_short_rows)        \
    X(long_rows, 6, evaluate_long_rows)          \
    X(forward_2, 4, forward_pass<1>)             \
    X(forward_8, 4, forward_pass<3>)             \
    X(inverse_2, 4, inverse_pass<1>)             \
    X(inverse_8, 4, inverse_pass<3>)             \
    X(multiply, 8, multiply_vectors)             \
    X(quotient, 8, finish_quotient)              \
    X(select_ones, 8, list_ones)                 \
    X(locate_scalars, 8, find_points_of_scalars) \
    X(count_digits, 8, extract_digits)           \
    X(scan_up, 8, sum_tiles)                     \
    X(scan_down, 8, scan_tiles)                  \
    X(scatter, 8, scatter_entries)               \
    GROUP_KERNELS(X, g1, Fp, 3)                  \
    GROUP_KERNELS(X, g2, Fp2, 2)
