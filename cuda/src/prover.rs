//! One circuit on one card: loading it, and the three steps of each proof.

use std::sync::Arc;

use bytesize::ByteSize;
use crossbeam_channel::{Receiver, Sender, bounded};
use parking_lot::{Mutex, MutexGuard};
use proofyard_groth16::derived::DerivedFile;
use proofyard_groth16::{
    Arena, Assignment, Circuit, Error, KernelTimes, ParamFile, Progress, Prover, Result, Scheduler,
    Staged, Sums, host_memory,
};

use crate::card::{ArenaClaim, Card, Spending, Workspace};
use crate::key::{Densities, DeviceProvingKey, Layout, Planner};
use crate::matrices::{Form, Matrices, ValidCircuit};
use crate::memory::{DeviceBuffer, Stream};
use crate::ntt::Ntt;
use crate::slot::Slot;
use crate::timeline::Timeline;
use crate::turn::DeviceCircuit;

/// A loaded circuit.
pub struct CudaProver {
    card: Arc<Card>,
    circuit: Arc<Circuit>,
    derived: Option<DerivedFile>,
    on_card: DeviceCircuit,
    scratch: ScratchSource,
    /// The numbers of the slots that no worker has.
    free_slots: Receiver<usize>,
    return_slot: Sender<usize>,
}

/// Where a circuit's kernels work.
enum ScratchSource {
    Arena(ArenaClaim),
    Own(Box<Mutex<Workspace>>),
}

impl CudaProver {
    /// Only a self-contained circuit's points are read now. The others' come with their turns.
    pub fn load(
        card: Arc<Card>,
        circuit: Arc<Circuit>,
        params: &ParamFile,
        progress: Progress,
        choose_layout: impl FnOnce(&Planner) -> Result<Layout>,
    ) -> Result<Self> {
        let valid = ValidCircuit::new(&circuit)?;
        let (fits, densities) =
            rayon::join(|| params.check_fits(&circuit), || Densities::of(&circuit));
        fits?;
        let stream = Stream::new(&card.gpu)?;

        let mut spending = card.begin_spending();
        let planner = Planner::new(&circuit, &densities, spending.budget()?, card.gpu.tuning())
            .for_params(params);
        let layout = choose_layout(&planner)?;
        spending.make_room(planner.needs(&layout))?;
        let scratch = if layout.is_self_contained() {
            ScratchSource::Own(Box::new(Mutex::new(Workspace {
                timeline: Timeline::new(&card.gpu)?,
                memory: Some(DeviceBuffer::new(&card.gpu, layout.arena_bytes)?),
            })))
        } else {
            log_streaming(card.ordinal, &layout, planner.most_cached(&layout));
            ScratchSource::Arena(spending.claim_arena(layout.arena_bytes))
        };
        let on_card = allocate(&mut spending, &stream, valid, layout, densities, params)?;
        drop(spending);

        let mut unread = params.query_bytes();
        if on_card.layout.is_self_contained() {
            on_card.key.read_whole(&stream, params, progress)?;
            unread -= on_card.layout.key_bytes() as u64;
        }
        progress(unread);
        card.note_memory()?;

        let (return_slot, free_slots) = bounded(on_card.slots.len());
        for slot in 0..on_card.slots.len() {
            return_slot.send(slot).expect("the receiver is at hand");
        }
        Ok(Self {
            card,
            circuit,
            derived: params.derived().cloned(),
            on_card,
            scratch,
            free_slots,
            return_slot,
        })
    }

    #[cfg(all(test, any(feature = "cuda", feature = "emulator")))]
    pub fn cached_bytes(&self) -> usize {
        self.on_card.key.cache.bytes()
    }
}

fn log_streaming(device: u32, layout: &Layout, most_cached: usize) {
    let streamed = ByteSize((layout.key_bytes() - most_cached) as u64);
    if streamed.as_u64() == 0 {
        return;
    }
    let cached = ByteSize(most_cached as u64);
    tracing::info!(
        device,
        segment = %ByteSize(layout.ring_bytes as u64),
        arena = %ByteSize(layout.arena_bytes as u64),
        slots = layout.slots,
        "{streamed} of parameters will stream from their file, and up to {cached} stay on the card"
    );
    if streamed.as_u64() > host_memory::total() {
        tracing::warn!("the host cannot cache {streamed}, so each proof will wait for the disk");
    }
}

/// Takes all the memory of a layout but its scratch, and uploads everything but the points.
fn allocate(
    spending: &mut Spending,
    stream: &Stream,
    circuit: ValidCircuit,
    layout: Layout,
    densities: Densities,
    params: &ParamFile,
) -> Result<DeviceCircuit> {
    let shape = circuit.get().shape;
    let ring = (!layout.is_self_contained()).then(|| spending.ring(layout.ring_bytes));
    let staging = &mut *spending.staging;
    let slot = |_| Slot::new(stream, circuit.get(), &layout).map(Mutex::new);
    Ok(DeviceCircuit {
        domain: 1 << shape.domain_bits(),
        matrices: Matrices::new(staging, circuit, Form::of(params))?,
        ntt: Ntt::new(staging, shape.domain_bits(), layout.twiddle_bits)?,
        key: DeviceProvingKey::allocate(staging, &layout, densities, params, ring.transpose()?)?,
        slots: (0..layout.slots).map(slot).collect::<Result<_>>()?,
        layout,
    })
}

impl Prover for CudaProver {
    fn reserve(&self, arena: &mut Arena) -> Result<()> {
        match &self.scratch {
            ScratchSource::Arena(claim) => self.card.reserve(arena, claim),
            ScratchSource::Own(_) => arena.check_device(self.card.ordinal),
        }
    }

    fn must_reserve(&self) -> bool {
        matches!(&self.scratch, ScratchSource::Arena(claim) if !self.card.has_met(claim))
    }

    fn is_self_contained(&self) -> bool {
        self.on_card.layout.is_self_contained()
    }

    fn streams(&self) -> bool {
        self.on_card.key.cache.bytes() < self.on_card.layout.key_bytes()
    }

    fn stage<'a>(&'a self, assignment: &'a Assignment) -> Result<Box<dyn Staged + 'a>> {
        assignment.check_fits(&self.circuit)?;
        let staged = CudaStaged {
            prover: self,
            assignment,
            slot: self.free_slots.recv().expect("the sender is at hand"),
        };
        staged.slot().stage(&self.card.gpu, assignment)?;
        Ok(Box::new(staged))
    }
}

/// An assignment in a slot, which it gives back when dropped.
struct CudaStaged<'a> {
    prover: &'a CudaProver,
    assignment: &'a Assignment,
    slot: usize,
}

impl CudaStaged<'_> {
    fn slot(&self) -> MutexGuard<'_, Slot> {
        self.prover.on_card.slots[self.slot].lock()
    }

    fn run_under(
        &self,
        arena: &mut Arena,
        scheduler: Option<Arc<dyn Scheduler>>,
    ) -> Result<KernelTimes> {
        let ordinal = self.prover.card.ordinal;
        arena.check_device(ordinal)?;
        let workspace: &mut Workspace = match &self.prover.scratch {
            ScratchSource::Arena(_) => arena.scratch(ordinal)?,
            ScratchSource::Own(workspace) => &mut workspace.lock(),
        };
        workspace.timeline.scheduler = scheduler;
        let outcome = self.run_in(workspace);
        workspace.timeline.scheduler = None;
        outcome
    }

    fn run_in(&self, Workspace { timeline, memory }: &mut Workspace) -> Result<KernelTimes> {
        let on_card = &self.prover.on_card;
        let layout = &on_card.layout;
        let memory = memory
            .as_mut()
            .filter(|memory| memory.bytes() >= layout.arena_bytes)
            .ok_or_else(|| {
                Error::Allocation("the arena was not reserved for this circuit".into())
            })?;
        let cache = &on_card.key.cache;
        let mut spans = cache.lock();
        if !layout.is_self_contained() {
            self.prover.card.grow_cache(cache, &mut spans, layout)?;
        }
        let mut slot = self.slot();
        slot.is_shared = false;
        timeline.start()?;
        let spans = spans.as_mut_slice();
        on_card.take_turn(timeline, memory, spans, &mut slot, self.assignment)?;
        timeline.finish()
    }
}

impl Staged for CudaStaged<'_> {
    fn run(&mut self, arena: &mut Arena) -> Result<KernelTimes> {
        self.run_under(arena, None)
    }

    fn run_yielding(
        &mut self,
        arena: &mut Arena,
        scheduler: Arc<dyn Scheduler>,
    ) -> Result<KernelTimes> {
        self.run_under(arena, Some(scheduler))
    }

    fn finish(self: Box<Self>) -> Result<Sums> {
        // Urgent work takes no memory in its turn, and should not wait for the driver to count it.
        if !self.prover.is_self_contained() {
            self.prover.card.note_memory()?;
        }
        let segments = self.prover.on_card.key.segments();
        let mut sums = self.slot().results.sums(segments)?;
        if let Some(derived) = &self.prover.derived {
            sums.l += derived.input_sum(&self.prover.circuit, self.assignment)?;
        }
        Ok(sums)
    }
}

impl Drop for CudaStaged<'_> {
    fn drop(&mut self) {
        self.slot().is_shared = false;
        let returned = self.prover.return_slot.send(self.slot);
        returned.expect("the prover has the receiver");
    }
}
