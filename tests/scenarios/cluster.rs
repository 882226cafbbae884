//! Separate processes on a real Redis.

use std::collections::HashSet;
use std::path::Path;

use serde_json::Value;

use crate::support::redis_server::RedisServer;
use crate::support::{Server, eventually, generate, params, partitions, proofyard, text, window_post};

struct Cluster {
    redis: RedisServer,
    coordinator: Server,
}

impl Cluster {
    fn start() -> Self {
        let redis = RedisServer::start(&[]);
        Self { coordinator: Server::with_api("coordinator", params(), &["--redis", &redis.url]), redis }
    }

    fn node(&self, arguments: &[&str]) -> Server {
        Server::start(proofyard(arguments).args(["--redis", &self.redis.url, "--lease", "4"]), "joined")
    }

    fn synth_node(&self) -> Server {
        self.node(&["synth-node", "--synth-workers", "1"])
    }

    fn gpu_node(&self, params: &Path) -> Server {
        self.node(&["gpu-node", "--insecure-params", "--params", text(params)])
    }
}

fn distinct(jobs: &[Value], field: &str) -> usize {
    jobs.iter().flat_map(partitions).map(|partition| &partition[field]).collect::<HashSet<_>>().len()
}

#[test]
fn two_synth_nodes_feed_a_gpu_node() {
    let (cluster, requests) = (Cluster::start(), [window_post(1, 9), window_post(2, 4)]);
    let api = &cluster.coordinator;
    let paths = requests.each_ref().map(|request| api.submit(request));
    let waiting_for = || api.get(&paths[0]).json()["waiting_for"].as_str().unwrap().to_owned();
    assert!(waiting_for().contains("start `proofyard gpu-node`"));
    let gpu = cluster.gpu_node(params());
    assert!(waiting_for().contains("start `proofyard synth-node`"));

    // While nothing is taken from it, the first node's outbox fills, and the second gets the next partitions.
    gpu.signal("STOP");
    let _synth = [cluster.synth_node(), cluster.synth_node()];
    gpu.signal("CONT");
    let jobs = [0, 1].map(|nth| api.assert_proved(&paths[nth], &requests[nth]));
    assert_eq!((distinct(&jobs, "synth_node"), distinct(&jobs, "node"), distinct(&jobs, "attempts")), (2, 1, 1));
    assert_eq!(api.get("/v1/nodes").json().as_array().unwrap().len(), 3);
}

#[test]
fn a_job_outlives_a_crash_of_every_process() {
    let (mut cluster, request) = (Cluster::start(), window_post(3, 10));
    let nodes = [cluster.synth_node(), cluster.gpu_node(params())];
    let path = cluster.coordinator.submit(&request);
    let before = cluster.coordinator.wait_until_midway(&path);
    drop(nodes);
    cluster.redis.crash();
    eventually(|| (cluster.coordinator.get("/readyz").status == 200).then_some(()));
    cluster.coordinator = Server::with_api("coordinator", params(), &["--redis", &cluster.redis.url]);

    let _nodes = [cluster.synth_node(), cluster.gpu_node(params())];
    let after = cluster.coordinator.assert_proved(&path, &request);
    assert!(
        partitions(&before)
            .iter()
            .zip(partitions(&after))
            .all(|(before, after)| before["state"] != "done" || before == after)
    );
    assert!(partitions(&after).iter().any(|partition| partition["last_error"]["code"] == "node_lost"), "{after:#}");
}

#[test]
fn wrong_proofs_never_reach_the_client() {
    let (cluster, request, other_params) = (Cluster::start(), window_post(4, 1), tempfile::tempdir().unwrap());
    generate("wpost-2k", other_params.path());
    let (api, _synth, mismatched) = (&cluster.coordinator, cluster.synth_node(), cluster.gpu_node(other_params.path()));
    let path = api.submit(&request);
    assert_eq!(api.wait(&path)["error"]["code"], "invalid_proof");
    api.get(&format!("{path}/proof")).assert_problem(409, "no_proof", "failed 5 times");

    assert!(mismatched.terminate().success());
    let _gpu = cluster.gpu_node(params());
    api.post(&format!("{path}/retry"), "");
    api.assert_proved(&path, &request);
}

#[test]
fn an_unreachable_gpu_node_keeps_out_of_the_way() {
    let (cluster, request) = (Cluster::start(), window_post(5, 12));
    // A port of our own that hangs up on everyone.
    let dead_end = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = dead_end.local_addr().unwrap().to_string();
    std::thread::spawn(move || dead_end.incoming().for_each(drop));
    let _unreachable =
        cluster.node(&["gpu-node", "--insecure-params", "--params", text(params()), "--advertise", &address]);
    let (api, _synth) = (&cluster.coordinator, cluster.synth_node());
    let path = api.submit(&request);
    let failure = |partition: &Value| {
        partition["last_error"]["detail"].as_str().is_some_and(|detail| detail.contains("--advertise"))
    };
    eventually(|| partitions(&api.get(&path).json()).iter().any(failure).then_some(()));

    let _healthy = cluster.gpu_node(params());
    api.assert_proved(&path, &request);
}

#[test]
fn a_proof_waits_for_a_coordinator_that_has_its_key() {
    let (mut cluster, request, empty) = (Cluster::start(), window_post(6, 1), tempfile::tempdir().unwrap());
    let path = cluster.coordinator.submit(&request);
    cluster.coordinator = Server::with_api("coordinator", empty.path(), &["--redis", &cluster.redis.url]);
    let _nodes = [cluster.synth_node(), cluster.gpu_node(params())];
    eventually(|| cluster.coordinator.get(&path).json()["waiting_for"].as_str()?.contains(".vk file").then_some(()));

    let job =
        Server::with_api("coordinator", params(), &["--redis", &cluster.redis.url]).assert_proved(&path, &request);
    assert_eq!(job["partitions"][0]["attempts"], 1);
}
