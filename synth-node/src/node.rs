//! The synth-node actor. It claims a partition whenever a worker is idle, the outbox has room and a
//! GPU node could take it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use actix::{Actor, ActorFutureExt, Addr, AsyncContext, Context, Handler, Message, WrapFuture};
use futures_util::StreamExt;
use proofyard_groth16::Assignment;
use proofyard_membership::{Held, Member, Node, Orders, Roster, Status};
use proofyard_queue::{Lane, PartitionLease, Step};
use proofyard_supervision::{
    ExitGuard, Fatal, StepLimit, Supervisor, Watchdog, WorkerPool, blocking, watchdog_ticks,
};
use proofyard_types::{CircuitSpec, Class, PerClass, Role};
use proofyard_wire::Exchange;
use proofyard_workload::Synthesizer;
use tokio::sync::watch;

use crate::config::Config;
use crate::outbox::Outbox;
use crate::routes::{Outlet, Routes, suits};
use crate::shipper::{Shipper, Transferred};
use crate::worker::{PlaceFreed, SynthWorker, Synthesize, WorkerEvent, WorkerId};

const PROGRAMS_INTERVAL: Duration = Duration::from_millis(500);

/// Owns the workers, the outboxes, and what it knows of the GPU nodes.
pub struct SynthNode {
    config: Config,
    /// Says how large each assignment is, and which fit.
    status: Status,
    member: Member,
    synthesizer: Arc<dyn Synthesizer>,
    exchange: Exchange,
    workers: PerClass<WorkerPool<Addr<SynthWorker>>>,
    outboxes: PerClass<Outbox>,
    watchdog: Watchdog<PartitionLease>,
    routes: Routes,
    /// Those for the assignments that it should be making, for its shippers to see.
    outlets: watch::Sender<Vec<Outlet>>,
    supervisor: Supervisor,
    _exit: ExitGuard<Fatal>,
}

#[derive(Clone, Copy, Message)]
#[rtype(result = "()")]
struct Tick;

#[derive(Clone, Copy, Message)]
#[rtype(result = "()")]
struct WorkAvailable(Class);

#[derive(Message)]
#[rtype(result = "()")]
struct Nodes(Vec<Node>);

impl SynthNode {
    pub fn spawn(
        config: Config,
        status: Status,
        member: Member,
        synthesizer: Arc<dyn Synthesizer>,
        exchange: Exchange,
        supervisor: Supervisor,
    ) {
        Self::create(|context| {
            let workers = PerClass::from_fn(|class| {
                (0..config.workers_of(class))
                    .map(|number| WorkerId { class, number })
                    .map(|id| {
                        SynthWorker::spawn(id, synthesizer.clone(), context.address().recipient())
                    })
                    .collect()
            });
            Self {
                config,
                status,
                member,
                synthesizer,
                exchange,
                workers,
                outboxes: PerClass::from_fn(|class| {
                    Outbox::new(config.workers_of(class), config.outbox_limit())
                }),
                watchdog: Watchdog::default(),
                routes: Routes::default(),
                outlets: watch::Sender::default(),
                _exit: ExitGuard::new(supervisor.clone(), Fatal::ActorStopped("synth node")),
                supervisor,
            }
        });
    }

    /// Probes the GPU nodes that are new, or that it has failed to reach.
    fn probe_paths(&mut self, context: &mut Context<Self>) {
        let Routes { nodes, paths } = &mut self.routes;
        let gpus = || nodes.iter().filter(|node| node.role == Role::Gpu);
        let names: Vec<_> = gpus().map(|node| node.name.as_str()).collect();
        for class in Class::ALL {
            let due = paths[class].begin_probes(&names, Instant::now());
            for gpu in gpus().filter(|gpu| due.contains(&gpu.name)).cloned() {
                let name = gpu.name.clone();
                let probed = actix::fut::wrap_future::<_, Self>(blocking(move || probe(&gpu)));
                context.spawn(probed.map(move |outcome, node, context| {
                    node.routes.paths[class].note_probe(&name, outcome, Instant::now());
                    node.paths_changed(context);
                }));
            }
        }
    }

    fn paths_changed(&mut self, context: &mut Context<Self>) {
        let paths = Class::ALL.map(|class| &self.routes.paths[class]);
        let broken: BTreeMap<_, _> = paths.iter().flat_map(|paths| paths.broken()).collect();
        if broken != self.status.unreachable {
            for (node, cause) in &broken {
                if !self.status.unreachable.contains_key(node) {
                    tracing::warn!(node, cause, "cannot send to a GPU node");
                }
            }
            self.status.unreachable = broken;
            drop(self.member.set_status(self.status.clone()));
        }
        self.update_outlets(context);
    }

    /// Looks for files that have come or gone, and again a while after each look.
    fn read_programs(&mut self, context: &mut Context<Self>) {
        let synthesizer = self.synthesizer.clone();
        let read = blocking(move || synthesizer.programs());
        context.spawn(read.into_actor(self).map(|programs, node, context| {
            if programs != node.status.programs {
                node.status.programs = programs;
                drop(node.member.set_status(node.status.clone()));
                node.workers[Class::Normal].wake();
                node.claim(Class::Normal, context);
            }
            context.run_later(PROGRAMS_INTERVAL, Self::read_programs);
        }));
    }

    fn wanted_circuits(&self, class: Class) -> Vec<CircuitSpec> {
        let mut circuits = Vec::new();
        for Outlet { circuit, .. } in self.outlets.borrow().iter() {
            if circuit.class() == class && !circuits.contains(circuit) {
                circuits.push(circuit.clone());
                let program = self.status.programs.get(&circuit.circuit);
                circuits.extend(program.map(|digest| circuit.with_program(digest)));
            }
        }
        circuits
    }

    /// An assignment that no GPU node can take would sit in the outbox and block it.
    fn update_outlets(&mut self, context: &mut Context<Self>) {
        let mut outlets = self.routes.outlets();
        outlets.retain(|outlet| self.status.has_room_for(&outlet.circuit));
        if self.member.is_draining() {
            outlets.clear();
        }
        if outlets == *self.outlets.borrow() {
            return;
        }
        self.outlets.send_replace(outlets);
        for class in Class::ALL {
            self.workers[class].wake();
            self.claim(class, context);
        }
    }

    fn claim(&mut self, class: Class, context: &mut Context<Self>) {
        if self.member.is_draining() || !self.outboxes[class].has_room() {
            return;
        }
        let circuits = self.wanted_circuits(class);
        if circuits.is_empty() || !self.workers[class].begin_claim() {
            return;
        }
        let member = self.member.clone();
        let nodes = self.routes.nodes.clone();
        let claimed = blocking(move || {
            member.claim(|claimer| {
                claimer.synthesis(class, &circuits, &|job, partition| {
                    suits(member.name(), &nodes, &job.spec, partition)
                })
            })
        });
        context.spawn(claimed.into_actor(self).map(move |held, node, context| {
            match held {
                Some(held) => node.assign(class, held, context),
                None => node.workers[class].found_nothing(),
            }
            node.claim(class, context);
        }));
    }

    fn assign(&mut self, class: Class, held: Held<PartitionLease>, context: &Context<Self>) {
        let bytes = self.status.assignment_bytes(held.circuit());
        self.outboxes[class].add(bytes);
        let place = ExitGuard::new(context.address().recipient(), PlaceFreed { class, bytes });
        let partition = &held.job.partitions[held.lease.partition];
        let takers = self.routes.takers(held.circuit(), partition);
        let queue = self.member.queue();
        self.workers[class].assign().do_send(Synthesize {
            news: queue.watch_partition(held.lease.job, held.lease.partition),
            held,
            place,
            takers,
        });
    }

    fn ship(&self, task: Synthesize, assignment: Assignment, context: &Context<Self>) {
        let Synthesize {
            held,
            place,
            takers,
            news,
        } = task;
        let shipper = Shipper {
            member: self.member.clone(),
            exchange: self.exchange.clone(),
            outlets: self.outlets.subscribe(),
            node: context.address().recipient(),
            held: Arc::new(held),
            takers,
            news,
        };
        actix::spawn(async move {
            shipper.ship(assignment).await;
            drop(place);
        });
    }
}

/// A node in this process needs no path, and one that gives no address is tried with real work.
fn probe(gpu: &Node) -> Result<(), String> {
    let address = &gpu.status.address;
    if gpu.is_in_this_process() || address.is_empty() {
        return Ok(());
    }
    Exchange::probe(address).map_err(|cause| format!("at {address:?} ({cause})"))
}

impl Actor for SynthNode {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        let queue = self.member.queue();
        for class in Class::ALL {
            let lane = queue.watch_lane(Lane::new(Step::Synthesis, class));
            context.add_message_stream(lane.repeating(WorkAvailable(class)));
        }
        context.add_message_stream(Roster::of(queue).live_nodes().map(Nodes));
        context.add_message_stream(self.member.orders());
        context.add_message_stream(watchdog_ticks(Tick));
        self.read_programs(context);
    }
}

impl Handler<Tick> for SynthNode {
    type Result = ();

    fn handle(&mut self, _: Tick, context: &mut Context<Self>) {
        self.probe_paths(context);
        if let Some((lease, limit)) = self.watchdog.tick() {
            self.supervisor
                .do_send(self.member.forfeit_hung(lease, limit));
        }
    }
}

impl Handler<WorkAvailable> for SynthNode {
    type Result = ();

    fn handle(&mut self, WorkAvailable(class): WorkAvailable, context: &mut Context<Self>) {
        self.workers[class].wake();
        self.claim(class, context);
    }
}

impl Handler<Nodes> for SynthNode {
    type Result = ();

    fn handle(&mut self, Nodes(nodes): Nodes, context: &mut Context<Self>) {
        self.routes.nodes = nodes.into();
        self.probe_paths(context);
        self.paths_changed(context);
    }
}

impl Handler<Transferred> for SynthNode {
    type Result = ();

    fn handle(&mut self, transfer: Transferred, context: &mut Context<Self>) {
        let paths = &mut self.routes.paths[transfer.class];
        paths.note_transfer(&transfer.node, transfer.outcome, Instant::now());
        self.paths_changed(context);
    }
}

impl Handler<Orders> for SynthNode {
    type Result = ();

    fn handle(&mut self, _: Orders, context: &mut Context<Self>) {
        self.update_outlets(context);
    }
}

impl Handler<PlaceFreed> for SynthNode {
    type Result = ();

    fn handle(&mut self, PlaceFreed { class, bytes }: PlaceFreed, context: &mut Context<Self>) {
        self.outboxes[class].remove(bytes);
        self.claim(class, context);
    }
}

impl Handler<WorkerEvent> for SynthNode {
    type Result = ();

    fn handle(&mut self, event: WorkerEvent, context: &mut Context<Self>) {
        match event {
            WorkerEvent::StepBegan(lease) => {
                let limit = StepLimit {
                    step: "synthesis",
                    limit: self.config.step_limit,
                };
                self.watchdog.start(lease, limit);
            }
            WorkerEvent::StepEnded(lease) => self.watchdog.stop(lease),
            WorkerEvent::Finished(id, shipment) => {
                if let Some(shipment) = shipment {
                    let (task, assignment) = *shipment;
                    self.ship(task, assignment, context);
                }
                self.workers[id.class].release(id.number);
                self.claim(id.class, context);
            }
            WorkerEvent::Stopped(id) => {
                let worker =
                    SynthWorker::spawn(id, self.synthesizer.clone(), context.address().recipient());
                self.workers[id.class].replace(id.number, worker);
                self.claim(id.class, context);
            }
        }
    }
}
