//! A synth node: actors that turn partitions into packed assignments, and ship them straight to GPU nodes.
//!
//! It dials out and listens on nothing, so any number can run anywhere.

mod outbox;
mod shipper;
mod synthesizer;

use std::sync::Arc;

use actix::SyncArbiter;
use outbox::Outbox;
use proofyard_queue::{Member, Queue, Role, Status};
use proofyard_wire::Exchange;
use proofyard_workload::Synthesizer;
use shipper::Shipper;
use synthesizer::SynthWorker;

pub struct Config {
    /// Partitions synthesised at once. Each uses all cores.
    pub workers: usize,
    /// No partition is started while assignments of this many bytes are waiting.
    pub outbox_bytes: u64,
}

/// Call it inside an actix system. The node works until its member leaves.
pub fn start(
    config: Config,
    queue: Queue,
    synthesizer: Arc<dyn Synthesizer>,
    exchange: Exchange,
) -> proofyard_queue::Result<Arc<Member>> {
    let member = Member::join(queue.clone(), Role::Synth, Status::default)?;
    // Enough to stay ahead of the GPUs, and few enough to leave work for other synth nodes.
    let places = 2 * config.workers;
    let outbox = Outbox::new(queue, places, config.outbox_bytes);
    let shipper = Shipper { member: member.clone(), exchange };
    let shippers = SyncArbiter::start(places, move || shipper.clone());
    SynthWorker { member: member.clone(), synthesizer, outbox, shippers }.start_pool(config.workers);
    Ok(member)
}
