//! Pippenger's method: cut the scalars into windows, add each point into the bucket of its digit,
//! and weight the buckets.

use std::mem::swap;

use group::Group as _;
use proofyard_groth16::Result;

use super::buckets::{Entries, export};
use super::plan::{MAX_POINTS, MsmPlan, window_start};
use super::sort::Sort;
use crate::driver::WARP;
use crate::kernels::{
    Affine, Coordinate, FoldNodes, Jacobian, MergeHeads, Node, ReduceBuckets, Scalar, Xyzz, to_u32,
};
use crate::memory::{DeviceSlice, DeviceSliceMut, Scratch};
use crate::timeline::Timeline;

/// The names that an MSM's three parts are timed under.
#[derive(Clone, Copy)]
pub struct Phases {
    pub sort: &'static str,
    pub buckets: &'static str,
    pub reduce: &'static str,
}

impl Phases {
    pub const fn all(name: &'static str) -> Self {
        Self {
            sort: name,
            buckets: name,
            reduce: name,
        }
    }
}

/// An MSM under way. It goes in steps of one batch of windows, and other work can use its scratch
/// between them.
pub struct Msm<'a, F> {
    timeline: &'a Timeline,
    phases: Phases,
    plan: MsmPlan,
    points: DeviceSlice<'a, Affine<F>>,
    scalars: DeviceSlice<'a, Scalar>,
    point_of: Option<DeviceSlice<'a, u32>>,
    /// The lowest level of each window's tree.
    nodes: DeviceSliceMut<'a, Node<F>>,
    scratch: Scratch<'a>,
    next_window: usize,
}

impl<'a, F: Coordinate> Msm<'a, F> {
    /// Starts to multiply each point by the canonical scalar in the same place. [`Self::spare`]
    /// will have at least `spare` bytes, if `scratch` is as large as [`MsmPlan::scratch_bytes`]
    /// asks.
    pub fn new(
        timeline: &'a Timeline,
        phases: Phases,
        points: DeviceSlice<'a, Affine<F>>,
        scalars: DeviceSlice<'a, Scalar>,
        scratch: Scratch<'a>,
        spare: usize,
    ) -> Self {
        assert_eq!(points.len(), scalars.len());
        Self::start(timeline, phases, points, scalars, scratch, spare)
    }

    /// As [`Self::new`], for the points that `point_of` names.
    ///
    /// # Safety
    /// Each value of `point_of` is the number of a point, or the kernels' `NONE`.
    pub(super) unsafe fn sparse(
        timeline: &'a Timeline,
        phases: Phases,
        points: DeviceSlice<'a, Affine<F>>,
        scalars: DeviceSlice<'a, Scalar>,
        point_of: DeviceSlice<'a, u32>,
        scratch: Scratch<'a>,
    ) -> Self {
        Self {
            point_of: Some(point_of),
            ..Self::start(timeline, phases, points, scalars, scratch, 0)
        }
    }

    fn start(
        timeline: &'a Timeline,
        phases: Phases,
        points: DeviceSlice<'a, Affine<F>>,
        scalars: DeviceSlice<'a, Scalar>,
        mut scratch: Scratch<'a>,
        spare: usize,
    ) -> Self {
        assert!(points.len().max(scalars.len()) <= MAX_POINTS);
        let tuning = timeline.stream().gpu().tuning();
        let plan = MsmPlan::new(scalars.len(), F::GROUP, scratch.bytes(), spare, tuning);
        Self {
            timeline,
            phases,
            plan,
            points,
            scalars,
            point_of: None,
            nodes: scratch.take(plan.nodes()),
            scratch,
            next_window: 0,
        }
    }

    /// Scratch that is free until the next step.
    pub fn spare(&mut self) -> Scratch<'_> {
        self.scratch.reborrow()
    }

    /// Enqueues the next batch of windows. Returns false if there was none.
    pub fn step(&mut self) -> Result<bool> {
        let plan = &self.plan;
        let windows = self.next_window..plan.windows.min(self.next_window + plan.batch);
        if windows.is_empty() {
            return Ok(false);
        }
        let stream = self.timeline.stream();
        let keys = windows.len() << plan.bucket_bits;
        let mut scratch = self.scratch.reborrow();

        let mut entries = scratch.take(plan.entries());
        let mut ends = scratch.take(keys);
        let sort = Sort {
            stream,
            plan,
            windows: windows.clone(),
            scalars: self.scalars,
            point_of: self.point_of,
        };
        // SAFETY: the plan was made for these scalars.
        unsafe { sort.run(&mut entries, &mut ends, scratch.reborrow()) }?;
        self.timeline.end(self.phases.sort)?;

        let mut sums = scratch.take::<Xyzz<F>>(keys);
        let mut heads = scratch.take(plan.chunks.count);
        let sorted = Entries {
            points: self.points,
            entries: entries.as_slice(),
            ends: ends.as_slice(),
            chunks: plan.chunks,
        };
        // SAFETY: the sort wrote the entries and the ends by the same plan, from scalars that each
        // have a point.
        let head_keys = unsafe {
            sorted.accumulate(
                stream,
                sums.pointer_mut(),
                heads.pointer_mut(),
                &mut scratch,
            )
        }?;
        self.timeline.end(self.phases.buckets)?;

        let width = plan.nodes_per_window();
        let mut nodes = self
            .nodes
            .reborrow()
            .slice(windows.start * width..windows.end * width);
        let merge = MergeHeads {
            sums: sums.pointer_mut(),
            heads: heads.pointer(),
            head_keys: head_keys.pointer(),
        };
        let reduce = ReduceBuckets {
            buckets: sums.pointer(),
            ends: ends.pointer(),
            fan: to_u32(plan.fan),
            out: nodes.pointer_mut(),
        };
        // SAFETY: the heads' keys are as `accumulate` left them, and there are `fan` buckets for
        // each node.
        unsafe {
            stream.launch(heads.len(), merge)?;
            stream.launch(nodes.len(), reduce)?;
        }
        self.timeline.end(self.phases.reduce)?;
        self.next_window = windows.end;
        Ok(true)
    }

    /// Enqueues all that is left. Leaves one point for each window at the start of `out`, and
    /// returns their number.
    pub fn finish(mut self, out: DeviceSliceMut<Jacobian<F>>) -> Result<usize> {
        while self.step()? {}
        let windows = climb(self.timeline, &self.plan, self.nodes, self.scratch, out)?;
        self.timeline.end(self.phases.reduce)?;
        Ok(windows)
    }

    pub(super) fn plan(&self) -> &MsmPlan {
        &self.plan
    }

    /// Enqueues all but the climb, and returns the lowest nodes.
    pub(super) fn lowest_nodes(&mut self) -> Result<DeviceSlice<'_, Node<F>>> {
        while self.step()? {}
        Ok(self.nodes.as_slice())
    }
}

/// From the lowest level of a plan's trees to one point for each window, as [`Msm::finish`]. The
/// upper levels have few threads, so all windows climb them together.
pub(super) fn climb<'a, F: Coordinate>(
    timeline: &Timeline,
    plan: &MsmPlan,
    mut level: DeviceSliceMut<'a, Node<F>>,
    mut scratch: Scratch<'a>,
    out: DeviceSliceMut<Jacobian<F>>,
) -> Result<usize> {
    assert_eq!(level.len(), plan.nodes());
    let stream = timeline.stream();
    let mut next = scratch.take(level.len() / 2);
    let mut count = level.len();
    let mut doublings = plan.fan.ilog2();
    while count > plan.windows {
        count /= 2;
        let fold = FoldNodes {
            nodes: level.pointer(),
            pairs: to_u32(count),
            doublings,
            out: next.pointer_mut(),
        };
        // SAFETY: each level is half as long as the one below, so it fits either array. There are
        // as many threads as the kernel asks for.
        unsafe { stream.launch(count.next_multiple_of(WARP) + count, fold) }?;
        swap(&mut level, &mut next);
        doublings = 0;
    }
    // A node starts with its weighted sum.
    export(
        stream,
        level.as_slice().cast(),
        2,
        out.slice(0..plan.windows),
    )?;
    Ok(plan.windows)
}

/// Adds up the points that an MSM left, each shifted to its window.
pub fn combine<F: Coordinate>(windows: &[Jacobian<F>]) -> F::Host {
    let mut sum = F::Host::identity();
    for (window, point) in windows.iter().enumerate().rev() {
        for _ in window_start(window, windows.len())..window_start(window + 1, windows.len()) {
            sum = sum.double();
        }
        sum += F::to_host(point);
    }
    sum
}
