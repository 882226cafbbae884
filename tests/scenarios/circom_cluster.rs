//! circom's jobs in a cluster, with arkworks as the judge.

use std::fs;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use memchr::memmem;
use proofyard_circom::{Bls12381, Bn254, Curve};
use proofyard_prover_suite::circom::{Files, section_start};
use proofyard_prover_suite::square;
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::support::{
    Server, each, fails_saying, params, proofyard, succeeds, text, wait_until, window_post,
};

const SECRET: u32 = 0x7b3c_9d5e;
const BITS: usize = 4;

fn square_on<C: Curve>() -> Files {
    let files = Files::of::<C>(&square::circuit::<C>(SECRET, BITS));
    files.write("wasm", &square::assemble(&square::source(C::NAME, BITS)));
    files
}

fn install(files: &Files, extensions: &[&str], folder: &Path, name: &str) {
    for extension in extensions {
        let path = folder.join(format!("{name}.{extension}"));
        fs::write(path, files.read(extension)).unwrap();
    }
}

/// A `--circom` folder with the circuit `square`.
fn folder_with(files: &Files, extensions: &[&str]) -> TempDir {
    let folder = tempdir().unwrap();
    install(files, extensions, folder.path(), "square");
    folder
}

fn witness_job(circuit: &str, wtns: &[u8]) -> Value {
    json!({"kind": "circom", "circuit": circuit, "witness": BASE64_STANDARD.encode(wtns)})
}

fn input_job(input: Value) -> Value {
    json!({"kind": "circom", "circuit": "square", "input": input})
}

fn sound_input() -> Value {
    json!({"x": SECRET.to_string(), "bits": [0, 1, "1", true]})
}

/// Its last bit is 2, which breaks the last constraint.
fn broken_witness(files: &Files) -> Vec<u8> {
    let mut wtns = files.read("wtns");
    let place = wtns.len() - 32;
    wtns[place] = 2;
    wtns
}

#[track_caller]
fn assert_accepted(files: &Files, proof: &[u8]) {
    let proof = serde_json::from_slice(proof).unwrap();
    assert!(files.accept(&proof));
    assert_eq!(proof.public, json!([u64::from(SECRET).pow(2).to_string()]));
}

#[track_caller]
fn assert_proved(server: &Server, files: &Files, path: &str) -> Value {
    let job = server.wait(path);
    assert_eq!(job["state"], "done", "{job:#}");
    let proof = server.proof(path);
    assert_eq!(proof.headers["content-type"], "application/json");
    assert_accepted(files, &proof.body);
    job
}

#[track_caller]
fn assert_fails_at_once(server: &Server, request: &Value, code: &str, words: &str) -> Value {
    let job = server.wait(&server.submit(request));
    assert_eq!(job["error"]["code"], code, "{job:#}");
    assert!(
        job["error"]["detail"].as_str().unwrap().contains(words),
        "{job:#}"
    );
    assert_eq!(each(&job, "attempts"), json!([1]));
    job
}

fn holds_the_secret(bytes: &[u8]) -> bool {
    let plain = [&SECRET.to_le_bytes()[..], &[0; 4]].concat();
    let forms = [
        plain,
        SECRET.to_string().into(),
        format!("{SECRET:x}").into(),
    ];
    forms.iter().any(|form| memmem::find(bytes, form).is_some())
}

fn any_file_holds_the_secret(folder: &Path) -> bool {
    let mut paths = folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths.any(|path| match fs::read(&path) {
        Ok(bytes) => holds_the_secret(&bytes),
        Err(_) => path.is_dir() && any_file_holds_the_secret(&path),
    })
}

#[test]
fn circuits_are_proved_as_they_arrive_on_either_curve_and_beside_filecoins() {
    let folder = tempdir().unwrap();
    let server = Server::up(params(), &["--circom", text(folder.path())]);
    let bn254 = square_on::<Bn254>();
    let request = witness_job("square", &bn254.read("wtns"));
    server.post("/v1/jobs", &request).assert_problem(
        422,
        "missing_parameters",
        "has no .zkey file",
    );

    install(&bn254, &["zkey", "wasm"], folder.path(), "square");
    let bls = square_on::<Bls12381>();
    let odd_name = "<b>Mine: (1)";
    install(&bls, &["zkey"], folder.path(), odd_name);
    let beside_script = folder.path().join(format!("{odd_name}_js"));
    fs::create_dir(&beside_script).unwrap();
    install(&bls, &["wasm"], &beside_script, odd_name);

    let twice = [(); 2].map(|()| server.submit(&request));
    let from_input = server.submit(&input_job(sound_input()));
    let other = json!({"kind": "circom", "circuit": odd_name, "input": sound_input(), "label": "mine", "lable": 1});
    let reply = server.post("/v1/jobs", other);
    assert!(
        reply.json()["warnings"][0]
            .as_str()
            .unwrap()
            .contains("lable")
    );
    server.prove(&window_post(1, 1));
    for path in twice.iter().chain([&from_input]) {
        assert_proved(&server, &bn254, path);
    }
    assert_ne!(server.proof(&twice[0]).body, server.proof(&twice[1]).body);
    let job = assert_proved(&server, &bls, &reply.location());
    assert_eq!([&job["circuit"], &job["label"]], [odd_name, "mine"]);

    assert_eq!(server.jobs("kind=circom&state=done").len(), 4);
    assert!(
        server
            .get("/v1/usage")
            .json()
            .to_string()
            .contains("circom")
    );
    assert!(server.metrics().contains("circuit=\"square\""));
}

#[test]
fn a_users_mistake_fails_only_its_job_and_no_secret_is_left_anywhere() {
    let files = square_on::<Bn254>();
    let folder = folder_with(&files, &["zkey", "wasm"]);
    let data = tempdir().unwrap();
    let mut command = Server::up_command(folder.path(), data.path());
    let server = Server::start(
        command
            .args(["--circom", text(folder.path())])
            .env("RUST_LOG", "trace"),
    );

    // More than a device may get wrong.
    let broken = witness_job("square", &broken_witness(&files));
    for _ in 0..4 {
        assert_fails_at_once(&server, &broken, "unsatisfied_witness", ".r1cs");
    }
    install(&files, &["r1cs"], folder.path(), "square");
    assert_fails_at_once(&server, &broken, "unsatisfied_witness", "constraint 4");
    let cases = [
        (
            json!({"x": SECRET, "bits": [0, 0, 0, SECRET]}),
            "unsatisfied_witness",
            "Square_0 line: 7",
        ),
        (json!({"y": SECRET}), "invalid_field", "no input \"y\""),
        (json!({"x": SECRET}), "missing_field", "an input is missing"),
    ];
    for (input, code, words) in cases {
        let job = assert_fails_at_once(&server, &input_job(input), code, words);
        let retry = format!("/v1/jobs/{}/retry", job["id"].as_str().unwrap());
        server
            .post(&retry, "")
            .assert_problem(409, "input_lost", "submit it again");
    }

    let other_build = Files::of::<Bn254>(&square::circuit::<Bn254>(SECRET, BITS + 1));
    let sound = input_job(sound_input()).to_string();
    let refused = [
        (
            witness_job("square", &other_build.read("wtns")).to_string(),
            "different builds",
        ),
        (
            witness_job("square", &files.read("wtns")[..150]).to_string(),
            "cut short",
        ),
        (
            witness_job("../square", &files.read("wtns")).to_string(),
            "the --circom folder has \"square\"",
        ),
        (
            json!({"kind": "circom", "circuit": "square", "witness": SECRET}).to_string(),
            "base64",
        ),
        (
            input_job(json!(SECRET.to_string())).to_string(),
            "must be a JSON object",
        ),
        (
            input_job(json!({"x": format!("{SECRET}.5")})).to_string(),
            "\"x\" is not a whole number",
        ),
        (
            sound.replace("\"input\"", "\"inputs\""),
            "no field \"inputs\"",
        ),
        (format!("'{sound}'"), "it starts"),
        (
            json!({"randomness": SECRET}).to_string(),
            "randomness: invalid type: integer, expected",
        ),
        (sound.replace("true", "tru"), "not valid JSON"),
        (json!(["1", SECRET.to_string()]).to_string(), "it is a list"),
    ];
    for (body, words) in refused {
        let reply = server.post("/v1/jobs", body);
        let detail = reply.json()["detail"].to_owned();
        assert!(
            (400..500).contains(&reply.status) && detail.as_str().unwrap().contains(words),
            "{detail}"
        );
        assert!(!holds_the_secret(&reply.body));
    }

    assert_proved(
        &server,
        &files,
        &server.submit(&witness_job("square", &files.read("wtns"))),
    );
    assert!(!server.log().contains("set aside") && !server.log().contains("wrong proof"));
    server.drain(&server.name());
    let waiting = server.submit(&broken);
    assert!(any_file_holds_the_secret(data.path()));
    server.cancel(&waiting);
    assert!(!any_file_holds_the_secret(data.path()));
    assert!(!holds_the_secret(server.log().as_bytes()));
    for path in ["/v1/jobs", "/v1/outlook", "/v1/overview"] {
        let reply = server.get(path);
        assert!(reply.status == 200 && !holds_the_secret(&reply.body));
    }
}

#[test]
fn a_bad_key_is_named_and_is_never_taken_for_a_bad_witness_or_card() {
    let files = square_on::<Bn254>();
    let folder = folder_with(&files, &["r1cs"]);
    let write_key = |bytes: &[u8]| fs::write(folder.path().join("square.zkey"), bytes).unwrap();
    let key = files.read("zkey");
    write_key(&key[..key.len() / 2]);
    let server = Server::up(folder.path(), &["--circom", text(folder.path())]);
    let request = witness_job("square", &files.read("wtns"));
    server
        .post("/v1/jobs", &request)
        .assert_problem(422, "bad_parameters", "cut short");
    wait_until("the node to name the file", || {
        server
            .node(&server.name())
            .to_string()
            .contains("cut short")
    });

    let mut damaged = key.clone();
    damaged[section_start(&key, 9)..][..64].fill(0);
    write_key(&damaged);
    let job = server.wait(&server.submit(&request));
    assert_eq!(job["error"]["code"], "bad_parameters", "{job:#}");
    assert!(!server.log().contains("set aside"));

    write_key(&key);
    assert_proved(&server, &files, &server.submit(&request));
    server
        .post("/v1/jobs", input_job(sound_input()))
        .assert_problem(422, "missing_parameters", "square.wasm");
}

#[cfg(feature = "fault-tests")]
#[test]
fn separate_nodes_share_the_work_and_a_cards_mistake_is_not_the_users() {
    use crate::support::cluster::{Cluster, wait_until_only_kept};

    let files = square_on::<Bn254>();
    let folder = folder_with(&files, &["zkey", "wasm"]);
    let circom = ["--circom", text(folder.path())];
    let cluster = Cluster::with(&circom);
    let api = &cluster.api;
    let own_folder = tempdir().unwrap();
    let _synth = cluster.node("synth-node", &["--circom", text(own_folder.path())]);
    let _without = cluster.gpu_node();
    let from_input = api.submit(&input_job(sound_input()));
    api.wait_until_waiting_for(&from_input, "put square.zkey in the --circom folder");

    let gpu = cluster.node("gpu-node", &[&circom[..], &["--only", "circom"]].concat());
    gpu.start_fault("unsteady-once");
    let from_witness = api.submit(&witness_job("square", &files.read("wtns")));
    let job = assert_proved(api, &files, &from_witness);
    assert_eq!(job["partitions"][0]["last_error"]["code"], "invalid_proof");

    api.wait_until_waiting_for(&from_input, "the square.wasm that it was admitted with");
    install(&files, &["wasm"], own_folder.path(), "square");
    assert_proved(api, &files, &from_input);
    wait_until_only_kept(&cluster.redis, &["job:", "content:", "index:"]);
}

#[test]
fn submit_doctor_and_bench_take_circoms_files() {
    let files = square_on::<Bn254>();
    let folder = folder_with(&files, &["zkey", "wasm", "wtns"]);
    let run = |arguments: &str| {
        let mut command = proofyard(&Vec::from_iter(arguments.split(' ')));
        command.current_dir(&folder).env("PROOFYARD_PARAMS", ".");
        command
    };
    let server = Server::up(folder.path(), &["--circom", text(folder.path())]);
    let in_utf16 = format!("\u{feff}{}", sound_input());
    let in_utf16: Vec<u8> = in_utf16.encode_utf16().flat_map(u16::to_le_bytes).collect();
    fs::write(folder.path().join("input.json"), in_utf16).unwrap();
    fs::write(
        folder.path().join("job.json"),
        input_job(sound_input()).to_string(),
    )
    .unwrap();
    let submit = |rest: &str| run(&format!("submit --url {} {rest}", server.url));
    for file in [
        "square.wtns --circuit square",
        "input.json --circuit square.zkey",
        "job.json --label mine",
    ] {
        succeeds(&mut submit(&format!("{file} -o proof.json")));
        assert_accepted(&files, &fs::read(folder.path().join("proof.json")).unwrap());
    }
    fails_saying(&mut submit("square.wtns"), "--circuit");

    let report = succeeds(&mut run("bench square --circom . --jobs 3 --json"));
    let report: Value = serde_json::from_str(&report).unwrap();
    assert_eq!(
        [&report["circuit"], &report["jobs"]],
        [&json!("square"), &json!(3)]
    );

    let doctor = || run("doctor --circom . --listen 127.0.0.1:0");
    assert!(succeeds(&mut doctor()).contains("square: BN254, 7 wires; takes witnesses and inputs"));
    let other_build = square::assemble(&square::source(Bn254::NAME, BITS + 1));
    fs::write(folder.path().join("square.wasm"), other_build).unwrap();
    install(&files, &["zkey"], folder.path(), "porep-32g");
    let mut damaged = files.read("zkey");
    let place = section_start(&damaged, 9);
    damaged[place] ^= 1;
    fs::write(folder.path().join("damaged.zkey"), damaged).unwrap();
    let said = String::from_utf8(doctor().output().unwrap().stdout).unwrap();
    for words in ["different builds", "rename its files", "not on the curve"] {
        assert!(said.contains(words), "{said}");
    }
}
