//! Which partitions a synth node should take, and which GPU nodes may then have them.

use std::sync::Arc;

use proofyard_membership::{Node, least_suspected};
use proofyard_queue::{Partition, Spec};
use proofyard_types::{CircuitSpec, PerClass, Role};

use crate::paths::Paths;

/// A GPU node that takes a circuit's assignments from this node.
#[derive(Clone, PartialEq)]
pub struct Outlet {
    pub node: String,
    pub circuit: CircuitSpec,
}

/// What a synth node knows of the others.
#[derive(Default)]
pub struct Routes {
    /// The live ones, with this one.
    pub nodes: Arc<[Node]>,
    /// One for each class, so that large transfers which fail do not stop the small ones.
    pub paths: PerClass<Paths>,
}

impl Routes {
    pub fn outlets(&self) -> Vec<Outlet> {
        let mut outlets = Vec::new();
        for node in self.nodes.iter().filter(|node| !node.draining) {
            let offers = node.status.offers.iter();
            let reached = offers.filter(|circuit| self.is_open(node, circuit));
            outlets.extend(reached.map(|circuit| Outlet {
                node: node.name.clone(),
                circuit: circuit.clone(),
            }));
        }
        outlets
    }

    fn is_open(&self, gpu: &Node, circuit: &CircuitSpec) -> bool {
        self.paths[circuit.class()].is_open(&gpu.name)
    }

    /// For [`Partition::takers`].
    pub fn takers(&self, circuit: &CircuitSpec, partition: &Partition) -> Vec<String> {
        let provers = provers_of(&self.nodes, circuit);
        let mut reached = provers.clone();
        reached.retain(|gpu| self.is_open(gpu, circuit));
        let takers = least_suspected(&reached, &partition.failures);
        if takers.len() == provers.len() {
            return Vec::new();
        }
        takers.iter().map(|gpu| gpu.name.clone()).collect()
    }
}

fn provers_of<'a>(nodes: &'a [Node], circuit: &CircuitSpec) -> Vec<&'a Node> {
    nodes.iter().filter(|node| node.proves(circuit)).collect()
}

/// False if the partition may have failed because of the synth node of that name, and another
/// could take it.
pub fn suits(name: &str, nodes: &[Node], job: &Spec, partition: &Partition) -> bool {
    if partition.failures.is_empty() {
        return true;
    }
    let provers = provers_of(nodes, &job.circuit);
    let is_able = |node: &&Node| {
        node.role == Role::Synth
            && !node.draining
            && node.status.has_room_for(&job.circuit)
            && node.status.can_run(job)
            && provers.iter().any(|gpu| node.reaches(gpu))
    };
    let able: Vec<_> = nodes.iter().filter(is_able).collect();
    let chosen = least_suspected(&able, &partition.failures);
    chosen.is_empty() || chosen.iter().any(|node| node.name == name)
}
