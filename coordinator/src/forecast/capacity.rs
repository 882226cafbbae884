//! Which cards take each circuit, and what one of its partitions costs.

use proofyard_membership::Node;
use proofyard_queue::{Outstanding, Pace};
use proofyard_types::{CircuitSpec, Role, Timing, Timings};

/// All that a partition goes through when it waits for nothing.
const PASSAGE: [Timing; 6] = [
    Timing::Synthesis,
    Timing::Transfer,
    Timing::Stage,
    Timing::LockHold,
    Timing::Finish,
    Timing::Verify,
];

/// The cluster's cards that take work, numbered from 0, and the circuits that it can prove.
pub struct Capacity {
    pub cards: usize,
    routes: Vec<Route>,
}

/// How one circuit is proved.
pub struct Route {
    circuit: CircuitSpec,
    /// There is at least one.
    pub cards: Vec<usize>,
    /// `None` until a job of it has been done.
    pub cost: Option<Cost>,
}

/// Of one partition, in milliseconds.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    /// For how long it keeps a card from the next.
    pub card: f64,
    /// The same for all the synth nodes together.
    pub synthesis: f64,
    pub passage: f64,
}

fn synth_nodes<'a>(circuit: &CircuitSpec, nodes: &'a [Node]) -> impl Iterator<Item = &'a Node> {
    let is_fit = |node: &&Node| {
        node.role == Role::Synth && !node.draining && node.status.has_room_for(circuit)
    };
    nodes.iter().filter(is_fit)
}

fn is_fed(gpu: &Node, circuit: &CircuitSpec, nodes: &[Node]) -> bool {
    gpu.cards_for(circuit) > 0 && synth_nodes(circuit, nodes).any(|synth| synth.reaches(gpu))
}

/// Whether a card takes the circuit, and a synth node that can make its assignments reaches it.
pub fn can_prove(circuit: &CircuitSpec, nodes: &[Node]) -> bool {
    nodes.iter().any(|gpu| is_fed(gpu, circuit, nodes))
}

impl Capacity {
    pub fn of(nodes: &[Node], pace: &Pace) -> Self {
        // Each card, as its node and its number of workers.
        let mut cards = Vec::new();
        for node in nodes {
            let devices = node.status.devices.iter();
            let working = devices.filter(|device| device.set_aside.is_none());
            cards.extend(working.map(|device| (node, device.workers)));
        }
        let mut routes: Vec<Route> = Vec::new();
        for circuit in nodes.iter().flat_map(|node| &node.status.offers) {
            if routes.iter().any(|route| route.circuit.matches(circuit)) {
                continue;
            }
            let mut own = Vec::from_iter(0..cards.len());
            own.retain(|&card| is_fed(cards[card].0, circuit, nodes));
            let Some(gpu_workers) = own.iter().map(|&card| cards[card].1).min() else {
                continue;
            };
            let workers = |node: &Node| {
                if circuit.express {
                    1
                } else {
                    node.status.synth_workers
                }
            };
            let synth_workers = synth_nodes(circuit, nodes).map(workers).sum();
            let usual = pace.usual(&circuit.circuit);
            routes.push(Route {
                circuit: circuit.clone(),
                cards: own,
                cost: usual.map(|usual| Cost::of(usual, gpu_workers, synth_workers)),
            });
        }
        Self {
            cards: cards.len(),
            routes,
        }
    }

    /// `None` if nothing can prove it.
    pub fn route(&self, job: &Outstanding) -> Option<&Route> {
        let is_own =
            |route: &&Route| route.circuit.circuit == job.circuit && route.circuit.key == job.key;
        self.routes.iter().find(is_own)
    }
}

impl Cost {
    fn of(usual: &Timings, gpu_workers: usize, synth_workers: usize) -> Self {
        let millis = |timing| usual.get(timing).unwrap_or_default();
        let with_worker = millis(Timing::Transfer) + millis(Timing::Proving);
        // On a slow network it is the card's workers that run out, and not its time.
        let worker = with_worker - millis(Timing::Load) - millis(Timing::LockWait);
        Self {
            card: millis(Timing::LockHold).max(worker / gpu_workers.max(1) as f64),
            synthesis: millis(Timing::Synthesis) / synth_workers.max(1) as f64,
            passage: PASSAGE.map(millis).iter().sum(),
        }
    }
}
