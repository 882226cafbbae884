//! Launches MSMs and sums of selected points. Each leaves a few points for [`combine`] to add on the host.

use proofyard_groth16::Result;

use crate::Tuning;
use crate::gpu::{Span, Stream, aligned};
use crate::group::{Group, HostPoint};
use crate::msm_plan::{MsmPlan, NODE_FAN, OnesPlan, POINT_FAN, SCAN_TILE, window_start};
use crate::timeline::Timeline;

const WORDS_PER_THREAD: usize = 8;
pub const DENSITY_WORD_BYTES: usize = 8;

/// Points on the card, and where to work and leave the result.
pub struct Operation<'a> {
    pub group: Group,
    pub points: Span,
    pub scratch: Span,
    pub out: Span,
    pub tuning: &'a Tuning,
}

impl Operation<'_> {
    /// Multiplies canonical `scalars` by the points that `point_of` names, or else by points in the same order.
    /// Leaves one point for each window, and returns their number. `phases` names sorting, adding and reducing.
    pub fn multiply(
        &self,
        timeline: &mut Timeline,
        scalars: Span,
        point_of: Option<Span>,
        phases: [&'static str; 3],
    ) -> Result<usize> {
        let (group, count) = (self.group, scalars.bytes / 32);
        let plan = MsmPlan::new(count, self.tuning);
        let MsmPlan { windows, bucket_bits, span, fan, .. } = plan;
        let [digits, entries, cursors, scan_levels, buckets, heads, nodes, spare_nodes] =
            self.scratch.split(plan.regions(group));
        let (has_point_of, point_of) = (point_of.is_some(), point_of.unwrap_or(scalars));

        for first in (0..windows).step_by(plan.batch) {
            let batch = plan.batch.min(windows - first);
            let (keys, threads, stream) = (batch << bucket_bits, (count * batch).div_ceil(span), &timeline.stream);
            stream.clear(cursors)?;
            stream.launch(
                "count_digits",
                count,
                &[
                    &scalars,
                    &count,
                    &has_point_of,
                    &point_of,
                    &first,
                    &batch,
                    &windows,
                    &bucket_bits,
                    &digits,
                    &cursors,
                ],
            )?;
            exclusive_scan(stream, cursors, keys, scan_levels)?;
            let range = self.tuning.scatter_keys;
            for first_key in (0..keys).step_by(range) {
                stream.launch(
                    "scatter",
                    count * batch,
                    &[&digits, &count, &has_point_of, &point_of, &first_key, &range, &cursors, &entries],
                )?;
            }
            timeline.end(phases[0])?;

            let (stream, ends) = (&timeline.stream, cursors);
            stream.launch(
                &group.kernel("accumulate"),
                threads,
                &[&self.points, &entries, &ends, &keys, &span, &buckets, &heads],
            )?;
            timeline.end(phases[1])?;

            let (stream, out) = (&timeline.stream, nodes.from(first * plan.nodes_per_window() * 2 * group.sum_bytes()));
            stream.launch(&group.kernel("merge_heads"), threads, &[&ends, &keys, &span, &buckets, &heads])?;
            stream.launch(&group.kernel("reduce_buckets"), keys / fan, &[&buckets, &ends, &fan, &out])?;
            timeline.end(phases[2])?;
        }

        // The upper levels have few threads, so all windows climb them together.
        let (mut level, mut next, mut width) = (nodes, spare_nodes, plan.nodes_per_window());
        while width > 1 {
            let (fan, span_bits) = (NODE_FAN.min(width), bucket_bits - width.ilog2());
            width /= fan;
            timeline.stream.launch(&group.kernel("fold_nodes"), windows * width, &[&level, &fan, &span_bits, &next])?;
            (level, next) = (next, level);
        }
        self.export(&timeline.stream, level, windows, 2)?;
        timeline.end(phases[2])?;
        Ok(windows)
    }

    /// Adds up the points whose variable is one, given the words of the assignment's index and the query's density that
    /// cover them. Leaves one point.
    pub fn add_ones(&self, stream: &Stream, index: Span, density: Span) -> Result<()> {
        let (group, words) = (self.group, density.bytes / DENSITY_WORD_BYTES);
        let plan = OnesPlan::new(self.points.bytes / group.affine_bytes(), self.tuning);
        let [count, entries, mut level, mut next] = self.scratch.split(plan.regions(group));
        stream.clear(count)?;
        stream.clear(level)?;
        let threads = words.div_ceil(WORDS_PER_THREAD);
        stream.launch("select_ones", threads, &[&index, &density, &words, &WORDS_PER_THREAD, &count, &entries])?;
        // With a single bucket, the first thread writes to it and the others to the heads behind it.
        stream.launch(
            &group.kernel("accumulate"),
            plan.threads,
            &[&self.points, &entries, &count, &1u32, &plan.span, &level, &level],
        )?;
        let mut width = plan.threads;
        while width > 1 {
            stream.launch(
                &group.kernel("fold_points"),
                width.div_ceil(POINT_FAN),
                &[&level, &width, &POINT_FAN, &next],
            )?;
            (level, next, width) = (next, level, width.div_ceil(POINT_FAN));
        }
        self.export(stream, level, 1, 1)
    }

    fn export(&self, stream: &Stream, sums: Span, count: usize, stride: usize) -> Result<()> {
        let out = self.out.part(0, count * self.group.jacobian_bytes());
        stream.launch(&self.group.kernel("export_points"), count, &[&sums, &stride, &out])
    }
}

fn exclusive_scan(stream: &Stream, values: Span, count: usize, upper_levels: Span) -> Result<()> {
    let tiles = count.div_ceil(SCAN_TILE);
    let sums = upper_levels.part(0, 4 * tiles);
    if tiles > 1 {
        stream.launch("scan_up", tiles, &[&values, &count, &SCAN_TILE, &sums])?;
        exclusive_scan(stream, sums, tiles, upper_levels.from(aligned(sums.bytes)))?;
    }
    stream.launch("scan_down", tiles, &[&values, &count, &SCAN_TILE, &sums])
}

/// Adds up the points that an operation left, each shifted to its window.
pub fn combine<G: HostPoint>(exported: &[u8]) -> G {
    let windows = exported.len() / G::GROUP.jacobian_bytes();
    exported.chunks(G::GROUP.jacobian_bytes()).enumerate().rfold(G::identity(), |above, (window, point)| {
        let width = window_start(window, windows)..window_start(window + 1, windows);
        width.fold(above, |sum, _| sum.double()) + G::from_jacobian(point)
    })
}
