//! Where a worker stages its assignment while another has the card, and where that partition's sums
//! collect.

use std::ops::Range;
use std::sync::Arc;

use blstrs::{G1Projective, G2Projective};
use bytemuck::pod_collect_to_vec;
use group::Group as _;
use proofyard_groth16::{Assignment, Circuit, Query, Result, Sums};

use crate::assignment::DeviceAssignment;
use crate::backlog::{Backlog, Contents};
use crate::kernels::{Coordinate, Fp, Fp2, Group, Jacobian};
use crate::key::{Layout, RESULT_BYTES, Segment};
use crate::memory::{
    DeviceBuffer, DeviceSlice, DeviceSliceMut, Gpu, Scope, Scratch, StagingBuffer, Stream,
};
use crate::msm::combine;
use crate::timeline::Timeline;

/// One partition's memory on the card.
pub struct Slot {
    pub assignment: DeviceAssignment,
    pub backlog: Backlog,
    pub results: Results,
    /// Whether other partitions' turns work on this one too.
    pub is_shared: bool,
}

impl Slot {
    pub fn new(stream: &Stream, circuit: &Circuit, layout: &Layout) -> Result<Self> {
        Ok(Self {
            assignment: DeviceAssignment::new(
                stream.gpu(),
                circuit.shape.variables(),
                circuit.max_scalars,
                layout.slot_scalars,
            )?,
            backlog: Backlog::new(stream.gpu(), layout.backlog_terms)?,
            results: Results::new(stream, layout.segments.len())?,
            is_shared: false,
        })
    }

    pub fn stage(&mut self, gpu: &Arc<Gpu>, assignment: &Assignment) -> Result<()> {
        self.results.windows.fill(None);
        self.results.is_joined.fill(false);
        self.backlog.contents = None;
        self.assignment.upload(assignment)?;
        let has_few_scalars = assignment.scalar_count() <= gpu.tuning().sharing_scalars;
        self.is_shared = has_few_scalars && self.assignment.is_whole();
        Ok(())
    }

    /// Multiplies whatever the backlog holds.
    pub fn clear_backlog(&mut self, timeline: &Timeline, scratch: Scratch) -> Result<()> {
        let Some(Contents {
            query,
            terms,
            segment,
        }) = self.backlog.contents
        else {
            return Ok(());
        };
        let backlog = &self.backlog;
        let stream = timeline.stream();
        match Group::of(query) {
            Group::G1 => self.results.fill::<Fp>(stream, segment, |scope, places| {
                backlog.multiply(scope, timeline, terms, scratch, places.windows)
            }),
            Group::G2 => self.results.fill::<Fp2>(stream, segment, |scope, places| {
                backlog.multiply(scope, timeline, terms, scratch, places.windows)
            }),
        }?;
        self.backlog.contents = None;
        Ok(())
    }
}

/// The few points that each segment leaves for the host: the sum of its ones, and then one for each
/// window.
pub struct Results {
    points: DeviceBuffer<u8>,
    /// For each segment that is done, how many windows it left.
    windows: Vec<Option<usize>>,
    /// Whether an earlier segment's results include this one's.
    is_joined: Vec<bool>,
    staging: StagingBuffer,
}

/// Where one segment's results go.
pub struct Places<'a, F> {
    pub ones: DeviceSliceMut<'a, Jacobian<F>>,
    pub windows: DeviceSliceMut<'a, Jacobian<F>>,
}

impl Results {
    pub fn new(stream: &Stream, segments: usize) -> Result<Self> {
        let mut points = DeviceBuffer::new(stream.gpu(), segments * RESULT_BYTES)?;
        // Zeros are the identity, which is the sum of the ones in a segment of h.
        let buffer = &mut points;
        stream.scope(|scope| stream.clear(&mut scope.write(buffer)))?;
        Ok(Self {
            staging: StagingBuffer::new(stream.gpu(), points.bytes())?,
            points,
            windows: vec![None; segments],
            is_joined: vec![false; segments],
        })
    }

    pub fn lacks(&self, segment: usize) -> bool {
        self.windows[segment].is_none() && !self.is_joined[segment]
    }

    /// The first unbroken run of those segments that it lacks.
    pub fn next_lacking(&self, mut among: Range<usize>) -> Option<Range<usize>> {
        let start = among.find(|&nth| self.lacks(nth))?;
        let end = among.clone().find(|&nth| !self.lacks(nth));
        Some(start..end.unwrap_or(among.end))
    }

    /// Notes that the results of the first of these segments are those of them all.
    pub fn join(&mut self, segments: impl IntoIterator<Item = usize>) {
        for nth in segments.into_iter().skip(1) {
            self.is_joined[nth] = true;
        }
    }

    /// Copies in the sum of a segment's ones, which [`Self::fill`] may then leave as it is.
    pub fn set_ones<F: Coordinate>(
        &mut self,
        stream: &Stream,
        segment: usize,
        sum: DeviceSlice<Jacobian<F>>,
    ) -> Result<()> {
        let start = segment * RESULT_BYTES;
        let place = start..start + size_of::<Jacobian<F>>();
        let points = &mut self.points;
        stream.scope(|scope| stream.copy_slice(&mut scope.write(points).slice(place), sum.cast()))
    }

    /// Lets `work` enqueue a segment's kernels and say how many windows they leave, and waits for
    /// them.
    pub fn fill<'env, F: Coordinate>(
        &'env mut self,
        stream: &'env Stream,
        segment: usize,
        work: impl FnOnce(&Scope<'env>, Places<F>) -> Result<usize>,
    ) -> Result<()> {
        let points = &mut self.points;
        let windows = stream.scope(|scope| {
            let bytes = segment * RESULT_BYTES..(segment + 1) * RESULT_BYTES;
            let (ones, windows) = scope.write(points).slice(bytes).cast().split_at(1);
            work(scope, Places { ones, windows })
        })?;
        self.windows[segment] = Some(windows);
        Ok(())
    }

    pub fn fetch(&mut self) -> Result<Fetched> {
        Ok(Fetched {
            bytes: self.staging.download_new(&self.points)?,
            windows: self.windows.clone(),
        })
    }

    /// Fetches the points and adds them up.
    ///
    /// # Panics
    /// If a segment is not done.
    pub fn sums(&mut self, segments: &[Segment]) -> Result<Sums> {
        let fetched = self.fetch()?;
        let mut sums = Sums {
            h: G1Projective::identity(),
            l: G1Projective::identity(),
            a: G1Projective::identity(),
            b_g1: G1Projective::identity(),
            b_g2: G2Projective::identity(),
        };
        for (nth, segment) in segments.iter().enumerate() {
            if self.is_joined[nth] {
                continue;
            }
            match segment.query {
                Query::H => sums.h += fetched.sum::<Fp>(nth),
                Query::L => sums.l += fetched.sum::<Fp>(nth),
                Query::A => sums.a += fetched.sum::<Fp>(nth),
                Query::BG1 => sums.b_g1 += fetched.sum::<Fp>(nth),
                Query::BG2 => sums.b_g2 += fetched.sum::<Fp2>(nth),
            }
        }
        Ok(sums)
    }
}

/// [`Results`] on the host.
pub struct Fetched {
    bytes: Vec<u8>,
    windows: Vec<Option<usize>>,
}

impl Fetched {
    /// # Panics
    /// If the segment is not done.
    pub fn sum<F: Coordinate>(&self, segment: usize) -> F::Host {
        let windows = self.windows[segment].expect("run comes before finish");
        let bytes = &self.bytes[segment * RESULT_BYTES..][..RESULT_BYTES];
        let points: Vec<Jacobian<F>> = pod_collect_to_vec(bytes);
        F::to_host(&points[0]) + combine(&points[1..][..windows])
    }
}
