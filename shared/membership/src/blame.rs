//! Which nodes are at fault, going by all their records, and which should get work that has failed.

use proofyard_queue::Failures;
use proofyard_types::Role;

use crate::node::Node;

/// Of the nodes that could do a partition's next attempt, those least likely to have caused its
/// failures. So one sick node cannot use up the attempts while there is a sound one.
pub fn least_suspected<'a>(nodes: &[&'a Node], failures: &Failures) -> Vec<&'a Node> {
    let suspicion = |node: &Node| {
        let failed_here = failures.nodes.iter().filter(|name| **name == node.name);
        let may_be_restarted = !failures.is_empty() && node.joined_at > failures.since;
        (failed_here.count(), may_be_restarted)
    };
    let least = nodes.iter().map(|node| suspicion(node)).min();
    let mut chosen = nodes.to_vec();
    chosen.retain(|node| Some(suspicion(node)) == least);
    chosen
}

impl Node {
    /// Whether this synth node can send to that GPU node, as far as it knows.
    pub fn reaches(&self, gpu: &Node) -> bool {
        !self.status.unreachable.contains_key(&gpu.name)
    }

    /// What keeps it from some of its work, apart from its devices. `nodes` are all the live ones.
    pub fn problems(&self, nodes: &[Node]) -> Vec<String> {
        let mut problems = Vec::from_iter(self.path_problem(nodes));
        if self.is_outdated() {
            problems.push(
                "its release takes no PoSt, and no job with a deadline or a tenant; upgrade it"
                    .into(),
            );
        }
        for (circuit, fault) in &self.status.unusable {
            problems.push(format!("it cannot prove {circuit}: {}", fault.detail));
        }
        problems
    }

    /// A broken path is held against the end that has no sound one, or else against the sender.
    pub fn path_problem(&self, nodes: &[Node]) -> Option<String> {
        let of_role = |role| nodes.iter().filter(move |node| node.role == role);
        let is_reached = |gpu: &Node| of_role(Role::Synth).any(|synth| synth.reaches(gpu));
        match self.role {
            Role::Gpu if is_reached(self) => None,
            Role::Gpu => {
                let cause = &of_role(Role::Synth).next()?.status.unreachable[&self.name];
                Some(format!(
                    "no synth node can send to it {cause}; check its --advertise and the firewall"
                ))
            }
            Role::Synth => {
                let reaches_none = !of_role(Role::Gpu).any(|gpu| self.reaches(gpu));
                let gpu = of_role(Role::Gpu)
                    .find(|gpu| !self.reaches(gpu) && (reaches_none || is_reached(gpu)))?;
                let cause = &self.status.unreachable[&gpu.name];
                Some(format!(
                    "it cannot send to {} {cause}; check the firewall and the route between them",
                    gpu.name
                ))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::node::Status;

    fn node(name: &str, role: Role, joined_at: u64, unreachable: &[&str]) -> Node {
        let causes = unreachable
            .iter()
            .map(|name| (name.to_string(), "at there".to_string()));
        let status = Status {
            unreachable: causes.collect(),
            ..Status::default()
        };
        Node {
            name: name.into(),
            joined_at,
            ..Node::made_up(role, status)
        }
    }

    #[test]
    fn failed_work_goes_to_a_node_that_cannot_be_the_one_where_it_failed() {
        let failed = node("failed", Role::Gpu, 1, &[]);
        let older = node("older", Role::Gpu, 2, &[]);
        let newer = node("newer", Role::Gpu, 9, &[]);
        let failures = Failures {
            count: 1,
            nodes: vec!["failed".into()],
            since: 5,
        };
        let chosen = |nodes: &[&Node], failures| -> Vec<String> {
            let chosen = least_suspected(nodes, failures);
            chosen.iter().map(|node| node.name.clone()).collect()
        };
        assert_eq!(chosen(&[&failed, &older, &newer], &failures), ["older"]);
        assert_eq!(chosen(&[&failed, &newer], &failures), ["newer"]);
        assert_eq!(chosen(&[&failed], &failures), ["failed"]);
        let none = Failures::default();
        assert_eq!(chosen(&[&older, &newer], &none), ["older", "newer"]);
    }

    #[test]
    fn a_broken_path_is_held_against_the_end_that_has_no_sound_one() {
        let blamed = |first: &[&str], second: &[&str]| -> Vec<String> {
            let nodes = [
                node("s1", Role::Synth, 0, first),
                node("s2", Role::Synth, 0, second),
                node("g1", Role::Gpu, 0, &[]),
                node("g2", Role::Gpu, 0, &[]),
            ];
            let blamed = nodes
                .iter()
                .filter(|node| !node.problems(&nodes).is_empty());
            blamed.map(|node| node.name.clone()).collect()
        };
        assert!(blamed(&[], &[]).is_empty());
        assert_eq!(blamed(&["g1"], &["g1"]), ["g1"]);
        assert_eq!(blamed(&["g1", "g2"], &[]), ["s1"]);
        assert_eq!(blamed(&[], &["g2"]), ["s2"]);
    }
}
