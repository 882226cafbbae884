//! Nodes and circuits as the API shows them.

use std::collections::{BTreeMap, BTreeSet};

use proofyard_api::{CircuitView, NodeView};
use proofyard_membership::Node;
use proofyard_queue::Result;
use proofyard_types::CircuitSpec;

use super::scene::Scene;
use crate::caller::{Caller, Right};
use crate::forecast::can_prove;

/// `nodes` are all the live ones.
pub fn node(node: Node, nodes: &[Node]) -> NodeView {
    let state = match (node.draining, node.held) {
        (false, _) => "working",
        (true, 0) => "drained",
        (true, _) => "draining",
    };
    NodeView {
        problems: node.problems(nodes),
        last_seen_ms: node.last_seen() / 1000,
        advice: node.status.advice.clone(),
        name: node.name,
        role: node.role,
        version: node.version,
        process: node.process,
        state: state.into(),
        partitions: node.held,
        memory: node.memory,
        peak_memory: node.peak_memory,
        host_memory: node.status.host_memory,
        circuits: node
            .status
            .offers
            .into_iter()
            .map(|offer| offer.circuit)
            .collect(),
        devices: node.status.devices,
    }
}

/// As it was at its last heartbeat, but that it holds nothing.
pub fn lost_node(last: Node) -> NodeView {
    NodeView {
        state: "gone".into(),
        partitions: 0,
        problems: Vec::new(),
        advice: Vec::new(),
        ..node(last, &[])
    }
}

/// Those that have one of this coordinator's `keys`, or parameters on some node.
pub fn circuits(scene: &Scene, caller: &Caller, keys: &[CircuitSpec]) -> Result<Vec<CircuitView>> {
    let offers = scene.nodes.iter().flat_map(|node| &node.status.offers);
    let names: BTreeSet<_> = keys
        .iter()
        .chain(offers)
        .map(|spec| &spec.circuit)
        .collect();
    let pace = scene.queue.pace()?;
    let mut views = Vec::new();
    for name in names {
        let mut view = circuit(name, keys, &scene.nodes);
        if let Some(usual) = pace.usual(name) {
            view.usual = usual.by_key().clone();
        }
        if !caller.has(Right::Watch) {
            view.nodes.clear();
            view.loaded_on.clear();
        }
        views.push(view);
    }
    Ok(views)
}

fn circuit(name: &str, keys: &[CircuitSpec], nodes: &[Node]) -> CircuitView {
    let key = keys.iter().find(|key| key.circuit == name);
    let fits = |offer: &CircuitSpec| key.map_or(offer.circuit == name, |key| key.matches(offer));
    let mut view = CircuitView {
        name: name.into(),
        accepted: key.is_some(),
        provable: key.is_some_and(|key| can_prove(key, nodes)),
        usual: BTreeMap::new(),
        nodes: Vec::new(),
        loaded_on: Vec::new(),
    };
    for node in nodes
        .iter()
        .filter(|node| node.status.offers.iter().any(fits))
    {
        view.nodes.push(node.name.clone());
        let mut loaded = node.status.devices.iter().flat_map(|device| &device.loaded);
        if loaded.any(|copy| copy.circuit == name) {
            view.loaded_on.push(node.name.clone());
        }
    }
    view
}
