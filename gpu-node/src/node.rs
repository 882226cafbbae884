//! The GPU-node actor.
//! It speaks for its devices, tells them which circuits there are, and passes orders on to them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use actix::{
    Actor, ActorFutureExt, AsyncContext, Context, Handler, Message, Recipient, WrapFuture,
};
use futures_util::{FutureExt, Stream, StreamExt, stream};
use proofyard_groth16::host_memory;
use proofyard_membership::{
    JoinError, LoadOrder, LoadOutcome, Member, Node, Orders, Roster, Status,
};
use proofyard_queue::Queue;
use proofyard_supervision::{ExitGuard, Fatal, Supervisor, ask, blocking};
use proofyard_types::{CircuitSpec, DeviceInfo, Fault, Role};

use crate::device::{DeviceCommand, GpuDevice, OpenDevice};
use crate::error::AttemptError;
use crate::messages::{DeviceReport, Pin, Report};
use crate::opener::{Opener, Unopened};
use crate::turn_log::Usage;

/// How often it looks for parameter files that have come or gone.
const CATALOG_INTERVAL: Duration = Duration::from_millis(250);

/// Owns the catalog, the node's status and its orders.
pub struct GpuNode {
    member: Member,
    opener: Opener,
    /// In the order of the overview's reports.
    devices: Vec<Recipient<DeviceCommand>>,
    overview: Overview,
    /// The latest for each circuit. They are carried out one at a time.
    load_orders: BTreeMap<String, LoadOrder>,
    is_obeying: bool,
    /// How often a device has failed.
    failures: u64,
    supervisor: Supervisor,
    _exit: ExitGuard<Fatal>,
}

/// All that the node's status is made from.
struct Overview {
    host_memory: u64,
    address: String,
    /// The circuits that it has parameters for.
    catalog: Vec<CircuitSpec>,
    /// Those whose files are there but not whole, and what is wrong with each.
    unfinished: BTreeMap<String, Fault>,
    advice: Vec<String>,
    /// The latest from each open device.
    reports: Vec<DeviceReport>,
    /// The others, by their ordinals.
    unopened: BTreeMap<u32, DeviceInfo>,
    outcomes: BTreeMap<String, LoadOutcome>,
}

#[derive(Message)]
#[rtype(result = "()")]
struct Catalog {
    circuits: Vec<CircuitSpec>,
    unfinished: BTreeMap<String, Fault>,
    /// The circuits that have a usable derived file.
    derived: Vec<String>,
    advice: Vec<String>,
}

impl Catalog {
    fn read(Opener { keys, config, .. }: &Opener) -> Self {
        let circuits = config.circuits(&**keys);
        let mut unfinished = keys.unfinished();
        unfinished.retain(|circuit, _| config.takes(circuit));
        let mut derived = Vec::new();
        let mut advice = Vec::new();
        for spec in &circuits {
            let status = keys.derived_status(&spec.circuit);
            derived.extend(status.is_usable.then(|| spec.circuit.clone()));
            advice.extend(status.advice);
        }
        Self {
            circuits,
            unfinished,
            derived,
            advice,
        }
    }
}

#[derive(Message)]
#[rtype(result = "()")]
struct Nodes(Vec<Node>);

#[derive(Message)]
#[rtype(result = "()")]
struct Obeyed {
    circuit: String,
    outcome: LoadOutcome,
    /// The node's count when this began.
    failures: u64,
}

impl Overview {
    fn status(&self) -> Status {
        let mut offers = self.catalog.clone();
        offers.retain(|spec| {
            self.reports
                .iter()
                .any(|report| report.offers.contains(spec))
        });
        let measured = self.reports.iter().map(|report| report.usage.measured);
        let latest = measured.max().unwrap_or_else(Instant::now);
        let turns = self
            .reports
            .iter()
            .flat_map(|report| report.usage.turns_as_of(latest));
        let open = self.reports.iter().map(|report| &report.info);
        let mut devices: Vec<_> = open.chain(self.unopened.values()).cloned().collect();
        devices.sort_by_key(|device| device.ordinal);
        let mut unusable = self.unfinished.clone();
        for report in &self.reports {
            unusable.extend(report.unusable.clone());
        }
        Status {
            host_memory: self.host_memory,
            address: self.address.clone(),
            unusable,
            advice: self.advice.clone(),
            offers,
            devices,
            outcomes: self.outcomes.clone(),
            turns: Some((turns.collect(), latest)),
            ..Status::default()
        }
    }

    /// Present once no device takes work, and a new process may mend one.
    fn reason_to_end(&self) -> Option<&Fatal> {
        let reports = || self.reports.iter();
        if reports().any(|report| report.info.set_aside.is_none()) {
            return None;
        }
        reports().find_map(|report| report.failure.as_ref())
    }
}

fn first_report(open: &OpenDevice) -> DeviceReport {
    open.card.report(&open.inventory, Usage::idle())
}

impl GpuNode {
    /// Joins the cluster, and starts the node's actors.
    pub fn spawn(
        opener: Opener,
        queue: Queue,
        catalog: Vec<CircuitSpec>,
        devices: Vec<OpenDevice>,
        unopened: Vec<Unopened>,
        supervisor: Supervisor,
    ) -> Result<Member, JoinError> {
        let listed = unopened
            .iter()
            .map(|device| (device.info.ordinal, device.info.clone()));
        let overview = Overview {
            host_memory: host_memory::total(),
            address: opener.config.address.clone(),
            unfinished: BTreeMap::new(),
            advice: Vec::new(),
            catalog,
            reports: devices.iter().map(first_report).collect(),
            unopened: listed.collect(),
            outcomes: BTreeMap::new(),
        };
        let mut context = Context::<Self>::new();
        let member = Member::node(
            queue,
            opener.config.name.clone(),
            Role::Gpu,
            overview.status(),
            context.address().recipient(),
        )?;
        let mut node = Self {
            member: member.clone(),
            opener,
            devices: Vec::new(),
            overview,
            load_orders: BTreeMap::new(),
            is_obeying: false,
            failures: 0,
            _exit: ExitGuard::new(supervisor.clone(), Fatal::ActorStopped("GPU node")),
            supervisor,
        };
        for device in devices {
            node.spawn_device(device, &context);
        }
        for device in unopened {
            node.opening_failed(device, &mut context);
        }
        context.run(node);
        Ok(member)
    }

    fn spawn_device(&mut self, open: OpenDevice, context: &Context<Self>) {
        let config = self.opener.config.clone();
        let node = context.address().recipient();
        let parent = context.address().recipient();
        let device = GpuDevice::spawn(open, config, self.member.clone(), node, parent);
        device.do_send(DeviceCommand::Catalog(self.overview.catalog.clone()));
        self.devices.push(device.recipient());
    }

    /// It is tried again later: another process may only have had its memory for a while.
    fn opening_failed(&mut self, device: Unopened, context: &mut Context<Self>) {
        let ordinal = device.info.ordinal;
        self.overview.unopened.insert(ordinal, device.info);
        self.probe_devices();
        if !device.has_hung {
            let interval = self.opener.config.retest_interval;
            context.run_later(interval, move |node, context| node.reopen(ordinal, context));
        }
    }

    fn reopen(&mut self, ordinal: u32, context: &mut Context<Self>) {
        let catalog = self.overview.catalog.clone();
        let opening = self.opener.clone().open(ordinal, catalog);
        context.spawn(opening.into_actor(self).map(move |outcome, node, context| {
            match outcome {
                Ok(open) => {
                    node.overview.unopened.remove(&ordinal);
                    node.overview.reports.push(first_report(&open));
                    node.spawn_device(open, context);
                }
                Err(device) => node.opening_failed(*device, context),
            }
            drop(node.publish());
        }));
    }

    fn probe_devices(&self) {
        for device in &self.devices {
            device.do_send(DeviceCommand::Probe);
        }
    }

    fn note_report(&mut self, report: DeviceReport, context: &mut Context<Self>) {
        let mut reports = self.overview.reports.iter_mut();
        let Some(earlier) = reports.find(|earlier| earlier.info.ordinal == report.info.ordinal)
        else {
            return;
        };
        let has_just_failed = report.failure.is_some() && earlier.failure.is_none();
        *earlier = report;
        if let Some(fatal) = self.overview.reason_to_end() {
            self.supervisor.do_send(fatal.clone());
        } else if has_just_failed {
            self.probe_devices();
            // An order that is under way may be waiting for that device, so it starts afresh.
            self.failures += 1;
            self.is_obeying = false;
            self.obey_next_order(context);
        }
    }

    /// The future ends once any news in the status is in the node's record.
    fn publish(&self) -> impl Future<Output = ()> + use<> {
        self.member.set_status(self.overview.status())
    }

    fn next_order(&self) -> Option<(String, LoadOrder)> {
        let is_done = |circuit: &str, order: &LoadOrder| {
            let outcome = self.overview.outcomes.get(circuit);
            outcome.is_some_and(|outcome| outcome.given_at == order.given_at)
        };
        let (circuit, order) = self
            .load_orders
            .iter()
            .find(|(circuit, order)| !is_done(circuit, order))?;
        Some((circuit.clone(), *order))
    }

    fn obey_next_order(&mut self, context: &mut Context<Self>) {
        if self.is_obeying {
            return;
        }
        let Some((circuit, order)) = self.next_order() else {
            return;
        };
        self.is_obeying = true;
        let obeyed = if order.load {
            self.preload(&circuit).left_future()
        } else {
            self.unload(circuit.clone()).right_future()
        };
        let address = context.address();
        let failures = self.failures;
        actix::spawn(async move {
            let error = obeyed.await.err();
            // By message, so that it comes after the devices' reports of what they now hold.
            let outcome = LoadOutcome {
                given_at: order.given_at,
                error,
            };
            address.do_send(Obeyed {
                circuit,
                outcome,
                failures,
            });
        });
    }

    /// One device at a time, so that they do not race for the disk and host memory.
    fn preload(&self, circuit: &str) -> impl Future<Output = Result<(), String>> + use<> {
        let mut loads = Vec::new();
        for (device, report) in self.devices.iter().zip(&self.overview.reports) {
            let offer = report.offers.iter().find(|spec| spec.circuit == circuit);
            loads.extend(offer.map(|spec| (device.clone(), spec.clone())));
        }
        async {
            for (device, spec) in loads {
                let pinned = ask(&device, |reply| {
                    DeviceCommand::Preload(Pin {
                        spec,
                        lease: None,
                        reply,
                    })
                });
                let outcome = pinned.await.unwrap_or(Err(AttemptError::Abandoned));
                outcome.map_err(|error| error.to_string())?;
            }
            Ok(())
        }
    }

    fn unload(&self, circuit: String) -> impl Future<Output = Result<(), String>> + use<> {
        let is_express = self
            .overview
            .catalog
            .iter()
            .any(|spec| spec.express && spec.circuit == circuit);
        // One that has hung would never answer, and its next test frees everything anyway.
        let all_devices = self.devices.iter().zip(&self.overview.reports);
        let devices: Vec<_> = all_devices
            .filter(|(_, report)| report.failure.is_none())
            .map(|(device, _)| device.clone())
            .collect();
        async move {
            if is_express {
                return Err(format!(
                    "{circuit} always stays loaded, since its proofs are due within seconds"
                ));
            }
            for device in devices {
                let unloaded = ask(&device, |reply| {
                    DeviceCommand::Unload(circuit.clone(), reply)
                });
                unloaded
                    .await
                    .map_err(|_| AttemptError::Abandoned.to_string())?;
            }
            Ok(())
        }
    }
}

/// The circuits that there are parameters for, again and again.
/// Claims and heartbeats so never wait for a disk.
fn watch_catalog(opener: Opener) -> impl Stream<Item = Catalog> {
    stream::unfold(opener, async |opener| {
        tokio::time::sleep(CATALOG_INTERVAL).await;
        let reader = opener.clone();
        let catalog = blocking(move || Catalog::read(&reader)).await;
        Some((catalog, opener))
    })
}

impl Actor for GpuNode {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        context.add_message_stream(watch_catalog(self.opener.clone()));
        context.add_message_stream(Roster::of(self.member.queue()).live_nodes().map(Nodes));
        context.add_message_stream(self.member.orders());
    }
}

impl Handler<Catalog> for GpuNode {
    type Result = ();

    fn handle(&mut self, catalog: Catalog, _: &mut Context<Self>) {
        // The devices' next report publishes these.
        self.overview.unfinished = catalog.unfinished;
        self.overview.advice = catalog.advice;
        let has_changed = catalog.circuits != self.overview.catalog;
        for device in &self.devices {
            if has_changed {
                device.do_send(DeviceCommand::Catalog(catalog.circuits.clone()));
            }
            // Each time, since a load that began without the file may have ended since.
            if !catalog.derived.is_empty() {
                device.do_send(DeviceCommand::Derived(catalog.derived.clone()));
            }
        }
        self.overview.catalog = catalog.circuits;
    }
}

impl Handler<Nodes> for GpuNode {
    type Result = ();

    fn handle(&mut self, Nodes(nodes): Nodes, _: &mut Context<Self>) {
        let nodes: Arc<[Node]> = nodes.into();
        for device in &self.devices {
            device.do_send(DeviceCommand::Nodes(nodes.clone()));
        }
    }
}

impl Handler<Orders> for GpuNode {
    type Result = ();

    fn handle(&mut self, orders: Orders, context: &mut Context<Self>) {
        for device in &self.devices {
            device.do_send(DeviceCommand::LookForWork);
        }
        self.load_orders = orders.circuits;
        self.obey_next_order(context);
    }
}

impl Handler<Obeyed> for GpuNode {
    type Result = ();

    fn handle(&mut self, obeyed: Obeyed, context: &mut Context<Self>) {
        if obeyed.failures != self.failures {
            return;
        }
        self.overview
            .outcomes
            .insert(obeyed.circuit, obeyed.outcome);
        self.is_obeying = false;
        drop(self.publish());
        self.obey_next_order(context);
    }
}

impl Handler<Report> for GpuNode {
    type Result = ();

    fn handle(&mut self, Report(report, reply): Report, context: &mut Context<Self>) {
        self.note_report(*report, context);
        let published = self.publish();
        actix::spawn(async {
            published.await;
            let _ = reply.send(());
        });
    }
}

/// From a device or the heartbeat.
impl Handler<Fatal> for GpuNode {
    type Result = ();

    fn handle(&mut self, fatal: Fatal, _: &mut Context<Self>) {
        self.supervisor.do_send(fatal);
    }
}
