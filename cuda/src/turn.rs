//! One partition's turn on the card: the order of the kernels in a proof.

use std::ops::Range;

use parking_lot::{Mutex, MutexGuard};
use proofyard_groth16::{Assignment, Query, Result};

use crate::assignment::Page;
use crate::kernels::{Fp, Scalar};
use crate::key::{CachedSpan, Demand, DeviceProvingKey, Feed, Layout, Scan, join};
use crate::matrices::Matrices;
use crate::memory::{DeviceBuffer, DeviceSlice, Scratch};
use crate::msm::{LEAST_MEMBERS, Msm, Phases, SharedTree};
use crate::ntt::Ntt;
use crate::queries::QueryPart;
use crate::quotient::Quotient;
use crate::slot::Slot;
use crate::timeline::Timeline;

pub const H_PHASES: Phases = Phases {
    sort: "h_sort",
    buckets: "h_buckets",
    reduce: "h_reduce",
};

/// All that one circuit keeps on a card.
pub struct DeviceCircuit {
    pub layout: Layout,
    pub domain: usize,
    pub matrices: Matrices,
    pub ntt: Ntt,
    pub key: DeviceProvingKey,
    /// Each is locked while its worker stages, has its turn or fetches results.
    pub slots: Vec<Mutex<Slot>>,
}

impl DeviceCircuit {
    /// Computes all of a staged partition's sums. `slot` is one of this circuit's, and holds
    /// `assignment`. Those of the cached `spans` that are not complete are filled on the way.
    pub fn take_turn(
        &self,
        timeline: &Timeline,
        arena: &mut DeviceBuffer<u8>,
        spans: &mut [CachedSpan],
        slot: &mut Slot,
        assignment: &Assignment,
    ) -> Result<()> {
        let (complete, filling): (Vec<_>, Vec<_>) =
            spans.iter_mut().partition(|span| span.is_complete());
        let segments = self.key.segments();
        let is_cached = |nth: &usize| complete.iter().any(|span| span.segments().contains(nth));
        let streamed: Vec<_> = (0..segments.len()).filter(|nth| !is_cached(nth)).collect();
        let scan = Scan::new(segments, streamed.iter().copied(), |nth| {
            slot.results.lacks(nth)
        });
        let run = |feed: Option<&mut Feed>| {
            let mut turn = Turn {
                circuit: self,
                timeline,
                slot,
                assignment,
                scan,
                feed,
                filling,
            };
            turn.run(arena, &complete)
        };
        if streamed.is_empty() {
            run(None)
        } else {
            self.key.with_feed(|feed| run(Some(feed)))
        }
    }

    /// The partitions that wait for their turn, and whose sums another's turn may work on.
    fn waiting(&self) -> impl Iterator<Item = MutexGuard<'_, Slot>> {
        let unlocked = self.slots.iter().filter_map(Mutex::try_lock);
        unlocked.filter(|slot| slot.is_shared)
    }

    /// Those of them that lack all of these segments.
    fn waiting_for(&self, segments: &Range<usize>) -> Vec<MutexGuard<'_, Slot>> {
        let lacks_all = |slot: &Slot| segments.clone().all(|nth| slot.results.lacks(nth));
        self.waiting().filter(|slot| lacks_all(slot)).collect()
    }

    fn demand(&self) -> Demand {
        let mut demand = Demand {
            partitions: 0,
            lacking: vec![0; self.key.segments().len()],
        };
        for slot in self.waiting() {
            demand.partitions += 1;
            for (nth, count) in demand.lacking.iter_mut().enumerate() {
                *count += usize::from(slot.results.lacks(nth));
            }
        }
        demand
    }
}

/// Weights neighbouring segments of l, a or b_g2 by the assignment whose turn it is, if that
/// lacks them, and by those of `others`.
fn add_query(
    part: QueryPart,
    own: &mut Slot,
    assignment: &Assignment,
    others: &mut [MutexGuard<Slot>],
    scratch: Scratch,
) -> Result<()> {
    let mut slots = Vec::new();
    if own.results.lacks(part.segments.start) {
        if !own.assignment.is_whole() {
            let body = own.assignment.scalars_of(&part.joined().words);
            let page = Page { head: 0, body };
            own.assignment.turn_to(part.timeline, assignment, page)?;
        }
        slots.push(own);
    }
    slots.extend(others.iter_mut().map(|slot| &mut **slot));
    part.add_to(&mut slots, scratch)
}

/// The sum over h, while a turn works on it.
struct HSum<'a> {
    scalars: DeviceSlice<'a, Scalar>,
    tree: SharedTree<'a>,
    /// The streamed segments that are in that tree.
    in_tree: Vec<usize>,
}

struct Turn<'a, 'feed> {
    circuit: &'a DeviceCircuit,
    timeline: &'a Timeline,
    slot: &'a mut Slot,
    assignment: &'a Assignment,
    scan: Scan,
    feed: Option<&'a mut Feed<'feed>>,
    /// The spans that keep what is streamed.
    filling: Vec<&'a mut CachedSpan>,
}

impl Turn<'_, '_> {
    fn run(&mut self, arena: &mut DeviceBuffer<u8>, cached: &[&mut CachedSpan]) -> Result<()> {
        let circuit = self.circuit;
        let timeline = self.timeline;
        // The ring fills while the quotient is computed.
        self.request_segments();
        timeline.stream().scope(|scope| {
            let mut scratch = Scratch::new(scope.write(arena));
            let mut h = scratch.take(circuit.domain);
            let mut quotient = Quotient {
                scope,
                timeline,
                ntt: &circuit.ntt,
                matrices: &circuit.matrices,
                on_card: &mut self.slot.assignment,
                assignment: self.assignment,
            };
            quotient.compute(
                &mut h,
                &mut scratch.reborrow().take(circuit.layout.spare_len),
            )?;
            // A turn that has h on the card leaves the room to its MSM.
            let shares_tree = self.scan.h_segments() > 1;
            let nodes = if shares_tree {
                circuit.layout.shared_nodes
            } else {
                0
            };
            let mut h = HSum {
                scalars: h.as_slice(),
                tree: SharedTree::new(scratch.take(nodes)),
                in_tree: Vec::new(),
            };

            for span in cached {
                // Others' turns may have streamed some of it for this partition.
                while let Some(segments) = self.slot.results.next_lacking(span.segments()) {
                    let points = span.read(scope, circuit.key.segments(), segments.clone());
                    self.use_cached(segments, points, &mut h, scratch.reborrow())?;
                }
            }
            while self.request_segments() {
                self.use_next_segment(&mut h, scratch.reborrow())?;
            }
            self.finish_tree(h, scratch.reborrow())?;
            self.slot.clear_backlog(timeline, scratch)
        })
    }

    /// Its results go in the place of its first segment.
    fn finish_tree<'s>(&mut self, h: HSum<'s>, scratch: Scratch<'s>) -> Result<()> {
        let Some(&first) = h.in_tree.first() else {
            return Ok(());
        };
        let timeline = self.timeline;
        let results = &mut self.slot.results;
        results.fill(timeline.stream(), first, |_, places| {
            h.tree.finish(timeline, scratch, places.windows)
        })?;
        results.join(h.in_tree);
        timeline.end(H_PHASES.reduce)
    }

    fn use_cached(
        &mut self,
        segments: Range<usize>,
        points: DeviceSlice<u8>,
        h: &mut HSum,
        mut scratch: Scratch,
    ) -> Result<()> {
        let circuit = self.circuit;
        if circuit.key.segments()[segments.start].query == Query::H {
            return self.multiply_cached_h(segments, points, h, scratch);
        }
        let mut others = circuit.waiting_for(&segments);
        // Cached points will be there in their own turns too, so only a joint sum gains.
        if 1 + others.len() < LEAST_MEMBERS {
            others.clear();
        }
        let part = QueryPart {
            key: &circuit.key,
            timeline: self.timeline,
            segments,
            points,
        };
        let room = scratch.reborrow();
        add_query(part, self.slot, self.assignment, &mut others, room)?;
        drop(others);
        self.use_arrivals(h, scratch)
    }

    /// This is most of a turn, so streamed segments are used between its steps, to keep the ring
    /// moving.
    fn multiply_cached_h(
        &mut self,
        segments: Range<usize>,
        points: DeviceSlice<u8>,
        h: &mut HSum,
        scratch: Scratch,
    ) -> Result<()> {
        let timeline = self.timeline;
        let scalars = h
            .scalars
            .slice(join(&self.circuit.key.segments()[segments.clone()]).points);
        let spare = self.circuit.layout.streamed_scratch;
        let mut msm = Msm::<Fp>::new(timeline, H_PHASES, points.cast(), scalars, scratch, spare);
        loop {
            self.use_arrivals(h, msm.spare())?;
            if !msm.step()? {
                break;
            }
        }
        let results = &mut self.slot.results;
        results.fill(timeline.stream(), segments.start, |_, places| {
            msm.finish(places.windows)
        })?;
        results.join(segments);
        Ok(())
    }

    /// Fills the ring's free buffers. Returns whether any segment is on its way.
    fn request_segments(&mut self) -> bool {
        let Some(feed) = &mut self.feed else {
            return false;
        };
        feed.request(|| self.scan.next(&self.circuit.demand()));
        feed.is_expecting()
    }

    /// Uses the segments that have arrived by the time that the card has nothing else to do.
    fn use_arrivals(&mut self, h: &mut HSum, mut scratch: Scratch) -> Result<()> {
        while self.request_segments() {
            self.timeline.stream().drain()?;
            if !self.feed.as_ref().is_some_and(|feed| feed.has_arrival()) {
                break;
            }
            self.use_next_segment(h, scratch.reborrow())?;
        }
        Ok(())
    }

    /// Waits for a streamed segment, and uses it for every partition that it can serve.
    fn use_next_segment(&mut self, h: &mut HSum, scratch: Scratch) -> Result<()> {
        let circuit = self.circuit;
        let timeline = self.timeline;
        let slot = &mut *self.slot;
        let feed = self.feed.as_mut().expect("a segment was asked for");
        feed.use_next(timeline, |nth, points| {
            let segments = circuit.key.segments();
            if let Some(span) = self.filling.iter_mut().find(|span| span.lacks(nth)) {
                span.store(timeline.stream(), segments, nth, points)?;
                timeline.end("decode")?;
            }
            if segments[nth].query == Query::H {
                let scalars = h.scalars.slice(segments[nth].points.clone());
                let msm = Msm::<Fp>::new(timeline, H_PHASES, points.cast(), scalars, scratch, 0);
                if h.tree.suits(&msm) {
                    h.in_tree.push(nth);
                    h.tree.add(timeline, msm)?;
                    return timeline.end(H_PHASES.reduce);
                }
                return slot.results.fill(timeline.stream(), nth, |_, places| {
                    msm.finish(places.windows)
                });
            }
            let part = QueryPart {
                key: &circuit.key,
                timeline,
                segments: nth..nth + 1,
                points,
            };
            let mut others = circuit.waiting_for(&part.segments);
            add_query(part, slot, self.assignment, &mut others, scratch)
        })
    }
}
