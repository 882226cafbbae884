//! Separate processes on a real Redis.

use std::collections::HashSet;

use serde_json::{Value, json};
use tempfile::tempdir;

use crate::support::cluster::{Cluster, role};
use crate::support::proxy::{Link, Proxy};
use crate::support::redis_server::RedisServer;
use crate::support::{
    Server, assert_done_partitions_kept, curio, each, last_errors, partitions, text, window_post,
};

/// Each try to store a job first looks under this key for one with the same content.
const SUBMISSION: &str = "proofyard:content:";

fn distinct(jobs: &[Value], field: &str) -> usize {
    let partitions = jobs.iter().flat_map(partitions);
    let values: HashSet<_> = partitions.map(|partition| &partition[field]).collect();
    values.len()
}

#[test]
fn two_synth_nodes_feed_a_gpu_node() {
    let cluster = Cluster::start();
    let api = &cluster.api;
    let long = window_post(1, 9);
    let short = window_post(2, 4);
    let long_path = api.submit(&long);
    let short_path = api.submit(&short);
    api.wait_until_waiting_for(&long_path, "start `proofyard gpu-node`");
    let gpu = cluster.gpu_node();
    api.wait_until_waiting_for(&long_path, "start `proofyard synth-node`");

    // The first one's outbox fills long before the GPU node has got through it, so the second gets
    // the next partitions.
    let _synth = [cluster.synth_node(), cluster.synth_node()];
    let jobs = [
        api.assert_proved(&long_path, &long),
        api.assert_proved(&short_path, &short),
    ];
    assert_eq!(distinct(&jobs, "synth_node"), 2);
    assert_eq!(distinct(&jobs, "attempts"), 1);
    assert_eq!(each(&jobs[1], "node"), json!([gpu.name(), gpu.name()]));
    assert_eq!(api.nodes().len(), 3);
}

#[test]
fn a_job_outlives_a_crash_of_every_process_at_once() {
    let mut cluster = Cluster::start();
    let nodes = [cluster.synth_node(), cluster.gpu_node()];
    let request = window_post(3, 10);
    let path = cluster.api.submit(&request);
    let before = cluster.api.wait_until_midway(&path);
    drop(nodes);
    cluster.api.kill();
    cluster.redis.crash();

    cluster.api = cluster.coordinator();
    let _nodes = [cluster.synth_node(), cluster.gpu_node()];
    let after = cluster.api.assert_proved(&path, &request);
    assert_done_partitions_kept(&before, &after);
    assert!(last_errors(&after).contains(&"node_lost"), "{after:#}");
}

#[test]
fn a_proof_waits_for_a_coordinator_that_has_its_key() {
    let mut cluster = Cluster::start();
    let request = window_post(6, 1);
    let path = cluster.api.submit(&request);
    let empty = tempdir().unwrap();
    cluster.api = cluster.node("coordinator", &["--params", text(empty.path())]);
    let _nodes = [cluster.synth_node(), cluster.gpu_node()];
    cluster.api.wait_until_waiting_for(&path, ".vk file");
    let overview = cluster.api.get("/v1/overview").json();
    assert_eq!(overview["bottleneck"]["stage"], "verification");

    let job = cluster.coordinator().assert_proved(&path, &request);
    assert_eq!(each(&job, "attempts"), json!([1]));
}

#[test]
fn a_grpc_call_waits_out_a_full_queue_and_an_absent_redis() {
    let redis = RedisServer::start(&[]);
    let proxy = Proxy::to(redis.port);
    let mut coordinator = role("coordinator", &format!("redis://{}", proxy.address));
    let api = Server::start(coordinator.args(["--max-jobs", "1"]));
    let mut cluster = Cluster { api, redis };

    // A WindowPoSt has twice the room.
    cluster.api.submit(&window_post(7, 1));
    cluster.api.submit(&window_post(8, 1));
    let request = window_post(9, 1);
    let reply = cluster.api.post("/v1/jobs", &request);
    reply.assert_problem(429, "queue_full", "2 unfinished jobs");

    proxy.set(Link::Watch(SUBMISSION));
    let address = cluster.api.grpc.clone();
    let call = std::thread::spawn(move || curio::prove(&address, &request));
    proxy.wait_for_sightings("the call to try a full queue again", 2);
    // The store may itself try twice before it reports a failure.
    proxy.set(Link::CutOn(SUBMISSION));
    proxy.wait_for_sightings("the call to try a failing store again", 3);

    cluster.redis.kill();
    let reply = cluster.api.get("/readyz");
    reply.assert_problem(503, "store_unavailable", "Redis");
    assert!(!call.is_finished());

    proxy.set(Link::Open);
    cluster.redis.restart();
    let _nodes = [cluster.synth_node(), cluster.gpu_node()];
    call.join().unwrap();
}
