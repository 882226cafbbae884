//! Which stage holds the queue up, and what to add.

use proofyard_api::{Bottleneck, BottleneckStage};
use proofyard_membership::Node;
use proofyard_queue::{Counters, Lane, Queue, Result, Step};
use proofyard_types::{Class, PartitionState, Role};

use super::waiting::verification_is_overdue;

/// Above this share of busy time, a faster network would gain little.
const WELL_FED: f64 = 0.8;

/// `None` if nothing waits.
pub fn bottleneck(
    queue: &Queue,
    counters: &Counters,
    nodes: &[Node],
) -> Result<Option<Bottleneck>> {
    for class in Class::ALL {
        let first = queue.waiting(Lane::new(Step::Verification, class)).next();
        if let Some(first) = first.transpose()?
            && verification_is_overdue(&first, queue.now()?)
        {
            let advice = "See the coordinators' logs for a missing key, or add one: proofs wait to be verified.";
            return Ok(advise(BottleneckStage::Verification, advice));
        }
    }
    Ok(among_nodes(|state| counters.partitions(state), nodes))
}

fn advise(stage: BottleneckStage, advice: &str) -> Option<Bottleneck> {
    Some(Bottleneck {
        stage,
        advice: advice.into(),
    })
}

fn broken_path(node: &Node, nodes: &[Node]) -> Option<String> {
    let problem = node.path_problem(nodes)?;
    Some(format!("Mend the path of {}: {problem}.", node.name))
}

/// Among the nodes' stages, given how many partitions are in each state.
fn among_nodes(depth: impl Fn(PartitionState) -> u64, nodes: &[Node]) -> Option<Bottleneck> {
    use BottleneckStage::{Matching, Proving, Synthesis, Transfer};

    let working: Vec<_> = nodes.iter().filter(|node| !node.draining).collect();
    let has_role = |role| working.iter().any(|node| node.role == role);
    let all_devices = working.iter().flat_map(|node| &node.status.devices);
    let devices: Vec<_> = all_devices
        .filter(|device| device.set_aside.is_none())
        .collect();
    let workers: u64 = devices.iter().map(|device| device.workers as u64).sum();
    let total_busy: f64 = devices.iter().map(|device| device.busy_share).sum();
    let busy = total_busy / devices.len().max(1) as f64;

    let ready = depth(PartitionState::Ready);
    let fetching = depth(PartitionState::Fetching);
    let proving = depth(PartitionState::Proving);
    if depth(PartitionState::Queued) + ready == 0 {
        None
    } else if workers == 0 && has_role(Role::Gpu) {
        advise(Proving, "Mend or add a GPU: each one is set aside.")
    } else if workers == 0 {
        advise(Proving, "Start or resume a GPU node: none takes work.")
    } else if !has_role(Role::Synth) {
        advise(Synthesis, "Start or resume a synth node: none takes work.")
    } else if let Some(advice) = working.iter().find_map(|node| broken_path(node, nodes)) {
        advise(Transfer, &advice)
    } else if fetching > proving && busy < WELL_FED && ready > 0 {
        advise(
            Transfer,
            "Use a faster network: GPU workers wait for assignments to arrive.",
        )
    } else if ready > 0 || fetching + proving >= workers {
        advise(Proving, "Add GPUs: partitions wait for a free worker.")
    } else if depth(PartitionState::Synthesizing) > 0 {
        advise(
            Synthesis,
            "Add synth nodes: GPU workers are idle while partitions wait for synthesis.",
        )
    } else if working
        .iter()
        .any(|node| node.role == Role::Synth && node.held > 0)
    {
        // Between one partition and its next.
        None
    } else {
        advise(
            Matching,
            "No node has taken the queued jobs. Each says what it waits for.",
        )
    }
}

#[cfg(test)]
mod tests {
    use BottleneckStage::{Matching, Proving, Synthesis, Transfer};
    use proofyard_membership::Status;
    use proofyard_types::DeviceInfo;

    use super::*;

    fn node(role: Role, devices: Vec<DeviceInfo>) -> Node {
        let status = Status {
            devices,
            ..Status::default()
        };
        Node::made_up(role, status)
    }

    fn synth() -> Node {
        node(Role::Synth, Vec::new())
    }

    fn gpu(busy_share: f64) -> Node {
        let device = DeviceInfo {
            workers: 2,
            busy_share,
            ..DeviceInfo::default()
        };
        node(Role::Gpu, vec![device])
    }

    fn drained(node: Node) -> Node {
        Node {
            draining: true,
            ..node
        }
    }

    /// `depths` are the partitions that are queued, synthesizing, ready, fetching and proving.
    fn find(depths: [u64; 5], nodes: &[Node]) -> Option<Bottleneck> {
        among_nodes(|state| depths[state as usize], nodes)
    }

    #[track_caller]
    fn check(depths: [u64; 5], nodes: &[Node], stage: BottleneckStage, advice: &str) {
        let found = find(depths, nodes).unwrap();
        assert_eq!(found.stage, stage);
        assert!(found.advice.starts_with(advice), "{found:?}");
    }

    #[test]
    fn the_advice_names_what_is_short() {
        let both = [synth(), gpu(0.3)];
        assert!(find([0, 2, 0, 0, 2], &both).is_none());
        check([50, 2, 0, 0, 1], &both, Synthesis, "Add synth nodes");
        check([50, 1, 3, 0, 2], &both, Proving, "Add GPUs");
        check([50, 2, 0, 0, 2], &both, Proving, "Add GPUs");
        check([50, 0, 2, 2, 0], &both, Transfer, "Use a faster network");
        check([50, 0, 2, 2, 0], &[synth(), gpu(0.95)], Proving, "Add GPUs");
    }

    #[test]
    fn the_advice_names_what_is_missing() {
        let queued = [5, 0, 0, 0, 0];
        let mut faulty = gpu(0.3);
        faulty.status.devices[0].set_aside = Some("wrong".into());
        check(queued, &[synth(), gpu(0.3)], Matching, "No node has taken");
        check(queued, &[synth(), faulty], Proving, "Mend or add");
        check(
            queued,
            &[drained(synth()), gpu(0.3)],
            Synthesis,
            "Start or resume",
        );
        check(
            queued,
            &[synth(), drained(gpu(0.3))],
            Proving,
            "Start or resume",
        );
    }
}
