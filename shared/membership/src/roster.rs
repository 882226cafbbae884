//! Nodes' records, orders and turns in the store.

use std::sync::Arc;

use futures_util::{Stream, StreamExt, stream};
use proofyard_queue::Queue;
use proofyard_store::{Batch, Micros, Result, Store, Subscription, Topic, decode, encode};
use proofyard_supervision::blocking;

use crate::node::Node;
use crate::orders::Orders;
use crate::turns::Turns;

/// The index of their names.
const NODES: &str = "nodes";
/// The same, for the last records of nodes that were lost.
const LOST: &str = "lost";
const LOST_KEPT_FOR: Micros = 86_400_000_000;
const NODES_CHANGED: Topic = Topic(0);
const ORDERS_GIVEN: Topic = Topic(1);

fn node_key(name: &str) -> String {
    format!("node:{name}")
}

fn lost_key(name: &str) -> String {
    format!("lost:{name}")
}

fn orders_key(name: &str) -> String {
    format!("orders:{name}")
}

fn turns_key(name: &str) -> String {
    format!("turns:{name}")
}

/// The nodes of one cluster. Each call blocks until the store has answered.
#[derive(Clone)]
pub struct Roster {
    store: Arc<dyn Store>,
}

impl Roster {
    /// The nodes that serve this queue.
    pub fn of(queue: &Queue) -> Self {
        Self {
            store: queue.store().clone(),
        }
    }

    /// For one who only looks, and must write nothing.
    pub fn in_store(store: impl Store + 'static) -> Self {
        Self {
            store: Arc::new(store),
        }
    }

    /// Wakes when a node comes, goes or changes what it offers.
    pub fn watch_nodes(&self) -> Subscription {
        self.store.wakeups().subscribe(NODES_CHANGED)
    }

    /// The live nodes: now, and whenever they may have changed.
    pub fn live_nodes(self) -> impl Stream<Item = Vec<Node>> {
        let changes = self.watch_nodes().repeating(());
        stream::iter([()]).chain(changes).filter_map(move |()| {
            let roster = self.clone();
            // While the store is away, the last ones stand.
            async move { blocking(move || roster.nodes()).await.ok() }
        })
    }

    pub(crate) fn watch_orders(&self) -> Subscription {
        self.store.wakeups().subscribe(ORDERS_GIVEN)
    }

    /// Those that are alive, by name.
    pub fn nodes(&self) -> Result<Vec<Node>> {
        let now = self.store.now()?;
        let mut nodes = self.records(NODES, node_key)?;
        nodes.retain(|node| node.alive_until > now);
        Ok(nodes)
    }

    /// The live node of that name.
    pub fn node(&self, name: &str) -> Result<Option<Node>> {
        // From the list, so that a user's text never becomes a key.
        Ok(self.nodes()?.into_iter().find(|node| node.name == name))
    }

    /// Those that stopped in the last day without being told to, and have not come back.
    pub fn lost(&self) -> Result<Vec<Node>> {
        let now = self.store.now()?;
        let mut nodes = self.records(NODES, node_key)?;
        nodes.retain(|node| node.alive_until <= now);
        nodes.extend(self.records(LOST, lost_key)?);
        nodes.sort_by(|one, other| one.name.cmp(&other.name));
        nodes.dedup_by(|one, other| one.name == other.name);
        Ok(nodes)
    }

    /// The lost node of that name.
    pub fn lost_node(&self, name: &str) -> Result<Option<Node>> {
        Ok(self.lost()?.into_iter().find(|node| node.name == name))
    }

    fn records(&self, index: &str, key: fn(&str) -> String) -> Result<Vec<Node>> {
        let names = self.store.members_of(index, "", usize::MAX)?;
        let keys: Vec<_> = names.iter().map(|name| key(name)).collect();
        Ok(self.store.records(&keys)?.into_iter().flatten().collect())
    }

    /// One report for each node.
    pub fn turns(&self, nodes: &[Node]) -> Result<Vec<Turns>> {
        let keys: Vec<_> = nodes.iter().map(|node| turns_key(&node.name)).collect();
        let reports = self.store.records(&keys)?;
        Ok(reports.into_iter().map(Option::unwrap_or_default).collect())
    }

    pub(crate) fn put(&self, node: &Node, turns: Option<Turns>, is_news: bool) -> Result<()> {
        let mut batch = Batch {
            write: vec![
                (node_key(&node.name), Some(encode(node))),
                (turns_key(&node.name), turns.as_ref().map(encode)),
                (lost_key(&node.name), None),
            ],
            unlist: vec![(LOST.into(), node.name.clone())],
            list: vec![(NODES.into(), node.name.clone())],
            ..Batch::default()
        };
        if is_news {
            batch.wake.push(NODES_CHANGED);
        }
        self.store.commit(batch)
    }

    /// Drops all that is known of a node, live or lost, but for a drain.
    pub fn remove(&self, name: &str) -> Result<()> {
        let mut batch = self.removal(name)?;
        batch.write.push((lost_key(name), None));
        batch.unlist.push((LOST.into(), name.into()));
        self.store.commit(batch)
    }

    pub(crate) fn note_lost(&self, node: &Node) -> Result<()> {
        let mut batch = self.removal(&node.name)?;
        batch.write.push((lost_key(&node.name), Some(encode(node))));
        batch.list.push((LOST.into(), node.name.clone()));
        self.store.commit(batch)
    }

    fn removal(&self, name: &str) -> Result<Batch> {
        let mut write = vec![(node_key(name), None), (turns_key(name), None)];
        if !self.orders(name)?.is_some_and(|orders| orders.drain) {
            write.push((orders_key(name), None));
        }
        Ok(Batch {
            write,
            unlist: vec![(NODES.into(), name.into())],
            wake: vec![NODES_CHANGED],
            ..Batch::default()
        })
    }

    /// Takes the nodes whose records run out by `by` for lost, and forgets those lost a day ago.
    pub fn note_lapsed(&self, by: Micros) -> Result<()> {
        for node in self.records(NODES, node_key)? {
            if node.alive_until <= by {
                self.note_lost(&node)?;
            }
        }
        let now = self.store.now()?;
        for node in self.records(LOST, lost_key)? {
            if node.last_seen() + LOST_KEPT_FOR < now {
                self.remove(&node.name)?;
            }
        }
        Ok(())
    }

    pub(crate) fn orders(&self, name: &str) -> Result<Option<Orders>> {
        self.store.record(&orders_key(name))
    }

    /// Of the orders to a node's earlier process, only a drain still stands.
    pub(crate) fn restart_orders(&self, name: &str) -> Result<Orders> {
        let (orders, _) = self.amend_orders(name, |orders, _| orders.circuits.clear())?;
        Ok(orders)
    }

    /// Amends a live or lost node's orders.
    /// Returns the time at which it did, or `None` if there is no such node.
    pub fn order(&self, name: &str, amend: impl Fn(&mut Orders, Micros)) -> Result<Option<Micros>> {
        if self.node(name)?.is_none() && self.lost_node(name)?.is_none() {
            return Ok(None);
        }
        let (_, given_at) = self.amend_orders(name, amend)?;
        Ok(Some(given_at))
    }

    fn amend_orders(
        &self,
        name: &str,
        amend: impl Fn(&mut Orders, Micros),
    ) -> Result<(Orders, Micros)> {
        let keys = [orders_key(name)];
        let mut amended = (Orders::default(), 0);
        self.store.transact(&keys, &mut |found, now| {
            let mut orders = decode(&keys[0], &found[0])?.unwrap_or_default();
            amend(&mut orders, now);
            let batch = Batch {
                write: vec![(keys[0].clone(), Some(encode(&orders)))],
                wake: vec![ORDERS_GIVEN],
                ..Batch::default()
            };
            amended = (orders, now);
            Ok(Some(batch))
        })?;
        Ok(amended)
    }
}
