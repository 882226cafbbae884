//! Nodes' records, and the orders that they are given.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::queue::{decode, encode};
use crate::store::Batch;
use crate::{Error, Lane, Micros, Need, Queue, Result, Step, Topic};

const NODES: &str = "nodes";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Synth,
    Gpu,
}

/// A worker's record, rewritten at each heartbeat.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Node {
    pub name: String,
    pub role: Role,
    pub version: String,
    /// Nodes that share a process share this, and its memory.
    pub process: String,
    /// The process's resident memory in bytes, now and at most, where the system tells.
    pub memory: Option<u64>,
    pub peak_memory: Option<u64>,
    pub alive_until: Micros,
    /// It takes no new work.
    pub draining: bool,
    /// How many partitions it has claimed.
    pub held: usize,
    pub status: Status,
}

/// What a node's own role adds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Status {
    /// What its host or container has, in bytes.
    pub host_memory: u64,
    /// A synth node's: the largest assignment that its memory allows.
    pub max_assignment_bytes: u64,
    /// A GPU node's: what it can prove now.
    pub offers: Vec<Need>,
    pub devices: Vec<DeviceInfo>,
    /// For each circuit, how the last [`Shelving`] went.
    pub outcomes: BTreeMap<String, Outcome>,
}

/// Memory is in bytes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeviceInfo {
    pub ordinal: u32,
    pub name: String,
    pub total_memory: u64,
    pub free_memory: u64,
    pub peak_memory: u64,
    pub pinned_memory: u64,
    pub loaded: Vec<LoadedCircuit>,
    /// Why it takes no work, if it does not.
    pub set_aside: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoadedCircuit {
    pub circuit: String,
    pub bytes: u64,
    /// Some of it is in host memory.
    pub streamed: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Orders {
    pub drain: bool,
    /// The latest for each circuit.
    pub shelving: BTreeMap<String, Shelving>,
}

/// Load a circuit, or unload it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Shelving {
    pub given_at: Micros,
    pub load: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub given_at: Micros,
    pub error: Option<String>,
}

impl Node {
    pub fn proves(&self, need: &Need) -> bool {
        !self.draining && self.status.offers.iter().any(|offer| offer.matches(need))
    }
}

fn node_key(name: &str) -> String {
    format!("node:{name}")
}

fn orders_key(name: &str) -> String {
    format!("orders:{name}")
}

/// A change in the nodes may make waiting work possible.
fn node_news() -> Vec<Topic> {
    let synthesis = [false, true].map(|express| Topic::lane(Lane { step: Step::Synthesis, express }));
    [Topic::NODES].into_iter().chain(synthesis).collect()
}

impl Queue {
    pub(crate) fn all_nodes(&self) -> Result<Vec<Node>> {
        let keys: Vec<_> =
            self.store.members(&[NODES.into()], "", usize::MAX)?.concat().iter().map(|name| node_key(name)).collect();
        keys.iter().zip(self.store.get(&keys)?).filter_map(|(key, bytes)| decode(key, &bytes).transpose()).collect()
    }

    /// Those that are alive.
    pub fn nodes(&self) -> Result<Vec<Node>> {
        let now = self.now()?;
        Ok(self.all_nodes()?.into_iter().filter(|node| node.alive_until > now).collect())
    }

    pub(crate) fn put_node(&self, node: &Node, is_news: bool) -> Result<()> {
        let (write, list) = (vec![(node_key(&node.name), encode(node))], vec![(NODES.into(), node.name.clone())]);
        self.store.commit(Batch {
            write,
            list,
            wake: if is_news { node_news() } else { Vec::new() },
            ..Batch::default()
        })
    }

    pub(crate) fn remove_node(&self, name: &str) -> Result<()> {
        let (write, unlist) =
            (vec![(node_key(name), None), (orders_key(name), None)], vec![(NODES.into(), name.into())]);
        self.store.commit(Batch { write, unlist, wake: node_news(), ..Batch::default() })
    }

    pub(crate) fn orders(&self, name: &str) -> Result<Option<Orders>> {
        self.read(&orders_key(name))
    }

    /// Amends a node's orders. Returns the time at which it did.
    pub fn order(&self, name: &str, amend: impl Fn(&mut Orders, Micros)) -> Result<Micros> {
        if !self.nodes()?.iter().any(|node| node.name == name) {
            return Err(Error::NoSuchNode(name.into()));
        }
        let (keys, mut given_at) = ([orders_key(name), node_key(name)], 0);
        self.store.transact(&keys, &mut |found, now| {
            let node: Node = decode(&keys[1], &found[1])?.ok_or_else(|| Error::NoSuchNode(name.into()))?;
            let mut orders =
                decode(&keys[0], &found[0])?.unwrap_or(Orders { drain: node.draining, ..Orders::default() });
            amend(&mut orders, now);
            given_at = now;
            Ok(Some(Batch {
                write: vec![(keys[0].clone(), encode(&orders))],
                wake: vec![Topic::ORDERS],
                ..Batch::default()
            }))
        })?;
        Ok(given_at)
    }
}
