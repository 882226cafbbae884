//! Proves circom's circuits, on either curve. A key is on the card whole, and its scratch is the
//! arena that other circuits use too.

mod matrices;
mod needs;
mod points;
mod prover;
mod self_test;
mod turn;

use std::sync::Arc;

use needs::Needs;
use parking_lot::Mutex;
use proofyard_circom::zkey::Key;
use proofyard_circom::{Accelerator, AnyKey, CurveName, on_curve, with_blinding};
use proofyard_groth16::{CheckedProof, Progress, Prover, Result};
use prover::CircomProver;

use crate::card::Card;
use crate::kernels::OnCard;
use crate::key::Budget;

/// A card, as circom's keys see it.
pub struct CudaAccelerator {
    card: Arc<Card>,
    /// The curves on which it has passed its self-test.
    tested: Mutex<Vec<CurveName>>,
}

impl CudaAccelerator {
    pub fn new(card: Arc<Card>) -> Self {
        Self {
            card,
            tested: Mutex::default(),
        }
    }

    fn load_on<C: OnCard>(
        &self,
        key: &Arc<Key<C>>,
        progress: Progress,
    ) -> Result<Arc<dyn Prover<CheckedProof>>> {
        if !self.tested.lock().contains(&C::NAME) {
            self_test::run::<C>(&self.card.gpu)?;
            self.tested.lock().push(C::NAME);
        }
        let prover = CircomProver::load(self.card.clone(), key.clone(), progress)?;
        Ok(with_blinding(key.clone(), prover))
    }
}

impl Accelerator for CudaAccelerator {
    fn has_room(&self, key: &AnyKey) -> bool {
        let needs = on_curve!(key, key => Needs::of(key, self.card.gpu.tuning()));
        let spending = self.card.begin_spending();
        let fits =
            |budget: Result<Budget>| budget.is_ok_and(|budget| needs.within(&budget).is_ok());
        // Nothing is to be unloaded for a key that even an empty card would refuse.
        fits(spending.budget()) || !fits(spending.budget_when_empty())
    }

    fn load(&self, key: &AnyKey, progress: Progress) -> Result<Arc<dyn Prover<CheckedProof>>> {
        on_curve!(key, key => self.load_on(key, progress))
    }
}
