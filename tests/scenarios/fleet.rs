//! Nodes' names, drains and losses, across restarts.

use serde_json::Value;

use crate::support::cluster::Cluster;
use crate::support::{
    Server, fails_saying, items, params, proofyard, succeeds, text, wait_until_eq, window_post,
};

fn gone(api: &Server) -> Vec<Value> {
    let mut nodes = items(&api.get("/v1/nodes?gone=true").json()).to_vec();
    nodes.retain(|node| node["state"] == "gone");
    nodes
}

#[test]
fn a_default_name_and_a_drain_outlast_a_kill_and_a_stop() {
    let cluster = Cluster::start();
    let data = tempfile::tempdir().unwrap();
    let start = || {
        let mut command = cluster.command("synth-node");
        Server::start(
            command
                .env_remove("PROOFYARD_NAME")
                .args(["--data", text(data.path())]),
        )
    };
    let mut first = start();
    let second = start();
    let name = first.name();
    assert_ne!(second.name(), name);
    cluster.api.drain(&name);
    second.terminate();

    first.kill();
    let restarted = start();
    assert_eq!(restarted.name(), name);
    assert_eq!(cluster.api.node(&name)["state"], "drained");
    restarted.terminate();
    assert!(cluster.api.nodes().is_empty() && gone(&cluster.api).is_empty());

    let _nodes = [start(), cluster.gpu_node()];
    let request = window_post(1, 1);
    let path = cluster.api.submit(&request);
    cluster
        .api
        .wait_until_waiting_for(&path, "all are draining");
    cluster.api.post(&format!("/v1/nodes/{name}/resume"), "");
    cluster.api.assert_proved(&path, &request);
}

#[test]
fn a_lost_node_stays_in_view_until_it_returns_or_is_forgotten() {
    let cluster = Cluster::start();
    let api = &cluster.api;
    let named = |name| cluster.node("synth-node", &["--name", name]);
    let nodes = [named("rack-1"), named("rack-2")];
    let mut twin = cluster.command("synth-node");
    fails_saying(twin.args(["--name", "rack-1"]), "is that of a live node");
    fails_saying(
        cluster.command("synth-node").args(["--name", "a:b"]),
        "letters, digits",
    );

    let seen = api.node("rack-1")["last_seen_ms"].as_u64().unwrap();
    drop(nodes);
    wait_until_eq("the nodes that are gone", 2, || gone(api).len());
    assert!(api.nodes().is_empty());
    assert!(gone(api)[0]["last_seen_ms"].as_u64().unwrap() >= seen);
    assert!(
        api.metrics()
            .contains("proofyard_nodes_gone{role=\"synth\"} 2\n")
    );
    let listed = succeeds(&mut proofyard(&["nodes", "--gone", "--url", &api.url]));
    assert!(listed.contains("rack-2: last seen at 20"), "{listed}");

    // It is drained while it is away.
    assert_eq!(
        api.post("/v1/nodes/rack-1/drain", "").json()["state"],
        "gone"
    );
    let _back = named("rack-1");
    assert_eq!(api.node("rack-1")["state"], "drained");
    api.post("/v1/nodes/rack-1/forget", "")
        .assert_problem(404, "no_such_node", "no lost node");
    assert_eq!(api.post("/v1/nodes/rack-2/forget", "").status, 200);
    assert!(gone(api).is_empty());
}

#[test]
fn one_host_names_both_its_nodes_and_keeps_a_drain() {
    let data = tempfile::tempdir().unwrap();
    let start = || Server::up_in(params(), data.path(), &["--name", "box"]);
    start().drain("box");
    let up = start();
    assert_eq!(up.node("box")["state"], "drained");
    assert_eq!(up.node("box-synth")["state"], "working");
    assert!(gone(&up).is_empty());
}
