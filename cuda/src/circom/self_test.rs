//! Tests a curve's kernels before a card takes its first key on that curve.

use std::sync::Arc;

use proofyard_circom::SelfTest;
use proofyard_groth16::{Error, Result};

use super::matrices::SortedTerms;
use super::needs::Needs;
use super::points::HostPoints;
use super::turn::{DeviceKey, Slot};
use crate::kernels::OnCard;
use crate::memory::{DeviceBuffer, Gpu, StagingBuffer};
use crate::timeline::Timeline;

/// Its kernels are brief and have their own few megabytes, so it runs beside other circuits' turns.
pub fn run<C: OnCard>(gpu: &Arc<Gpu>) -> Result<()> {
    let test = SelfTest::<C>::generate()?;
    let key = &test.key;
    let timeline = Timeline::new(gpu)?;
    let mut staging = StagingBuffer::new(gpu, key.point_bytes() as usize)?;
    let points = HostPoints::read(key, &|_| {})?;
    let on_card = DeviceKey::new(&mut staging, key, &SortedTerms::read(key)?, &points)?;
    let mut slot = Slot::new(timeline.stream(), key.shape.wires)?;
    let mut scratch = DeviceBuffer::new(gpu, Needs::of(key, gpu.tuning()).least_arena)?;

    slot.witness.upload(&test.witness)?;
    timeline.start()?;
    on_card.take_turn(&timeline, &mut scratch, &mut slot)?;
    if test.accepts(&slot.sums()?) {
        return Ok(());
    }
    // Its other kernels may be sound, so only these keys are refused.
    Err(Error::BadCircuit(format!(
        "the card failed its self-test on {}",
        C::NAME
    )))
}
