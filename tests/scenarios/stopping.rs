//! Calls in flight finish, or get an answer, when a coordinator stops.

use proofyard_coordinator::grpc::proto::await_proof_response::Status as Outcome;

use crate::support::{Connection, Server, curio, params, wait_until_eq, window_post};

/// Its one job has a caller waiting on gRPC and another on HTTP when it gets SIGTERM. Returns what
/// each was told.
fn stop_under_calls(grace: &str, after_signal: impl FnOnce(&Server)) -> (Outcome, String) {
    let up = Server::up(params(), &["--grace", grace, "--workers-per-device", "1"]);
    up.start_fault("stall-kernels");
    let request = window_post(1, 8);
    let answers = std::thread::scope(|scope| {
        let call = scope.spawn(|| curio::send(&up.grpc, curio::request(&request)));
        up.wait_for_stalled_kernels(1);
        let path = up.submit(&request);
        let wait = Connection::get_in_flight(&up.url, &format!("{path}?wait=3600"));
        up.signal("TERM");
        after_signal(&up);
        let state = wait.json()["state"].as_str().unwrap().to_owned();
        (call.join().unwrap().unwrap().status(), state)
    });
    assert!(up.ended().success());
    answers
}

#[test]
fn calls_in_flight_get_their_proof_within_the_grace() {
    let answers = stop_under_calls("200", |up| {
        wait_until_eq("the probe's status", 503, || up.get("/readyz").status);
        up.end_fault("stall-kernels");
    });
    assert_eq!(answers, (Outcome::Completed, "done".into()));
}

#[test]
fn calls_that_outlast_the_grace_are_told_how_their_job_stands() {
    let (outcome, state) = stop_under_calls("1", |_| {});
    assert_eq!(outcome, Outcome::Timeout);
    assert_eq!(state, "queued");
}

#[test]
fn sighup_does_not_kill() {
    let up = Server::up(params(), &[]);
    up.signal("HUP");
    up.prove(&window_post(1, 1));
}
