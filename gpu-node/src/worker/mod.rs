//! The worker actor, which takes one partition at a time from its assignment to its proof.

mod diagnosis;

use std::sync::Arc;
use std::time::{Duration, Instant};

use actix::{Actor, Addr, Handler, Message, Recipient, SyncContext};
use proofyard_groth16::{Assignment, CheckedProof};
use proofyard_membership::{Held, Holder, Member};
use proofyard_queue::{Event, PartitionLease};
use proofyard_supervision::{ExitGuard, Reply, ask, start_worker};
use proofyard_types::{Class, Fault, FaultCode, Timing};
use proofyard_wire::Expected;

use crate::card::Card;
use crate::error::AttemptError;
use crate::messages::{Pin, WorkerEvent, WorkerId};
use crate::mutex::Bid;
use crate::resident::ResidentCircuit;
use crate::stopwatch::Stopwatch;

/// How often a worker that waits for an assignment checks that one is still coming.
const TRANSFER_CHECK: Duration = Duration::from_millis(250);
const TRANSFER_LIMIT: Duration = Duration::from_secs(600);

type HeldPartition = Held<PartitionLease>;
type Result<T, E = AttemptError> = std::result::Result<T, E>;

/// One partition for a worker, and the place at which its assignment will arrive.
#[derive(Message)]
#[rtype(result = "()")]
pub struct Prove {
    pub held: HeldPartition,
    pub expected: Expected,
}

/// What all of a device's workers start with.
#[derive(Clone)]
pub struct WorkerLinks {
    pub member: Member,
    pub card: Arc<Card>,
    pub device: Recipient<WorkerEvent>,
}

/// It has a thread of its own.
pub struct GpuWorker {
    id: WorkerId,
    links: WorkerLinks,
    _exit: ExitGuard<WorkerEvent>,
}

impl GpuWorker {
    pub fn spawn(id: WorkerId, links: WorkerLinks) -> Addr<Self> {
        start_worker(move || Self {
            id,
            links: links.clone(),
            _exit: ExitGuard::new(links.device.clone(), WorkerEvent::Stopped(id)),
        })
    }

    fn ask_device<T>(&self, question: impl FnOnce(Reply<T>) -> WorkerEvent) -> Result<T> {
        let answer = ask(&self.links.device, question).blocking_recv();
        answer.map_err(|_| AttemptError::Abandoned)
    }

    fn work_on(&self, held: &HeldPartition, expected: Expected) -> Result<()> {
        let assignment = self.await_assignment(held, expected)?;
        if !held.report(&Event::Received) {
            return Err(AttemptError::Abandoned);
        }
        let proved = self.prove(held, &assignment)?;
        drop(assignment);
        held.report(&proved);
        Ok(())
    }

    /// The synth node sends it, once it sees this worker's claim.
    fn await_assignment(&self, held: &HeldPartition, expected: Expected) -> Result<Assignment> {
        let not_arrived = |cause: String| {
            let detail = format!("the assignment did not arrive: {cause}");
            AttemptError::Declined(Fault::new(FaultCode::TransferFailed, detail))
        };
        let started = Instant::now();
        let most_bytes = held.circuit().assignment_bytes;
        loop {
            if let Some(received) = expected.receive(most_bytes, TRANSFER_CHECK) {
                return received.map_err(|cause| not_arrived(cause.to_string()));
            }
            if started.elapsed() > TRANSFER_LIMIT {
                return Err(not_arrived(format!("it took over {TRANSFER_LIMIT:?}")));
            }
            // A synth node that cannot reach this one ends the attempt. Only the store tells of that.
            if held.is_lost() {
                return Err(AttemptError::Abandoned);
            }
        }
    }

    /// Returns what to tell the queue.
    fn prove(&self, held: &HeldPartition, assignment: &Assignment) -> Result<Event> {
        let mut watch = Stopwatch::start();
        let resident = self.ask_device(|reply| {
            WorkerEvent::Pin(Pin {
                spec: held.circuit().clone(),
                lease: Some(held.lease),
                reply,
            })
        })??;
        watch.lap(Timing::Load);
        watch.mark(Timing::StageStartedAt);

        let proof = match self.prove_within_limit(held, &resident, assignment, &mut watch)? {
            CheckedProof::Right(proof) => proof,
            wrong => return Err(self.diagnose(held, &resident, assignment, &wrong)?),
        };
        self.links
            .device
            .do_send(WorkerEvent::GoodProof(held.circuit().clone()));
        let timings = &watch.report.timings;
        tracing::info!(
            device = self.links.card.ordinal,
            worker = self.id.number,
            lock_wait_ms = timings.get(Timing::LockWait),
            lock_hold_ms = timings.get(Timing::LockHold),
            kernel_ms = timings.get(Timing::Kernel),
            "proved"
        );
        Ok(Event::Proved {
            proof,
            report: watch.report,
        })
    }

    fn prove_within_limit(
        &self,
        held: &HeldPartition,
        resident: &ResidentCircuit,
        assignment: &Assignment,
        watch: &mut Stopwatch,
    ) -> Result<CheckedProof> {
        let _step = self.begin_step(held);
        let ending = self.links.member.queue().watch_ending(held.lease.job);
        let begin_turn = || {
            self.note_turn(held);
            // The card stands idle meanwhile, so the store is asked only after a wake-up.
            !(ending.is_woken() && held.is_lost())
        };
        let is_wanted =
            || !held.is_lost() && matches!(self.ask_device(WorkerEvent::IsSetAside), Ok(false));
        resident.prove(assignment, self.bid(held), is_wanted, begin_turn, watch)
    }

    /// The device holds one wait for the mutex, and one turn, to their limits while this lives.
    fn begin_step(&self, held: &HeldPartition) -> ExitGuard<WorkerEvent> {
        let device = &self.links.device;
        device.do_send(WorkerEvent::StepBegan(held.lease));
        ExitGuard::new(device.clone(), WorkerEvent::StepEnded(held.lease))
    }

    fn note_turn(&self, held: &HeldPartition) {
        self.links
            .device
            .do_send(WorkerEvent::TurnBegan(held.lease));
    }

    fn bid(&self, held: &HeldPartition) -> Bid {
        let express = self.id.class == Class::Express;
        let holder = Holder {
            device: self.links.card.ordinal,
            worker: self.id.number,
            express,
            job: held.lease.job,
            partition: held.lease.partition,
        };
        if express {
            return Bid::express(Some(holder));
        }
        Bid {
            priority: held.job.spec.priority,
            interrupts: false,
            holder: Some(holder),
        }
    }

    fn give_up(&self, held: &HeldPartition, error: AttemptError) -> Result<()> {
        match error {
            AttemptError::Abandoned => {}
            AttemptError::Failed(fault) => held.fail(held.here(fault)),
            AttemptError::Hopeless(fault) => held.abort(fault),
            AttemptError::Declined(fault) => held.decline(held.here(fault)),
            AttemptError::Unloadable(fault) => {
                // First, or this device could take the partition straight back.
                let spec = held.circuit().clone();
                self.ask_device(|reply| WorkerEvent::Suspend(spec, fault.clone(), reply))?;
                held.decline(held.here(fault));
            }
            AttemptError::BadDerivedFile(reason) => {
                self.links
                    .card
                    .distrust_derived(&held.circuit().circuit, &reason);
                let fault = Fault::new(FaultCode::BadParameters, reason);
                self.give_up(held, AttemptError::Unloadable(fault))?;
            }
            // It waits, since dropping the lease first would hand it back at no cost.
            AttemptError::Device(error) => {
                self.ask_device(|reply| WorkerEvent::DeviceFailed(held.lease, error, reply))?
            }
        }
        Ok(())
    }
}

impl Actor for GpuWorker {
    type Context = SyncContext<Self>;
}

impl Handler<Prove> for GpuWorker {
    type Result = ();

    fn handle(&mut self, Prove { held, expected }: Prove, _: &mut Self::Context) {
        let _in_span = held.span().entered();
        if let Err(error) = held.failing_on_panic(|| self.work_on(&held, expected)) {
            // If the device or the store is gone, dropping the lease hands it back.
            let _ = self.give_up(&held, error);
        }
        drop(held);
        self.links.device.do_send(WorkerEvent::Finished(self.id));
    }
}
