// Every kernel: its name, how many blocks should fit on a multiprocessor (which caps its registers), its ballast (see
// device.cu), and its function.
#pragma once

#include "launch.hpp"
#include "matrices.hpp"
#include "ntt.hpp"
#include "reduce.hpp"
#include "scan.hpp"
#include "select.hpp"
#include "sort.hpp"

#define MSM_KERNELS(X, group, F, blocks, reduce_blocks, ballast)          \
    X(accumulate_##group, blocks, ballast, accumulate<F>)                 \
    X(accumulate_pairs_##group, blocks, 2 * ballast, accumulate_pairs<F>) \
    X(merge_heads_##group, reduce_blocks, 0, merge_heads<F>)              \
    X(reduce_buckets_##group, reduce_blocks, ballast, reduce_buckets<F>)  \
    X(fold_nodes_##group, 2, 0, fold_nodes<F>)                            \
    X(fold_points_##group, 2, 0, fold_points<F>)                          \
    X(export_points_##group, 2, 0, export_points<F>)                      \
    X(gather_terms_##group, 4, 0, gather_terms<F>)

#define SCALAR_KERNELS(X, curve)                              \
    X(evaluate_short_rows_##curve, 8, 0, evaluate_short_rows) \
    X(evaluate_long_rows_##curve, 6, 0, evaluate_long_rows)   \
    X(forward_pass_##curve, 5, 0, forward_pass)               \
    X(inverse_pass_##curve, 5, 0, inverse_pass)               \
    X(multiply_vectors_##curve, 8, 0, multiply_vectors)       \
    X(mix_vectors_##curve, 8, 0, mix_vectors)

#define CURVE_KERNELS(X, curve)                \
    SCALAR_KERNELS(X, curve)                   \
    MSM_KERNELS(X, curve##_g1, Fp, 3, 4, 2048) \
    MSM_KERNELS(X, curve##_g2, Fp2, 2, 2, 4096)

#ifdef CURVE_BN254
#define ALL_KERNELS(X) CURVE_KERNELS(X, bn254)
#else
// Those that only Filecoin's proofs need, and those that compute in no field.
#include "factors.hpp"
#include "joint_ones.hpp"
#include "multiples.hpp"
#include "openings.hpp"
#include "points.hpp"

#define FILECOIN_GROUP_KERNELS(X, group, F)          \
    X(pick_buckets_##group, 2, 0, pick_buckets<F>)   \
    X(decode_points_##group, 2, 0, decode_points<F>) \
    X(make_points_##group, 2, 0, make_points<F>)

#define PLAIN_KERNEL(X, function, blocks) X(function##_kernel, blocks, 0, function)

#define ALL_KERNELS(X)                                  \
    CURVE_KERNELS(X, bls12_381)                         \
    PLAIN_KERNEL(X, climb_openings, 4)                  \
    PLAIN_KERNEL(X, trace_openings, 4)                  \
    PLAIN_KERNEL(X, factor_short_rows, 8)               \
    PLAIN_KERNEL(X, factor_long_rows, 6)                \
    PLAIN_KERNEL(X, differentiating_pass, 5)            \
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
    PLAIN_KERNEL(X, split_ranges, 8)                    \
    PLAIN_KERNEL(X, count_buckets, 12)                  \
    PLAIN_KERNEL(X, place_entries, 6)                   \
    PLAIN_KERNEL(X, add_nodes, 2)                       \
    FILECOIN_GROUP_KERNELS(X, bls12_381_g1, Fp)         \
    FILECOIN_GROUP_KERNELS(X, bls12_381_g2, Fp2)
#endif
