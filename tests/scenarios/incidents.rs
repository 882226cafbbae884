//! Failures that comparable systems have had. docs/testing.md says where the others are tested.

use std::collections::BTreeSet;
use std::ops::Range;

use serde_json::{Value, json};
use tempfile::tempdir;

use crate::support::cluster::{Cluster, LEASE_SECONDS};
use crate::support::proxy::Link;
use crate::support::{
    Server, curio, each, file_name, generate, items, last_errors, link, params,
    params_with_winning, sample, wait_until, wait_until_eq, window_post,
};

#[test]
fn sector_lists_that_do_not_fill_a_partition_are_proved() {
    let up = Server::up(params(), &[]);
    for sectors in [1, 2, 3, 5] {
        let mut request = window_post(sectors as u64, sectors);
        request["vanilla_proofs"].as_array_mut().unwrap().reverse();
        up.prove(&request);
    }
}

#[test]
fn the_witness_does_not_differ_with_the_number_of_cpus() {
    let cluster = Cluster::start();
    let _gpu = cluster.gpu_node();
    for cpus in [1, 2, 3, 64] {
        let count = cpus.to_string();
        let mut command = cluster.command("synth-node");
        command
            .env("FIL_PROOFS_WINDOW_POST_SYNTHESIS_NUM_CPUS", &count)
            .env("RAYON_NUM_THREADS", &count);
        let synth = Server::start(&mut command);
        let job = cluster.api.prove(&window_post(cpus, 2));
        assert_eq!(each(&job, "attempts"), json!([1]));
        synth.terminate();
    }
}

#[test]
fn a_sticky_device_error_stops_the_node_and_another_finishes() {
    let cluster = Cluster::start();
    let _synth = cluster.synth_node();
    let mut broken = cluster.gpu_node();
    broken.start_fault("sticky-error");
    let request = window_post(1, 1);
    let path = cluster.api.submit(&request);
    broken.assert_exits_saying("illegal memory access");

    let _sound = cluster.gpu_node();
    let job = cluster.api.assert_proved(&path, &request);
    assert_eq!(each(&job, "attempts"), json!([2]));
    assert_eq!(last_errors(&job), ["device_failed"]);
}

#[test]
fn a_device_error_during_a_preload_stops_the_node() {
    let cluster = Cluster::start();
    let mut broken = cluster.gpu_node();
    broken.start_fault("load-error");
    curio::preload(&cluster.api.grpc, "wpost-2k").unwrap_err();
    broken.assert_exits_saying("illegal memory access");
    cluster.api.wait_for_idle_nodes(0);

    let _sound = cluster.gpu_node();
    let loaded = curio::preload(&cluster.api.grpc, "wpost-2k").unwrap();
    assert!(!loaded.already_loaded);
}

#[test]
#[cfg(not(feature = "cuda"))]
fn there_is_no_silent_fallback_to_the_cpu() {
    let cluster = Cluster::start();
    let mut gpu_node = cluster.command("gpu-node");
    crate::support::fails_saying(gpu_node.args(["--backend", "cuda"]), "no CUDA backend");
}

#[test]
fn witnesses_do_not_pile_up_and_work_that_can_never_fit_says_so() {
    let cluster = Cluster::start();
    let api = &cluster.api;
    let gpu = cluster.gpu_node_with_one_worker();
    gpu.start_fault("stall-kernels");
    let _too_small = cluster.node("synth-node", &["--synth-memory", "1MiB"]);
    let request = window_post(1, 7);
    let path = api.submit(&request);
    api.wait_until_waiting_for(&path, "more memory");

    // It has places for eight, and bytes for one.
    let _synth = cluster.node("synth-node", &["--synth-workers", "4", "--outbox", "1KiB"]);
    gpu.wait_for_stalled_kernels(1);
    api.wait_for_states(&path, &["proving", "ready", "queued", "queued"]);
    // Its idle workers have a whole proof's time to take the rest, and take only what has left.
    gpu.let_one_pass("stall-kernels");
    api.wait_for_states(&path, &["done", "proving", "ready", "queued"]);

    gpu.end_fault("stall-kernels");
    api.assert_proved(&path, &request);
}

#[test]
fn a_card_too_small_leaves_the_circuit_to_another_and_the_job_says_so() {
    let cluster = Cluster::start();
    let api = &cluster.api;
    let _synth = cluster.synth_node();
    let small = cluster.gpu_node();
    small.start_fault("too-small");
    let request = window_post(1, 6);
    let path = api.submit(&request);
    api.wait_until_waiting_for(&path, "[out_of_memory]");

    let large = cluster.gpu_node_with_one_worker();
    let job = api.assert_proved(&path, &request);
    assert_eq!(each(&job, "node"), json!(vec![large.name(); 3]));
    assert_eq!(each(&job, "attempts"), json!([1, 1, 1]));
    let small = api.node(&small.name());
    assert!(small["problems"].to_string().contains("wpost-2k"));
}

fn loaded_circuits(up: &Server) -> Value {
    let node = up.node(&up.name());
    let copies = items(&node["devices"][0]["loaded"]);
    copies.iter().map(|copy| copy["circuit"].clone()).collect()
}

#[test]
fn the_first_winning_post_finds_its_circuit_warm_and_nothing_evicts_it() {
    let folder = tempdir().unwrap();
    for circuit in ["wpost-2k", "winning-2k"] {
        for extension in ["vk", "params"] {
            let file = file_name(circuit, extension);
            link(&file, params_with_winning(), folder.path());
        }
    }
    generate("wpost-8m", folder.path());
    let up = Server::up(folder.path(), &[]);
    assert_eq!(loaded_circuits(&up), json!(["winning-2k"]));

    up.start_fault("crowded");
    for (seed, circuit) in [(1, "wpost-2k"), (2, "wpost-8m"), (3, "wpost-2k")] {
        let path = up.submit(&sample(circuit, seed));
        assert_eq!(up.wait(&path)["state"], "done");
        assert_eq!(loaded_circuits(&up), json!(["winning-2k", circuit]));
    }
}

/// Sends them all at once. The job of seed 0 is a WinningPoSt.
fn prove_together(up: &Server, seeds: Range<u64>) {
    let mut sent = Vec::new();
    for seed in seeds {
        let request = match seed {
            0 => sample("winning-2k", seed),
            _ => window_post(seed, 1),
        };
        sent.push((up.submit(&request), request));
    }
    for (path, request) in &sent {
        let job = up.assert_proved(path, request);
        assert_eq!(each(&job, "attempts"), json!([1]));
    }
}

#[test]
fn mixed_jobs_on_one_rayon_thread_do_not_deadlock_and_nothing_leaks() {
    let data = tempdir().unwrap();
    let mut command = Server::up_command(params_with_winning(), data.path());
    let up = Server::start(command.env("RAYON_NUM_THREADS", "1"));
    up.start_fault("mark-assignments");

    // First, that what is alive can be seen.
    up.start_fault("stall-kernels");
    up.submit(&window_post(1, 1));
    up.wait_for_slots(1);
    assert_eq!(up.marked_assignments(), 1);
    up.end_fault("stall-kernels");

    prove_together(&up, 0..6);
    let early = up.resources();
    prove_together(&up, 6..16);

    up.wait_for_idle_nodes(2);
    up.wait_for_slots(0);
    wait_until_eq("the live assignments", 0, || up.marked_assignments());
    // Pools and connections come and go by a few, so this finds one that is left for each job.
    let late = up.resources();
    let both = format!("{early:?}, then {late:?}");
    assert!(late.threads < early.threads + 10, "{both}");
    assert!(late.descriptors < early.descriptors + 10, "{both}");
    assert!(late.resident_kib < early.resident_kib + 30_000, "{both}");
}

#[test]
fn an_input_that_redis_lost_is_not_read_as_empty() {
    let cluster = Cluster::start();
    let mut paths = Vec::new();
    for (seed, blob) in [(1, "input"), (2, "statement")] {
        let path = cluster.api.submit(&window_post(seed, 1));
        let id = path.trim_start_matches("/v1/jobs/");
        let key = format!("proofyard:{blob}:{id}:0");
        assert_eq!(cluster.redis.command(&["DEL", &key]), [":1"]);
        paths.push(path);
    }

    let _nodes = [cluster.synth_node(), cluster.gpu_node()];
    for path in paths {
        assert_eq!(cluster.api.wait(&path)["error"]["code"], "input_lost");
    }
}

#[test]
fn load_does_not_starve_heartbeats() {
    let cluster = Cluster::start();
    let api = &cluster.api;
    let synth = cluster.synth_node();
    let gpu = cluster.gpu_node();
    synth.start_fault("stall-synthesis");
    gpu.start_fault("stall-kernels");
    let request = window_post(1, 5);
    let path = api.submit(&request);
    synth.let_one_pass("stall-synthesis");
    synth.let_one_pass("stall-synthesis");
    api.wait_for_states(&path, &["proving", "proving", "synthesizing"]);
    gpu.wait_for_slots(2);

    for node in [&synth, &gpu] {
        node.start_fault("spin");
        node.wait_for_log("spinning");
    }
    // The first of the three leases moves on only if both nodes renew theirs.
    let target = cluster.first_lease_end() + LEASE_SECONDS * 1_000_000;
    let mut ends = BTreeSet::new();
    wait_until("several renewals, and a whole lease's worth", || {
        let end = cluster.first_lease_end();
        ends.insert(end);
        ends.len() > 3 && end > target
    });

    synth.end_fault("spin");
    synth.end_fault("stall-synthesis");
    gpu.end_fault("spin");
    gpu.end_fault("stall-kernels");
    let job = api.assert_proved(&path, &request);
    assert_eq!(each(&job, "attempts"), json!([1, 1, 1]));
}

#[test]
fn nothing_is_proved_from_half_a_transfer_or_another_wire_version() {
    const IN_VERSION: usize = 7;
    const IN_OFFER: usize = 1000;
    // Past the hashes' constants, which take 52 kB of the offer.
    const IN_OPENINGS: usize = 57_000;

    let cluster = Cluster::start();
    let _synth = cluster.synth_node();
    let (gpu, proxy) = cluster.proxied_gpu_node(&[]);
    // So that the first damage does not fall on the probe.
    cluster.api.prove(&window_post(0, 1));
    for (seed, damage) in [
        (1, Link::FlipAt(IN_VERSION)),
        (2, Link::FlipAt(IN_OFFER)),
        (3, Link::FlipAt(IN_OPENINGS)),
        (4, Link::CutAt(IN_OPENINGS)),
    ] {
        proxy.set(damage);
        let job = cluster.api.prove(&window_post(seed, 1));
        assert_eq!(each(&job, "attempts"), json!([1]), "{damage:?}");
        assert_eq!(last_errors(&job), ["transfer_failed"], "{damage:?}");
    }
    gpu.wait_for_log("run the same release on both");
    wait_until_eq("its proofs", 5, || gpu.log().matches(" proved ").count());
}
