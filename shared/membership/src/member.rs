//! How a node or a coordinator takes part in a cluster.

use std::sync::Arc;

use futures_util::{Stream, stream};
use proofyard_queue::{Claim, Claimer, Lease, Queue, Result};
use proofyard_supervision::{Fatal, StepLimit, Supervisor};
use proofyard_types::{Fault, FaultCode, Role};
use tokio::sync::{oneshot, watch};

use crate::heartbeat::{Command, Heartbeat, HeartbeatLink};
use crate::held::Held;
use crate::node::{Status, process_name};
use crate::orders::Orders;
use crate::registration::{JoinError, Registration};

/// Why a member leaves.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Parting {
    /// It was told to stop.
    Planned,
    /// It has met a fatal fault, and so stays in view as a node that was killed does.
    Lost,
}

/// A name, a way to claim work under it, and the address of the heartbeat that keeps both alive.
/// Clones share them.
#[derive(Clone)]
pub struct Member {
    name: String,
    queue: Queue,
    claimer: Arc<Claimer>,
    heartbeat: HeartbeatLink,
    orders: watch::Receiver<Orders>,
}

impl Member {
    /// Writes a node's first record, and starts its heartbeat. Call it inside an actix system.
    pub fn node(
        queue: Queue,
        name: String,
        role: Role,
        status: Status,
        supervisor: Supervisor,
    ) -> std::result::Result<Self, JoinError> {
        let own_queue = queue.with_own_connection();
        let joined = Registration::join(own_queue.clone(), name.clone(), role, status)?;
        Ok(Self::start(
            name,
            queue,
            own_queue,
            Some(joined),
            supervisor,
        ))
    }

    /// A coordinator holds leases, but has no record and takes no orders.
    pub fn coordinator(queue: Queue, supervisor: Supervisor) -> Self {
        let name = format!("coordinator-{}", process_name());
        let own_queue = queue.with_own_connection();
        Self::start(name, queue, own_queue, None, supervisor)
    }

    fn start(
        name: String,
        queue: Queue,
        heartbeat_queue: Queue,
        joined: Option<(Registration, Orders)>,
        supervisor: Supervisor,
    ) -> Self {
        let (registration, first_orders) = joined.unzip();
        let (order_sender, orders) = watch::channel(first_orders.unwrap_or_default());
        Self {
            claimer: Arc::new(Claimer::new(queue.clone(), name.clone())),
            heartbeat: Heartbeat::spawn(heartbeat_queue, registration, order_sender, supervisor),
            name,
            queue,
            orders,
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn queue(&self) -> &Queue {
        &self.queue
    }

    /// Makes one claim, and holds what it finds. It blocks.
    pub fn claim<L: Copy + Into<Lease>>(
        &self,
        claim: impl FnOnce(&Claimer) -> Result<Option<Claim<L>>>,
    ) -> Option<Held<L>> {
        self.claim_several(|claimer| claim(claimer).map(Vec::from_iter))
            .pop()
    }

    /// The same, for a claim that can find several pieces of work.
    pub fn claim_several<L: Copy + Into<Lease>>(
        &self,
        claim: impl FnOnce(&Claimer) -> Result<Vec<Claim<L>>>,
    ) -> Vec<Held<L>> {
        let hold = |claim| {
            Held::new(
                claim,
                self.name.clone(),
                self.queue.clone(),
                self.heartbeat.clone(),
            )
        };
        match claim(&self.claimer) {
            Ok(claims) => claims.into_iter().map(hold).collect(),
            // The owner looks again within a second, and the heartbeat warns of a store that is
            // away.
            Err(error) => {
                tracing::debug!(%error, "cannot claim work");
                Vec::new()
            }
        }
    }

    /// Whether it has been told to claim no more, by an operator or because the process is
    /// stopping.
    pub fn is_draining(&self) -> bool {
        self.orders.borrow().drain
    }

    /// Its orders whenever they change, for its actor's mailbox.
    pub fn orders(&self) -> impl Stream<Item = Orders> + use<> {
        stream::unfold(self.orders.clone(), |mut receiver| async move {
            receiver.changed().await.ok()?;
            let orders = receiver.borrow_and_update().clone();
            Some((orders, receiver))
        })
    }

    /// Any news in it is published at once, and the future ends then.
    /// Mere measurements wait for the next heartbeat.
    pub fn set_status(&self, status: Status) -> impl Future<Output = ()> + use<> {
        let (done, is_done) = oneshot::channel();
        self.heartbeat
            .mailbox
            .do_send(Command::SetStatus(status, done));
        async {
            let _ = is_done.await;
        }
    }

    /// Ends a lease at no cost, whatever the worker that has it is doing.
    pub fn hand_back(&self, lease: impl Into<Lease>) {
        self.heartbeat
            .mailbox
            .do_send(Command::Release(lease.into()));
    }

    /// The same, at the cost of an attempt.
    pub fn charge(&self, lease: impl Into<Lease>, fault: Fault) {
        let lease = lease.into();
        let _in_span = lease.span().entered();
        tracing::error!(cause = ?fault.detail, "the attempt failed");
        self.heartbeat
            .mailbox
            .do_send(Command::Charge(lease, fault));
    }

    /// Charges an attempt with the fault that is about to end the process, and claims no more.
    pub fn forfeit(&self, lease: impl Into<Lease>, fault: Fault) {
        // First, or another of its workers could take the partition straight back.
        self.heartbeat.mailbox.do_send(Command::Stop);
        self.charge(lease, fault);
    }

    /// The same for a step that has hung. Returns what to tell the supervisor.
    pub fn forfeit_hung(&self, lease: impl Into<Lease>, limit: StepLimit) -> Fatal {
        let detail = format!("on {}, {}", self.name, limit.complaint());
        self.forfeit(lease, Fault::new(FaultCode::TimedOut, &detail));
        Fatal::StepHung(detail)
    }

    /// Claims no more, and returns once the work in hand is finished.
    pub async fn drain(&self) {
        let (sender, is_idle) = oneshot::channel();
        self.heartbeat.mailbox.do_send(Command::Drain(sender));
        let _ = is_idle.await;
    }

    /// Removes its record, and hands back all leases at no cost to their jobs.
    pub async fn leave(&self, parting: Parting) {
        let left = self.heartbeat.mailbox.send(Command::Leave(parting));
        // If the store takes longer, the leases have run out anyway.
        let _ = tokio::time::timeout(self.queue.lease_time(), left).await;
    }
}

#[cfg(test)]
mod tests;
