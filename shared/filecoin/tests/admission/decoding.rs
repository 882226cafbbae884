//! A job is the same whichever way it comes in, and however its file was saved.

use proofyard_filecoin::{Sample, job_from_file, shard};
use proofyard_workload::{Code, JobOverrides, JobRequest, Priority, RegisteredProof, Workload};
use serde_json::{Value, json};

use crate::support::{
    assert_refused, assert_says, commit1, content, decode, encode, job, with, without_parameters,
};

fn lotus_file(porep: &Value) -> Value {
    json!({
        "SectorNum": porep["sector_number"],
        "Phase1Out": porep["vanilla_proof"],
        "SectorSize": 2048,
    })
}

#[test]
fn a_body_is_decoded_field_by_field() {
    let body = json!({
        "kind": "window_post",
        "registered_proof": 10,
        "miner_id": "f01006",
        "sector_number": "7",
        "partition_index": 2.0,
        "priority": "low",
        "label": "text",
        "deadline_ms": 8,
        "dead_line": {"in": [9]},
        "randomness": encode([1]),
        "comm_r_old": encode([2]),
        "comm_r_new": encode([3]),
        "comm_d_new": encode([4]),
        "vanilla_proof": encode([5]),
        "vanilla_proofs": [encode([6]), encode([7])],
    });
    let expected = JobRequest {
        aggregate: None,
        deadline_ms: Some(8),
        unknown_fields: vec!["dead_line".into()],
        kind: Some("window_post".into()),
        registered_proof: Some(RegisteredProof::Number(10)),
        miner_id: Some(1006),
        sector_number: Some(7),
        partition_index: Some(2),
        priority: Some(Priority::Low),
        label: Some("text".into()),
        randomness: Some(vec![1]),
        comm_r_old: Some(vec![2]),
        comm_r_new: Some(vec![3]),
        comm_d_new: Some(vec![4]),
        vanilla_proof: Some(vec![5]),
        vanilla_proofs: Some(vec![vec![6], vec![7]]),
        ..JobRequest::default()
    };
    let workload = without_parameters();
    let body = body.to_string().into_bytes();
    assert_eq!(workload.decode_json(&body).unwrap(), expected);

    let overrides = JobOverrides {
        miner: Some(1),
        sector: Some(2),
        label: Some("other".into()),
    };
    let overridden = JobRequest {
        miner_id: overrides.miner,
        sector_number: overrides.sector,
        label: overrides.label.clone(),
        ..expected
    };
    assert_eq!(workload.decode_file(&body, &overrides).unwrap(), overridden);

    let long_label = JobOverrides {
        label: Some("x".repeat(257)),
        ..overrides
    };
    let refusal = workload.decode_file(&body, &long_label).unwrap_err();
    assert_says(refusal, Code::InvalidField, "limit is 256");
}

/// gRPC makes its requests without any JSON.
#[test]
fn a_request_that_was_never_json_is_checked_too() {
    let winning = job("winning-2k", None);
    let valid = JobRequest {
        kind: Some("winning_post".into()),
        registered_proof: Some(RegisteredProof::Number(0)),
        miner_id: winning["miner_id"].as_u64(),
        randomness: Some(decode(&winning["randomness"])),
        vanilla_proofs: Some(vec![decode(&winning["vanilla_proofs"][0])]),
        ..JobRequest::default()
    };
    let long_label = JobRequest {
        label: Some("x".repeat(257)),
        ..valid.clone()
    };
    let refusal = |request| without_parameters().shard(request).unwrap_err();
    assert_says(refusal(JobRequest::default()), Code::MissingField, "kind");
    assert_says(refusal(long_label), Code::InvalidField, "limit is 256");
    // The key is looked for last, when all else is right.
    assert_says(refusal(valid), Code::MissingParameters, "winning-2k");
}

#[test]
fn a_winning_post_goes_first() {
    let sharded = shard(job("winning-2k", None).to_string().as_bytes()).unwrap();
    assert_eq!(sharded.priority, Priority::Critical);
    assert!(sharded.listing.express);
    assert_eq!(sharded.partitions.len(), 1);
}

#[test]
fn sectors_are_sorted_and_sharded() {
    for (sectors, partitions) in [(1, 1), (2, 1), (3, 2), (5, 3)] {
        let mut post = job("wpost-2k", Some(sectors));
        let sorted = content(post.to_string());
        assert_eq!(sorted.len(), partitions);

        post["vanilla_proofs"].as_array_mut().unwrap().reverse();
        let reversed = post.to_string();
        assert_eq!(content(&reversed), sorted);
        assert_eq!(shard(reversed.as_bytes()).unwrap().priority, Priority::High);
    }
}

#[test]
fn a_v1_partition_sent_alone_is_the_one_that_the_whole_job_has() {
    let sample = Sample {
        circuit: "wpost-2k".parse().unwrap(),
        seed: 1,
        sectors: Some(3),
        registered_proof: Some("StackedDrgWindow2KiBV1".into()),
    };
    let whole = sample.job().unwrap();
    let mut last: Value = serde_json::from_slice(&whole).unwrap();
    last["vanilla_proofs"].as_array_mut().unwrap().drain(..2);
    assert_refused(&last, Code::InvalidVanillaProof, "opens other nodes");

    let placed = with(&last, "partition_index", 1);
    assert_eq!(content(placed.to_string()), content(whole)[1..]);
}

#[test]
fn a_job_reads_the_same_however_it_was_saved() {
    let porep = job("porep-2k", None);
    let clean = content(porep.to_string());
    let from_windows = format!("\u{feff}{porep:#}\n").replace('\n', "\r\n");
    let in_utf16 = from_windows.encode_utf16().flat_map(u16::to_le_bytes);
    let text = porep["vanilla_proof"].as_str().unwrap();
    let lines: Vec<_> = text.trim_end_matches('=').as_bytes().chunks(76).collect();
    let in_lines = String::from_utf8(lines.join(&b'\n')).unwrap();
    let edited = |field, value: Value| with(&porep, field, value).to_string().into_bytes();
    for saved in [
        from_windows.clone().into_bytes(),
        in_utf16.collect(),
        edited("vanilla_proof", in_lines.into()),
        edited("vanilla_proof", encode(lotus_file(&porep).to_string())),
        edited("miner_id", format!("f0{}", porep["miner_id"]).into()),
        edited("sector_number", porep["sector_number"].as_f64().into()),
        edited("registered_proof", json!(5)),
        edited("comment", json!("ignored")),
    ] {
        assert_eq!(content(&saved), clean);
        assert_eq!(content(body_of(&saved, None)), clean);
    }
}

#[test]
fn sealing_tools_files_become_the_same_job() {
    let porep = job("porep-2k", None);
    let clean = content(porep.to_string());
    let miner = porep["miner_id"].as_u64();
    let lotus = lotus_file(&porep).to_string();
    let bare = String::from_utf8(decode(&porep["vanilla_proof"])).unwrap();
    // Go sorts its keys otherwise, and writes the stock types' markers as null.
    let sorted = commit1(&porep).to_string();
    let go = sorted.replace("\"layer_index\"", "\"_h\":null,\"layer_index\"");
    assert_ne!(go, sorted);
    let damocles = json!({
        "c1out": commit1(&porep),
        "prover_id": vec![0; 32],
        "sector_id": porep["sector_number"],
        "miner_id": miner,
    });
    for (file, miner) in [
        (lotus.clone(), miner),
        (lotus.replace('A', "\\u0041"), miner),
        (bare, miner),
        (go, miner),
        (damocles.to_string(), None),
    ] {
        assert_eq!(content(body_of(file.as_bytes(), miner)), clean);
    }

    let no_miner = JobOverrides::default();
    let refusal = without_parameters().decode_file(lotus.as_bytes(), &no_miner);
    assert_says(refusal.unwrap_err(), Code::MissingField, "--miner");
}

/// The JSON body that is made of a file. It must decode to the request that the file does.
#[track_caller]
fn body_of(file: &[u8], miner: Option<u64>) -> Vec<u8> {
    let overrides = JobOverrides {
        miner,
        ..JobOverrides::default()
    };
    let workload = without_parameters();
    let body = job_from_file(file, &overrides).unwrap();
    let direct = workload.decode_file(file, &overrides).unwrap();
    assert!(direct == workload.decode_json(&body).unwrap());
    body
}
