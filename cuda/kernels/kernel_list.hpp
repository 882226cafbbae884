// Every kernel: its name, how many blocks should fit on a multiprocessor (which caps its registers), its ballast (see
// device.cu), and its function.
#pragma once

#include "joint_ones.hpp"
#include "launch.hpp"
#include "matrices.hpp"
#include "multiples.hpp"
#include "ntt.hpp"
#include "openings.hpp"
#include "points.hpp"
#include "reduce.hpp"
#include "select.hpp"
#include "sort.hpp"

#define GROUP_KERNELS(X, group, F, blocks, reduce_blocks, ballast)        \
    X(gather_terms_##group, 4, 0, gather_terms<F>)                        \
    X(accumulate_##group, blocks, ballast, accumulate<F>)                 \
    X(accumulate_pairs_##group, blocks, 2 * ballast, accumulate_pairs<F>) \
    X(merge_heads_##group, reduce_blocks, 0, merge_heads<F>)              \
    X(reduce_buckets_##group, reduce_blocks, ballast, reduce_buckets<F>)  \
    X(fold_nodes_##group, 2, 0, fold_nodes<F>)                            \
    X(pick_buckets_##group, 2, 0, pick_buckets<F>)                        \
    X(fold_points_##group, 2, 0, fold_points<F>)                          \
    X(export_points_##group, 2, 0, export_points<F>)                      \
    X(decode_points_##group, 2, 0, decode_points<F>)                      \
    X(make_points_##group, 2, 0, make_points<F>)

#define PLAIN_KERNEL(X, function, blocks) X(function##_kernel, blocks, 0, function)

#define ALL_KERNELS(X)                                  \
    PLAIN_KERNEL(X, climb_openings, 4)                  \
    PLAIN_KERNEL(X, trace_openings, 4)                  \
    PLAIN_KERNEL(X, evaluate_short_rows, 8)             \
    PLAIN_KERNEL(X, evaluate_long_rows, 6)              \
    PLAIN_KERNEL(X, forward_pass, 5)                    \
    PLAIN_KERNEL(X, inverse_pass, 5)                    \
    PLAIN_KERNEL(X, multiply_vectors, 8)                \
    PLAIN_KERNEL(X, mix_vectors, 8)                     \
    PLAIN_KERNEL(X, weigh_coefficients, 8)              \
    PLAIN_KERNEL(X, reverse_order, 8)                   \
    X(multiply_points_kernel, 3, 2048, multiply_points) \
    PLAIN_KERNEL(X, halve_points, 2)                    \
    X(quarter_points_kernel, 3, 2048, quarter_points)   \
    PLAIN_KERNEL(X, list_ones, 8)                       \
    PLAIN_KERNEL(X, extract_plane, 8)                   \
    PLAIN_KERNEL(X, count_patterns, 8)                  \
    PLAIN_KERNEL(X, scatter_patterns, 8)                \
    PLAIN_KERNEL(X, locate_scalars, 8)                  \
    PLAIN_KERNEL(X, extract_digits, 6)                  \
    PLAIN_KERNEL(X, sum_tiles, 8)                       \
    PLAIN_KERNEL(X, scan_tiles, 8)                      \
    PLAIN_KERNEL(X, scatter_entries, 8)                 \
    PLAIN_KERNEL(X, add_nodes, 2)                       \
    GROUP_KERNELS(X, g1, Fp, 3, 4, 2048)                \
    GROUP_KERNELS(X, g2, Fp2, 2, 2, 4096)
