//! Parameter files that are generated, missing or damaged.

use std::fs;

use tempfile::tempdir;

use crate::support::{
    Server, fails_saying, file_name, link, other_params, params, proofyard, stock, text,
    window_post,
};

#[test]
fn our_files_work_in_the_stock_prover() {
    let job = window_post(1, 2);
    let proof = stock::prove_window_post(&job);
    assert!(stock::verify(&job, &proof));
    assert!(!stock::verify(&window_post(2, 2), &proof));
}

#[test]
fn generated_files_are_never_overwritten_nor_trusted_by_default() {
    let folder = other_params();
    let read_key = || fs::read(folder.join(file_name("wpost-2k", "vk"))).unwrap();
    let key = read_key();

    let generate_again = |circuit| proofyard(&["params", "generate", circuit]);
    let here = ["--params", text(folder)];
    fails_saying(generate_again("wpost-2k").args(here), "never overwritten");
    assert_eq!(folder.read_dir().unwrap().count(), 2);
    assert_eq!(read_key(), key);

    let stock_variable = [("FIL_PROOFS_PARAMETER_CACHE", folder)];
    fails_saying(generate_again("wpost-2k").envs(stock_variable), "--params");
    fails_saying(generate_again("wpost-3k").args(here), "wpost-32g");

    let mut up = proofyard(&["up", "--listen", "127.0.0.1:0"]);
    fails_saying(up.args(here), "--insecure-params");
}

#[test]
fn a_gpu_node_without_parameters_says_how_to_get_them() {
    let empty = tempdir().unwrap();
    let empty = text(empty.path());
    let redis = format!("unix://{empty}/redis.sock");
    let mut gpu_node = proofyard(&["gpu-node", "--redis", &redis, "--params", empty]);
    fails_saying(&mut gpu_node, "proofyard params fetch");
}

#[test]
fn jobs_wait_for_a_file_that_is_unfinished_damaged_or_unmounted() {
    let folder = tempdir().unwrap();
    let key = file_name("wpost-2k", "vk");
    link(&key, params(), folder.path());
    let name = file_name("wpost-2k", "params");
    let file = folder.path().join(&name);
    let good = fs::read(params().join(&name)).unwrap();
    let request = window_post(1, 1);

    let up = Server::up(folder.path(), &[]);
    let reply = up.post("/v1/jobs", &request);
    reply.assert_problem(422, "missing_parameters", &name);

    fs::write(&file, &good[..good.len() - 1]).unwrap();
    let path = up.submit(&request);
    up.wait_until_waiting_for(&path, &format!("{name} is not usable: it is cut short"));
    let mut flipped = good.clone();
    flipped[good.len() / 2] ^= 1;
    fs::write(&file, flipped).unwrap();
    up.wait_until_waiting_for(&path, "not on the curve");

    fs::remove_file(&file).unwrap();
    fs::remove_file(folder.path().join(&key)).unwrap();
    let disk = folder.path().join("disk");
    link(&name, &disk, folder.path());
    up.wait_until_waiting_for(&path, "is that disk mounted?");
    let later = window_post(2, 1);
    let later_path = up.submit(&later);
    let here = ["--params", text(folder.path())];
    fails_saying(
        proofyard(&["params", "check"]).args(here),
        "is that disk mounted?",
    );

    std::os::unix::fs::symlink(params(), disk).unwrap();
    let job = up.assert_proved(&path, &request);
    assert_eq!(job["partitions"][0]["attempts"], 1);
    up.assert_proved(&later_path, &later);
}
