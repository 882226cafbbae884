//! Derived files: making them, and proving with and without them.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use proofyard_filecoin::params::Digests;
use proofyard_groth16::derived::DerivedFile;
use proofyard_groth16::{ParamFile, Query};
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::support::{
    Server, each, fails_saying, file_name, link, other_params, params, proofyard, succeeds, text,
    wait_until, wait_until_eq, window_post, write_derived,
};

const CIRCUIT: &str = "wpost-2k";

fn derived_in(folder: &Path) -> PathBuf {
    folder.join(file_name(CIRCUIT, "derived"))
}

/// A folder of its own, since other tests add to the common one.
fn only_window_post(from: &Path) -> tempfile::TempDir {
    let folder = tempdir().unwrap();
    for extension in ["vk", "params"] {
        link(&file_name(CIRCUIT, extension), from, folder.path());
    }
    folder
}

fn command(words: &[&str], params: &Path, data: &Path) -> Command {
    let mut command = proofyard(words);
    command.args(["--params", text(params), "--data", text(data)]);
    command.env("PROOFYARD_INSECURE_PARAMS", "1");
    command
}

fn gpu_node(up: &Server) -> Value {
    let is_gpu = |node: &Value| node["role"] == "gpu";
    up.nodes().into_iter().find(is_gpu).unwrap()
}

/// The job must cost no second attempt.
fn assert_proves(up: &Server, seed: u64, is_derived: bool) {
    let job = up.prove(&window_post(seed, 1));
    assert_eq!(each(&job, "attempts"), json!([1]));
    wait_until_eq("the circuit's form", json!(is_derived), || {
        gpu_node(up)["devices"][0]["loaded"][0]["derived"].clone()
    });
}

fn wait_for_advice(up: &Server, words: &str) {
    wait_until(words, || gpu_node(up)["advice"].to_string().contains(words));
}

#[test]
fn a_killed_derivation_resumes_and_a_running_node_takes_up_its_file() {
    let folder = only_window_post(params());
    let data = tempdir().unwrap();
    let up = Server::up_in(folder.path(), data.path(), &[]);
    assert_proves(&up, 1, false);

    let derive = || command(&["params", "derive", CIRCUIT], folder.path(), data.path());
    let mut first = derive().stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(first.stderr.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains(": 10%")));
    fails_saying(&mut derive(), "another process is deriving");
    first.kill().unwrap();
    first.wait().unwrap();

    let cache = data.path().join("cache");
    let journal = derived_in(&cache)
        .with_added_extension("unfinished")
        .join("journal");
    assert!(fs::read(journal).unwrap().ends_with(&[1]));
    assert!(succeeds(&mut derive()).contains("derived in"));
    assert!(succeeds(&mut derive()).contains("already there"));
    assert_eq!(folder.path().read_dir().unwrap().count(), 2);
    let from_secrets = write_derived(tempdir().unwrap().path());
    assert!(fs::read(derived_in(&cache)).unwrap() == from_secrets);

    up.wait_for_log("unloading");
    assert_proves(&up, 2, true);
    let listed = succeeds(&mut command(
        &["params", "list"],
        folder.path(),
        data.path(),
    ));
    assert!(
        listed.contains("wpost-2k has a derived file: good"),
        "{listed}"
    );
}

#[test]
fn a_damaged_or_stale_derived_file_costs_no_job() {
    let folder = only_window_post(params());
    let data = tempdir().unwrap();
    let path = derived_in(folder.path());
    let good = write_derived(folder.path());
    let fingerprint = ParamFile::fingerprint(&params().join(file_name(CIRCUIT, "params"))).unwrap();
    let checksum = DerivedFile::open(&path, &fingerprint).unwrap().checksum();
    let up = |data: &Path| Server::up_in(folder.path(), data, &[]);
    let file = File::options().write(true).open(&path).unwrap();
    let point_bytes = Query::H.point_bytes();

    file.write_all_at(&[good[1000] ^ 1], 1000).unwrap();
    let server = up(data.path());
    assert_proves(&server, 1, false);
    wait_for_advice(&server, "its checksum is wrong");
    let mut doctor = command(&["doctor"], folder.path(), data.path());
    let findings = String::from_utf8(doctor.output().unwrap().stdout).unwrap();
    assert!(findings.contains("params derive wpost-2k"), "{findings}");
    drop(server);

    // The same when it has rotted since its check: first off the curve, then into another point.
    let first_two = &good[point_bytes..3 * point_bytes];
    let swapped = [&first_two[point_bytes..], &first_two[..point_bytes]].concat();
    let off_curve = vec![0; point_bytes];
    for (bytes, words) in [(off_curve, "not on the curve"), (swapped, "was wrong")] {
        file.write_all_at(&good, 0).unwrap();
        file.write_all_at(&bytes, point_bytes as u64).unwrap();
        let data = tempdir().unwrap();
        let notes = Digests(Some(data.path().join("cache")));
        notes.keep(&path, || Ok(checksum.clone())).unwrap();
        let server = up(data.path());
        assert_proves(&server, 2, false);
        wait_for_advice(&server, words);
        assert_eq!(gpu_node(&server)["devices"][0]["set_aside"], Value::Null);

        file.write_all_at(&good, 0).unwrap();
        wait_until("the repair is seen", || {
            gpu_node(&server)["advice"] == json!([])
        });
        wait_until("it is unloaded", || {
            gpu_node(&server)["devices"][0]["loaded"] == json!([])
        });
        assert_proves(&server, 3, true);
    }

    let other = only_window_post(other_params());
    fs::write(derived_in(other.path()), good).unwrap();
    let server = Server::up(other.path(), &[]);
    wait_for_advice(&server, "derived from another parameter file");
    let done = server.wait(&server.submit(&window_post(4, 1)));
    assert_eq!(done["state"], "done");
}

#[test]
fn generated_parameters_can_bring_their_derived_file() {
    let folder = tempdir().unwrap();
    let mut generate = proofyard(&["params", "generate", CIRCUIT, "--with-derived"]);
    succeeds(generate.args(["--params", text(folder.path())]));
    let up = Server::up(folder.path(), &[]);
    assert_eq!(up.wait(&up.submit(&window_post(1, 1)))["state"], "done");
    up.wait_for_log("derived=true");

    let mut derive = command(
        &["params", "derive", "winning-2k"],
        folder.path(),
        folder.path(),
    );
    fails_saying(&mut derive, "never proved with a derived file");
}
