//! The promises of docs/reliability.md, by their numbers there. The tenth is in `access`.

use std::collections::HashSet;
use std::ops::Range;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::support::cluster::{Cluster, LEASE_SECONDS, wait_until_only_kept};
use crate::support::proxy::{Link, Proxy};
use crate::support::{
    Server, each, fails_saying, last_errors, other_params, params_with_winning, partitions,
    proofyard, sample, signal, succeeds, text, wait_until_eq, window_post,
};

/// How far the first partition of a [`Stalled`] job has got.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Fetching,
    Proving,
    /// The coordinator is paused.
    Verifying,
}

/// A job of three partitions, held with one in each of the first stages.
struct Stalled {
    synth: Server,
    gpu: Server,
    proxy: Proxy,
    cluster: Cluster,
    request: Value,
    path: String,
}

impl Stalled {
    fn at(stage: Stage) -> Self {
        let cluster = Cluster::start();
        let synth = cluster.node("synth-node", &["--grace", "1"]);
        let (gpu, proxy) = cluster.proxied_gpu_node(&["--grace", "1", "--workers-per-device", "1"]);
        synth.start_fault("stall-synthesis");
        gpu.start_fault("stall-kernels");
        if stage == Stage::Fetching {
            proxy.set(Link::SilentPastGreeting);
        }

        let request = window_post(1, 5);
        let path = cluster.api.submit(&request);
        synth.let_one_pass("stall-synthesis");
        synth.let_one_pass("stall-synthesis");
        let states = match stage {
            // An assignment keeps its place in the outbox until it has been fetched.
            Stage::Fetching => ["fetching", "ready", "queued"],
            _ => ["proving", "ready", "synthesizing"],
        };
        cluster.api.wait_for_states(&path, &states);
        if stage == Stage::Verifying {
            cluster.api.signal("STOP");
            gpu.let_one_pass("stall-kernels");
            gpu.wait_for_stalled_kernels(2);
        }
        Self {
            synth,
            gpu,
            proxy,
            cluster,
            request,
            path,
        }
    }

    fn release(&self) {
        self.cluster.api.signal("CONT");
        self.proxy.set(Link::Open);
        self.synth.end_fault("stall-synthesis");
        self.gpu.end_fault("stall-kernels");
    }
}

/// For `PROOFYARD_FAULTS`, where a fault must be on from the start.
fn folder_with_fault(name: &str) -> TempDir {
    let folder = tempdir().unwrap();
    std::fs::write(folder.path().join(name), "").unwrap();
    folder
}

#[test]
fn p1_a_wrong_or_swapped_proof_is_never_returned_and_is_made_again() {
    let cluster = Cluster::start();
    let synth = cluster.synth_node();
    let gpu = cluster.gpu_node();
    cluster.api.prove(&window_post(1, 1));
    // The last is right for its witness, so only the coordinator can tell.
    for (seed, node, fault) in [
        (2, &gpu, "wrong-once"),
        (3, &gpu, "swap-proofs"),
        (4, &synth, "swap-witnesses"),
    ] {
        node.start_fault(fault);
        let job = cluster.api.prove(&window_post(seed, 1));
        assert_eq!(each(&job, "attempts"), json!([2]), "{fault}");
        assert_eq!(last_errors(&job), ["invalid_proof"], "{fault}");
    }
    assert!(cluster.api.log().contains("rejected a proof"));
}

/// `replace` kills one process, and starts another in its place.
fn survives_in_each_stage(replace: fn(&mut Stalled) -> Option<Server>) {
    for stage in [Stage::Fetching, Stage::Proving, Stage::Verifying] {
        let mut stalled = Stalled::at(stage);
        let _new_node = replace(&mut stalled);
        stalled.release();
        let api = &stalled.cluster.api;
        let job = api.assert_proved(&stalled.path, &stalled.request);
        if stage == Stage::Verifying {
            let attempts = &job["partitions"][0]["attempts"];
            assert_eq!(attempts, 1, "finished work was redone: {job:#}");
        }
    }
}

#[test]
fn p2_a_job_survives_sigkill_of_the_coordinator_in_each_stage() {
    survives_in_each_stage(|stalled| {
        stalled.cluster.api.kill();
        stalled.cluster.api = stalled.cluster.coordinator();
        None
    });
}

#[test]
fn p2_a_job_survives_sigkill_of_the_synth_node_in_each_stage() {
    survives_in_each_stage(|stalled| {
        stalled.synth.kill();
        Some(stalled.cluster.synth_node())
    });
}

#[test]
fn p2_a_job_survives_sigkill_of_the_gpu_node_in_each_stage() {
    survives_in_each_stage(|stalled| {
        stalled.gpu.kill();
        Some(stalled.cluster.gpu_node())
    });
}

#[test]
fn p2_a_job_survives_sigkill_of_redis_in_each_stage() {
    survives_in_each_stage(|stalled| {
        stalled.cluster.redis.crash();
        None
    });
}

#[test]
fn p3_a_worker_that_wakes_after_its_lease_changes_nothing() {
    let cluster = Cluster::start();
    let api = &cluster.api;
    let _synth = cluster.synth_node();
    let sleeper = cluster.gpu_node();
    sleeper.start_fault("stall-kernels");
    let request = window_post(1, 1);
    let path = api.submit(&request);
    sleeper.wait_for_stalled_kernels(1);
    sleeper.signal("STOP");

    let _other = cluster.gpu_node();
    let job = api.assert_proved(&path, &request);
    let proof = api.proof(&path).body;

    sleeper.end_fault("stall-kernels");
    sleeper.signal("CONT");
    sleeper.wait_for_log("proved");
    wait_until_eq("the partitions that the sleeper holds", 0, || {
        api.node(&sleeper.name())["partitions"].take()
    });
    assert_eq!(api.job(&path), job);
    assert_eq!(api.proof(&path).body, proof);
}

#[test]
fn p4_fifty_submissions_to_two_coordinators_make_one_job() {
    let cluster = Cluster::start();
    let first = &cluster.api;
    let second = &cluster.coordinator();
    let labelled = |seed| {
        let mut request = window_post(seed, 1);
        request["label"] = json!("same");
        request
    };

    let request = labelled(1);
    let paths: HashSet<_> = std::thread::scope(|scope| {
        let mut calls = Vec::new();
        for _ in 0..25 {
            calls.push(scope.spawn(|| first.submit(&request)));
            calls.push(scope.spawn(|| second.submit(&request)));
        }
        calls.into_iter().map(|call| call.join().unwrap()).collect()
    });
    assert_eq!(paths.len(), 1);
    assert!(!paths.contains(&first.submit(&labelled(2))));
    assert_eq!(second.jobs("label=same").len(), 2);
}

#[test]
fn p5_a_job_that_kills_workers_stops_at_the_attempt_cap() {
    let cluster = Cluster::start();
    let api = &cluster.api;
    let request = window_post(1, 1);
    let path = api.submit(&request);
    let _synth = cluster.synth_node();

    let faults = folder_with_fault("crash");
    let mut crashing = cluster.command("gpu-node");
    crashing.env("PROOFYARD_FAULTS", faults.path());
    for _ in 0..5 {
        assert_eq!(crashing.output().unwrap().status.code(), Some(101));
    }
    assert_eq!(api.wait(&path)["error"]["code"], "node_lost");
    let reply = api.proof(&path);
    reply.assert_problem(409, "no_proof", "failed 5 times");

    let gpu = cluster.gpu_node();
    gpu.start_fault("panic");
    api.retry(&path);
    let error = &api.wait(&path)["error"];
    assert!(error["detail"].to_string().contains("panicked"), "{error}");

    gpu.end_fault("panic");
    api.retry(&path);
    api.assert_proved(&path, &request);
}

#[test]
fn p5_a_hung_step_times_out_and_its_work_goes_elsewhere() {
    for (role, partner, stall) in [
        ("gpu-node", "synth-node", "stall-kernels"),
        ("synth-node", "gpu-node", "stall-synthesis"),
    ] {
        let cluster = Cluster::start();
        let mut hanging = cluster.node(role, &["--step-timeout", "2"]);
        let _partner = cluster.node(partner, &[]);
        hanging.start_fault(stall);
        let request = window_post(1, 1);
        let path = cluster.api.submit(&request);
        hanging.assert_exits_saying("is taken to have hung");

        let _sound = cluster.node(role, &[]);
        let job = cluster.api.assert_proved(&path, &request);
        assert_eq!(last_errors(&job), ["timed_out"]);
    }
}

#[test]
fn p5_p9_a_witness_that_is_always_broken_fails_its_job_and_sets_no_device_aside() {
    let cluster = Cluster::start();
    let api = &cluster.api;
    let synth = cluster.synth_node();
    let gpu = cluster.gpu_node();
    synth.start_fault("break-witness");
    let job = api.wait(&api.submit(&window_post(1, 1)));
    assert_eq!(job["error"]["code"], "unsatisfied_witness");
    assert_eq!(each(&job, "attempts"), json!([5]));

    synth.end_fault("break-witness");
    let job = api.prove(&window_post(9, 1));
    assert_eq!(each(&job, "node"), json!([gpu.name()]));
}

#[test]
fn p6_overload_is_refused_with_flat_memory_and_nothing_outlasts_retention() {
    let cluster = Cluster::with(&["--max-jobs", "2", "--keep-hours", "0.0005"]);
    let api = &cluster.api;
    let _synth = cluster.synth_node();
    let gpu = cluster.gpu_node();
    gpu.start_fault("stall-kernels");
    let accepted = [0, 1, 2, 3].map(|seed| api.submit(&window_post(seed, 1)));

    let memory_after_refusing = |seeds: Range<u64>| {
        for seed in seeds {
            let refusal = api.post("/v1/jobs", window_post(seed, 20));
            refusal.assert_problem(429, "queue_full", "limit");
            assert!(refusal.headers.contains_key("retry-after"));
        }
        api.resources().resident_kib
    };
    let early = memory_after_refusing(10..30);
    let late = memory_after_refusing(30..130);
    // Keeping those jobs would take over 15 MB.
    assert!(late < early + 8_000, "{early} KiB, then {late}");

    api.cancel(&accepted[3]);
    gpu.end_fault("stall-kernels");
    wait_until_only_kept(&cluster.redis, &[]);
}

fn got_mutex_at(partition: &Value) -> f64 {
    let moment = &partition["timings"]["lock_acquired_at_ms"];
    moment.as_f64().unwrap()
}

#[test]
fn p7_a_winning_post_waits_for_one_running_partition_at_most() {
    let params = ["--params", text(params_with_winning())];
    let cluster = Cluster::with(&params);
    let api = &cluster.api;
    let _synth = cluster.synth_node();
    let gpu = cluster.node("gpu-node", &params);
    gpu.start_fault("stall-kernels");

    let mut bulk = window_post(1, 10);
    bulk["priority"] = json!("critical");
    let bulk_path = api.submit(&bulk);
    let backlog = ["proving", "proving", "ready", "ready", "queued"];
    api.wait_for_states(&bulk_path, &backlog);
    // One holds the mutex, and the other waits for it.
    gpu.wait_for_stalled_kernels(1);
    gpu.wait_for_slots(2);

    let winning = [sample("winning-2k", 1), sample("winning-2k", 2)];
    let paths = winning.each_ref().map(|request| api.submit(request));
    // Now these two wait for it as well.
    gpu.wait_for_slots(4);
    gpu.end_fault("stall-kernels");

    let bulk_job = api.assert_proved(&bulk_path, &bulk);
    for (path, request) in paths.iter().zip(&winning) {
        let job = api.assert_proved(path, request);
        let own_turn = got_mutex_at(&job["partitions"][0]);
        let bulk_turns = partitions(&bulk_job).iter().map(got_mutex_at);
        assert_eq!(bulk_turns.filter(|&turn| turn < own_turn).count(), 1);
    }
}

#[test]
fn p8_cancelling_frees_every_stage() {
    for stage in [Stage::Fetching, Stage::Proving] {
        let stalled = Stalled::at(stage);
        let api = &stalled.cluster.api;
        api.cancel(&stalled.path);
        stalled.release();

        api.prove(&window_post(2, 1));
        api.wait_for_idle_nodes(2);
        let job = api.job(&stalled.path);
        assert_eq!(each(&job, "state"), json!(vec!["queued"; 3]));
    }
}

#[test]
fn p8_sigterm_hands_leases_back_and_costs_no_attempt() {
    let stalled = Stalled::at(Stage::Proving);
    let cluster = &stalled.cluster;
    assert!(stalled.synth.terminate().success());
    assert!(stalled.gpu.terminate().success());
    let job = cluster.api.job(&stalled.path);
    assert_eq!(each(&job, "attempts"), json!([0, 0, 0]));
    assert_eq!(cluster.api.get("/v1/nodes").json(), json!([]));

    let _nodes = [cluster.synth_node(), cluster.gpu_node_with_one_worker()];
    let job = cluster.api.assert_proved(&stalled.path, &stalled.request);
    assert_eq!(each(&job, "attempts"), json!([1, 1, 1]));
}

#[test]
fn p8_a_drained_node_finishes_what_it_holds_and_takes_no_more() {
    let cluster = Cluster::start();
    let api = &cluster.api;
    let _synth = cluster.synth_node();
    let gpu = cluster.gpu_node_with_one_worker();
    let name = gpu.name();
    let drain = || proofyard(&["drain", &name, "--url", &api.url]);

    gpu.start_fault("stall-kernels");
    let request = window_post(1, 3);
    let path = api.submit(&request);
    api.wait_for_states(&path, &["proving", "ready"]);
    succeeds(&mut drain());
    api.wait_for_node_state(&name, "draining");

    gpu.end_fault("stall-kernels");
    assert!(succeeds(drain().arg("--wait")).contains("drained"));
    api.wait_for_states(&path, &["done", "queued"]);
    api.wait_until_waiting_for(&path, "is draining");

    succeeds(drain().arg("--undo"));
    let job = api.assert_proved(&path, &request);
    assert_eq!(each(&job, "attempts"), json!([1, 1]));

    let reply = api.post("/v1/nodes/nobody/drain", "");
    reply.assert_problem(404, "no_such_node", "nobody");
}

#[test]
fn p9_a_node_with_other_parameters_or_a_failed_self_test_takes_no_work() {
    let cluster = Cluster::start();
    let api = &cluster.api;
    let faults = folder_with_fault("always-wrong");
    for role in ["gpu-node", "synth-node"] {
        let mut command = cluster.command(role);
        fails_saying(command.env("PROOFYARD_FAULTS", faults.path()), "self-test");
    }

    let _synth = cluster.synth_node();
    let _other = cluster.node("gpu-node", &["--params", text(other_params())]);
    let request = window_post(1, 1);
    let path = api.submit(&request);
    api.wait_until_waiting_for(&path, "has other parameters");

    let _matching = cluster.gpu_node();
    let job = api.assert_proved(&path, &request);
    assert_eq!(each(&job, "attempts"), json!([1]));

    cluster.redis.command(&["SET", "proofyard:format", "3"]);
    fails_saying(&mut cluster.command("synth-node"), "from a newer Proofyard");
}

#[test]
fn p9_wrong_proofs_set_a_device_aside_and_the_work_goes_elsewhere() {
    // One that also fails its self-test goes at once.
    for (fault, attempts) in [("wrong", 4), ("always-wrong", 2)] {
        let cluster = Cluster::start();
        let api = &cluster.api;
        let _synth = cluster.synth_node();
        let faulty = cluster.gpu_node();
        faulty.start_fault(fault);
        let request = window_post(1, 1);
        let path = api.submit(&request);
        api.wait_until_waiting_for(&path, "is set aside");
        let name = faulty.name();
        let series = format!("proofyard_device_set_aside{{device=\"0\",node=\"{name}\"}} 1\n");
        assert!(api.metrics().contains(&series));

        let _sound = cluster.gpu_node();
        let job = api.assert_proved(&path, &request);
        assert_eq!(each(&job, "attempts"), json!([attempts]));
    }
}

#[test]
fn a_paused_redis_costs_live_workers_nothing() {
    let cluster = Cluster::start();
    let _synth = cluster.synth_node();
    let gpu = cluster.gpu_node();
    gpu.start_fault("stall-kernels");
    let request = window_post(1, 1);
    let path = cluster.api.submit(&request);
    cluster.api.wait_for_states(&path, &["proving"]);

    // The pause is the fault, and it outlasts the lease.
    signal(&cluster.redis.process, "STOP");
    std::thread::sleep(Duration::from_secs(LEASE_SECONDS + 2));
    signal(&cluster.redis.process, "CONT");

    gpu.end_fault("stall-kernels");
    let job = cluster.api.assert_proved(&path, &request);
    assert_eq!(each(&job, "attempts"), json!([1]));
}
