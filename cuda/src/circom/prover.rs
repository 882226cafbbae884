//! One circom key on one card: loading it, and the three steps of each proof.

use std::sync::Arc;

use crossbeam_channel::{Receiver, Sender, bounded};
use proofyard_circom::zkey::Key;
use proofyard_circom::{Sums, check_fits};
use proofyard_groth16::{
    Arena, Assignment, Error, KernelTimes, Progress, Prover, Result, Scheduler, Staged,
};

use super::matrices::SortedTerms;
use super::needs::Needs;
use super::points::HostPoints;
use super::turn::{DeviceKey, Slot};
use crate::card::{ArenaClaim, Card, Workspace};
use crate::kernels::OnCard;
use crate::memory::Stream;

/// A loaded key.
pub struct CircomProver<C: OnCard> {
    card: Arc<Card>,
    key: Arc<Key<C>>,
    on_card: DeviceKey<C>,
    claim: ArenaClaim,
    /// The slots that no worker has.
    free_slots: Receiver<Slot>,
    return_slot: Sender<Slot>,
}

impl<C: OnCard> CircomProver<C> {
    pub fn load(card: Arc<Card>, key: Arc<Key<C>>, progress: Progress) -> Result<Self> {
        let needs = Needs::of(&key, card.gpu.tuning());
        // A key that cannot fit is refused unread. The file is read while other loads may go on.
        needs.within(&card.begin_spending().budget()?)?;
        let terms = SortedTerms::read(&key)?;
        let points = HostPoints::read(&key, progress)?;

        let mut spending = card.begin_spending();
        let allotment = needs.within(&spending.budget()?)?;
        spending.make_room(allotment.bytes)?;
        let claim = spending.claim_arena(allotment.arena_bytes);
        let on_card = DeviceKey::new(&mut spending.staging, &key, &terms, &points)?;
        let stream = Stream::new(&card.gpu)?;
        let (return_slot, free_slots) = bounded(allotment.slots);
        for _ in 0..allotment.slots {
            let slot = Slot::new(&stream, key.shape.wires)?;
            return_slot.send(slot).expect("the receiver is at hand");
        }
        drop(spending);

        card.note_memory()?;
        Ok(Self {
            card,
            key,
            on_card,
            claim,
            free_slots,
            return_slot,
        })
    }
}

impl<C: OnCard> Prover<Sums<C>> for CircomProver<C> {
    fn reserve(&self, arena: &mut Arena) -> Result<()> {
        self.card.reserve(arena, &self.claim)
    }

    fn must_reserve(&self) -> bool {
        !self.card.has_met(&self.claim)
    }

    fn stage<'a>(&'a self, assignment: &'a Assignment) -> Result<Box<dyn Staged<Sums<C>> + 'a>> {
        check_fits(assignment, &self.key)?;
        let mut staged = CircomStaged {
            prover: self,
            slot: Some(self.free_slots.recv().expect("the sender is at hand")),
        };
        staged.slot().witness.upload(assignment)?;
        Ok(Box::new(staged))
    }
}

/// A witness in a slot, which it gives back when dropped.
struct CircomStaged<'a, C: OnCard> {
    prover: &'a CircomProver<C>,
    slot: Option<Slot>,
}

impl<C: OnCard> CircomStaged<'_, C> {
    fn slot(&mut self) -> &mut Slot {
        self.slot.as_mut().expect("only dropping takes it")
    }

    fn run_under(
        &mut self,
        arena: &mut Arena,
        scheduler: Option<Arc<dyn Scheduler>>,
    ) -> Result<KernelTimes> {
        let workspace: &mut Workspace = arena.scratch(self.prover.card.ordinal)?;
        workspace.timeline.scheduler = scheduler;
        let outcome = self.run_in(workspace);
        workspace.timeline.scheduler = None;
        outcome
    }

    fn run_in(&mut self, Workspace { timeline, memory }: &mut Workspace) -> Result<KernelTimes> {
        let prover = self.prover;
        let memory = memory
            .as_mut()
            .filter(|_| !prover.must_reserve())
            .ok_or_else(|| Error::Allocation("the arena was not reserved for this key".into()))?;
        timeline.start()?;
        prover.on_card.take_turn(timeline, memory, self.slot())?;
        timeline.finish()
    }
}

impl<C: OnCard> Staged<Sums<C>> for CircomStaged<'_, C> {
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

    fn finish(mut self: Box<Self>) -> Result<Sums<C>> {
        self.slot().sums()
    }
}

impl<C: OnCard> Drop for CircomStaged<'_, C> {
    fn drop(&mut self) {
        if let Some(slot) = self.slot.take() {
            let returned = self.prover.return_slot.send(slot);
            returned.expect("the prover has the receiver");
        }
    }
}
