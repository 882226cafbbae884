//! Names the cluster's nodes that cannot do their work, and tries this host's way to its GPU nodes.

use proofyard_membership::{Node, Roster};
use proofyard_store::RedisStore;
use proofyard_types::Role;
use proofyard_wire::Exchange;

use super::finding::{Check, Finding};
use crate::flags::RedisFlags;

/// `sends` is for a host that will send assignments. A Redis that fails has a finding of its own.
pub fn examine(flags: &RedisFlags, sends: bool) -> Vec<Finding> {
    let nodes = live_nodes(flags).unwrap_or_default();
    let mut findings = Vec::new();
    for node in &nodes {
        for problem in node.problems(&nodes) {
            let remedy = "mend that, and it takes work again by itself";
            findings.push(Check::Nodes.problem(format!("{}: {problem}", node.name), remedy));
        }
        if sends {
            findings.extend(try_path(node));
        }
    }
    findings
}

fn live_nodes(flags: &RedisFlags) -> anyhow::Result<Vec<Node>> {
    let store = RedisStore::connect(flags.url()?, flags.password())?;
    Ok(Roster::in_store(store).nodes()?)
}

fn try_path(node: &Node) -> Option<Finding> {
    let address = &node.status.address;
    if node.role != Role::Gpu || address.is_empty() {
        return None;
    }
    let cause = Exchange::probe(address).err()?;
    Some(Check::Nodes.problem(
        format!(
            "this host cannot send to {} at {address:?} ({cause})",
            node.name
        ),
        "check that node's --advertise, and the firewall",
    ))
}
