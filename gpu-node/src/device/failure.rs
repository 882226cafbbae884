//! The device actor's side of a card that fails or hangs: its own, or another of the node's.

use std::time::Instant;

use actix::{ActorFutureExt, AsyncContext, Context, WrapFuture};
use proofyard_queue::PartitionLease;
use proofyard_supervision::{Fatal, StepLimit, blocking};
use proofyard_types::{Fault, FaultCode};

use super::{GpuDevice, Timed};
use crate::error::DeviceError;

impl GpuDevice {
    /// Waiting behind others is no hang. Its limit is longer than a turn's, so that a turn which
    /// hangs is the one blamed.
    pub(super) fn time_wait(&mut self, lease: PartitionLease) {
        let limit = StepLimit {
            step: "waiting for the device",
            limit: 2 * self.config.step_limit,
        };
        self.watchdog.start(Timed::Waiting(lease), limit);
    }

    pub(super) fn time_turn(&mut self, lease: PartitionLease) {
        self.watchdog.stop(Timed::Waiting(lease));
        for timed in Vec::from_iter(self.watchdog.workers()) {
            if let Timed::Waiting(other) = timed {
                self.time_wait(other);
            }
        }
        let limit = StepLimit {
            step: "proving",
            limit: self.config.step_limit,
        };
        self.watchdog.start(Timed::Proof(lease), limit);
    }

    /// Moves the watchdog on by one tick.
    pub(super) fn watch_for_hang(&mut self) {
        let under_way = self.proofs_under_way();
        let Some((timed, limit)) = self.watchdog.tick() else {
            return;
        };
        let leases = match timed {
            Timed::Waiting(lease) | Timed::Proof(lease) => vec![lease],
            Timed::Loader(class) => self.leases_waiting_for(class),
            Timed::Probe => Vec::new(),
        };
        let cause = DeviceError(limit.complaint()).on(self.card.ordinal);
        let detail = self.charge(&leases, FaultCode::TimedOut, &cause);
        // Their workers are likely stuck behind it, and would hold them for ever.
        for lease in under_way {
            self.member.hand_back(lease);
        }
        self.set_aside(cause, Fatal::StepHung(detail));
    }

    fn proofs_under_way(&self) -> Vec<PartitionLease> {
        let lease_of = |timed| match timed {
            Timed::Waiting(lease) | Timed::Proof(lease) => Some(lease),
            _ => None,
        };
        self.watchdog.workers().filter_map(lease_of).collect()
    }

    pub(super) fn device_failed(&mut self, leases: &[PartitionLease], error: &DeviceError) {
        let cause = error.on(self.card.ordinal);
        let detail = self.charge(leases, FaultCode::DeviceFailed, &cause);
        self.set_aside(cause, Fatal::DeviceFailed(detail));
    }

    /// The attempts that met the fault pay for it, so that a partition which causes one cannot go
    /// round for ever.
    fn charge(&self, leases: &[PartitionLease], code: FaultCode, cause: &str) -> String {
        let detail = format!("on {}, {cause}", self.member.name());
        for &lease in leases {
            self.member.charge(lease, Fault::new(code.clone(), &detail));
        }
        detail
    }

    /// The node ends with `fatal` if it has no other device.
    fn set_aside(&mut self, fault: String, fatal: Fatal) {
        let device = self.card.ordinal;
        tracing::error!(device, fault, "the device failed, so it is set aside");
        self.inventory
            .health
            .note_failure(fault, fatal, Instant::now());
        drop(self.report());
        // Left with no answer, they hand their partitions back.
        for load in &mut self.loads {
            load.waiters.clear();
        }
    }

    /// Another card's fault may have broken the driver for all. A busy card will soon find that
    /// out, but each idle one would do so only at the cost of some partition's attempt.
    pub(super) fn probe(&mut self, context: &mut Context<Self>) {
        let is_watched = |timed| !matches!(timed, Timed::Loader(_));
        if self.inventory.health.is_set_aside() || self.watchdog.workers().any(is_watched) {
            return;
        }
        let limit = StepLimit {
            step: "the self-test",
            limit: self.config.step_limit,
        };
        self.watchdog.start(Timed::Probe, limit);
        let card = self.card.clone();
        let tested = blocking(move || card.self_test());
        context.spawn(tested.into_actor(self).map(|outcome, device, _| {
            device.watchdog.stop(Timed::Probe);
            let health = &mut device.inventory.health;
            match outcome {
                Ok(fitness) => health.note_self_test(fitness, Instant::now()),
                Err(error) => device.device_failed(&[], &error),
            }
        }));
    }
}
