//! The device actor, one for each card. It claims a partition whenever one of its workers is idle.

mod failure;
mod loading;

use std::sync::Arc;
use std::time::Instant;

use actix::{
    Actor, ActorFutureExt, Addr, AsyncContext, Context, Handler, Message, Recipient, WrapFuture,
};
use proofyard_membership::{Member, Node};
use proofyard_queue::{ClaimingDevice, Destination, Lane, PartitionLease, Step};
use proofyard_supervision::{
    ExitGuard, Fatal, Reply, Supervisor, Watchdog, WorkerPool, ask, blocking, watchdog_ticks,
};
use proofyard_types::{CircuitSpec, Class, PerClass};

use crate::card::Card;
use crate::config::Config;
use crate::inventory::Inventory;
use crate::loader::{KeyLoader, LoaderTask};
use crate::messages::{Eviction, Pin, Report, WorkerEvent, WorkerId};
use crate::mutex::GetUsage;
use crate::turn_log::Usage;
use crate::worker::{GpuWorker, Prove, WorkerLinks};

/// Owns what is loaded on one card, its health, and its workers and loaders.
pub struct GpuDevice {
    config: Config,
    member: Member,
    card: Arc<Card>,
    inventory: Inventory,
    /// The live ones, whose cards each job is shared with.
    nodes: Arc<[Node]>,
    workers: PerClass<WorkerPool<Addr<GpuWorker>>>,
    loaders: PerClass<Addr<KeyLoader>>,
    loads: Vec<PendingLoad>,
    evictions: Vec<PendingEviction>,
    /// The express loader's request for room, while a large load has taken it and cannot be evicted.
    crowded_out: Option<Reply<Eviction>>,
    is_retesting: bool,
    watchdog: Watchdog<Timed>,
    /// As its mutex last told it.
    usage: Usage,
    /// Something fatal has happened, and the process is about to end.
    has_failed: bool,
    node: Recipient<Report>,
    supervisor: Supervisor,
    _exit: ExitGuard<Fatal>,
}

/// A circuit that a loader has been asked for, and who waits for it.
struct PendingLoad {
    spec: CircuitSpec,
    waiters: Vec<Pin>,
}

/// A circuit that a loader will be given to free, once nothing has it pinned.
struct PendingEviction {
    spec: CircuitSpec,
    loader: Reply<Eviction>,
}

/// What has a time limit.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Timed {
    /// From staging to the grant of the mutex. It starts afresh with each turn of another.
    Waiting(PartitionLease),
    Proof(PartitionLease),
    Loader(Class),
    /// The self-test after another card's failure.
    Probe,
}

/// From the node.
#[derive(Message)]
#[rtype(result = "()")]
pub enum DeviceCommand {
    /// The circuits that the node has parameters for have changed.
    Catalog(Vec<CircuitSpec>),
    /// These circuits have a usable derived file.
    Derived(Vec<String>),
    /// The cluster's live nodes.
    Nodes(Arc<[Node]>),
    /// Its node may have been resumed.
    LookForWork,
    /// Another card has failed: find out whether this one still works.
    Probe,
    Preload(Pin),
    /// Free the circuit of that name.
    Unload(String, Reply<()>),
}

#[derive(Clone, Copy, Message)]
#[rtype(result = "()")]
struct Tick;

#[derive(Clone, Copy, Message)]
#[rtype(result = "()")]
struct WorkAvailable(Class);

/// A card that has been tested and warmed, and the mailbox that its actor will have.
pub struct OpenDevice {
    pub card: Arc<Card>,
    pub inventory: Inventory,
    pub context: Context<GpuDevice>,
}

impl GpuDevice {
    pub fn spawn(
        open: OpenDevice,
        config: Config,
        member: Member,
        node: Recipient<Report>,
        supervisor: Supervisor,
    ) -> Addr<Self> {
        let OpenDevice {
            card,
            inventory,
            context,
        } = open;
        let address = context.address();
        let links = WorkerLinks {
            member: member.clone(),
            card: card.clone(),
            device: address.clone().recipient(),
        };
        let workers = PerClass::from_fn(|class| {
            (0..config.workers_per_device)
                .map(|number| GpuWorker::spawn(WorkerId { class, number }, links.clone()))
                .collect()
        });
        let loaders = PerClass::from_fn(|class| {
            KeyLoader::spawn(
                class,
                card.clone(),
                address.clone().recipient(),
                address.clone().recipient(),
            )
        });
        context.run(Self {
            config,
            member,
            card,
            inventory,
            nodes: Arc::default(),
            workers,
            loaders,
            loads: Vec::new(),
            evictions: Vec::new(),
            crowded_out: None,
            is_retesting: false,
            watchdog: Watchdog::default(),
            usage: Usage::idle(),
            has_failed: false,
            node,
            _exit: ExitGuard::new(supervisor.clone(), Fatal::ActorStopped("GPU device")),
            supervisor,
        })
    }

    fn replace_worker(&mut self, id: WorkerId, context: &Context<Self>) {
        let links = WorkerLinks {
            member: self.member.clone(),
            card: self.card.clone(),
            device: context.address().recipient(),
        };
        self.workers[id.class].replace(id.number, GpuWorker::spawn(id, links));
    }

    /// Something has happened that may let it claim more.
    fn look_for_work(&mut self, context: &mut Context<Self>) {
        for class in Class::ALL {
            self.workers[class].wake();
            self.claim(class, context);
        }
    }

    fn claim(&mut self, class: Class, context: &mut Context<Self>) {
        let circuits = self.inventory.claimable(class);
        // A large load must not take the room that an express circuit is about to need.
        let is_warming = class == Class::Normal && self.is_loading(Class::Express);
        let is_stopping = self.has_failed || self.member.is_draining();
        let may_claim = !(circuits.is_empty() || is_warming || is_stopping);
        if !may_claim || !self.workers[class].begin_claim() {
            return;
        }
        let mut loaded = circuits.clone();
        loaded.retain(|spec| self.inventory.residency.has(spec));
        // Each try has a secret of its own: one whose reply was lost may still have published it.
        let expected = self.config.exchange.expect();
        let destination = Destination {
            address: self.config.address.clone(),
            secret: expected.secret,
            encrypts: true,
        };
        let member = self.member.clone();
        let ordinal = self.card.ordinal;
        let nodes = self.nodes.clone();
        let claimed = blocking(move || {
            let cards =
                |circuit: &CircuitSpec| nodes.iter().map(|node| node.cards_for(circuit)).sum();
            let device = ClaimingDevice {
                ordinal,
                circuits: &circuits,
                loaded: &loaded,
                cards: &cards,
            };
            member.claim(|claimer| claimer.proving(class, &device, destination))
        });
        context.spawn(claimed.into_actor(self).map(move |held, device, context| {
            match held {
                Some(held) => device.workers[class]
                    .assign()
                    .do_send(Prove { held, expected }),
                None => device.workers[class].found_nothing(),
            }
            device.claim(class, context);
        }));
    }

    /// Tells the node how it stands. The future ends once any news in that is published.
    fn report(&self) -> impl Future + use<> {
        let report = self.card.report(&self.inventory, self.usage.clone());
        ask(&self.node, |reply| Report(Box::new(report), reply))
    }

    /// Holds an answer back until the node's record shows the device as it is now.
    fn reply_once_published<T: 'static>(&self, reply: Reply<T>, answer: T) {
        let published = self.report();
        actix::spawn(async move {
            published.await;
            let _ = reply.send(answer);
        });
    }

    fn tick(&mut self, context: &mut Context<Self>) {
        self.watch_for_hang();
        let health = &self.inventory.health;
        let is_due = health.is_due_another_chance(Instant::now(), self.config.retest_interval);
        if is_due && !self.is_retesting {
            self.is_retesting = true;
            self.loaders[Class::Normal].do_send(LoaderTask::Retest);
        }
        self.warm_express_circuits();
        let usage = self.card.mutex.send(GetUsage);
        context.spawn(usage.into_actor(self).map(|usage, device, _| {
            if let Ok(usage) = usage {
                // A slow disk is no hang, in the turn that reads it or in those that wait behind.
                let file_wait = usage.file_wait.saturating_sub(device.usage.file_wait);
                device.watchdog.excuse(file_wait);
                device.usage = usage;
                drop(device.report());
            }
        }));
    }

    fn fail(&mut self, fatal: Fatal) {
        self.has_failed = true;
        self.supervisor.do_send(fatal);
    }
}

impl Actor for GpuDevice {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        for class in Class::ALL {
            let lane = self
                .member
                .queue()
                .watch_lane(Lane::new(Step::Proving, class));
            context.add_message_stream(lane.repeating(WorkAvailable(class)));
            self.claim(class, context);
        }
        context.add_message_stream(watchdog_ticks(Tick));
    }
}

impl Handler<Tick> for GpuDevice {
    type Result = ();

    fn handle(&mut self, _: Tick, context: &mut Context<Self>) {
        self.tick(context);
    }
}

impl Handler<WorkAvailable> for GpuDevice {
    type Result = ();

    fn handle(&mut self, WorkAvailable(class): WorkAvailable, context: &mut Context<Self>) {
        self.workers[class].wake();
        self.claim(class, context);
    }
}

impl Handler<DeviceCommand> for GpuDevice {
    type Result = ();

    fn handle(&mut self, command: DeviceCommand, context: &mut Context<Self>) {
        match command {
            DeviceCommand::Catalog(catalog) => {
                self.inventory.set_catalog(catalog);
                self.warm_express_circuits();
                drop(self.report());
            }
            DeviceCommand::Derived(circuits) => self.take_up_derived_files(&circuits),
            DeviceCommand::Nodes(nodes) => self.nodes = nodes,
            DeviceCommand::LookForWork => self.look_for_work(context),
            DeviceCommand::Probe => self.probe(context),
            DeviceCommand::Preload(pin) => self.pin(pin, context),
            DeviceCommand::Unload(name, reply) => {
                self.loaders[Class::Normal].do_send(LoaderTask::Unload(name, reply))
            }
        }
    }
}

impl Handler<WorkerEvent> for GpuDevice {
    type Result = ();

    fn handle(&mut self, event: WorkerEvent, context: &mut Context<Self>) {
        match event {
            WorkerEvent::Pin(pin) => self.pin(pin, context),
            WorkerEvent::StepBegan(lease) => {
                self.time_wait(lease);
                // A probe gives way to proofs at the mutex, so from now on it may wait long.
                self.watchdog.stop(Timed::Probe);
            }
            WorkerEvent::TurnBegan(lease) => self.time_turn(lease),
            WorkerEvent::StepEnded(lease) => {
                self.watchdog.stop(Timed::Waiting(lease));
                self.watchdog.stop(Timed::Proof(lease));
            }
            WorkerEvent::IsSetAside(reply) => {
                let _ = reply.send(self.inventory.health.is_set_aside());
            }
            WorkerEvent::GoodProof(spec) => {
                self.inventory.health.note_good_proof();
                self.inventory.clear(&spec);
            }
            WorkerEvent::WrongProof(fitness, reply) => {
                let now = Instant::now();
                self.inventory.health.note_wrong_proof(now);
                self.inventory.health.note_self_test(fitness, now);
                self.reply_once_published(reply, self.inventory.health.why_aside());
            }
            WorkerEvent::Suspend(spec, fault, reply) => {
                // It holds its file open, and would go on reading that after a repair.
                if self.inventory.residency.has(&spec) {
                    self.unload_outdated(&spec);
                }
                self.inventory.suspend(&spec, fault);
                self.reply_once_published(reply, ());
            }
            WorkerEvent::Unload(spec) => self.unload_outdated(&spec),
            WorkerEvent::DeviceFailed(lease, error, reply) => {
                self.device_failed(&[lease], &error);
                let _ = reply.send(());
            }
            WorkerEvent::Finished(id) => {
                self.workers[id.class].release(id.number);
                // It may have left partitions to other cards, and now holds less than its share.
                self.workers[id.class].wake();
                self.claim(id.class, context);
            }
            WorkerEvent::Stopped(id) => {
                self.replace_worker(id, context);
                self.claim(id.class, context);
            }
        }
    }
}

/// Its mutex or a loader has stopped.
impl Handler<Fatal> for GpuDevice {
    type Result = ();

    fn handle(&mut self, fatal: Fatal, _: &mut Context<Self>) {
        self.fail(fatal);
    }
}
