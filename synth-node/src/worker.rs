//! The worker actor, which generates one partition's witness at a time.

use std::sync::Arc;

use actix::{Actor, Addr, Handler, Message, Recipient, SyncContext};
use proofyard_groth16::Assignment;
use proofyard_membership::Held;
use proofyard_queue::{Event, PartitionLease, Subscription};
use proofyard_supervision::{ExitGuard, start_worker};
use proofyard_types::{Class, Fault, FaultCode};
use proofyard_workload::{SynthesisError, Synthesizer};

/// Which of a node's workers.
#[derive(Clone, Copy, Debug)]
pub struct WorkerId {
    pub class: Class,
    pub number: usize,
}

/// One partition for a worker.
#[derive(Message)]
#[rtype(result = "()")]
pub struct Synthesize {
    pub held: Held<PartitionLease>,
    pub place: ExitGuard<PlaceFreed>,
    /// The GPU nodes that may claim it, or none for any.
    pub takers: Vec<String>,
    /// For its shipper.
    pub news: Subscription,
}

/// Sent once a partition has left the outbox, by whatever way.
#[derive(Message)]
#[rtype(result = "()")]
pub struct PlaceFreed {
    pub class: Class,
    pub bytes: u64,
}

/// What a worker tells its node.
#[derive(Message)]
#[rtype(result = "()")]
pub enum WorkerEvent {
    /// These two bracket the part that has a time limit.
    StepBegan(PartitionLease),
    StepEnded(PartitionLease),
    /// It is idle again, and may have something to ship.
    Finished(WorkerId, Option<Box<(Synthesize, Assignment)>>),
    /// It has panicked.
    Stopped(WorkerId),
}

/// It has a thread of its own.
pub struct SynthWorker {
    id: WorkerId,
    synthesizer: Arc<dyn Synthesizer>,
    node: Recipient<WorkerEvent>,
    _exit: ExitGuard<WorkerEvent>,
}

impl SynthWorker {
    pub fn spawn(
        id: WorkerId,
        synthesizer: Arc<dyn Synthesizer>,
        node: Recipient<WorkerEvent>,
    ) -> Addr<Self> {
        start_worker(move || Self {
            id,
            synthesizer: synthesizer.clone(),
            node: node.clone(),
            _exit: ExitGuard::new(node.clone(), WorkerEvent::Stopped(id)),
        })
    }

    /// `None` if the attempt is over.
    fn synthesize(&self, task: &Synthesize) -> Option<Assignment> {
        let held = &task.held;
        let lease = held.lease;
        let Some(input) = held.with_retry(|queue| queue.input(&held.job, lease.partition))? else {
            let detail = "the partition's input is gone from the store; submit the job again";
            held.abort(Fault::new(FaultCode::InputLost, detail));
            return None;
        };

        self.node.do_send(WorkerEvent::StepBegan(lease));
        let step = ExitGuard::new(self.node.clone(), WorkerEvent::StepEnded(lease));
        let outcome = self.synthesizer.attempt(&input);
        drop(step);

        let takers = task.takers.clone();
        match outcome {
            Ok(assignment) if held.report(&Event::Synthesized { takers }) => {
                tracing::info!(circuit = held.circuit().circuit, "synthesised");
                return Some(assignment);
            }
            Ok(_) => {}
            Err(SynthesisError::OfNode(fault)) => held.fail(held.here(fault)),
            Err(SynthesisError::OfJob(fault)) => held.abort(fault),
        }
        None
    }
}

impl Actor for SynthWorker {
    type Context = SyncContext<Self>;
}

impl Handler<Synthesize> for SynthWorker {
    type Result = ();

    fn handle(&mut self, task: Synthesize, _: &mut Self::Context) {
        let _in_span = task.held.span().entered();
        let assignment = task.held.failing_on_panic(|| self.synthesize(&task));
        let shipment = assignment.map(|assignment| Box::new((task, assignment)));
        self.node.do_send(WorkerEvent::Finished(self.id, shipment));
    }
}
