//! One job over several cards.

use std::collections::BTreeMap;
use std::time::Instant;

use serde_json::Value;

use crate::support::cluster::Cluster;
use crate::support::{
    Server, params, partitions, wait_until, wait_until_eq, window_post, with_stand_in,
};

/// How many of a job's partitions each card is proving.
fn held_by_card(job: &Value) -> Vec<usize> {
    let mut held = BTreeMap::new();
    for partition in partitions(job) {
        if partition["state"] == "proving" {
            let card = format!("{} {}", partition["node"], partition["device"]);
            *held.entry(card).or_default() += 1;
        }
    }
    held.into_values().collect()
}

#[test]
fn a_card_with_idle_workers_leaves_the_others_their_share_of_a_job() {
    let cluster = Cluster::start();
    let gpu_nodes = ["0", "0,1"].map(|devices| {
        let mut command = cluster.command("gpu-node");
        command.args(["--devices", devices, "--workers-per-device", "8"]);
        Server::start_with_faults(with_stand_in(&mut command), &["stall-kernels"])
    });
    let _synth_node = cluster.synth_node();
    let api = &cluster.api;
    wait_until("all have joined", || api.nodes().len() == 3);

    // Six partitions, of two sectors each.
    let request = window_post(1, 12);
    let path = api.submit(&request);
    wait_until_eq("the cards' shares", vec![2, 2, 2], || {
        held_by_card(&api.job(&path))
    });
    for node in &gpu_nodes {
        node.end_fault("stall-kernels");
    }
    api.assert_proved(&path, &request);
}

#[test]
#[ignore = "it only prints figures, for bench/spreading.sh"]
fn one_job_s_time_by_the_number_of_cards() {
    for cards in [1, 2, 4, 5, 10] {
        let data = tempfile::tempdir().unwrap();
        let devices: Vec<_> = (0..cards).map(|card| card.to_string()).collect();
        let mut command = Server::up_command(params(), data.path());
        command.args(["--devices", &devices.join(","), "--workers-per-device", "8"]);
        command.env("PROOFYARD_STAND_IN_MS", std::env::var("TURN_MS").unwrap());
        let up = Server::start(with_stand_in(&mut command));
        // The first job loads the circuit.
        up.prove(&window_post(0, 20));
        let request = window_post(1, 20);
        let started = Instant::now();
        let path = up.submit(&request);
        up.wait(&path);
        println!("{cards} cards: {:.2?}", started.elapsed());
        up.assert_proved(&path, &request);
    }
}
