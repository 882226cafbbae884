//! How one circuit's segments, slots and scratch are laid out on a card.

use std::ops::Range;

use super::segment::{Segment, total_bytes};

/// Buffers that streamed segments pass through: one in use, and two arriving.
pub const RING: usize = 3;

/// Where everything of one circuit goes.
#[derive(Clone, Debug)]
pub struct Layout {
    pub segments: Vec<Segment>,
    /// The segments, in runs that make one MSM when they are cached.
    pub spans: Vec<Range<usize>>,
    /// The size of each ring buffer; zero for a self-contained circuit.
    pub ring_bytes: usize,
    /// Whether so many scalars are full that the kernels outlast the streaming of the whole key, as
    /// a WindowPoSt's do. Such a circuit gains little from cached points.
    pub hides_streaming: bool,
    pub slots: usize,
    /// The full scalars that a slot holds at once.
    pub slot_scalars: usize,
    /// The terms in G1 that a slot can collect from several segments.
    pub backlog_terms: usize,
    pub twiddle_bits: u32,
    /// The length of the vector beside h's: the domain's, or half of it.
    pub spare_len: usize,
    /// The scratch that any one streamed segment needs.
    pub streamed_scratch: usize,
    /// Room for the tree that the streamed segments of h share.
    pub shared_nodes: usize,
    pub arena_bytes: usize,
}

impl Layout {
    /// Whether it has all its points and an arena to itself. Otherwise it uses the card's arena and
    /// ring, and its points are a cache.
    pub fn is_self_contained(&self) -> bool {
        self.ring_bytes == 0
    }

    pub fn key_bytes(&self) -> usize {
        total_bytes(&self.segments)
    }

    /// The size of the first `count` segments.
    pub fn bytes_of_first(&self, count: usize) -> usize {
        total_bytes(&self.segments[..count])
    }

    /// How many segments, from the first on, fit in so many bytes.
    pub fn segments_within(&self, room: usize) -> usize {
        let mut bytes = 0;
        let fitting = self.segments.iter().take_while(|segment| {
            bytes += segment.bytes();
            bytes <= room
        });
        fitting.count()
    }

    /// The spans of the first `count` segments. The last may be cut short.
    pub fn spans_of_first(&self, count: usize) -> Vec<Range<usize>> {
        let begun = self.spans.iter().filter(|span| span.start < count);
        begun.map(|span| span.start..span.end.min(count)).collect()
    }
}
