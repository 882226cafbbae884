//! The coordinator actor, which takes each request from its decoded form to a queued job.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, Addr, Arbiter, AsyncContext, Context, Handler, Message};
use backon::{BackoffBuilder, ExponentialBackoff};
use proofyard_membership::Member;
use proofyard_queue::{Job, Lane, Step, Submission};
use proofyard_supervision::{ExitGuard, Fatal, Reply, Supervisor, blocking};
use proofyard_types::{Class, Tenant};
use proofyard_workload::{JobRequest, Workload};

use super::dispatcher::Dispatcher;
use super::reaper::Reaper;
use crate::admission::{self, Sender};
use crate::config::Config;
use crate::metrics::Metrics;
use crate::problem::{Answer, Problem};
use crate::uploads::UploadPermit;

/// For checked jobs that wait for room in the queue.
const WAITING_ROOM_BYTES: u64 = 2 << 30;
/// Each takes at least this much of it, which bounds how many wait.
const WAITING_ROOM_UNIT: u64 = 128 << 10;
const SURE_PLACES: usize = 2;
/// How often each tenant's first is tried.
const RETRY_INTERVAL: Duration = Duration::from_millis(250);

/// Owns the calls that wait for room.
/// Sharding and store calls run on other threads.
pub struct Coordinator {
    config: Arc<Config>,
    member: Member,
    workload: Arc<dyn Workload>,
    metrics: Metrics,
    /// Each tenant has a line of its own, since one may be at its quota while another is not.
    waiting: HashMap<Tenant, Line>,
    waiting_bytes: u64,
    arrivals: u64,
    supervisor: Supervisor,
    _exit: ExitGuard<Fatal>,
}

#[derive(Default)]
struct Line {
    /// In the order in which they will be let in. One that is being tried is not here.
    jobs: BTreeMap<Place, Enqueue>,
    is_trying_first: bool,
}

/// A job's priority, and its number among those that have waited.
type Place = (Reverse<u8>, u64);

/// Checks a request, cuts it into partitions and queues them.
#[derive(Message)]
#[rtype(result = "()")]
pub struct Submit {
    pub request: JobRequest,
    pub sender: Sender,
    /// The room that the request takes among the uploads.
    pub permit: Arc<UploadPermit>,
    pub when_full: WhenFull,
    pub reply: Reply<Answer<Job>>,
}

/// What to do with a job while the queue is full, or the store away.
#[derive(Clone, Copy, PartialEq)]
pub enum WhenFull {
    Refuse,
    /// For as long as the caller does.
    Wait,
}

/// A job that has been sharded, on its way into the queue.
#[derive(Message)]
#[rtype(result = "()")]
struct Enqueue {
    submission: Arc<Submission>,
    room: Room,
    when_full: WhenFull,
    pauses: ExponentialBackoff,
    reply: Reply<Answer<Job>>,
}

/// What a sharded job's memory is counted against, until it is dropped.
enum Room {
    Uploads {
        _permit: Arc<UploadPermit>,
    },
    Waiting {
        place: Place,
        _bytes: ExitGuard<LeftWaitingRoom>,
    },
}

/// The queue's answer to one try.
#[derive(Message)]
#[rtype(result = "()")]
struct Enqueued(Enqueue, Answer<Job>);

#[derive(Message)]
#[rtype(result = "()")]
struct LeftWaitingRoom {
    bytes: u64,
}

impl Coordinator {
    /// It shares a thread with its children alone, since freeing a large job takes a while.
    pub fn spawn(
        config: Arc<Config>,
        member: Member,
        workload: Arc<dyn Workload>,
        metrics: Metrics,
        supervisor: Supervisor,
    ) -> Addr<Self> {
        let coordinator = Self {
            config,
            member,
            workload,
            metrics,
            waiting: HashMap::new(),
            waiting_bytes: 0,
            arrivals: 0,
            _exit: ExitGuard::new(supervisor.clone(), Fatal::ActorStopped("coordinator")),
            supervisor,
        };
        Self::start_in_arbiter(&Arbiter::new().handle(), |_| coordinator)
    }

    fn enqueue(&self, job: Enqueue, context: &Context<Self>) {
        let queue = self.member.queue().clone();
        let submission = job.submission.clone();
        let limit = self.config.backlog_for(&submission.spec);
        let address = context.address();
        actix::spawn(async move {
            let outcome = blocking(move || admission::enqueue(&queue, &submission, limit)).await;
            address.do_send(Enqueued(job, outcome.map_err(Problem::from)));
        });
    }

    /// If the first finds no room, neither would the rest. So any number can wait at the cost of one.
    fn try_first(&mut self, tenant: &Tenant, context: &Context<Self>) {
        if let Some(line) = self.waiting.get_mut(tenant)
            && !line.is_trying_first
            && let Some((_, job)) = line.jobs.pop_first()
        {
            line.is_trying_first = true;
            self.enqueue(job, context);
        }
    }

    /// Keeps a job for a later try, or refuses it with `problem` if too many wait.
    fn let_wait(&mut self, mut job: Enqueue, problem: Problem, context: &mut Context<Self>) {
        // An express job is small, and waits behind no other.
        if job.submission.spec.circuit.express {
            let pause = job.pauses.next().expect("they never run out");
            context.notify_later(job, pause);
            return;
        }
        let tenant = job.submission.spec.tenant.clone();
        let line = self.waiting.entry(tenant).or_default();
        if let Room::Waiting { place, .. } = job.room {
            line.jobs.insert(place, job);
            return;
        }
        let bytes = job.submission.bytes().next_multiple_of(WAITING_ROOM_UNIT);
        // A tenant's first few get in even if another has filled the room.
        if self.waiting_bytes + bytes > WAITING_ROOM_BYTES && line.jobs.len() >= SURE_PLACES {
            let _ = job.reply.send(Err(problem));
            return;
        }
        self.waiting_bytes += bytes;
        self.arrivals += 1;
        let place = (Reverse(job.submission.spec.priority), self.arrivals);
        let _bytes = ExitGuard::new(context.address().recipient(), LeftWaitingRoom { bytes });
        job.room = Room::Waiting { place, _bytes };
        line.jobs.insert(place, job);
    }
}

impl Actor for Coordinator {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        let parent: Supervisor = context.address().recipient();
        let lanes = [
            Lane::new(Step::Verification, Class::Normal),
            Lane::new(Step::Verification, Class::Express),
            Lane::new(Step::Aggregation, Class::Normal),
        ];
        for lane in lanes {
            Dispatcher::spawn(
                lane,
                self.member.clone(),
                self.workload.clone(),
                self.metrics.clone(),
                parent.clone(),
            );
        }
        Reaper::spawn(self.member.queue().clone(), self.config.clone(), parent);
        context.run_interval(RETRY_INTERVAL, |coordinator, context| {
            for line in coordinator.waiting.values_mut() {
                line.jobs.retain(|_, job| !job.reply.is_closed());
            }
            for tenant in Vec::from_iter(coordinator.waiting.keys().cloned()) {
                coordinator.try_first(&tenant, context);
            }
        });
    }
}

impl Handler<Submit> for Coordinator {
    type Result = ();

    fn handle(&mut self, submit: Submit, context: &mut Context<Self>) {
        let Submit {
            request,
            sender,
            permit,
            when_full,
            reply,
        } = submit;
        let workload = self.workload.clone();
        let address = context.address();
        actix::spawn(async move {
            match blocking(move || admission::shard(&*workload, request, sender)).await {
                Ok(submission) => address.do_send(Enqueue {
                    submission: Arc::new(submission),
                    room: Room::Uploads { _permit: permit },
                    when_full,
                    pauses: proofyard_store::backoff().build(),
                    reply,
                }),
                Err(refusal) => drop(reply.send(Err(refusal.into()))),
            }
        });
    }
}

impl Handler<Enqueue> for Coordinator {
    type Result = ();

    fn handle(&mut self, job: Enqueue, context: &mut Context<Self>) {
        // Unless its caller has hung up.
        if !job.reply.is_closed() {
            self.enqueue(job, context);
        }
    }
}

impl Handler<Enqueued> for Coordinator {
    type Result = ();

    fn handle(&mut self, Enqueued(job, outcome): Enqueued, context: &mut Context<Self>) {
        let tenant = job.submission.spec.tenant.clone();
        if matches!(job.room, Room::Waiting { .. })
            && let Some(line) = self.waiting.get_mut(&tenant)
        {
            line.is_trying_first = false;
        }
        match outcome {
            Err(problem) if problem.is_transient() && job.when_full == WhenFull::Wait => {
                self.let_wait(job, problem, context)
            }
            outcome => {
                let _ = job.reply.send(outcome);
                self.try_first(&tenant, context);
            }
        }
    }
}

impl Handler<LeftWaitingRoom> for Coordinator {
    type Result = ();

    fn handle(&mut self, LeftWaitingRoom { bytes }: LeftWaitingRoom, _: &mut Context<Self>) {
        self.waiting_bytes -= bytes;
    }
}

/// From one of its children.
impl Handler<Fatal> for Coordinator {
    type Result = ();

    fn handle(&mut self, fatal: Fatal, _: &mut Context<Self>) {
        self.supervisor.do_send(fatal);
    }
}

/// Asks how many bytes of jobs wait for room in the queue.
#[cfg(test)]
#[derive(Message)]
#[rtype(result = "u64")]
pub struct GetWaitingBytes;

#[cfg(test)]
impl Handler<GetWaitingBytes> for Coordinator {
    type Result = u64;

    fn handle(&mut self, _: GetWaitingBytes, _: &mut Context<Self>) -> u64 {
        self.waiting_bytes
    }
}
