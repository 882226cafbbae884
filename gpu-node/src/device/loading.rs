//! The device actor's side of pinning, loading and evicting circuits.

use std::sync::Arc;
use std::time::{Duration, Instant};

use actix::{AsyncContext, Context, Handler};
use proofyard_queue::{Lease, PartitionLease};
use proofyard_supervision::{Reply, StepLimit, ask};
use proofyard_types::{CircuitSpec, Class};
use tracing::Span;

use super::{GpuDevice, PendingEviction, PendingLoad, Timed};
use crate::error::{AttemptError, DeviceError};
use crate::health::Fitness;
use crate::loader::LoaderTask;
use crate::messages::{Eviction, LoaderEvent, Pin, Pinned, Unpin};
use crate::residency::Evictable;
use crate::resident::ResidentCircuit;

/// Enough to hash and then read the largest file from a slow disk.
const LOAD_LIMIT: StepLimit = StepLimit {
    step: "loading",
    limit: Duration::from_secs(3600),
};

impl GpuDevice {
    pub(super) fn pin(&mut self, pin: Pin, context: &Context<Self>) {
        // Left with no answer, a worker hands its partition back.
        if self.inventory.health.failure().is_some() {
            return;
        }
        if let Some(pinned) = self.try_pin(&pin.spec, context) {
            let _ = pin.reply.send(Ok(pinned));
            return;
        }
        let span = pin
            .lease
            .map_or_else(Span::none, |lease| Lease::from(lease).span());
        self.load(&pin.spec, span).waiters.push(pin);
    }

    fn try_pin(&mut self, spec: &CircuitSpec, context: &Context<Self>) -> Option<Pinned> {
        let circuit = self.inventory.residency.pin(spec)?;
        Some(Pinned::new(
            spec.clone(),
            circuit,
            context.address().recipient(),
        ))
    }

    pub(super) fn warm_express_circuits(&mut self) {
        for spec in self.inventory.cold_express_circuits() {
            self.load(&spec, Span::none());
        }
    }

    /// Starts the load, unless it is under way.
    fn load(&mut self, spec: &CircuitSpec, span: Span) -> &mut PendingLoad {
        if let Some(position) = self.loads.iter().position(|load| load.spec.matches(spec)) {
            return &mut self.loads[position];
        }
        if !self.has_failed {
            self.loaders[spec.class()].do_send(LoaderTask::Load(spec.clone(), span));
        }
        self.loads.push_mut(PendingLoad {
            spec: spec.clone(),
            waiters: Vec::new(),
        })
    }

    /// Unloads those of these circuits that were loaded without their derived files.
    pub(super) fn take_up_derived_files(&mut self, circuits: &[String]) {
        let mut outdated = Vec::new();
        for (spec, resident) in self.inventory.residency.iter() {
            if resident.derived.is_none() && circuits.contains(&spec.circuit) {
                outdated.push(spec.clone());
            }
        }
        for spec in outdated {
            self.unload_outdated(&spec);
        }
    }

    /// For a circuit whose files have failed a proof, or are no longer the best.
    pub(super) fn unload_outdated(&mut self, spec: &CircuitSpec) {
        // At once, so that no other partition pins it.
        let named = Evictable::Named(spec.circuit.clone());
        self.inventory.residency.begin_eviction(&named);
        let loader = self.loaders[spec.class()].clone().recipient();
        drop(ask(&loader, |reply| {
            LoaderTask::Unload(spec.circuit.clone(), reply)
        }));
    }

    pub(super) fn leases_waiting_for(&self, loader: Class) -> Vec<PartitionLease> {
        let loads = self.loads.iter().filter(|load| load.spec.class() == loader);
        loads
            .flat_map(|load| &load.waiters)
            .filter_map(|pin| pin.lease)
            .collect()
    }

    /// Whoever asked for a load, its outcome is judged here.
    fn load_ended(
        &mut self,
        spec: CircuitSpec,
        outcome: Result<Arc<ResidentCircuit>, AttemptError>,
        context: &mut Context<Self>,
    ) {
        let ended = self.loads.extract_if(.., |load| load.spec.matches(&spec));
        let waiters: Vec<_> = ended.flat_map(|load| load.waiters).collect();
        match outcome {
            Ok(circuit) => {
                self.inventory.residency.insert(spec.clone(), circuit);
                // Its load includes a proof.
                if spec.express {
                    self.inventory.clear(&spec);
                }
                for waiter in waiters {
                    // At once, before the loader's next task can evict it.
                    let pinned = self.try_pin(&spec, context).ok_or(AttemptError::Abandoned);
                    self.reply_once_published(waiter.reply, pinned);
                }
            }
            Err(AttemptError::Device(error)) => {
                let leases: Vec<_> = waiters.iter().filter_map(|pin| pin.lease).collect();
                self.device_failed(&leases, &error);
            }
            Err(error) => {
                if spec.express {
                    self.inventory.withdraw(&spec, self.card.ordinal, &error);
                }
                for waiter in waiters {
                    let _ = waiter.reply.send(Err(error.clone()));
                }
            }
        }
        if let Some(loader) = self.crowded_out.take() {
            self.evict(Class::Express, &Evictable::NotExpress, loader);
        }
        drop(self.report());
        self.look_for_work(context);
    }

    pub(super) fn is_loading(&self, loader: Class) -> bool {
        self.loads.iter().any(|load| load.spec.class() == loader)
    }

    fn evict(&mut self, class: Class, among: &Evictable, loader: Reply<Eviction>) {
        let Some(spec) = self.inventory.residency.begin_eviction(among) else {
            let wants_room = class == Class::Express && matches!(among, Evictable::NotExpress);
            if wants_room && self.is_loading(Class::Normal) {
                self.crowded_out = Some(loader);
            } else {
                let _ = loader.send(Eviction::NoneLeft);
            }
            return;
        };
        tracing::info!(
            device = self.card.ordinal,
            circuit = spec.circuit,
            "unloading"
        );
        self.evictions.push(PendingEviction { spec, loader });
        self.finish_evictions();
        drop(self.report());
    }

    fn finish_evictions(&mut self) {
        let residency = &mut self.inventory.residency;
        let due: Vec<_> = self
            .evictions
            .extract_if(.., |eviction| !residency.is_pinned(&eviction.spec))
            .collect();
        for PendingEviction { spec, loader } in due {
            let _ = loader.send(
                residency
                    .remove(&spec)
                    .map_or(Eviction::Taken, Eviction::Free),
            );
        }
    }

    fn retest_ended(&mut self, outcome: Result<Fitness, DeviceError>) {
        self.is_retesting = false;
        match outcome {
            Ok(Fitness::Fit) => {
                tracing::info!(
                    device = self.card.ordinal,
                    "the self-test passed, so the device takes work again"
                );
                self.inventory.health.reinstate();
                self.warm_express_circuits();
            }
            Ok(unfit) => self.inventory.health.note_self_test(unfit, Instant::now()),
            Err(error) => self.device_failed(&[], &error),
        }
    }
}

impl Handler<Unpin> for GpuDevice {
    type Result = ();

    fn handle(&mut self, Unpin(spec): Unpin, _: &mut Context<Self>) {
        self.inventory.residency.unpin(&spec);
        self.finish_evictions();
    }
}

impl Handler<LoaderEvent> for GpuDevice {
    type Result = ();

    fn handle(&mut self, event: LoaderEvent, context: &mut Context<Self>) {
        match event {
            LoaderEvent::TaskBegan(class) => self.watchdog.start(Timed::Loader(class), LOAD_LIMIT),
            LoaderEvent::TaskEnded(class) => self.watchdog.stop(Timed::Loader(class)),
            LoaderEvent::Evict(class, among, loader) => self.evict(class, &among, loader),
            LoaderEvent::Loaded(spec, outcome) => self.load_ended(spec, outcome, context),
            LoaderEvent::Retested(outcome) => self.retest_ended(outcome),
        }
    }
}
