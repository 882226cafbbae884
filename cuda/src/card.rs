//! One open card's memory: how much is free under its limit, and who gets it.
//!
//! A circuit owns its matrices and slots from its load on. The large ones share the arena and a
//! ring, and their cached points take what is left, until anything else needs it.

use std::sync::{Arc, Weak};

use bytesize::ByteSize;
use parking_lot::{Mutex, MutexGuard};
use proofyard_groth16::{Arena, DeviceOptions, DeviceStatus, Error, Result};

use crate::driver::MemoryKind;
use crate::key::{Budget, CachedSpan, CachedSpans, Layout, PointCache, Ring};
use crate::memory::{DeviceBuffer, Gpu, StagingBuffer};
use crate::timeline::Timeline;

/// What a device's [`Arena`] holds. A self-contained circuit has one of its own.
pub struct Workspace {
    pub timeline: Timeline,
    /// Empty until a circuit reserves it.
    pub memory: Option<DeviceBuffer<u8>>,
}

/// The size that a circuit needs the arena to have. While it lives, other circuits leave room for
/// that.
pub struct ArenaClaim(Arc<usize>);

#[derive(Default)]
struct Ledger {
    arena_bytes: usize,
    claims: Vec<Weak<usize>>,
    /// The latest, which goes with its last circuit.
    ring: Weak<Mutex<Ring>>,
    /// The size of each of its buffers.
    ring_bytes: usize,
    /// Least recently used first.
    caches: Vec<Weak<PointCache>>,
}

impl Ledger {
    /// The arena's size once every claim is met.
    fn claimed_bytes(&self) -> usize {
        let claims = self.claims.iter().filter_map(Weak::upgrade);
        claims
            .map(|bytes| *bytes)
            .fold(self.arena_bytes, usize::max)
    }

    fn note_use(&mut self, cache: &Arc<PointCache>) {
        let used = Arc::downgrade(cache);
        self.caches
            .retain(|other| other.strong_count() > 0 && !other.ptr_eq(&used));
        self.caches.push(used);
    }
}

fn cached_bytes(caches: &[Arc<PointCache>]) -> usize {
    caches.iter().map(|cache| cache.bytes()).sum()
}

/// A card that proves.
pub struct Card {
    pub gpu: Arc<Gpu>,
    pub ordinal: u32,
    options: DeviceOptions,
    /// Held from reading the free memory until it is taken, so that no two count on the same bytes.
    /// A load that holds it may wait for a turn, so no turn waits for it.
    ///
    /// It guards the buffer that loads upload through, which stays because freeing pinned memory
    /// waits for kernels.
    spending: Mutex<StagingBuffer>,
    /// Never held while another lock is waited for.
    ledger: Mutex<Ledger>,
    /// So that a heartbeat never waits for the driver.
    status: Mutex<DeviceStatus>,
}

impl Card {
    pub fn new(gpu: Arc<Gpu>, ordinal: u32, options: DeviceOptions) -> Result<(Self, Arena)> {
        let workspace = Workspace {
            timeline: Timeline::new(&gpu)?,
            memory: None,
        };
        let status = DeviceStatus {
            name: gpu.driver().name(),
            ..DeviceStatus::default()
        };
        let card = Self {
            spending: Mutex::new(StagingBuffer::new(&gpu, usize::MAX)?),
            gpu,
            ordinal,
            options,
            ledger: Mutex::default(),
            status: Mutex::new(status),
        };
        card.note_memory()?;
        Ok((card, Arena::new(ordinal, workspace)))
    }

    pub fn status(&self) -> DeviceStatus {
        DeviceStatus {
            pinned_memory: self.gpu.allocated(MemoryKind::Pinned),
            ..self.status.lock().clone()
        }
    }

    pub fn note_memory(&self) -> Result<()> {
        let memory = self.gpu.driver().memory()?;
        let mut status = self.status.lock();
        status.total_memory = memory.total;
        status.free_memory = memory.free;
        status.peak_memory = status.peak_memory.max(memory.total - memory.free);
        Ok(())
    }

    /// Keeps every other load, and every cache, from taking memory while the result lives.
    pub fn begin_spending(&self) -> Spending<'_> {
        Spending {
            card: self,
            staging: self.spending.lock(),
        }
    }

    /// The memory that nothing has or has claimed.
    fn unused(&self) -> Result<usize> {
        // First, since the arena is freed for a moment when it grows.
        let ledger = self.ledger.lock();
        let driver = self.gpu.driver();
        let overhead = driver.overhead();
        // Half of the overhead is in use once the context exists; stacks and code come with the
        // first launches.
        let mut free = driver.memory()?.free.saturating_sub(overhead / 2);
        if let Some(limit) = self.options.memory_limit {
            let used = overhead + self.gpu.allocated(MemoryKind::Device);
            free = free.min(limit.saturating_sub(used));
        }
        let still_to_grow = ledger.claimed_bytes() - ledger.arena_bytes;
        Ok((free as usize).saturating_sub(still_to_grow))
    }

    /// In the order in which they lose their points.
    fn caches(&self) -> Vec<Arc<PointCache>> {
        let listed = self.ledger.lock().caches.clone();
        let mut caches: Vec<_> = listed.iter().filter_map(Weak::upgrade).collect();
        caches.sort_by_key(|cache| !cache.hides_streaming);
        caches
    }

    /// Evicts their points, a span at a time, until so many bytes are unused or none are left.
    fn evict(&self, caches: &[Arc<PointCache>], bytes: usize) -> Result<()> {
        for cache in caches {
            if cache.bytes() > 0 && self.unused()? < bytes {
                let mut spans = cache.lock();
                while self.unused()? < bytes && spans.evict_last() {}
            }
        }
        Ok(())
    }

    /// Starts a turn: gives a circuit's cache room for as many of its segments as it may have now.
    /// The turn fills that room with what it streams.
    pub fn grow_cache(
        &self,
        cache: &Arc<PointCache>,
        spans: &mut CachedSpans,
        layout: &Layout,
    ) -> Result<()> {
        self.ledger.lock().note_use(cache);
        if spans.segments() == layout.segments.len() {
            return Ok(());
        }
        let Some(_spending) = self.spending.try_lock() else {
            return Ok(());
        };
        let mut rivals = self.caches();
        rivals.retain(|other| !cache.hides_streaming && !Arc::ptr_eq(other, cache));
        let headroom = self.gpu.tuning().headroom_bytes;
        let room = self.unused()? + cache.bytes() + cached_bytes(&rivals);
        let count = layout.segments_within(room.saturating_sub(headroom));
        if count <= spans.segments() {
            return Ok(());
        }

        let wanted = layout.spans_of_first(count);
        // A buffer cannot grow, so a span that was cut short starts afresh.
        if !wanted.iter().any(|span| span.end == spans.segments()) {
            spans.evict_last();
        }
        let growth = layout.bytes_of_first(count) - cache.bytes();
        self.evict(&rivals, growth + headroom)?;
        let placed = spans.segments();
        for span in wanted.into_iter().filter(|span| span.start >= placed) {
            match CachedSpan::empty(&self.gpu, &layout.segments, span) {
                Ok(span) => spans.push(span),
                // Another process was quicker. The turn streams these points all the same.
                Err(Error::Allocation(_)) => break,
                Err(error) => return Err(error),
            }
        }
        tracing::info!(
            device = self.ordinal,
            "keeping {} of a circuit's {} of parameters on the card",
            ByteSize(cache.bytes() as u64),
            ByteSize(layout.key_bytes() as u64)
        );
        Ok(())
    }

    /// Whether the arena is as large as a claim asks.
    pub fn has_met(&self, claim: &ArenaClaim) -> bool {
        self.ledger.lock().arena_bytes >= *claim.0
    }

    /// Grows the arena to meet a claim. If it cannot, it keeps its size.
    pub fn reserve(&self, arena: &mut Arena, claim: &ArenaClaim) -> Result<()> {
        let workspace: &mut Workspace = arena.scratch(self.ordinal)?;
        let old_bytes = workspace.memory.as_ref().map_or(0, DeviceBuffer::bytes);
        if old_bytes < *claim.0 {
            let mut ledger = self.ledger.lock();
            // Freed first: there may be no room for both.
            workspace.memory = None;
            match DeviceBuffer::new(&self.gpu, *claim.0) {
                Ok(memory) => workspace.memory = Some(memory),
                Err(refusal) => {
                    // The circuits that are loaded count on the old size.
                    let lost =
                        |cause| Error::Device(format!("cannot take the arena back: {cause}"));
                    workspace.memory = Some(DeviceBuffer::new(&self.gpu, old_bytes).map_err(lost)?);
                    return Err(refusal);
                }
            }
            ledger.arena_bytes = *claim.0;
        }
        self.note_memory()
    }
}

/// One load's turn at taking a card's memory.
pub struct Spending<'a> {
    card: &'a Card,
    pub staging: MutexGuard<'a, StagingBuffer>,
}

impl Spending<'_> {
    /// What a circuit could have now.
    pub fn budget(&self) -> Result<Budget> {
        let card = self.card;
        let free = card.unused()? + cached_bytes(&card.caches());
        let ledger = card.ledger.lock();
        let has_ring = ledger.ring.strong_count() > 0;
        Ok(Budget {
            free: free as u64,
            arena_bytes: ledger.claimed_bytes(),
            ring_bytes: if has_ring { ledger.ring_bytes } else { 0 },
            slots: card.options.slots,
        })
    }

    /// The most that it could have once every other circuit were unloaded. The arena would stay.
    pub fn budget_when_empty(&self) -> Result<Budget> {
        let held = self.card.gpu.allocated(MemoryKind::Device);
        let arena_bytes = self.card.ledger.lock().claimed_bytes();
        let present_arena = self.card.ledger.lock().arena_bytes;
        Ok(Budget {
            free: self.card.unused()? as u64 + held.saturating_sub(present_arena as u64),
            arena_bytes,
            ring_bytes: 0,
            slots: self.card.options.slots,
        })
    }

    /// Evicts cached points until so many bytes of the budget are unused. Those of a running turn
    /// go when it ends.
    pub fn make_room(&self, bytes: usize) -> Result<()> {
        self.card.evict(&self.card.caches(), bytes)
    }

    pub fn claim_arena(&self, bytes: usize) -> ArenaClaim {
        let claim = Arc::new(bytes);
        let mut ledger = self.card.ledger.lock();
        ledger.claims.retain(|claim| claim.strong_count() > 0);
        ledger.claims.push(Arc::downgrade(&claim));
        ArenaClaim(claim)
    }

    /// The ring that other circuits have, or a new one if its buffers are too small.
    pub fn ring(&self, buffer_bytes: usize) -> Result<Arc<Mutex<Ring>>> {
        let ledger = self.card.ledger.lock();
        if ledger.ring_bytes >= buffer_bytes
            && let Some(ring) = ledger.ring.upgrade()
        {
            return Ok(ring);
        }
        drop(ledger);
        let ring = Arc::new(Mutex::new(Ring::new(&self.card.gpu, buffer_bytes)?));
        let mut ledger = self.card.ledger.lock();
        ledger.ring = Arc::downgrade(&ring);
        ledger.ring_bytes = buffer_bytes;
        Ok(ring)
    }
}
