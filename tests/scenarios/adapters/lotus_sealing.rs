//! `lotus-worker` as a sealing worker.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::tempdir;

use super::Away;
use super::miner::{Miner, call_at, cid, request};
use super::sealed::{MINER, SEAL_PROOF, Sector, base64};
use crate::support::{
    Connection, fails_saying, params, params_with_porep, params_with_snap, stock, succeeds,
    wait_until, wait_until_eq,
};

fn sector_ref(number: u64) -> Value {
    json!({"ID": {"Miner": MINER, "Number": number}, "ProofType": SEAL_PROOF as u64})
}

fn commit2(miner: &Miner, job: &Value) -> Value {
    let sector = sector_ref(job["sector_number"].as_u64().unwrap());
    let call = miner
        .call("SealCommit2", &json!([sector, job["vanilla_proof"]]))
        .unwrap();
    assert_eq!(call["Sector"], sector["ID"]);
    call
}

#[track_caller]
fn assert_proved(miner: &Miner, call: &Value, method: &str, job: &Value) {
    let (returned_by, proof, error) = miner.result_of(call);
    assert_eq!((&*returned_by, error), (method, Value::Null));
    assert!(stock::verify(job, &stock::bytes(&proof)));
}

#[test]
fn commit_calls_outlast_the_cluster_the_worker_and_the_miner_and_bad_ones_fail_alone() {
    let (miner, data, cluster) = (
        Miner::start(),
        tempdir().unwrap(),
        Away::with(params_with_porep()),
    );
    let mut worker = miner.start_worker(&[], &cluster.address, data.path());
    let (_, said) = miner.memory().joinings[0].clone();
    assert_eq!(
        (&said["Version"], &said["Paths"]),
        (&json!(67328), &json!([]))
    );
    assert_eq!(
        said["TaskTypes"],
        json!({"seal/v0/commit/2": {}, "seal/v0/provereplicaupdate/2": {}})
    );
    assert_eq!(
        said["Info"]["Resources"]["Resources"]["seal/v0/commit/2"]["8"]["MaxConcurrent"],
        16
    );

    // The cluster is away, and then the worker is killed.
    let jobs = [1, 2].map(|number| Sector::seal(number).porep_job());
    let calls = jobs.each_ref().map(|job| commit2(&miner, job));
    let mut others = jobs[0].clone();
    others["sector_number"] = 3.into();
    let mismatched = commit2(&miner, &others);
    let rubbish = miner
        .call("SealCommit2", &json!([sector_ref(4), base64("{"), 5]))
        .unwrap();
    assert!(
        miner.result_of(&rubbish).2["Message"]
            .as_str()
            .unwrap()
            .contains("parameters of SealCommit2")
    );
    worker.wait_for_log("holding a porep for the cluster");
    worker.kill();
    let worker = miner.start_worker(&[], &cluster.address, data.path());
    assert_ne!(miner.memory().joinings[0].1["Session"], said["Session"]);

    // The proofs come while the miner is down.
    miner.memory().is_down = true;
    let up = cluster.start();
    wait_until_eq("the jobs that are done", 2, || up.jobs("state=done").len());
    worker.wait_for_log("cannot return a result yet");
    miner.restart();
    for (call, job) in calls.iter().zip(&jobs) {
        assert_proved(&miner, call, "ReturnSealCommit2", job);
    }
    let (_, proof, error) = miner.result_of(&mismatched);
    assert!(proof.is_null() && error["Code"] == 0, "{error}");
    assert!(
        error["Message"]
            .as_str()
            .unwrap()
            .ends_with("[wrong_miner_or_sector]")
    );

    miner.worker_url();
    let shown = &up.jobs("sector=2")[0];
    assert!(
        shown["miner_id"] == MINER && shown["deadline_ms"].is_u64(),
        "{shown}"
    );
    let calls_folder = data.path().join(format!("lotus-calls/f0{MINER}"));
    wait_until_eq("the files beside the lock", 0, || {
        calls_folder.read_dir().unwrap().count() - 1
    });
    assert_eq!(miner.memory().joinings.len(), 1);
    assert!(!worker.log().contains("hush"));
}

#[test]
fn a_replica_update_is_proved_even_if_its_job_is_cancelled() {
    let (miner, data) = (Miner::start(), tempdir().unwrap());
    let cluster = Away::with(params_with_snap());
    let up = cluster.start();
    let _worker = miner.start_worker(&[], &up.url, data.path());
    let job = Sector::seal(1).snap_job();
    let [old, new, unsealed] =
        ["comm_r_old", "comm_r_new", "comm_d_new"].map(|field| cid(&stock::bytes(&job[field])));

    up.start_fault("stall-synthesis");
    let params = json!([sector_ref(1), old, new, unsealed, job["vanilla_proofs"]]);
    let call = miner.call("ProveReplicaUpdate2", &params).unwrap();
    wait_until("its job", || up.jobs("sector=1").len() == 1);
    up.cancel(&format!(
        "/v1/jobs/{}",
        up.jobs("")[0]["id"].as_str().unwrap()
    ));
    up.end_fault("stall-synthesis");
    assert_proved(&miner, &call, "ReturnProveReplicaUpdate2", &job);
}

#[test]
fn only_callers_that_the_miner_vouches_for_get_in_and_limits_refuse_unread() {
    let (miner, data) = (Miner::start(), tempdir().unwrap());
    let worker = miner.start_worker(&[], "127.0.0.1:1", data.path());
    let url = miner.worker_url();
    let status = |token| {
        call_at(
            &url,
            token,
            &request("Session", &json!([])),
            Duration::from_secs(300),
        )
        .unwrap()
        .0
    };
    assert_eq!(
        ["", "guess", "reader", "hush-miner"].map(status),
        [401, 401, 401, 200]
    );
    miner.memory().is_down = true;
    assert_eq!(["guess", "hush-miner"].map(status), [503, 200]);
    miner.memory().is_down = false;

    assert!(
        miner
            .call("GenerateWindowPoSt", &json!([]))
            .unwrap_err()
            .contains("not found")
    );
    assert!(
        miner
            .send("{\"method\": ")
            .unwrap_err()
            .contains("no JSON-RPC request")
    );
    let head = "POST /rpc/v0 HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer hush-miner\r\nContent-Length: 200000000\r\n\r\n";
    assert_eq!(Connection::begin(&url, head).status(), 413);

    fails_saying(
        &mut miner.command(&["lotus-worker"], "127.0.0.1:1", data.path()),
        "another worker",
    );
    worker.signal("TERM");
    wait_until("it to say that it stops", || {
        miner.call("Session", &json!([])).is_err()
    });
    assert!(worker.ended().success());
}

#[test]
fn doctor_names_what_a_worker_cannot_reach() {
    let (miner, data) = (Miner::start(), tempdir().unwrap());
    let cluster = Away::with(params());
    let up = cluster.start();
    let doctor = |flags: &[&str]| {
        let mut command = miner.command(&["doctor", "lotus-worker"], &up.url, data.path());
        command.args(flags);
        command
    };
    let report = succeeds(&mut doctor(&[
        "--post",
        "window",
        "--advertise",
        "worker:3456",
    ]));
    for words in ["f01234 at", "/remote\" answers", "it can prove wpost-2k"] {
        assert!(report.contains(words), "{report}");
    }

    miner
        .memory()
        .elsewhere
        .insert(1, vec!["http://127.0.0.1:1/remote".into()]);
    let cases = [
        (
            &["--post", "window"][..],
            "no answer from \"http://127.0.0.1:1/remote\"",
        ),
        (
            &["--miner-api", &miner.api_info("reader")],
            "lacks the permission admin",
        ),
        (&["--miner-api", "hush:nowhere"], "--miner-api is malformed"),
        (&["--token", "pyt_guess"], "[unauthorized]"),
        (&[], "porep-2k"),
    ];
    for (flags, words) in cases {
        let output = doctor(flags).output().unwrap();
        let report = String::from_utf8(output.stdout).unwrap();
        assert!(
            !output.status.success() && report.contains(words),
            "{report}"
        );
        assert!(!report.contains("hush"), "{report}");
    }
}

/// A real 32 GiB input is about as long, and the worker does not look inside.
#[test]
fn sixteen_calls_of_full_size_are_taken_at_once_in_bounded_memory() {
    let (miner, data) = (Miner::start(), tempdir().unwrap());
    let worker = miner.start_worker(&[], "127.0.0.1:1", data.path());
    let body = request("SealCommit2", &json!([sector_ref(1), "INPUT"]))
        .replace("INPUT", &"QUJD".repeat(13_000_000));
    let mut slowest = Duration::ZERO;
    std::thread::scope(|scope| {
        let calls = Vec::from_iter((0..16).map(|_| scope.spawn(|| miner.send(&body).unwrap())));
        while !calls.iter().all(|call| call.is_finished()) {
            let asked = Instant::now();
            miner.call("Session", &json!([])).unwrap();
            slowest = slowest.max(asked.elapsed());
            std::thread::sleep(Duration::from_millis(20));
        }
    });
    wait_until_eq("the calls that have tried the cluster", 16, || {
        worker.log().matches("holding a porep").count()
    });
    let peak_mib = worker.resources().peak_kib >> 10;
    println!("at most {peak_mib} MiB; the slowest Session took {slowest:.0?}");
    assert!(peak_mib < 2048);
}
