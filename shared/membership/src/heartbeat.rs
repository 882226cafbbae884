//! The heartbeat actor.
//! It has a thread and a connection of its own, so leases hold however busy the workers are.

use std::collections::HashSet;
use std::time::Duration;

use actix::{Actor, Addr, Arbiter, AsyncContext, Context, Handler, Message};
use futures_util::stream;
use proofyard_queue::{Lease, Queue, Result};
use proofyard_supervision::{ExitGuard, Fatal, Supervisor};
use proofyard_types::Fault;
use tokio::sync::mpsc::{self, error::SendError};
use tokio::sync::{oneshot, watch};

use crate::member::Parting;
use crate::node::Status;
use crate::orders::Orders;
use crate::registration::Registration;
use crate::roster::Roster;

pub const MAX_INTERVAL: Duration = Duration::from_secs(2);

/// Owns the leases that one member holds, and its record.
pub struct Heartbeat {
    queue: Queue,
    /// A coordinator has none.
    registration: Option<Registration>,
    leases: HashSet<Lease>,
    orders: watch::Sender<Orders>,
    phase: Phase,
    /// Told once no lease is held.
    idle_waiters: Vec<oneshot::Sender<()>>,
    /// Commands that can wait for the next beat or the next in the mailbox. It is closed once the
    /// member stops, for then someone waits on each lease.
    deferred: mpsc::UnboundedReceiver<Command>,
    _exit: ExitGuard<Fatal>,
}

/// The ways to reach a heartbeat.
#[derive(Clone)]
pub struct HeartbeatLink {
    pub mailbox: Addr<Heartbeat>,
    deferred: mpsc::UnboundedSender<Command>,
}

impl HeartbeatLink {
    /// For what happens to every lease. Waking the heartbeat's thread each time would slow the queue.
    pub fn defer(&self, command: Command) {
        if let Err(SendError(command)) = self.deferred.send(command) {
            self.mailbox.do_send(command);
        }
    }
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Phase {
    Working,
    /// It drains, whatever its orders say.
    Stopping,
    Left,
}

/// What a member asks of its heartbeat. They are done in order, except that a
/// [deferred](HeartbeatLink::defer) one may pass those that wait in the mailbox.
#[derive(Message)]
#[rtype(result = "()")]
pub enum Command {
    /// Renew this lease from now on.
    Hold(Lease),
    /// It is over: renew it no more.
    Forget(Lease),
    /// Hand it back at no cost.
    Release(Lease),
    /// Hand it back at the cost of an attempt.
    Charge(Lease, Fault),
    /// Claim no more: the process is about to end.
    Stop,
    /// The sender is dropped when that is done.
    SetStatus(Status, oneshot::Sender<()>),
    /// Stop, and say when no lease is held.
    Drain(oneshot::Sender<()>),
    /// Hand back every lease, and remove the record.
    Leave(Parting),
    #[cfg(test)]
    Panic,
}

#[derive(Clone, Copy, Message)]
#[rtype(result = "()")]
struct Beat;

impl Heartbeat {
    pub fn spawn(
        queue: Queue,
        registration: Option<Registration>,
        orders: watch::Sender<Orders>,
        supervisor: Supervisor,
    ) -> HeartbeatLink {
        let (defer, deferred) = mpsc::unbounded_channel();
        let heartbeat = Self {
            queue,
            registration,
            leases: HashSet::new(),
            orders,
            phase: Phase::Working,
            idle_waiters: Vec::new(),
            deferred,
            _exit: ExitGuard::new(supervisor, Fatal::ActorStopped("heartbeat")),
        };
        HeartbeatLink {
            mailbox: Self::start_in_arbiter(&Arbiter::new().handle(), |_| heartbeat),
            deferred: defer,
        }
    }

    /// Does `task` between the commands that were deferred before it and those deferred meanwhile.
    fn in_order(&mut self, task: impl FnOnce(&mut Self) -> Result<()>) {
        self.obey_deferred();
        warn_of(task(self));
        self.obey_deferred();
        if self.leases.is_empty() {
            for waiter in self.idle_waiters.drain(..) {
                let _ = waiter.send(());
            }
        }
    }

    fn obey_deferred(&mut self) {
        while let Ok(command) = self.deferred.try_recv() {
            warn_of(self.obey(command));
        }
    }

    fn beat(&mut self) -> Result<()> {
        for &lease in &self.leases {
            self.queue.renew(lease)?;
        }
        if let Some(registration) = &self.registration
            && let Some(mut orders) = registration.read_orders()?
        {
            orders.drain |= self.phase > Phase::Working;
            if orders.drain != self.orders.borrow().drain {
                tracing::info!(node = registration.name, drain = orders.drain, "ordered");
            }
            self.pass_on(orders);
        }
        self.publish()
    }

    fn pass_on(&mut self, orders: Orders) {
        if let Some(registration) = &mut self.registration {
            registration.set_draining(orders.drain);
        }
        if orders != *self.orders.borrow() {
            self.orders.send_replace(orders);
        }
    }

    fn publish(&mut self) -> Result<()> {
        match &mut self.registration {
            Some(registration) => registration.publish(self.leases.len()),
            None => Ok(()),
        }
    }

    /// Has the member claim no more.
    fn stop_claiming(&mut self) {
        self.deferred.close();
        if self.phase == Phase::Working {
            self.phase = Phase::Stopping;
        }
        let mut orders = self.orders.borrow().clone();
        orders.drain = true;
        self.pass_on(orders);
    }

    fn leave(&mut self, parting: Parting) {
        self.stop_claiming();
        self.phase = Phase::Left;
        if let Err(error) = self.hand_back_everything(parting) {
            tracing::warn!(%error, "cannot hand work back; its leases will run out");
        }
    }

    fn hand_back_everything(&mut self, parting: Parting) -> Result<()> {
        let leases = std::mem::take(&mut self.leases);
        // The record first, so that nobody waits for this node to take the work again.
        if let Some(registration) = self.registration.take() {
            registration.remove(parting)?;
        }
        for lease in leases {
            self.queue.release(lease)?;
        }
        Ok(())
    }

    /// If the store is away, the next beat publishes and a lease runs out by itself.
    fn obey(&mut self, command: Command) -> Result<()> {
        match command {
            Command::Hold(lease) => {
                self.leases.insert(lease);
                // Its claim was on the way when the member left.
                if self.phase == Phase::Left {
                    self.leave(Parting::Planned);
                }
            }
            Command::Forget(lease) => {
                self.leases.remove(&lease);
            }
            Command::Release(lease) => {
                if self.leases.remove(&lease) {
                    self.queue.release(lease)?;
                }
            }
            Command::Stop => self.stop_claiming(),
            Command::Charge(lease, fault) => {
                self.leases.remove(&lease);
                self.queue.fail(lease, fault)?;
            }
            Command::SetStatus(status, _done) => {
                if let Some(registration) = &mut self.registration
                    && registration.set_status(status)
                {
                    self.publish()?;
                }
            }
            Command::Drain(waiter) => {
                self.stop_claiming();
                self.idle_waiters.push(waiter);
                self.publish()?;
            }
            Command::Leave(parting) => self.leave(parting),
            #[cfg(test)]
            Command::Panic => panic!("in the heartbeat"),
        }
        Ok(())
    }
}

fn warn_of(outcome: Result<()>) {
    if let Err(error) = outcome {
        tracing::warn!(%error, "heartbeat failed");
    }
}

impl Actor for Heartbeat {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        let interval = MAX_INTERVAL.min(self.queue.lease_time() / 4);
        // A new order brings the next beat forward.
        let orders_given = Roster::of(&self.queue).watch_orders();
        context.add_message_stream(stream::unfold(
            orders_given,
            move |mut orders_given| async move {
                let _ = tokio::time::timeout(interval, orders_given.woken()).await;
                Some((Beat, orders_given))
            },
        ));
    }
}

impl Handler<Beat> for Heartbeat {
    type Result = ();

    fn handle(&mut self, _: Beat, _: &mut Context<Self>) {
        self.in_order(Self::beat);
    }
}

impl Handler<Command> for Heartbeat {
    type Result = ();

    fn handle(&mut self, command: Command, _: &mut Context<Self>) {
        self.in_order(|heartbeat| heartbeat.obey(command));
    }
}

/// Nobody else knows of its leases, so a heartbeat that dies hands them back itself.
impl Drop for Heartbeat {
    fn drop(&mut self) {
        self.obey_deferred();
        self.leave(Parting::Lost);
    }
}
