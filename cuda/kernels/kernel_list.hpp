// Every kernel: its name, how many blocks should fit on a multiprocessor (which caps its registers), its ballast (see
// device.cu), and its function.
#pragma once

#include "matrices.hpp"
#include "ntt.hpp"
#include "points.hpp"
#include "reduce.hpp"
#include "select.hpp"
#include "sort.hpp"

#define GROUP_KERNELS(X, group, F, blocks, reduce_blocks, ballast)        \
    X(accumulate_##group, blocks, ballast, accumulate<F>)                 \
    X(accumulate_pairs_##group, blocks, 2 * ballast, accumulate_pairs<F>) \
    X(merge_heads_##group, reduce_blocks, 0, merge_heads<F>)              \
    X(reduce_buckets_##group, reduce_blocks, ballast, reduce_buckets<F>)  \
    X(fold_nodes_##group, 2, 0, fold_nodes<F>)                            \
    X(fold_points_##group, 2, 0, fold_points<F>)                          \
    X(export_points_##group, 2, 0, export_points<F>)                      \
    X(decode_points_##group, 2, 0, decode_points<F>)                      \
    X(make_points_##group, 2, 0, make_points<F>)

#define ALL_KERNELS(X)                              \
    X(short_rows, 8, 0, evaluate_short_rows)        \
    X(long_rows, 6, 0, evaluate_long_rows)          \
    X(forward, 5, 0, transform_pass<true>)          \
    X(inverse, 5, 0, transform_pass<false>)         \
    X(multiply, 8, 0, multiply_vectors)             \
    X(quotient, 8, 0, finish_quotient)              \
    X(select_ones, 8, 0, list_ones)                 \
    X(locate_scalars, 8, 0, find_points_of_scalars) \
    X(count_digits, 6, 0, extract_digits)           \
    X(scan_up, 8, 0, sum_tiles)                     \
    X(scan_down, 8, 0, scan_tiles)                  \
    X(scatter, 8, 0, scatter_entries)               \
    GROUP_KERNELS(X, g1, Fp, 3, 4, 2048)            \
    GROUP_KERNELS(X, g2, Fp2, 2, 2, 4096)
