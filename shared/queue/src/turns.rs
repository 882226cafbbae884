//! Who has held a GPU node's mutexes lately. It is stored apart from the node's record, which far more callers read.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::records::decode;
use crate::{Micros, Node, Queue, Result};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Holder {
    pub device: u32,
    /// Its place among the device's workers, or among their express standbys.
    pub worker: usize,
    pub express: bool,
    pub job: Uuid,
    pub partition: usize,
}

/// Moments count back from the report, so that the nodes' clocks need not agree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub holder: Holder,
    pub asked_ago: Micros,
    pub acquired_ago: Micros,
    /// `None` while it lasts.
    pub released_ago: Option<Micros>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Turns {
    pub reported_at: Micros,
    pub turns: Vec<Turn>,
}

pub(crate) fn turns_key(node: &str) -> String {
    format!("turns:{node}")
}

impl Queue {
    /// One entry for each node.
    pub fn turns(&self, nodes: &[Node]) -> Result<Vec<Turns>> {
        let keys: Vec<_> = nodes.iter().map(|node| turns_key(&node.name)).collect();
        keys.iter()
            .zip(self.store.get(&keys)?)
            .map(|(key, bytes)| Ok(decode(key, &bytes)?.unwrap_or_default()))
            .collect()
    }
}
