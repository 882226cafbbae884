//! Proves circom's circuits, on either curve. A key is on the card whole, and its scratch is the
//! arena that other circuits use too.

mod matrices;
mod needs;
mod points;
mod prover;
mod turn;

use std::sync::Arc;

use needs::Needs;
use proofyard_circom::{Accelerator, AnyKey, on_curve, with_blinding};
use proofyard_groth16::{CheckedProof, Progress, Prover, Result};
use prover::CircomProver;

use crate::card::Card;

/// A card, as circom's keys see it.
pub struct CudaAccelerator(pub Arc<Card>);

impl Accelerator for CudaAccelerator {
    fn has_room(&self, key: &AnyKey) -> bool {
        let needs = on_curve!(key, key => Needs::of(key, self.0.gpu.tuning()));
        let budget = self.0.begin_spending().budget();
        budget.is_ok_and(|budget| needs.within(&budget).is_ok())
    }

    fn load(&self, key: &AnyKey, progress: Progress) -> Result<Arc<dyn Prover<CheckedProof>>> {
        on_curve!(key, key => {
            let prover = CircomProver::load(self.0.clone(), key.clone(), progress)?;
            Ok(with_blinding(key.clone(), prover))
        })
    }
}
