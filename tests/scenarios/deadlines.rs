//! Deadlines and estimates, as clients see them.

use std::time::{Duration, SystemTime};

use proofyard_coordinator::grpc::proto::ProveRequest;
use serde_json::Value;

use crate::support::cluster::Cluster;
use crate::support::{
    Server, curio, fails_saying, params, proofyard, succeeds, text, wait_for, wait_until,
    window_post, with_stand_in,
};

const MINUTE: u64 = 60_000;

fn now_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64
}

fn millis(job: &Value, field: &str) -> u64 {
    job[field]
        .as_u64()
        .unwrap_or_else(|| panic!("no {field} in {job:#}"))
}

#[test]
fn a_job_that_nothing_can_prove_is_at_risk_and_fails_at_its_deadline() {
    let cluster = Cluster::start();
    let api = &cluster.api;
    let implied = api.job(&api.submit(&window_post(1, 1)));
    assert_eq!(
        millis(&implied, "due_ms"),
        millis(&implied, "created_at_ms") + 30 * MINUTE
    );
    assert!(implied["at_risk"] == true && implied["late"] == false && implied["eta_ms"].is_null());
    let metrics = api.metrics();
    assert!(metrics.contains("proofyard_jobs_at_risk{kind=\"window_post\"} 1\n"));
    assert!(metrics.contains("proofyard_jobs_unprovable{circuit=\"wpost-2k\"} 1\n"));

    let mut request = window_post(2, 1);
    for (deadline, code) in [
        (now_ms() / 1000, "deadline_passed"),
        (now_ms() * 1000, "invalid_field"),
    ] {
        request["deadline_ms"] = deadline.into();
        api.post("/v1/jobs", &request)
            .assert_problem(400, code, "milliseconds since 1970");
    }
    let path = wait_for("a deadline to be met on arrival", || {
        request["deadline_ms"] = (now_ms() + 1000).into();
        let reply = api.post("/v1/jobs", &request);
        (reply.status == 202).then(|| reply.location())
    });
    let missed = api.wait(&path);
    assert_eq!(missed["error"]["code"], "deadline_passed");
    assert!(
        missed["due_ms"] == request["deadline_ms"]
            && missed["late"] == true
            && missed["at_risk"] == false
    );
    assert!(
        api.metrics()
            .contains("proofyard_jobs_ended_late_total{kind=\"window_post\"} 1\n")
    );

    api.retry(&path);
    let _nodes = [cluster.synth_node(), cluster.gpu_node()];
    api.assert_proved(&path, &request);
}

#[test]
fn the_command_states_a_deadline_and_passes_on_warnings() {
    let cluster = Cluster::start();
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut request = window_post(1, 1);
    request["dead_line"] = 5.into();
    std::fs::write(&file, request.to_string()).unwrap();
    let submit = |deadline| {
        let mut command = proofyard(&[
            "submit",
            text(file.path()),
            "--label",
            "x",
            "--deadline",
            deadline,
        ]);
        command.args(["--url", &cluster.api.url]);
        command
    };

    let before = now_ms();
    let said = submit("20m").output().unwrap().stderr;
    assert!(
        String::from_utf8_lossy(&said)
            .contains("warning: the field \"dead_line\" is not understood")
    );
    let due = millis(&cluster.api.jobs("")[0], "due_ms");
    assert!((before..=now_ms()).contains(&(due - 20 * MINUTE)));
    assert!(
        succeeds(&mut submit("2999-01-01T02:00:00+02:00")).contains("due: 2999-01-01T00:00:00Z")
    );
    fails_saying(&mut submit("2001-01-01"), "[deadline_passed]");
    fails_saying(&mut submit("20"), "such as 20m");

    let page = cluster.api.get("/v1/jobs?kind=WindowPoSt&stat=done").json();
    assert_eq!(page["jobs"][0]["label"], "x");
    assert!(
        page["warnings"][0]
            .as_str()
            .unwrap()
            .contains("\"stat\" is not understood")
    );
}

#[test]
fn a_grpc_deadline_is_an_implied_one() {
    let cluster = Cluster::start();
    let request = window_post(1, 1);
    let give_up_after = |limit| {
        let submit = Some(curio::request(&request));
        let mut call = tonic::Request::new(ProveRequest { submit });
        call.set_timeout(limit);
        assert!(curio::call(&cluster.api.grpc, async |client| client.prove(call).await).is_err());
    };
    let job = wait_for("a call to be queued before it gives up", || {
        give_up_after(Duration::from_secs(1));
        cluster.api.jobs("").pop()
    });
    assert!(millis(&job, "due_ms") <= now_ms() + 1000);
    wait_until("it to be late", || cluster.api.jobs("")[0]["late"] == true);

    let _nodes = [cluster.synth_node(), cluster.gpu_node()];
    let path = format!("/v1/jobs/{}", job["id"].as_str().unwrap());
    assert_eq!(cluster.api.assert_proved(&path, &request)["late"], true);
}

fn up_with_turns_of(millis: &str) -> (tempfile::TempDir, Server) {
    let data = tempfile::tempdir().unwrap();
    let mut command = Server::up_command(params(), data.path());
    let up = Server::start(with_stand_in(command.env("PROOFYARD_STAND_IN_MS", millis)));
    (data, up)
}

#[test]
fn each_unfinished_job_has_an_estimate_once_its_circuit_has_been_timed() {
    let (_data, up) = up_with_turns_of("50");
    up.prove(&window_post(0, 1));
    up.start_fault("stall-synthesis");
    let paths = [1, 2].map(|seed| up.submit(&window_post(seed, 40)));
    let [second, first] = &up.jobs("limit=2")[..] else {
        panic!("{paths:?} are not listed");
    };
    assert!(millis(first, "eta_ms") >= millis(first, "created_at_ms") + 20 * 50);
    assert!(millis(second, "eta_ms") >= millis(first, "eta_ms") + 20 * 50);
    assert_eq!(up.get("/v1/outlook").json()["unfinished"], 2);
}

#[test]
#[ignore = "it only prints figures, for bench/estimates.sh"]
fn estimates_beside_what_happens() {
    let (_data, up) = up_with_turns_of(&std::env::var("TURN_MS").unwrap());
    up.prove(&window_post(0, 20));
    let tokens = ["heavy", "light"].map(|name| up.create_token(Some(name), "submit"));
    up.post("/v1/tenants/heavy", r#"{"weight": 3}"#);
    for seed in 1..=24 {
        up.call_as(
            &tokens[seed as usize % 2],
            "POST",
            "/v1/jobs",
            window_post(seed, 20),
        );
    }
    let (asked_at, mut jobs) = (now_ms(), up.jobs("limit=24"));
    jobs.sort_by_key(|job| millis(job, "eta_ms"));
    for job in jobs {
        let ended = up.wait(&format!("/v1/jobs/{}", job["id"].as_str().unwrap()));
        let [foreseen, taken] = [millis(&job, "eta_ms"), millis(&ended, "ended_at_ms")]
            .map(|at| (at - asked_at) as f64 / 1e3);
        let error = 100.0 * (foreseen / taken - 1.0);
        println!(
            "{}: foreseen {foreseen:.1} s, took {taken:.1} s, {error:+.1}%",
            job["tenant"]
        );
    }
}
