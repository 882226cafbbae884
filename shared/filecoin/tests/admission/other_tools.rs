//! What damocles and lotus-bench write is taken, or explained.

use proofyard_filecoin::job_from_file;
use proofyard_workload::{Code, JobOverrides, Workload};
use serde_json::{Value, json};

use crate::support::{assert_says, commit1, content, decode, job, without_parameters};

/// Both ways of reading a file must agree.
fn read(file: &Value) -> proofyard_workload::Result<Vec<u8>> {
    let file = file.to_string();
    let workload = without_parameters();
    let request = workload.decode_file(file.as_bytes(), &JobOverrides::default());
    let body = job_from_file(file.as_bytes(), &JobOverrides::default());
    assert_eq!(
        body.clone().and_then(|body| workload.decode_json(&body)),
        request
    );
    body
}

#[test]
fn a_damocles_task_that_holds_a_whole_job_is_taken_bare_or_in_its_request() {
    let porep = job("porep-2k", None);
    let c2 = json!({
        "c1out": commit1(&porep),
        "sector_id": porep["sector_number"],
        "miner_id": porep["miner_id"],
    });
    let snap = job("snap-2k", None);
    let proofs = snap["vanilla_proofs"].as_array().unwrap();
    let snap_prove = json!({
        "registered_proof": snap["registered_proof"],
        "vannilla_proofs": Vec::from_iter(proofs.iter().map(decode)),
        "comm_r_old": decode(&snap["comm_r_old"]),
        "comm_r_new": decode(&snap["comm_r_new"]),
        "comm_d_new": decode(&snap["comm_d_new"]),
    });
    for (task, job) in [(c2, porep), (snap_prove, snap)] {
        for file in [json!({"id": 1, "task": task}), task] {
            assert!(content(read(&file).unwrap()) == content(job.to_string()));
        }
    }
}

#[test]
fn a_file_that_is_no_whole_job_is_told_what_it_is_and_lacks() {
    let post = json!({"miner_id": 1, "replicas": [{"sector_id": 5}]});
    for (file, words) in [
        (json!({"id": 1, "task": post}), "damocles PoSt task"),
        (json!(["AAAA"]), "comm_r_old, comm_r_new and comm_d_new"),
        (json!({"pc1out": {}}), "before the vanilla proof"),
    ] {
        assert_says(read(&file).unwrap_err(), Code::MissingField, words);
    }
}
