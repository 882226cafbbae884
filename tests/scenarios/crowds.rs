//! Many clients at once cost little, and never shut out a WinningPoSt.

use std::process::Command;
use std::sync::mpsc;

use proofyard_coordinator::grpc::proto::ProveRequest;
use serde_json::Value;
use tonic::transport::Endpoint;

use crate::support::cluster::Cluster;
use crate::support::{
    Connection, Server, curio, file_name, link, params_with_winning, sample, text, wait_until,
    wait_until_eq, window_post, with_stand_in,
};

fn begin_wait(api: &Server, path: &str) -> Connection {
    let request = format!("GET {path}?wait=3600 HTTP/1.1\r\nHost: x\r\n\r\n");
    Connection::begin(&api.url, &request)
}

/// Calls `Prove` for each job, over so many connections. The calls last until the result is dropped.
fn begin_calls(address: &str, jobs: Vec<Value>, connections: usize) -> impl Sized + use<> {
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let (connected, is_connected) = mpsc::channel();
    let endpoint = Endpoint::from_shared(format!("http://{address}")).unwrap();
    std::thread::spawn(move || {
        actix::System::new().block_on(async {
            for share in jobs.chunks(jobs.len() / connections) {
                let client = curio::Client::new(endpoint.connect().await.unwrap());
                for job in share {
                    let submit = Some(curio::request(job));
                    let mut client = client.clone();
                    actix::spawn(async move { client.prove(ProveRequest { submit }).await });
                }
            }
            connected.send(()).unwrap();
            let _ = stopped.await;
        })
    });
    is_connected.recv().unwrap();
    stop
}

/// A synth node, and a GPU node that can prove only WinningPoSts.
fn winning_nodes(cluster: &Cluster) -> impl Sized + use<> {
    let folder = tempfile::tempdir().unwrap();
    let name = file_name("winning-2k", "params");
    link(&name, params_with_winning(), folder.path());
    let mut command = cluster.command("gpu-node");
    let gpu = Server::start(with_stand_in(
        command.args(["--params", text(folder.path())]),
    ));
    (cluster.synth_node(), gpu, folder)
}

fn assert_winning_posts_are_served(api: &Server) {
    api.prove(&sample("winning-2k", 1));
    curio::prove(&api.grpc, &sample("winning-2k", 2));
}

fn redis_figure(cluster: &Cluster, name: &str) -> usize {
    let info = cluster.redis.command(&["INFO"]);
    let mut values = info
        .iter()
        .filter_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
    values.next().unwrap().parse().unwrap()
}

#[test]
fn five_thousand_waiting_clients_cost_little_and_a_winning_post_is_still_served() {
    const EACH: usize = 2500;
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    params_with_winning();
    // Half of the calls wait for their job, and half for room in the queue.
    let cluster = Cluster::with(&["--max-jobs", &(EACH / 4).to_string()]);
    let api = &cluster.api;
    let jobs = (0..EACH as u64).map(|seed| window_post(seed, 1)).collect();
    let _calls = begin_calls(&api.grpc, jobs, EACH);
    wait_until_eq("the queued jobs to fill the queue", true, || {
        api.get("/v1/overview").json()["jobs"]["queued"].as_u64() >= Some(EACH as u64 / 2)
    });
    let paths: Vec<_> = api
        .jobs("limit=50")
        .iter()
        .map(|job| format!("/v1/jobs/{}", job["id"].as_str().unwrap()))
        .collect();
    let waits: Vec<_> = paths
        .iter()
        .cycle()
        .take(EACH)
        .map(|path| begin_wait(api, path))
        .collect();
    wait_until("every client to be connected", || {
        api.resources().descriptors > 2 * EACH
    });
    // It is checked after all those that came before it.
    assert_eq!(api.post("/v1/jobs", window_post(1 << 20, 1)).status, 429);

    let connections = redis_figure(&cluster, "connected_clients");
    let ever = redis_figure(&cluster, "total_connections_received");
    let _nodes = winning_nodes(&cluster);
    assert_winning_posts_are_served(api);
    let resources = api.resources();
    println!("{resources:?}, {connections} connections to Redis, {ever} ever");
    assert!(resources.peak_kib < 300_000_000 / 1024);
    assert!(connections < 50);
    assert!(ever < 100);
    assert!(resources.descriptors > 2 * EACH, "some were turned away");
    assert!(
        api.get("/v1/overview").json()["last_refusal"]["detail"]
            .to_string()
            .contains("limit")
    );
    assert_eq!(api.log().matches("refused a job").count(), 1);

    for path in &paths {
        api.cancel(path);
    }
    for mut connection in waits {
        assert_eq!(connection.status(), 200);
    }
}

/// Runs a command under a hard limit on open files.
fn with_few_files(command: &Command, files: usize) -> Command {
    let mut limited = Command::new("sh");
    limited.args(["-c", &format!("ulimit -n {files} && exec \"$@\""), "sh"]);
    limited.arg(command.get_program()).args(command.get_args());
    limited.envs(
        command
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    limited
}

#[test]
fn with_few_open_files_a_crowd_at_each_limit_does_not_shut_out_a_winning_post() {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    params_with_winning();
    let cluster = Cluster::start();
    let _nodes = winning_nodes(&cluster);
    let mut command = cluster.command("coordinator");
    let api = Server::start(&mut with_few_files(command.args(["--max-jobs", "2"]), 512));
    let path = api.submit(&window_post(0, 1));

    let mut critical = window_post(1, 1);
    critical["priority"] = "critical".into();
    let _on_one_connection = begin_calls(&api.grpc, vec![critical.clone(); 1500], 1);
    let _on_many = begin_calls(&api.grpc, vec![critical; 200], 200);
    let _waits: Vec<_> = (0..300).map(|_| begin_wait(&api, &path)).collect();
    let _uploads: Vec<_> = (0..300)
        .map(|_| Connection::stalled_upload(&api.url))
        .collect();
    assert_winning_posts_are_served(&api);
    assert!(!api.log().contains("Too many open files"));
}

#[test]
fn replies_that_nobody_reads_take_bounded_memory() {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let cluster = Cluster::start();
    let api = &cluster.api;
    let mut request = window_post(1, 400);
    for miner in 1..=20 {
        request["miner_id"] = miner.into();
        api.submit(&request);
    }
    let reply_bytes = api.get("/v1/jobs").body.len();
    let before = api.resources().resident_kib;
    // Each asks many times, which is more than the system's buffers take.
    let requests = "GET /v1/jobs HTTP/1.1\r\nHost: x\r\n\r\n".repeat(16);
    let clients = (400 << 20) / reply_bytes;
    let unread: Vec<_> = (0..clients)
        .map(|_| Connection::begin(&api.url, &requests))
        .collect();
    for connection in &unread {
        connection.await_answer();
    }
    let growth_mib = (api.resources().peak_kib - before) >> 10;
    assert!(growth_mib < 300, "{growth_mib} MiB for {clients} clients");
}

#[test]
fn refusing_a_body_takes_at_most_four_times_its_size() {
    const SIZE: usize = 24 << 20;
    let cluster = Cluster::start();
    for (start, filling) in [
        (r#"{"vanilla_proofs": ""#, &b"\x7f"[..]),
        (r#"{"miner_id": ""#, b"\xff"),
        (r#"{"priority": ""#, b"\\u0001"),
        (r#"{"kind": "porep", "registered_proof": ""#, b"\x7f"),
        (r#"{"vanilla_proofs": [""#, b"\\n!"),
    ] {
        let api = cluster.coordinator();
        let before = api.resources().resident_kib << 10;
        let end = if start.contains('[') { "\"]}" } else { "\"}" };
        let body = [
            start.as_bytes(),
            &filling.repeat(SIZE / filling.len()),
            end.as_bytes(),
        ]
        .concat();
        let length = body.len();
        let head = format!("POST /v1/jobs HTTP/1.1\r\nHost: x\r\nContent-Length: {length}\r\n\r\n");
        let mut connection = Connection::begin(&api.url, &head);
        connection.send(&body);
        assert_eq!(connection.status(), 400, "{start}");
        let taken = (api.resources().peak_kib << 10) - before;
        assert!(
            taken < 5 * SIZE,
            "{start} took {taken} bytes, with the body"
        );
    }
}
