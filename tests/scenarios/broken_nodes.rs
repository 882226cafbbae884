//! A broken node or path costs no sound job.

use std::time::Duration;

use serde_json::json;
use tempfile::tempdir;

use crate::support::cluster::Cluster;
use crate::support::proxy::Link;
use crate::support::{
    Server, each, fails_saying, items, params, proofyard, wait_until, wait_until_eq, window_post,
    with_stand_in,
};

#[test]
fn an_unreachable_gpu_node_gets_no_work_is_named_everywhere_and_comes_back() {
    let cluster = Cluster::start();
    let api = &cluster.api;
    let (gpu, proxy) = cluster.proxied_gpu_node(&[]);
    proxy.set(Link::Cut);
    let _synth = cluster.synth_node();
    let request = window_post(1, 2);
    let path = api.submit(&request);

    api.wait_until_waiting_for(&path, "--advertise");
    assert!(
        api.job(&path)["waiting_for"]
            .to_string()
            .contains(&gpu.name())
    );
    let problems = api.node(&gpu.name())["problems"].to_string();
    assert!(problems.contains(&proxy.address), "{problems}");
    let bottleneck = api.get("/v1/overview").json()["bottleneck"].take();
    assert_eq!(bottleneck["stage"], "transfer");
    assert!(bottleneck["advice"].to_string().contains(&gpu.name()));
    let mut doctor = proofyard(&["doctor", "synth-node", "--redis", &cluster.redis.url]);
    let report = String::from_utf8(doctor.output().unwrap().stdout).unwrap();
    assert!(
        report.contains(&format!("{}: no synth node", gpu.name())),
        "{report}"
    );
    fails_saying(&mut doctor, "found a problem");

    proxy.set(Link::Open);
    let job = api.assert_proved(&path, &request);
    assert_eq!(each(&job, "attempts"), json!([1]));
    wait_until_eq("its problems", json!([]), || {
        api.node(&gpu.name())["problems"].take()
    });
}

#[test]
fn a_path_that_carries_probes_and_cuts_every_transfer_costs_no_attempt() {
    let cluster = Cluster::start();
    let _synth = cluster.synth_node();
    let (_gpu, proxy) = cluster.proxied_gpu_node(&[]);
    let request = window_post(1, 1);
    proxy.set(Link::CutPastGreeting);
    let path = cluster.api.submit(&request);
    proxy.wait_for_sightings("more cuts than a partition has attempts", 6);

    let sound = cluster.gpu_node();
    let job = cluster.api.assert_proved(&path, &request);
    assert_eq!(each(&job, "attempts"), json!([1]));
    assert_eq!(each(&job, "node"), json!([sound.name()]));
}

#[test]
fn a_node_that_keeps_crashing_takes_one_attempt_while_a_sound_one_is_busy() {
    let cluster = Cluster::start();
    let api = &cluster.api;
    let _synth = cluster.synth_node();
    let sound = cluster.gpu_node_with_one_worker();
    sound.start_fault("stall-kernels");
    api.submit(&window_post(1, 1));
    sound.wait_for_stalled_kernels(1);

    let mut crashing = cluster.gpu_node();
    crashing.start_fault("crash");
    let request = window_post(2, 1);
    let path = api.submit(&request);
    crashing.assert_exits_saying("");
    let restarted = cluster.gpu_node();
    wait_until("its second attempt to be ready", || {
        let partition = &api.job(&path)["partitions"][0];
        partition["attempts"] == 2 && partition["state"] == "ready"
    });
    // The idle newcomer takes a later job, and so has passed this one over.
    let later = api.prove(&window_post(3, 1));
    assert_eq!(each(&later, "node"), json!([restarted.name()]));

    sound.end_fault("stall-kernels");
    let job = api.assert_proved(&path, &request);
    assert_eq!(each(&job, "node"), json!([sound.name()]));
}

#[test]
fn a_synth_node_that_makes_broken_witnesses_takes_one_attempt() {
    let cluster = Cluster::start();
    let _gpu = cluster.gpu_node();
    let sound = cluster.synth_node();
    sound.start_fault("stall-synthesis");
    let first = cluster.api.submit(&window_post(1, 1));
    cluster.api.wait_for_states(&first, &["synthesizing"]);
    let sick = cluster.synth_node();
    sick.start_fault("break-witness");
    let request = window_post(2, 1);
    let path = cluster.api.submit(&request);
    wait_until("its witness to be found broken", || {
        cluster.api.job(&path)["partitions"][0]["last_error"]["code"] == "unsatisfied_witness"
    });

    sound.end_fault("stall-synthesis");
    let job = cluster.api.assert_proved(&path, &request);
    assert_eq!(each(&job, "attempts"), json!([2]));
    assert_eq!(each(&job, "synth_node"), json!([sound.name()]));
}

#[test]
fn a_job_that_kills_its_node_fails_alone() {
    let data = tempdir().unwrap();
    let start = || {
        let mut command = Server::up_command(params(), data.path());
        Server::start_with_faults(&mut command, &["stall-kernels"])
    };
    let mut up = start();
    let killer = up.submit(&window_post(1, 1));
    let request = window_post(2, 1);
    let sound = up.submit(&request);
    for kills in 0..5 {
        up.wait_for_states(&killer, &["proving"]);
        if kills < 2 {
            up.wait_for_states(&sound, &["proving"]);
        }
        up.kill();
        up = start();
    }
    assert_eq!(up.job(&killer)["error"]["code"], "node_lost");
    up.end_fault("stall-kernels");
    let job = up.assert_proved(&sound, &request);
    assert_eq!(each(&job, "attempts"), json!([3]));
}

#[test]
fn waiting_for_the_mutex_is_no_hang() {
    const TURNS: usize = 6;
    const TURN: Duration = Duration::from_secs(4);
    let cluster = Cluster::start();
    let _synth = cluster.synth_node();
    let mut command = cluster.command("gpu-node");
    command.args(["--workers-per-device", "6", "--step-timeout", "8"]);
    let gpu = Server::start(with_stand_in(&mut command));
    gpu.start_fault("stall-kernels");
    let request = window_post(1, 2 * TURNS);
    let path = cluster.api.submit(&request);
    // The last waits for well over twice the limit, and no turn takes more than half of it.
    for turn in 1..=TURNS {
        gpu.wait_for_stalled_kernels(turn);
        std::thread::sleep(TURN);
        gpu.let_one_pass("stall-kernels");
    }
    let job = cluster.api.assert_proved(&path, &request);
    assert_eq!(each(&job, "attempts"), json!(vec![1; TURNS]));
}

#[test]
fn a_partition_that_is_cancelled_while_it_waits_does_not_run() {
    let up = Server::up(params(), &[]);
    up.start_fault("stall-kernels");
    let request = window_post(1, 1);
    let running = up.submit(&request);
    up.wait_for_stalled_kernels(1);
    let waiting = up.submit(&window_post(2, 1));
    up.wait_for_slots(2);
    up.cancel(&waiting);

    // Were it to run, it would stall with its slot.
    up.let_one_pass("stall-kernels");
    up.assert_proved(&running, &request);
    up.wait_for_slots(0);
    up.wait_for_stalled_kernels(1);
}

#[test]
fn a_retry_joins_the_live_job_of_the_same_content() {
    let cluster = Cluster::start();
    let api = &cluster.api;
    let request = window_post(1, 1);
    let first = api.submit(&request);
    api.cancel(&first);
    let second = api.submit(&request);
    let joined = api.post(&format!("{first}/retry"), "").json();
    assert_eq!(joined["id"], api.job(&second)["id"]);
    assert_eq!(api.job(&first)["state"], "cancelled");

    api.cancel(&second);
    api.retry(&first);
    assert_eq!(api.submit(&request), first);
    assert_eq!(
        items(&api.get("/v1/jobs?state=queued").json()["jobs"]).len(),
        1
    );
}
