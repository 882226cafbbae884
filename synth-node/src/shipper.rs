//! Holds one assignment until a GPU worker claims its partition, then sends it there.

use std::sync::Arc;

use actix::{Message, Recipient};
use proofyard_groth16::Assignment;
use proofyard_membership::{Held, Member};
use proofyard_queue::{Destination, Partition, PartitionLease, Result, Stage, Subscription};
use proofyard_supervision::blocking;
use proofyard_types::{Class, Fault, FaultCode};
use proofyard_wire::{Exchange, Privacy};
use tokio::sync::watch;

use crate::routes::Outlet;

/// How a transfer to a GPU node went.
#[derive(Message)]
#[rtype(result = "()")]
pub struct Transferred {
    pub node: String,
    pub class: Class,
    pub outcome: std::result::Result<(), String>,
}

/// A task of its [`SynthNode`](crate::node::SynthNode). It mostly waits, so it has no thread.
pub struct Shipper {
    pub member: Member,
    pub exchange: Exchange,
    /// An assignment is worth holding while one of these could take it.
    pub outlets: watch::Receiver<Vec<Outlet>>,
    pub node: Recipient<Transferred>,
    pub held: Arc<Held<PartitionLease>>,
    /// The GPU nodes that may claim it, or none for any.
    pub takers: Vec<String>,
    /// Of its partition, from before that was ready. So the store need not be asked until there
    /// is some.
    pub news: Subscription,
}

impl Shipper {
    /// Whatever has not been delivered when it returns is handed back.
    pub async fn ship(mut self, assignment: Assignment) {
        let Some((gpu_node, destination)) = self.await_destination().await else {
            return;
        };
        if self.deliver(gpu_node, destination, assignment).await {
            self.await_takeover().await;
        }
    }

    /// With its GPU node's name. `None` if the lease is lost, or no GPU worker will come for it.
    async fn await_destination(&mut self) -> Option<(String, Destination)> {
        if self.has_outlet() {
            self.await_news().await?;
        }
        loop {
            match self.stored_partition().await {
                Ok(Some(Partition {
                    stage: Stage::Fetching { destination, .. },
                    gpu_node,
                    ..
                })) => return Some((gpu_node?, destination)),
                Ok(Some(_)) if !self.has_outlet() => return None,
                Ok(None) => return None,
                // The assignment is worth keeping while the store is away.
                Ok(Some(_)) | Err(_) => {}
            }
            self.await_news().await?;
        }
    }

    /// Of the partition or of the outlets. `None` if the node has stopped.
    async fn await_news(&mut self) -> Option<()> {
        tokio::select! {
            () = self.news.next() => Some(()),
            changed = self.outlets.changed() => changed.ok(),
        }
    }

    fn has_outlet(&self) -> bool {
        self.outlets.borrow().iter().any(|outlet| {
            let may_take = self.takers.is_empty() || self.takers.contains(&outlet.node);
            may_take && outlet.circuit.matches(self.held.circuit())
        })
    }

    /// Returns whether it arrived. A failure is the path's, and costs the job nothing.
    async fn deliver(
        &self,
        node: String,
        destination: Destination,
        assignment: Assignment,
    ) -> bool {
        let Destination {
            address,
            secret,
            encrypts,
        } = destination;
        let privacy = if encrypts {
            Privacy::Encrypted
        } else {
            Privacy::Plain
        };
        let exchange = self.exchange.clone();
        let held = self.held.clone();
        let dialled = address.clone();
        let sent =
            blocking(
                move || match exchange.deliver(&dialled, secret, privacy, assignment) {
                    Err(cause) if cause.was_unexpected() && held.is_lost() => None,
                    outcome => Some(outcome),
                },
            );
        let Some(outcome) = sent.await else {
            return false;
        };
        let outcome = outcome.map_err(|cause| format!("at {address:?} ({cause})"));
        let transferred = Transferred {
            node: node.clone(),
            class: self.held.circuit().class(),
            outcome: outcome.clone(),
        };
        // The path must close first, or this node could take the partition straight back.
        let _ = self.node.send(transferred).await;
        let Err(cause) = outcome else {
            return true;
        };
        let sender = self.member.name();
        let detail = format!("{sender} could not send the assignment to {node} {cause}");
        let fault = Fault::new(FaultCode::TransferFailed, detail);
        let held = self.held.clone();
        blocking(move || held.span().in_scope(|| held.decline(fault))).await;
        false
    }

    /// Letting go before the GPU node has taken over would hand the partition back.
    async fn await_takeover(&mut self) {
        loop {
            self.news.next().await;
            if matches!(self.stored_partition().await, Ok(None)) {
                break;
            }
        }
        self.held.forget();
    }

    /// `None` once this node's lease is over.
    async fn stored_partition(&self) -> Result<Option<Partition>> {
        let queue = self.member.queue().clone();
        let lease = self.held.lease;
        blocking(move || queue.partition(lease)).await
    }
}
