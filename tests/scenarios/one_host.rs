//! `proofyard up`, on the embedded store.

use serde_json::{Value, json};
use tempfile::tempdir;

use crate::support::{
    Server, assert_done_partitions_kept, curio, each, fails_saying, file_name, link, params,
    params_with_porep, partitions, sample, window_post,
};

#[test]
fn a_window_post_is_proved_once_however_it_is_sent() {
    let up = Server::up(params(), &[]);
    assert_eq!(up.get("/healthz").status, 200);
    assert_eq!(up.get("/readyz").status, 200);

    let mut request = window_post(1, 3);
    request["label"] = json!("<b>deadline\n7</b>");
    let job = up.prove(&request);
    assert_eq!(job["priority"], "high");
    assert_eq!(job["label"], request["label"]);
    assert_eq!(partitions(&job).len(), 2);
    let timings = &job["partitions"][1]["timings"];
    for timing in [
        "queue_ms",
        "synthesis_ms",
        "transfer_ms",
        "stage_ms",
        "lock_wait_ms",
        "lock_hold_ms",
        "kernel_ms",
        "finish_ms",
        "verify_ms",
    ] {
        assert!(timings[timing].is_number(), "{timing}");
    }

    request["vanilla_proofs"].as_array_mut().unwrap().reverse();
    let same = up.post("/v1/jobs", &request).json();
    let other = up.post("/v1/jobs", window_post(2, 3)).json();
    assert_eq!(same["id"], job["id"]);
    assert_ne!(other["id"], job["id"]);
}

#[test]
fn a_porep_is_proved_with_parameters_that_arrive_later() {
    let folder = tempdir().unwrap();
    let up = Server::up(folder.path(), &[]);
    let request = sample("porep-2k", 1);
    let advice = "proofyard params generate porep-2k";
    let reply = up.post("/v1/jobs", &request);
    reply.assert_problem(422, "missing_parameters", advice);

    for extension in ["vk", "params"] {
        link(
            &file_name("porep-2k", extension),
            params_with_porep(),
            folder.path(),
        );
    }
    let over_grpc = curio::prove(&up.grpc, &request);
    let job = up.prove(&request);
    assert_eq!(job["id"], over_grpc.job_id);
    assert_eq!(job["priority"], "normal");
    let advises = |node: &Value| {
        node["advice"]
            .to_string()
            .contains("params derive porep-2k")
    };
    assert!(up.nodes().iter().any(advises));
}

#[cfg(feature = "slow-tests")]
#[test]
fn a_snap_deals_is_proved() {
    let up = Server::up(crate::support::params_with_snap(), &[]);
    let request = sample("snap-2k", 1);
    let job = up.prove(&request);
    assert_eq!(job["id"], curio::prove(&up.grpc, &request).job_id);
}

#[test]
fn a_job_outlives_a_crash_without_redoing_finished_partitions() {
    let data = tempdir().unwrap();
    let mut up = Server::up_in(params(), data.path(), &[]);
    let mut second = Server::up_command(data.path(), data.path());
    fails_saying(&mut second, "another process");

    let request = window_post(3, 8);
    let path = up.submit(&request);
    let before = up.wait_until_midway(&path);
    up.kill();

    let up = Server::up_in(params(), data.path(), &[]);
    let after = up.assert_proved(&path, &request);
    assert_done_partitions_kept(&before, &after);
}

#[test]
fn sigterm_costs_no_attempt() {
    let data = tempdir().unwrap();
    let up = Server::up_in(params(), data.path(), &[]);
    let request = window_post(4, 6);
    let path = up.submit(&request);
    up.wait_until_midway(&path);
    assert!(up.terminate().success());

    let up = Server::up_in(params(), data.path(), &[]);
    let job = up.assert_proved(&path, &request);
    assert_eq!(each(&job, "attempts"), json!([1, 1, 1]));
}

#[test]
fn a_cancelled_job_frees_its_place_and_can_be_retried() {
    let up = Server::up(params(), &["--max-jobs", "1"]);
    let request = window_post(5, 6);
    let mut patient = window_post(6, 1);
    patient["priority"] = json!("normal");
    let path = up.submit(&request);
    let refused = up.post("/v1/jobs", &patient);
    refused.assert_problem(429, "queue_full", "limit");
    assert!(refused.headers.contains_key("retry-after"));

    up.cancel(&path);
    up.proof(&path).assert_problem(409, "no_proof", "cancelled");
    up.prove(&patient);
    up.retry(&path);
    up.assert_proved(&path, &request);
}
