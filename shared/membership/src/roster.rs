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
const NODES_CHANGED: Topic = Topic(0);
const ORDERS_GIVEN: Topic = Topic(1);

fn node_key(name: &str) -> String {
    format!("node:{name}")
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
        let mut nodes = self.all_records()?;
        nodes.retain(|node| node.alive_until > now);
        Ok(nodes)
    }

    /// The live node of that name.
    pub fn node(&self, name: &str) -> Result<Option<Node>> {
        // From the list, so that a user's text never becomes a key.
        Ok(self.nodes()?.into_iter().find(|node| node.name == name))
    }

    fn all_records(&self) -> Result<Vec<Node>> {
        let names = self.store.members_of(NODES, "", usize::MAX)?;
        let keys: Vec<_> = names.iter().map(|name| node_key(name)).collect();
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
            ],
            list: vec![(NODES.into(), node.name.clone())],
            ..Batch::default()
        };
        if is_news {
            batch.wake.push(NODES_CHANGED);
        }
        self.store.commit(batch)
    }

    pub(crate) fn remove(&self, name: &str) -> Result<()> {
        self.store.commit(Batch {
            write: vec![
                (node_key(name), None),
                (orders_key(name), None),
                (turns_key(name), None),
            ],
            unlist: vec![(NODES.into(), name.into())],
            wake: vec![NODES_CHANGED],
            ..Batch::default()
        })
    }

    /// Drops the nodes whose records run out by `by`.
    pub fn remove_lapsed(&self, by: Micros) -> Result<()> {
        for node in self.all_records()? {
            if node.alive_until <= by {
                self.remove(&node.name)?;
            }
        }
        Ok(())
    }

    pub(crate) fn orders(&self, name: &str) -> Result<Option<Orders>> {
        self.store.record(&orders_key(name))
    }

    /// Amends a node's orders.
    /// Returns the time at which it did, or `None` if there is no such node.
    pub fn order(&self, name: &str, amend: impl Fn(&mut Orders, Micros)) -> Result<Option<Micros>> {
        if self.node(name)?.is_none() {
            return Ok(None);
        }
        let node_key = node_key(name);
        let orders_key = orders_key(name);
        let mut given_at = None;
        self.store.transact(
            &[node_key.clone(), orders_key.clone()],
            &mut |found, now| {
                given_at = None;
                let Some(node) = decode::<Node>(&node_key, &found[0])? else {
                    return Ok(None);
                };
                let mut orders = decode(&orders_key, &found[1])?.unwrap_or(Orders {
                    drain: node.draining,
                    ..Orders::default()
                });
                amend(&mut orders, now);
                given_at = Some(now);
                Ok(Some(Batch {
                    write: vec![(orders_key.clone(), Some(encode(&orders)))],
                    wake: vec![ORDERS_GIVEN],
                    ..Batch::default()
                }))
            },
        )?;
        Ok(given_at)
    }
}
