//! Fits a circuit into a card's memory: arithmetic only.

use std::iter::successors;
use std::ops::Range;

use proofyard_groth16::{Circuit, Error, ParamFile, Query, Result};

use super::layout::{Layout, RING};
use super::segment::{Densities, RESULT_BYTES, Segment, cut, join, total_bytes};
use crate::assignment::DeviceAssignment;
use crate::kernels::{Fp, Group, Node, Scalar};
use crate::matrices::Matrices;
use crate::memory::aligned;
use crate::msm::{MsmPlan, query_scratch_bytes};
use crate::ntt::Ntt;
use crate::tuning::Tuning;

/// Large slots may take at most one part in so many of the free memory.
const SLOTS_SHARE: u64 = 6;

/// What a device has to offer.
#[derive(Clone, Copy)]
pub struct Budget {
    /// With what cached points would give up.
    pub free: u64,
    /// The arena's present size. It is shared by all circuits, so only its growth costs.
    pub arena_bytes: usize,
    /// The size of each buffer in the ring that loaded circuits have, which costs nothing to share.
    pub ring_bytes: usize,
    /// How many assignments the workers would stage at once.
    pub slots: usize,
}

/// What a layout gives up to save memory, apart from its points.
#[derive(Clone, Copy)]
pub struct Economy {
    pub half_vector: bool,
    pub slots: usize,
    /// The slot holds a page of the scalars at a time.
    pub paged: bool,
}

/// A span for each segment.
fn single_spans(segments: &[Segment]) -> Vec<Range<usize>> {
    (0..segments.len()).map(|nth| nth..nth + 1).collect()
}

/// The size of a ring buffer for segments that were cut to `most_bytes`. If they come close, it is
/// just that, so that another circuit's slightly larger ones need no second ring.
fn buffer_bytes(segments: &[Segment], most_bytes: usize) -> usize {
    let largest = segments.iter().map(Segment::bytes).fold(1, usize::max);
    if largest > most_bytes / 2 {
        most_bytes
    } else {
        largest
    }
}

/// Makes layouts for one circuit on one card.
pub struct Planner<'a> {
    circuit: &'a Circuit,
    h_points: usize,
    densities: &'a Densities,
    budget: Budget,
    tuning: &'a Tuning,
    /// What every layout needs.
    fixed_bytes: usize,
}

impl<'a> Planner<'a> {
    pub fn new(
        circuit: &'a Circuit,
        densities: &'a Densities,
        budget: Budget,
        tuning: &'a Tuning,
    ) -> Self {
        Self {
            circuit,
            h_points: Query::H.points(circuit),
            densities,
            budget,
            tuning,
            fixed_bytes: Matrices::device_bytes(circuit, tuning) + densities.device_bytes(),
        }
    }

    /// For the points of these parameters, which may have a derived file.
    pub fn for_params(self, params: &ParamFile) -> Self {
        Self {
            h_points: params.points(Query::H),
            ..self
        }
    }

    /// The fastest layout that fits.
    pub fn fastest(&self) -> Result<Layout> {
        let mut least = usize::MAX;
        for layout in self.layouts() {
            if self.fits(&layout) {
                return Ok(self.join_spans(self.enlarge(layout)));
            }
            least = least.min(self.needs(&layout));
        }
        Err(Error::OutOfMemory {
            kind: "device",
            needed: least as u64,
            available: self.budget.free,
        })
    }

    /// Whether it fits with no economy.
    pub fn has_room(&self) -> bool {
        let first = self.layouts().next();
        first.is_some_and(|layout| self.fits(&layout))
    }

    /// The fastest first.
    fn layouts(&self) -> impl Iterator<Item = Layout> {
        let key = cut(self.h_points, self.densities, usize::MAX, usize::MAX);
        let is_small = total_bytes(&key) <= self.tuning.small_key_bytes;
        let choices = self.choices().into_iter();
        let streaming = choices
            .filter(|(_, economy)| self.can_afford(economy))
            .map(|(ring_bytes, economy)| self.streaming(ring_bytes, economy));
        is_small.then(|| self.whole()).into_iter().chain(streaming)
    }

    /// Slots stay while their circuit is loaded. A WindowPoSt's whole ones would take more from
    /// the cache of every other proof than they save the one that is due each half hour.
    fn can_afford(&self, economy: &Economy) -> bool {
        let bytes = economy.slots * self.slot_bytes(self.circuit.max_scalars);
        self.has_few_scalars() || economy.paged || bytes as u64 <= self.budget.free / SLOTS_SHARE
    }

    fn fits(&self, layout: &Layout) -> bool {
        self.needs(layout) as u64 <= self.budget.free
    }

    fn has_few_scalars(&self) -> bool {
        self.circuit.max_scalars <= self.tuning.sharing_scalars
    }

    fn domain(&self) -> usize {
        1 << self.circuit.shape.domain_bits()
    }

    fn slot_bytes(&self, scalars: usize) -> usize {
        let variables = self.circuit.shape.variables();
        DeviceAssignment::device_bytes(variables, self.circuit.max_scalars, scalars)
    }

    /// The free memory that a layout takes when it is loaded.
    pub fn needs(&self, layout: &Layout) -> usize {
        let backlog = layout.backlog_terms * (Group::G1.affine_bytes() + size_of::<Scalar>());
        let results = layout.segments.len() * RESULT_BYTES;
        let slot = self.slot_bytes(layout.slot_scalars) + backlog + results;
        // The decoder's one word, for the first bad point.
        let report = size_of::<u32>();
        self.fixed_bytes
            + Ntt::device_bytes(
                self.circuit.shape.domain_bits(),
                layout.twiddle_bits,
                self.tuning,
            )
            + layout.slots * slot
            + report
            + self.working_bytes(layout)
    }

    /// What a layout's points and scratch take, beyond what the card has already.
    fn working_bytes(&self, layout: &Layout) -> usize {
        if layout.is_self_contained() {
            return layout.key_bytes() + layout.arena_bytes;
        }
        let arena_growth = layout.arena_bytes.saturating_sub(self.budget.arena_bytes);
        if layout.ring_bytes <= self.budget.ring_bytes {
            return arena_growth;
        }
        arena_growth + RING * layout.ring_bytes
    }

    /// How many bytes of a layout's points the card could cache, if it cached no others.
    pub fn most_cached(&self, layout: &Layout) -> usize {
        let taken = self.needs(layout) + self.tuning.headroom_bytes;
        let room = (self.budget.free as usize).saturating_sub(taken);
        layout.bytes_of_first(layout.segments_within(room))
    }

    /// Self-contained, with one segment for each query.
    pub fn whole(&self) -> Layout {
        let segments = cut(self.h_points, self.densities, usize::MAX, usize::MAX);
        self.with_arena(Layout {
            spans: single_spans(&segments),
            segments,
            ring_bytes: 0,
            hides_streaming: false,
            slots: self.budget.slots,
            slot_scalars: self.circuit.max_scalars,
            backlog_terms: 0,
            twiddle_bits: self.tuning.twiddle_bits,
            spare_len: self.domain(),
            streamed_scratch: 0,
            shared_nodes: 0,
            arena_bytes: 0,
        })
    }

    /// Ways to stream, the fastest first. Smaller segments make slower MSMs, so the ring shrinks
    /// last. But a slot that is smaller than a ring buffer stays, since partitions can share a pass
    /// only if several are staged.
    fn choices(&self) -> Vec<(usize, Economy)> {
        let [least, most] = self.tuning.segment_bytes;
        let halvings = successors(Some(most), |bytes| Some(bytes / 2));
        let sizes: Vec<_> = halvings
            .flat_map(|bytes| [8, 7, 6, 5].map(|eighths| bytes / 8 * eighths))
            .take_while(|&bytes| bytes >= least)
            .collect();
        let economy = |half_vector, slots, paged| Economy {
            half_vector,
            slots,
            paged,
        };
        let all_slots = [false, true].map(|half| economy(half, self.budget.slots, false));
        let one_slot = [
            economy(false, 1, false),
            economy(true, 1, false),
            economy(false, 1, true),
            economy(true, 1, true),
        ];

        let mut choices = Vec::new();
        for &ring_bytes in &sizes {
            choices.extend(all_slots.map(|economy| (ring_bytes, economy)));
            if self.slot_bytes(self.circuit.max_scalars) > ring_bytes
                || Some(&ring_bytes) == sizes.last()
            {
                choices.extend(one_slot.map(|economy| (ring_bytes, economy)));
            }
        }
        choices
    }

    /// With segments that pass through a ring.
    pub fn streaming(&self, ring_bytes: usize, economy: Economy) -> Layout {
        // A page has the scalars of a whole block for the matrices, and of a whole segment for its
        // MSM.
        let page =
            Matrices::least_page(&self.circuit.shape).max(ring_bytes / Query::L.point_bytes());
        let slot_scalars = if economy.paged {
            page.min(self.circuit.max_scalars)
        } else {
            self.circuit.max_scalars
        };
        let most_variables = if economy.paged { page } else { usize::MAX };
        let segments = cut(self.h_points, self.densities, ring_bytes, most_variables);
        // Segments that are mostly full scalars make large MSMs by themselves.
        let backlog_terms = if self.has_few_scalars() {
            ring_bytes / 8 * self.tuning.backlog_eighths / Group::G1.affine_bytes()
        } else {
            0
        };
        let for_g1 = MsmPlan::scratch_bytes(backlog_terms, Group::G1, 0, self.tuning);
        let for_g2 = MsmPlan::scratch_bytes(backlog_terms / 2, Group::G2, 0, self.tuning);
        let for_segments = self.scratch_bytes(&segments, slot_scalars, 0);
        let h_segment = self.h_points.min(ring_bytes / Query::H.point_bytes());
        self.with_arena(Layout {
            shared_nodes: MsmPlan::most_nodes(h_segment, Group::G1, self.tuning),
            spans: single_spans(&segments),
            hides_streaming: !self.has_few_scalars(),
            ring_bytes: buffer_bytes(&segments, ring_bytes),
            streamed_scratch: for_segments.max(for_g1).max(for_g2),
            segments,
            slots: economy.slots,
            slot_scalars,
            backlog_terms,
            twiddle_bits: self.tuning.compact_twiddle_bits,
            spare_len: if economy.half_vector {
                self.domain().div_ceil(2)
            } else {
                self.domain()
            },
            arena_bytes: 0,
        })
    }

    /// If the whole key could be cached even so, takes the large twiddle table, and an arena for
    /// one MSM over each query.
    fn enlarge(&self, layout: Layout) -> Layout {
        if layout.is_self_contained() {
            return layout;
        }
        let by_query = layout.segments.chunk_by(|a, b| a.query == b.query);
        let queries: Vec<_> = by_query.map(join).collect();
        let mut larger = Layout {
            arena_bytes: self.arena_bytes(&layout, &queries),
            ..layout.clone()
        };
        // It takes longer to make than it saves in one turn, and such a circuit has few.
        if !layout.hides_streaming {
            larger.twiddle_bits = self.tuning.twiddle_bits;
        }
        if self.fits(&larger) && self.most_cached(&larger) == larger.key_bytes() {
            larger
        } else {
            layout
        }
    }

    /// Makes each span as long as the arena and the slot allow.
    pub fn join_spans(&self, layout: Layout) -> Layout {
        let is_paged = layout.slot_scalars < self.circuit.max_scalars;
        let may_join = |span: &[Segment]| {
            let joined = join(span);
            span.iter().all(|segment| segment.query == joined.query)
                && (!is_paged || joined.variables() <= layout.slot_scalars)
                && self.arena_bytes(&layout, &[joined]) <= layout.arena_bytes
        };
        let mut spans = Vec::new();
        let mut start = 0;
        while start < layout.segments.len() {
            let ends: Vec<_> = (start + 2..=layout.segments.len()).collect();
            let more = ends.partition_point(|&end| may_join(&layout.segments[start..end]));
            spans.push(start..start + 1 + more);
            start += 1 + more;
        }
        Layout { spans, ..layout }
    }

    fn with_arena(&self, layout: Layout) -> Layout {
        Layout {
            arena_bytes: self.arena_bytes(&layout, &layout.segments),
            ..layout
        }
    }

    /// For a layout that makes one MSM of each of `cached`. The arena holds h's vector. Behind it
    /// is the spare vector, and later the shared tree and the MSMs' scratch.
    fn arena_bytes(&self, layout: &Layout, cached: &[Segment]) -> usize {
        let scratch = self.scratch_bytes(cached, layout.slot_scalars, layout.streamed_scratch);
        let vector = aligned(self.domain() * size_of::<Scalar>());
        let spare = layout.spare_len * size_of::<Scalar>();
        let shared_tree = aligned(layout.shared_nodes * size_of::<Node<Fp>>());
        vector + spare.max(shared_tree + scratch.max(layout.streamed_scratch))
    }

    /// Enough for any one of `segments`, with `between_steps` free between the steps of h's MSM.
    fn scratch_bytes(
        &self,
        segments: &[Segment],
        most_scalars: usize,
        between_steps: usize,
    ) -> usize {
        let of_query = |run: &[Segment]| {
            let largest = |size: fn(&Segment) -> usize| run.iter().map(size).fold(0, usize::max);
            let points = largest(|segment| segment.points.len());
            let scalars = largest(Segment::variables).min(most_scalars);
            match run[0].query {
                Query::H => MsmPlan::scratch_bytes(points, Group::G1, between_steps, self.tuning),
                query => query_scratch_bytes(points, scalars, Group::of(query), self.tuning),
            }
        };
        segments
            .chunk_by(|a, b| a.query == b.query)
            .map(of_query)
            .fold(0, usize::max)
    }
}

#[cfg(test)]
mod tests {
    use ff::Field;
    use proofyard_groth16::{Extent, Fr, Matrix, Shape, Stretches, Term};

    use super::*;

    const GIB: u64 = 1 << 30;

    /// As large as a 32 GiB circuit, with every variable in every query.
    fn full_size(max_scalars: usize) -> Circuit {
        let rows = 1 << 16;
        let term = |variable| Term {
            variable,
            coefficient: Term::PLUS_ONE,
        };
        let matrix = Matrix {
            starts: (0..=rows).collect(),
            terms: (1..=rows).map(term).collect(),
        };
        let head = Extent {
            inputs: 1,
            ..Extent::default()
        };
        let block = Extent {
            rows: rows as usize,
            inputs: 0,
            aux: rows as usize,
        };
        Circuit {
            shape: Shape {
                head,
                block,
                repeats: 2000,
            },
            stretches: Stretches::default(),
            matrices: [matrix.clone(), matrix.clone(), matrix],
            coefficients: vec![Fr::ONE, -Fr::ONE],
            max_scalars,
        }
    }

    fn empty_card(free: u64) -> Budget {
        Budget {
            free,
            arena_bytes: 0,
            ring_bytes: 0,
            slots: 2,
        }
    }

    #[test]
    fn a_full_size_circuit_gives_up_only_what_it_must() {
        let mostly_bits = full_size(2_000_000);
        let all_scalars = full_size(mostly_bits.shape.variables());
        let densities = Densities::of(&mostly_bits);
        let tuning = Tuning::default();
        let planner = |circuit, free| Planner::new(circuit, &densities, empty_card(free), &tuning);
        let domain = 1 << 27;

        let large = planner(&mostly_bits, 78 * GIB);
        let layout = large.fastest().unwrap();
        assert_eq!(large.most_cached(&layout), layout.key_bytes());
        assert_eq!(layout.spans.len(), 4, "one MSM for each query");
        assert_eq!(layout.twiddle_bits, tuning.twiddle_bits);

        let medium = planner(&mostly_bits, 22 * GIB);
        assert!(medium.has_room());
        let layout = medium.fastest().unwrap();
        assert!(medium.most_cached(&layout) as u64 > 8 * GIB);
        let h = join(&layout.segments[layout.spans[0].clone()]);
        assert_eq!((h.query, h.points.len()), (Query::H, domain - 1));
        assert_eq!(layout.spare_len, domain);

        let small = planner(&mostly_bits, 8 * GIB);
        assert!(!small.has_room());
        let layout = small.fastest().unwrap();
        assert_eq!(layout.spare_len, domain / 2);
        assert_eq!(layout.slots, 2);

        for free in [8 * GIB, 22 * GIB] {
            let paged = planner(&all_scalars, free).fastest().unwrap();
            assert!(paged.hides_streaming);
            assert_eq!(paged.slots, 1);
            assert!(paged.slot_scalars < all_scalars.max_scalars / 10);
        }
        let whole = planner(&all_scalars, 78 * GIB).fastest().unwrap();
        assert_eq!(whole.slots, 2);
        assert_eq!(whole.slot_scalars, all_scalars.max_scalars);
    }

    #[test]
    fn a_second_full_size_circuit_shares_the_arena_and_the_ring() {
        let circuit = full_size(2_000_000);
        let densities = Densities::of(&circuit);
        let tuning = Tuning::default();
        let planner = |budget| Planner::new(&circuit, &densities, budget, &tuning);
        let first = planner(empty_card(22 * GIB)).fastest().unwrap();
        let headroom = Budget {
            arena_bytes: first.arena_bytes,
            ring_bytes: first.ring_bytes,
            ..empty_card(tuning.headroom_bytes as u64)
        };
        assert!(planner(headroom).has_room());
    }
}
