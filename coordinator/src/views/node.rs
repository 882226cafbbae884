//! Nodes and circuits as the API shows them.

use std::collections::BTreeSet;

use proofyard_api::{CircuitView, NodeView};
use proofyard_membership::Node;
use proofyard_types::CircuitSpec;

/// `nodes` are all the live ones.
pub fn node(node: Node, nodes: &[Node]) -> NodeView {
    let state = match (node.draining, node.held) {
        (false, _) => "working",
        (true, 0) => "drained",
        (true, _) => "draining",
    };
    NodeView {
        problems: node.problems(nodes),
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

/// Those that have one of this coordinator's `keys`, or parameters on some node.
pub fn circuits(keys: &[CircuitSpec], nodes: &[Node]) -> Vec<CircuitView> {
    let offers = nodes.iter().flat_map(|node| &node.status.offers);
    let names: BTreeSet<_> = keys
        .iter()
        .chain(offers)
        .map(|spec| &spec.circuit)
        .collect();
    names
        .into_iter()
        .map(|name| circuit(name, keys, nodes))
        .collect()
}

fn circuit(name: &str, keys: &[CircuitSpec], nodes: &[Node]) -> CircuitView {
    let key = keys.iter().find(|key| key.circuit == name);
    let fits = |offer: &CircuitSpec| key.map_or(offer.circuit == name, |key| key.matches(offer));
    let mut view = CircuitView {
        name: name.into(),
        accepted: key.is_some(),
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
