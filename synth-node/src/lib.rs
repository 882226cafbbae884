//! A synth node turns partitions into packed assignments, and ships them straight to GPU nodes.
//!
//! ```text
//! SynthNode ─Synthesize→ SynthWorker ─Finished→ SynthNode ─spawns→ Shipper ─assignment→ a GPU worker
//! ```
//!
//! It dials out and listens on nothing, so any number can run anywhere.

mod config;
mod node;
mod outbox;
mod paths;
mod routes;
mod shipper;
#[cfg(test)]
mod tests;
mod worker;

use std::sync::Arc;

pub use config::Config;
use node::SynthNode;
use proofyard_membership::{JoinError, Member, Status};
use proofyard_queue::Queue;
use proofyard_supervision::Supervisor;
use proofyard_types::Role;
use proofyard_wire::Exchange;
use proofyard_workload::{Refusal, Synthesizer, catching_panics};

/// Why a synth node did not join.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("this host failed its self-test: {0}")]
    SelfTest(#[from] Refusal),
    #[error(transparent)]
    Join(#[from] JoinError),
}

/// Call it inside an actix system. The node works until its member drains or leaves.
pub fn start(
    name: String,
    config: Config,
    queue: Queue,
    synthesizer: Arc<dyn Synthesizer>,
    exchange: Exchange,
    supervisor: Supervisor,
) -> Result<Member, StartError> {
    catching_panics(|| synthesizer.self_test())?;
    let status = Status {
        host_memory: config.memory_bytes,
        synth_workers: config.workers,
        max_assignment_bytes: config.max_assignment_bytes(),
        compact_bytes: synthesizer.compact_bytes(),
        ..Status::default()
    };
    let member = Member::node(queue, name, Role::Synth, status.clone(), supervisor.clone())?;
    SynthNode::spawn(
        config,
        status,
        member.clone(),
        synthesizer,
        exchange,
        supervisor,
    );
    Ok(member)
}
