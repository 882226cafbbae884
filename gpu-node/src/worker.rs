use std::sync::Arc;
use std::time::{Duration, Instant};

use actix::{Actor, Addr, Handler, Message, SyncArbiter, SyncContext};
use proofyard_groth16::{Assignment, Blinding, Error};
use proofyard_queue::{Claim, Event, Fault, Member, Ticket};
use proofyard_wire::{Expected, TRANSFER_FAILED};
use proofyard_workload::catching_panics;

use crate::Config;
use crate::backoff::Backoff;
use crate::catalog::Catalog;
use crate::gpu_mutex::GpuMutex;
use crate::shelf::Shelf;
use crate::stopwatch::Stopwatch;

/// How often a worker that waits for an assignment checks that one is still coming.
const FETCH_CHECK: Duration = Duration::from_millis(250);
const FETCH_LIMIT: Duration = Duration::from_secs(600);

/// Takes one partition at a time from ticket to proof.
#[derive(Clone)]
pub struct GpuWorker {
    pub member: Arc<Member>,
    pub config: Arc<Config>,
    pub catalog: Arc<Catalog>,
    pub backoff: Arc<Backoff>,
    pub shelf: Arc<Shelf>,
}

/// Why an attempt gave no proof.
pub enum Setback {
    /// The claim was lost, or the node is stopping.
    Abandoned,
    Failed(Fault),
    Unloadable(Fault),
    DeviceFailed(String),
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        match error {
            Error::Device(cause) => Self::DeviceFailed(cause),
            other => Self::Failed(Fault::new("proving_failed", other)),
        }
    }
}

/// It carries the pool's address, since a pool stops when the last one is dropped.
#[derive(Message)]
#[rtype(result = "()")]
struct NextPartition(Addr<GpuWorker>);

impl Actor for GpuWorker {
    type Context = SyncContext<Self>;
}

impl Handler<NextPartition> for GpuWorker {
    type Result = ();

    fn handle(&mut self, next: NextPartition, _: &mut Self::Context) {
        let Some((claim, expected)) = self.member.wait_for(|| self.claim()) else { return };
        let outcome =
            catching_panics(|| Ok(self.fetch(&claim, expected).and_then(|assignment| self.prove(&claim, assignment))));
        match outcome.unwrap_or_else(|panic| Err(Setback::Failed(Fault::new(panic.code.name(), panic)))) {
            Ok(proved) => _ = claim.report(proved),
            Err(setback) => self.give_up(&claim, setback),
        }
        next.0.clone().do_send(next);
    }
}

impl GpuWorker {
    pub fn start_pool(self, workers: usize) {
        let pool = SyncArbiter::start(workers, move || self.clone());
        (0..workers).for_each(|_| pool.do_send(NextPartition(pool.clone())));
    }

    /// Each try has a secret of its own: one whose reply was lost may still have published it.
    fn claim(&self) -> proofyard_queue::Result<Option<(Claim, Expected)>> {
        if self.backoff.is_pausing() {
            return Ok(None);
        }
        let (circuits, expected) = (self.catalog.circuits(), self.config.exchange.expect());
        let ticket = Ticket { address: self.config.address.clone(), secret: expected.secret };
        let claim = self.member.claim_ticket(|spec| circuits.contains(&spec.circuit), self.shelf.ordinal, ticket)?;
        Ok(claim.map(|claim| (claim, expected)))
    }

    fn fetch(&self, claim: &Claim, expected: Expected) -> Result<Assignment, Setback> {
        let started = Instant::now();
        let cause = loop {
            match expected.receive(claim.spec.assignment_bytes, FETCH_CHECK) {
                Some(Ok(assignment)) => {
                    self.backoff.reset();
                    return claim.report(Event::Received).then_some(assignment).ok_or(Setback::Abandoned);
                }
                Some(Err(cause)) => break cause.to_string(),
                None if started.elapsed() > FETCH_LIMIT => break format!("it took over {FETCH_LIMIT:?}"),
                None if !claim.is_lost() => {}
                None if self.sender_failed(claim) => break "the synth node could not send it".into(),
                None => return Err(Setback::Abandoned),
            }
        };
        self.backoff.lengthen();
        Err(Setback::Failed(Fault::new(TRANSFER_FAILED, format!("the assignment did not arrive: {cause}"))))
    }

    fn sender_failed(&self, claim: &Claim) -> bool {
        let fault = self
            .member
            .queue()
            .job(claim.job)
            .ok()
            .and_then(|mut job| job.partitions[claim.partition].last_fault.take());
        fault.is_some_and(|fault| fault.code == TRANSFER_FAILED)
    }

    fn prove(&self, claim: &Claim, assignment: Assignment) -> Result<Event, Setback> {
        let mut watch = Stopwatch::start();
        let loaded = self.shelf.get(&claim.spec.circuit)?;
        watch.lap("load_ms", Some("stage_started_at_ms"));
        let mut staged = loaded.prover.stage(assignment)?;
        if claim.is_lost() {
            return Err(Setback::Abandoned);
        }
        watch.lap("stage_ms", None);

        let mut permit = GpuMutex::acquire(&self.shelf.mutex, claim.spec.priority).ok_or(Setback::Abandoned)?;
        watch.lap("lock_wait_ms", Some("lock_acquired_at_ms"));
        let kernels = staged.run(permit.arena())?;
        watch.lap("lock_hold_ms", Some("lock_released_at_ms"));
        drop(permit);

        let proof = staged.finish()?.blind(&loaded.key, Blinding::random());
        watch.lap("finish_ms", None);
        watch.note_kernels(&kernels);
        let [lock_wait_ms, lock_hold_ms, kernel_ms] =
            ["lock_wait_ms", "lock_hold_ms", "kernel_ms"].map(|key| watch.report.timings[key]);
        tracing::info!(job = %claim.job, partition = claim.partition, device = self.shelf.ordinal, lock_wait_ms, lock_hold_ms, kernel_ms, "proved");
        Ok(Event::Proved { proof: proof.to_vec(), report: watch.report })
    }

    fn give_up(&self, claim: &Claim, setback: Setback) {
        let (name, circuit) = (self.member.name(), &claim.spec.circuit);
        let here = |fault: Fault| Fault { detail: format!("on {name}, {}", fault.detail), ..fault };
        match setback {
            Setback::Abandoned => {}
            Setback::Failed(fault) => claim.fail(here(fault)),
            Setback::Unloadable(fault) => {
                let nodes = self.member.wait_for(|| self.member.queue().nodes().map(Some)).unwrap_or_default();
                if nodes.iter().any(|node| node.name != name && node.proves(circuit)) {
                    self.catalog.suspend(circuit);
                    // At once, so that two nodes with the same fault do not each leave the job to the other.
                    let _ = self.member.announce();
                    claim.fail(here(fault));
                } else {
                    claim.abort(here(fault));
                }
            }
            Setback::DeviceFailed(cause) => {
                let fault = here(Fault::new("device_failed", format!("device {} failed: {cause}", self.shelf.ordinal)));
                claim.fail(fault.clone());
                self.member.leave();
                let _ = self.config.device_failures.send(fault.detail);
            }
        }
    }
}
