//! The commands that are not servers.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::{NamedTempFile, tempdir};

use crate::support::{
    Server, fails_saying, items, params, params_with_winning, proofyard, sample, stock, succeeds,
    text,
};

/// A command line, as someone would type it in `folder`.
fn client_of(up: &Server, folder: &Path, line: &str) -> Command {
    let mut command = proofyard(&[]);
    command
        .args(line.split(' '))
        .current_dir(folder)
        .env("PROOFYARD_URL", &up.url)
        .env("PROOFYARD_PARAMS", params());
    command
}

#[test]
fn the_demo_proves_several_partitions() {
    let output = succeeds(&mut proofyard(&["demo"]));
    assert!(output.contains("the stock Filecoin verifier accepts the proof (4 partitions"));
}

#[test]
fn a_sample_is_submitted_shown_and_verified() {
    let up = Server::up(params(), &[]);
    let folder = tempdir().unwrap();
    let command = |line: &str| client_of(&up, folder.path(), line);
    let run = |line: &str| succeeds(&mut command(line));
    let refuse = |line: &str, words| fails_saying(&mut command(line), words);
    let read = |name: &str| fs::read(folder.path().join(name)).unwrap();

    run("sample wpost-2k --seed 8 --output job.json");
    assert_eq!(run("sample wpost-2k --seed 8").as_bytes(), read("job.json"));
    refuse("submit job.json --output ./job.json", "overwrite");
    refuse("submit absent.json", "absent.json");

    let shown = run("submit job.json --wait --json --label Mine --output proof");
    let job: Value = serde_json::from_str(&shown).unwrap();
    let request = serde_json::from_slice(&read("job.json")).unwrap();
    assert!(stock::verify(&request, &read("proof")));

    let id = job["id"].as_str().unwrap();
    assert!(run(&format!("status {id} --output again")).contains("wpost-2k  done"));
    assert_eq!(read("again"), read("proof"));
    let file = File::open(folder.path().join("job.json")).unwrap();
    assert!(succeeds(command("submit - --json").stdin(file)).contains(id));

    let miner = &job["miner_id"];
    assert!(run("nodes").contains("[wpost-2k]"));
    assert!(run(&format!("jobs --state done --miner t0{miner}")).contains(id));
    assert!(run("jobs --search min").contains(id));
    assert!(!run("jobs --kind porep --label a&b").contains(id));

    run("verify job.json proof --insecure-params");
    run("sample wpost-2k --seed 9 --output other.json");
    refuse("verify other.json proof --insecure-params", "rejects");
}

#[test]
fn bench_reports_every_figure() {
    let mut bench = proofyard(&["bench", "wpost-2k", "--jobs", "2", "--json"]);
    bench.args(["--insecure-params", "--params", text(params())]);
    let report: Value = serde_json::from_str(&succeeds(&mut bench)).unwrap();

    assert_eq!(report["circuit"], "wpost-2k");
    assert_eq!(report["jobs"], 2);
    assert_eq!(report["repeated_attempts"], 0);
    assert_eq!(report["winning_seconds"], json!([]));
    assert!(report["devices"][0].is_string());
    assert!(report["peak_device_bytes"].is_u64());
    assert!((0.0..=1.0).contains(&report["gpu_busy_share"].as_f64().unwrap()));
    for pointer in [
        "/seconds_per_proof",
        "/seconds_alone",
        "/seconds_to_first_proof",
        "/peak_host_bytes",
        "/stages/synthesis_ms",
        "/kernel_phases/ntt_ms",
    ] {
        let figure = report.pointer(pointer).and_then(Value::as_f64);
        assert!(figure > Some(0.0), "{pointer}");
    }
}

#[test]
fn bash_completes_commands_and_their_flags() {
    let mut script = succeeds(&mut proofyard(&["completions", "bash"]));
    script += "COMP_WORDS=(proofyard gpu-node --adv) COMP_CWORD=2\n";
    script += "_proofyard proofyard --adv gpu-node\n";
    script += "echo $COMPREPLY\n";
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, script).unwrap();
    let completion = succeeds(Command::new("bash").arg(file.path()));
    assert_eq!(completion, "--advertise\n");
}

#[test]
fn a_sealing_tools_file_is_converted_over_http() {
    // It has no PoRep parameters, which is the last check of all.
    let empty = tempdir().unwrap();
    let up = Server::up(empty.path(), &[]);
    let job = sample("porep-2k", 1);
    let lotus = json!({"SectorNum": job["sector_number"], "Phase1Out": job["vanilla_proof"]});
    let right = format!("?miner=t0{}&sector=&label=", job["miner_id"]);
    for (query, status, code, words) in [
        ("", 400, "missing_field", "miner"),
        ("?miner=f1", 400, "invalid_field", "miner"),
        ("?miner=f01", 422, "wrong_miner_or_sector", "miner 1"),
        (&right, 422, "missing_parameters", "porep-2k"),
    ] {
        let reply = up.post(&format!("/v1/job-files{query}"), &lotus);
        reply.assert_problem(status, code, words);
    }
}

#[test]
fn an_empty_variable_counts_as_unset() {
    let data = tempdir().unwrap();
    let mut up = Server::up_command(data.path(), data.path());
    for flag in ["TOKEN", "DEVICES", "GPU_MEMORY", "REDIS", "INSECURE_PARAMS"] {
        up.env(format!("PROOFYARD_{flag}"), "");
    }
    assert_eq!(Server::start(&mut up).get("/v1/nodes").status, 200);
}

#[test]
fn jobs_are_named_by_the_start_of_an_id_or_by_filters_however_their_kind_is_spelt() {
    // The node takes no WindowPoSt, so those jobs wait.
    let up = Server::up(params_with_winning(), &["--only", "WinningPoSt,porep-2k"]);
    let folder = tempdir().unwrap();
    let command = |line: &str| client_of(&up, folder.path(), line);
    let run = |line: &str| -> Value {
        serde_json::from_str(&succeeds(&mut command(&format!("{line} --json")))).unwrap()
    };
    let states = |line: &str| -> Vec<Value> {
        items(&run(line)["jobs"])
            .iter()
            .map(|job| job["state"].clone())
            .collect()
    };
    up.prove(&sample("winning-2k", 1));
    let gpu_node = up.nodes().into_iter().find(|node| node["role"] == "gpu");
    assert_eq!(gpu_node.unwrap()["circuits"], json!(["winning-2k"]));

    let mut ids = Vec::new();
    for (seed, label) in [(1, "old"), (2, "old"), (3, "new")] {
        succeeds(&mut command(&format!(
            "sample wpost-2k --seed {seed} --output job"
        )));
        let job = run(&format!("submit job --label {label} --priority LOW"));
        assert_eq!([&job["priority"], &job["label"]], ["low", label]);
        ids.push(job["id"].as_str().unwrap().to_owned());
    }
    for kind in ["window_post", "wpost", "WindowPoSt", "window-post"] {
        assert_eq!(states(&format!("jobs --kind {kind}")).len(), 3);
    }
    let start = ids[2][..8].to_uppercase();
    assert_eq!(run(&format!("status {start}"))["id"], ids[2]);

    assert_eq!(states("cancel --label old"), ["cancelled"; 2]);
    assert_eq!(run(&format!("cancel {start}"))["state"], "cancelled");
    assert!(states("cancel --kind winning").is_empty());
    assert_eq!(states("retry --state cancelled"), ["queued"; 3]);
    for (line, words) in [
        ("cancel", "required"),
        ("cancel --search=", "would match every job"),
        (
            &format!("cancel {start} --label old"),
            "cannot be used with",
        ),
        ("status abc", "first six"),
        ("status 00000000-0000-0", "no job's id starts with"),
        ("jobs --kind post", "window_post"),
        ("up --only wpost-3k", "such as wpost,winning"),
    ] {
        fails_saying(&mut command(line), words);
    }
    assert_eq!(states("jobs --state queued").len(), 3);
}
