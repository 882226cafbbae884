//! Each kernel's arguments. The headers in `cuda/kernels` say what they mean.

use bytemuck::{Pod, Zeroable};
use proofyard_circom::CurveName;
use proofyard_groth16::{IndexWord, Term};

use super::circom_types::{Bn254Fp, Bn254Fp2};
use super::declare::{arguments, kernels, shared_structs};
use super::launch::{Kernel, ScalarKernel};
use super::types::{
    Affine, Coordinate, Fp, Fp2, Group, Jacobian, Node, Quad, Scalar, StoredFactor, Xyzz,
};
use crate::memory::{In, Out};

shared_structs! {
    /// Which of 32 variables have a point in a query, and how many points come before them.
    #[derive(Pod, Zeroable)]
    #[repr(align(8))]
    DensityWord {
        present: u32,
        rank: u32,
    }

    /// A Poseidon hash's constants and dimensions.
    PoseidonTable {
        constants: In<Scalar>,
        arity: u32,
        half_full_rounds: u32,
        partial_rounds: u32,
    }

    /// The openings of a partition's sectors.
    Sectors {
        octal: PoseidonTable,
        binary: PoseidonTable,
        nodes: In<Scalar>,
        positions: In<u32>,
        challenges: u32,
        octal_levels: u32,
        levels: u32,
        opening_nodes: u32,
        head_scalars: u32,
        octal_scalars: u32,
        binary_scalars: u32,
        opening_scalars: u32,
    }

    /// A matrix in compressed rows.
    #[derive(Pod, Zeroable)]
    SparseMatrix {
        starts: In<u32>,
        terms: In<Term>,
    }

    /// A circuit's shape, and where its A and B matrices are.
    #[derive(Pod, Zeroable)]
    R1cs {
        matrices: [SparseMatrix; 2],
        coefficients: In<Scalar>,
        stretch_shifts: In<u32>,
        stretch_start: u32,
        stretch_len: u32,
        head_rows: u32,
        block_rows: u32,
        constraints: u32,
        head_inputs: u32,
        block_inputs: u32,
        inputs: u32,
        first_block_aux: u32,
        block_aux: u32,
        domain_bits: u32,
        short_terms: u32,
    }

    /// The rows that one launch evaluates.
    Rows {
        wanted: u32,
        first_row: u32,
        step_bits: u32,
        run_bits: u32,
        first_repeat: u32,
        repeats: u32,
        skipped_scalars: u32,
        adds: bool,
        multiplies: bool,
    }

    /// The rows whose two factors one launch evaluates.
    FactorRows {
        first_row: u32,
        end_row: u32,
        first_repeat: u32,
        repeats: u32,
        skipped_scalars: u32,
        lanes: u32,
        lane_rows: u32,
        combines: bool,
    }

    /// Where a transform finds its twiddles.
    Twiddles {
        stored: In<StoredFactor>,
        low: In<Scalar>,
        high: In<Scalar>,
        stored_blocks: u32,
        low_bits: u32,
    }

    /// The levels of a transform that one launch does.
    Pass {
        tile_bits: u32,
        levels: u32,
        stride_bits: u32,
        root: u32,
    }

    /// What one sort of digits works on.
    SortShape {
        scalars: u32,
        first_window: u32,
        batch: u32,
        windows: u32,
        bucket_bits: u32,
        range_bits: u32,
        part_bits: u32,
        has_point_of: bool,
    }
}

kernels! {
    plain {
        /// The nodes on the way from each leaf to its root.
        ClimbOpenings = climb_openings {
            sectors: Sectors,
            paths: Out<Scalar>,
        }

        /// A page of the full scalars that openings determine.
        TraceOpenings = trace_openings {
            sectors: Sectors,
            paths: In<Scalar>,
            first_scalar: u32,
            len: u32,
            page: Out<Scalar>,
        }

        /// Both factors of the rows that have few terms.
        FactorShortRows = factor_short_rows {
            r1cs: In<R1cs>,
            index: In<IndexWord>,
            scalars: In<Scalar>,
            rows: FactorRows,
            of_a: Out<Scalar>,
            of_b: Out<Scalar>,
        }

        /// Those of the other rows.
        FactorLongRows = factor_long_rows {
            r1cs: In<R1cs>,
            index: In<IndexWord>,
            scalars: In<Scalar>,
            long_rows: In<u32>,
            rows: FactorRows,
            of_a: Out<Scalar>,
            of_b: Out<Scalar>,
        }

        /// Multiplies each coefficient by its power, in the first part of a transform.
        DifferentiatingPass = differentiating_pass {
            vector: Out<Scalar>,
            pass: Pass,
            twiddles: Twiddles,
            bits: u32,
        }

        /// Multiplies each coefficient by a number that grows with its power.
        WeighCoefficients = weigh_coefficients {
            vector: Out<Scalar>,
            first: Scalar,
            step: u32,
        }

        /// Between natural and bit-reversed order.
        ReverseOrder = reverse_order {
            vector: Out<Scalar>,
            bits: u32,
            run_bits: u32,
        }

        /// Each point times its own scalar.
        MultiplyPoints = multiply_points {
            points: Out<Affine<Fp>>,
            scalars: In<Scalar>,
        }

        /// The top level of transforms of points.
        HalvePoints = halve_points {
            points: Out<Affine<Fp>>,
            half_bits: u32,
        }

        /// Any two levels of them.
        QuarterPoints = quarter_points {
            points: Out<Affine<Fp>>,
            runs: u32,
            quarter_bits: u32,
            block_bits: u32,
            twiddles: In<Scalar>,
            i: Scalar,
        }

        /// Adds one level of an MSM's tree to that of others.
        AddNodes = add_nodes {
            totals: Out<Node<Fp>>,
            nodes: In<Node<Fp>>,
        }

        /// Lists the points whose variable is one.
        ListOnes = list_ones {
            index: In<IndexWord>,
            density: In<DensityWord>,
            words: u32,
            words_per_thread: u32,
            pad_bits: u32,
            count: Out<u32>,
            entries: Out<u32>,
        }

        /// Marks the variables of one assignment that are one and have a point.
        ExtractPlane = extract_plane {
            index: In<IndexWord>,
            density: In<DensityWord>,
            plane: Out<u32>,
        }

        /// Counts the variables that have each pattern of ones.
        CountPatterns = count_patterns {
            planes: In<u32>,
            members: u32,
            words: u32,
            words_per_block: u32,
            counts: Out<u32>,
        }

        /// Lists their points, pattern after pattern.
        ScatterPatterns = scatter_patterns {
            planes: In<u32>,
            members: u32,
            words: u32,
            words_per_block: u32,
            density: In<DensityWord>,
            cursors: Out<u32>,
            entries: Out<u32>,
        }

        /// Finds the point of each full scalar.
        LocateScalars = locate_scalars {
            index: In<IndexWord>,
            density: In<DensityWord>,
            point_of: Out<u32>,
        }

        /// Cuts scalars into signed digits, and sorts each sheet of them by range.
        ExtractDigits = extract_digits {
            shape: SortShape,
            scalars: In<Scalar>,
            point_of: In<u32>,
            by_range: Out<u32>,
            range_bounds: Out<u32>,
        }

        /// Sorts each range of each stack by part.
        SplitRanges = split_ranges {
            shape: SortShape,
            by_range: In<u32>,
            range_bounds: In<u32>,
            used: Out<u32>,
            by_part: Out<u32>,
            part_bounds: Out<u32>,
        }

        /// Counts each bucket's digits.
        CountBuckets = count_buckets {
            shape: SortShape,
            by_part: In<u32>,
            part_bounds: In<u32>,
            pad_bits: u32,
            sizes: Out<u32>,
        }

        /// The way up of a prefix sum.
        SumTiles = sum_tiles {
            values: In<u32>,
            count: u32,
            tile: u32,
            pad_bits: u32,
            sums: Out<u32>,
        }

        /// The way down of a prefix sum.
        ScanTiles = scan_tiles {
            values: Out<u32>,
            count: u32,
            tile: u32,
            pad_bits: u32,
            before_tile: In<u32>,
            entries: Out<u32>,
        }

        /// Puts each digit's point among its bucket's entries.
        PlaceEntries = place_entries {
            shape: SortShape,
            by_part: In<u32>,
            part_bounds: In<u32>,
            point_of: In<u32>,
            pad_bits: u32,
            bounds: Out<u32>,
            entries: Out<u32>,
        }
    }

    for_each_curve {
        /// Rows of few terms, a thread for each.
        EvaluateShortRows = evaluate_short_rows {
            r1cs: In<R1cs>,
            index: In<IndexWord>,
            scalars: In<Scalar>,
            rows: Rows,
            kept: Scalar,
            factors: In<Scalar>,
            out: Out<Scalar>,
        }

        /// The other rows.
        EvaluateLongRows = evaluate_long_rows {
            r1cs: In<R1cs>,
            index: In<IndexWord>,
            scalars: In<Scalar>,
            long_rows: In<u32>,
            rows: Rows,
            kept: Scalar,
            factors: In<Scalar>,
            out: Out<Scalar>,
        }

        /// Part of a transform from coefficients to values.
        ForwardPass = forward_pass {
            vector: Out<Scalar>,
            pass: Pass,
            twiddles: Twiddles,
        }

        /// Part of a transform from values to coefficients.
        InversePass = inverse_pass {
            vector: Out<Scalar>,
            pass: Pass,
            twiddles: Twiddles,
        }

        /// The pointwise product.
        MultiplyVectors = multiply_vectors {
            target: Out<Scalar>,
            source: In<Scalar>,
            has_factor: bool,
            factor: Scalar,
        }

        /// A linear combination of two vectors.
        MixVectors = mix_vectors {
            target: Out<Scalar>,
            source: In<Scalar>,
            target_factor: Scalar,
            source_factor: Scalar,
        }
    }

    for_each_group {
        /// Copies full scalars and their points side by side.
        GatherTerms<F> = gather_terms {
            points: In<Affine<F>>,
            scalars: In<Scalar>,
            point_of: In<u32>,
            out_points: Out<Affine<F>>,
            out_scalars: Out<Scalar>,
        }

        /// Adds entries into their buckets, by XYZZ sums.
        Accumulate<F> = accumulate {
            points: In<Affine<F>>,
            entries: In<u32>,
            ends: In<u32>,
            keys: u32,
            chunk: u32,
            sums: Out<Xyzz<F>>,
            heads: Out<Xyzz<F>>,
            head_keys: Out<u32>,
        }

        /// The same, after some levels of batch-affine addition.
        AccumulatePairs<F> = accumulate_pairs {
            points: In<Affine<F>>,
            entries: In<u32>,
            ends: In<u32>,
            keys: u32,
            longest_chunk: u32,
            sums: Out<Xyzz<F>>,
            heads: Out<Xyzz<F>>,
            head_keys: Out<u32>,
            threads: u32,
            levels: u32,
            columns: Out<Quad>,
            taken: Out<u32>,
        }

        /// Completes the buckets that several chunks share.
        MergeHeads<F> = merge_heads {
            sums: Out<Xyzz<F>>,
            heads: In<Xyzz<F>>,
            head_keys: In<u32>,
        }

        /// The lowest level of the tree that weights buckets.
        ReduceBuckets<F> = reduce_buckets {
            buckets: In<Xyzz<F>>,
            ends: In<u32>,
            fan: u32,
            out: Out<Node<F>>,
        }

        /// A higher level of that tree.
        FoldNodes<F> = fold_nodes {
            nodes: In<Node<F>>,
            pairs: u32,
            doublings: u32,
            out: Out<Node<F>>,
        }

        /// A level of a plain sum.
        FoldPoints<F> = fold_points {
            points: In<Xyzz<F>>,
            count: u32,
            fan: u32,
            out: Out<Xyzz<F>>,
        }

        /// Converts sums to the host's form.
        ExportPoints<F> = export_points {
            points: In<Xyzz<F>>,
            stride: u32,
            out: Out<Jacobian<F>>,
        }
    }

    for_each_filecoin_group {
        /// Starts each member's sum from the buckets whose pattern has its bit.
        PickBuckets<F> = pick_buckets {
            sums: In<Xyzz<F>>,
            patterns: u32,
            heads: In<Xyzz<F>>,
            head_keys: In<u32>,
            chunks: u32,
            width: u32,
            out: Out<Xyzz<F>>,
        }

        /// Converts a parameter file's points in place, and checks them.
        DecodePoints<F> = decode_points {
            points: Out<Affine<F>>,
            first_bad: Out<u32>,
        }

        /// Multiplies a generator, and encodes the results as a parameter file holds them.
        MakePoints<F> = make_points {
            scalars: In<Scalar>,
            table: In<Affine<F>>,
            out: Out<Affine<F>>,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{FUNCTIONS, STRUCTS};

    const HEADERS: &[&str] = &[
        include_str!("../../kernels/buckets.hpp"),
        include_str!("../../kernels/factors.hpp"),
        include_str!("../../kernels/matrices.hpp"),
        include_str!("../../kernels/multiples.hpp"),
        include_str!("../../kernels/ntt.hpp"),
        include_str!("../../kernels/openings.hpp"),
        include_str!("../../kernels/points.hpp"),
        include_str!("../../kernels/poseidon.hpp"),
        include_str!("../../kernels/reduce.hpp"),
        include_str!("../../kernels/scan.hpp"),
        include_str!("../../kernels/select.hpp"),
        include_str!("../../kernels/joint_ones.hpp"),
        include_str!("../../kernels/sort.hpp"),
    ];

    /// The headers, without comments or white space.
    fn headers() -> String {
        let mut code = String::new();
        for line in HEADERS.iter().flat_map(|header| header.lines()) {
            let before_comment = line.split("//").next().unwrap();
            code.extend(before_comment.split_whitespace());
        }
        code.replace("alignas(8)", "")
    }

    /// A field as C++ declares it, without white space.
    fn declaration(&(name, rust_type): &(&str, &str)) -> String {
        let rust_type = rust_type.replace(' ', "").replace("Scalar", "Fr");
        let within = |start: &str, end: &str| rust_type.strip_prefix(start)?.strip_suffix(end);
        if let Some(target) = within("In<", ">") {
            format!("const{target}*{name}")
        } else if let Some(target) = within("Out<", ">") {
            format!("{target}*{name}")
        } else if let Some(element) = within("[", ";2]") {
            format!("{element}{name}[2]")
        } else {
            format!("{rust_type}{name}")
        }
    }

    #[test]
    fn names_types_and_order_match_the_headers() {
        let headers = headers();
        let declarations = |fields: &[_]| fields.iter().map(declaration).collect::<Vec<_>>();
        for (function, fields) in FUNCTIONS {
            let parameters = declarations(fields).join(",");
            let signature = format!("void{function}(u32thread,{parameters})");
            assert!(headers.contains(&signature), "no header has {signature}");
        }
        for (name, fields) in STRUCTS {
            let members = declarations(fields).join(";");
            let definition = format!("struct{name}{{{members};}}");
            assert!(headers.contains(&definition), "no header has {definition}");
        }
    }
}
