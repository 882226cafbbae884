//! The host runs short of log, disk or Redis's memory.

use std::fs::{self, File};
use std::io::Write;
use std::process::Stdio;

use serde_json::json;
use tempfile::tempdir;

use crate::support::cluster::Cluster;
use crate::support::redis_server::free_port;
use crate::support::{
    Server, each, fails_saying, params, params_with_winning, proofyard, sample, signal, succeeds,
    text, wait_for, wait_until, wait_until_eq, window_post,
};

/// Starts `up` with that log, proves a job after `once_ready`, and stops it.
fn prove_with_log(log: impl Into<Stdio>, once_ready: impl FnOnce()) {
    let data = tempdir().unwrap();
    let address = format!("127.0.0.1:{}", free_port());
    let mut command = Server::up_command(params(), data.path());
    let mut up = command
        .args(["--listen", &address])
        .stderr(log)
        .spawn()
        .unwrap();
    let mut health = proofyard(&["health", "coordinator", "--url", &address]);
    wait_until("it to be ready", || {
        health.output().unwrap().status.success()
    });
    once_ready();

    let job = data.path().join("job.json");
    fs::write(&job, window_post(1, 1).to_string()).unwrap();
    succeeds(&mut proofyard(&[
        "submit",
        text(&job),
        "--wait",
        "--url",
        &address,
    ]));
    signal(&up, "TERM");
    assert!(wait_for("it to stop", || up.try_wait().unwrap()).success());
}

#[test]
fn a_log_that_is_full_closed_or_blocked_stops_no_job() {
    prove_with_log(File::create("/dev/full").unwrap(), || {});

    let (reader, writer) = std::io::pipe().unwrap();
    prove_with_log(writer, || drop(reader));

    let (_unread, writer) = std::io::pipe().unwrap();
    let mut filler = writer.try_clone().unwrap();
    std::thread::spawn(move || filler.write_all(&[b'\n'; 1 << 20]));
    prove_with_log(writer, || {});
}

#[test]
fn a_store_that_cannot_grow_costs_no_job_and_recovers() {
    let up = Server::up(params(), &[]);
    up.start_fault("stall-kernels");
    let request = window_post(1, 1);
    let path = up.submit(&request);
    up.wait_for_stalled_kernels(1);

    up.limit_file_size(Some(0));
    let refusal = up.post("/v1/jobs", window_post(2, 1));
    refusal.assert_problem(503, "store_unavailable", "jobs.redb");
    up.end_fault("stall-kernels");
    up.limit_file_size(None);
    wait_until_eq("the probe's status", 200, || up.get("/readyz").status);
    let job = up.assert_proved(&path, &request);
    assert_eq!(each(&job, "attempts"), json!([1]));
}

#[test]
fn a_damaged_or_empty_store_is_left_as_it_is_and_the_way_out_is_given() {
    let data = tempdir().unwrap();
    let file = data.path().join("jobs.redb");
    Server::up_in(params(), data.path(), &[]).submit(&window_post(1, 1));
    let whole = fs::read(&file).unwrap();
    for damaged in [
        &[][..],
        &[0; 9000],
        &whole[..whole.len() / 2],
        &whole[100..],
    ] {
        fs::write(&file, damaged).unwrap();
        let mut up = Server::up_command(params(), data.path());
        let said = String::from_utf8(up.output().unwrap().stderr).unwrap();
        assert!(said.contains("jobs.redb is"), "{said}");
        assert!(said.contains("move it away"), "{said}");
        assert_eq!(fs::metadata(&file).unwrap().len(), damaged.len() as u64);
    }

    fs::remove_file(&file).unwrap();
    std::os::unix::fs::symlink("unmounted/jobs.redb", &file).unwrap();
    fails_saying(&mut Server::up_command(params(), data.path()), "jobs.redb");
    fs::remove_file(&file).unwrap();
    // What a first start on a full disk leaves.
    fs::write(file.with_added_extension("new"), [0; 9000]).unwrap();
    assert!(
        Server::up_in(params(), data.path(), &[])
            .jobs("")
            .is_empty()
    );
}

#[test]
fn a_redis_over_its_limit_still_proves_cancels_takes_a_winning_post_and_frees_what_it_can() {
    params_with_winning();
    let cluster = Cluster::start();
    let api = &cluster.api;
    let request = window_post(1, 2);
    let path = api.submit(&request);
    let unwanted = api.submit(&window_post(2, 40));
    cluster.redis.command(&["CONFIG", "SET", "maxmemory", "1"]);

    let refusal = api.post("/v1/jobs", window_post(3, 1));
    refusal.assert_problem(503, "store_unavailable", "maxmemory");
    api.cancel(&unwanted);
    api.cancel(&api.submit(&sample("winning-2k", 1)));
    let _nodes = [cluster.synth_node(), cluster.gpu_node()];
    let job = api.assert_proved(&path, &request);
    assert_eq!(each(&job, "attempts"), json!([1]));
    wait_until_eq("the inputs that are kept", Vec::<String>::new(), || {
        cluster.redis.command(&["KEYS", "proofyard:input:*"])
    });
    assert_eq!(api.job(&unwanted)["state"], "cancelled");
}
