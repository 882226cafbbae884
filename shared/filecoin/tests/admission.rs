//! Bad jobs are refused with their cause, and files as people save them are read like clean ones.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use proofyard_filecoin::{job_from_file, sample, shard};
use proofyard_workload::{Code, Priority};
use serde_json::{Value, json};

fn job(circuit: &str, sectors: Option<usize>) -> Value {
    serde_json::from_slice(&sample(circuit.parse().unwrap(), 1, sectors).unwrap()).unwrap()
}

fn with(mut job: Value, field: &str, value: Value) -> Value {
    job[field] = value;
    job
}

fn bytes(text: &Value) -> Vec<u8> {
    STANDARD.decode(text.as_str().unwrap()).unwrap()
}

fn commit1(job: &Value) -> Value {
    serde_json::from_slice(&bytes(&job["vanilla_proof"])).unwrap()
}

fn with_commit1(job: &Value, edit: impl FnOnce(&mut Value)) -> Value {
    let mut output = commit1(job);
    edit(&mut output);
    with(job.clone(), "vanilla_proof", STANDARD.encode(output.to_string()).into())
}

/// What is queued for a job, which is also what identifies it.
fn content(body: impl AsRef<[u8]>) -> Vec<(Vec<u8>, Vec<u8>)> {
    shard(body.as_ref()).unwrap().partitions.into_iter().map(|shard| (shard.input, shard.statement)).collect()
}

#[track_caller]
fn assert_refused(body: impl ToString, code: Code, words: &str) {
    let refusal = shard(body.to_string().as_bytes()).unwrap_err();
    assert!(refusal.code == code && refusal.detail.contains(words), "{refusal:?}");
}

#[test]
fn broken_json_is_named() {
    let whole = job("wpost-2k", None).to_string();
    assert_refused("", Code::InvalidJson, "empty");
    assert_refused("[]", Code::InvalidJson, "object");
    assert_refused(&whole[..whole.len() / 2], Code::InvalidJson, "EOF");
    assert_refused(whole + "}", Code::InvalidJson, "trailing");
}

#[test]
fn each_missing_field_is_named() {
    for job in [job("porep-2k", None), job("wpost-2k", None)] {
        for field in job.as_object().unwrap().keys() {
            let mut without = job.clone();
            without.as_object_mut().unwrap().remove(field);
            assert_refused(without, Code::MissingField, field);
            assert_refused(with(job.clone(), field, Value::Null), Code::MissingField, field);
            assert_refused(with(job.clone(), field, json!(true)), Code::InvalidField, field);
        }
    }
}

#[test]
fn bad_values_are_named() {
    let post = job("wpost-2k", Some(3));
    let proofs = &post["vanilla_proofs"];
    for (field, value, code, words) in [
        ("kind", json!("seal\n"), Code::InvalidField, "kind is \"seal\""),
        ("kind", json!("snap_deals"), Code::UnsupportedProof, "snap_deals"),
        ("miner_id", json!(-1), Code::InvalidField, "miner_id: -1"),
        ("registered_proof", json!([{"": 0}]), Code::InvalidField, "registered_proof: expected text or a number"),
        ("priority", json!("urgent"), Code::InvalidField, "priority"),
        ("label", json!("x".repeat(257)), Code::InvalidField, "limit is 256"),
        ("registered_proof", json!(0), Code::InvalidField, "not a WindowPoSt"),
        ("registered_proof", json!(11), Code::InvalidVanillaProof, "2 levels, where this sector size has 6"),
        ("registered_proof", json!(5), Code::InvalidVanillaProof, "check randomness and registered_proof"),
        ("randomness", json!(STANDARD.encode([1; 31])), Code::InvalidField, "randomness has 31 bytes"),
        ("randomness", json!(STANDARD.encode([255; 32])), Code::InvalidField, "outside the field"),
        ("randomness", json!(STANDARD.encode([1; 32])), Code::InvalidVanillaProof, "randomness"),
        ("randomness", json!("*"), Code::InvalidField, "base64"),
        ("vanilla_proofs", json!([]), Code::InvalidField, "0 sectors"),
        ("vanilla_proofs", json!(vec![""; 513]), Code::InvalidField, "from 1 to 512"),
        ("vanilla_proofs", json!([proofs[0], proofs[1], proofs[0]]), Code::InvalidField, "twice"),
        ("vanilla_proofs", json!([proofs[0], "AAAA"]), Code::InvalidVanillaProof, "vanilla_proofs[1]"),
    ] {
        assert_refused(with(post.clone(), field, value), code, words);
    }
}

#[test]
fn a_flipped_byte_anywhere_in_a_post_proof_is_refused() {
    let post = job("wpost-2k", Some(1));
    let good = bytes(&post["vanilla_proofs"][0]);
    for at in (0..good.len()).step_by(13) {
        let mut bad = good.clone();
        bad[at] ^= 0x81;
        let refusal = shard(with(post.clone(), "vanilla_proofs", json!([STANDARD.encode(bad)])).to_string().as_bytes())
            .unwrap_err();
        assert_eq!(refusal.code, Code::InvalidVanillaProof, "byte {at}: {refusal}");
    }
}

#[test]
fn a_wrong_miner_sector_or_proof_type_is_named() {
    let porep = job("porep-2k", None);
    assert_refused(with(porep.clone(), "miner_id", json!(7)), Code::WrongProver, "miner 7");
    assert_refused(with(porep.clone(), "sector_number", json!(9)), Code::WrongProver, "sector 9");
    assert_refused(with(porep.clone(), "registered_proof", json!(8)), Code::InvalidField, "StackedDrg2KiBV1_1");
    // Either name may be the wrong one, as long as the other matches the replica id.
    let misnamed = with_commit1(&porep, |output| output["registered_proof"] = json!("StackedDrg2KiBV1"));
    assert_eq!(content(misnamed.to_string()), content(porep.to_string()));
    assert_refused(with(misnamed, "registered_proof", json!(0)), Code::WrongProver, "registered_proof");
}

#[test]
fn a_corrupt_porep_proof_is_located() {
    let porep = job("porep-2k", None);
    let challenge = "/vanilla_proofs/StackedDrg2KiBV1/0/1";
    for (place, words) in [
        ("/comm_d_proofs/data/Single/path/path/2/hashes/0/5", "challenge 1, the data node has a Merkle path"),
        ("/comm_r_last_proof/data/Single/path/path/0/hashes/3/0", "does not lead to comm_r_last"),
        ("/replica_column_proofs/exp_parents/2/column/rows/1/0", "column of parent 8"),
        ("/replica_column_proofs/c_x/inclusion_proof/data/Single/path/path/1/index", "does not lead to comm_c"),
        ("/labeling_proofs/0/node", "made from its labels"),
    ] {
        let flip = |output: &mut Value| {
            let number = output.pointer_mut(&format!("{challenge}{place}")).unwrap();
            *number = json!(number.as_u64().unwrap() ^ 1);
        };
        assert_refused(with_commit1(&porep, flip), Code::InvalidVanillaProof, words);
    }
    for (field, value, words) in [
        ("seed", json!(vec![1; 32]), "opens other nodes"),
        ("comm_r", json!(vec![1; 32]), "comm_r is not the hash"),
        ("comm_d", json!(vec![1; 31]), "comm_d: it has 31 bytes"),
        ("replica_id", json!([1u64 << 60, 2, 3, 4]), "four 64-bit numbers"),
        ("vanilla_proofs", json!({"StackedDrg2KiBV1": []}), "0 partitions"),
        ("vanilla_proofs", json!({"StackedDrg2KiBV1": [[]]}), "0 challenges"),
    ] {
        assert_refused(with_commit1(&porep, |output| output[field] = value), Code::InvalidVanillaProof, words);
    }
}

#[test]
fn sectors_are_sorted_and_sharded() {
    for (sectors, partitions) in [(1, 1), (2, 1), (3, 2), (5, 3)] {
        let mut post = job("wpost-2k", Some(sectors));
        let sorted = content(post.to_string());
        post["vanilla_proofs"].as_array_mut().unwrap().reverse();
        assert_eq!((sorted.len(), &sorted), (partitions, &content(post.to_string())));
        assert_eq!(shard(post.to_string().as_bytes()).unwrap().priority, Priority::High);
    }
}

#[test]
fn a_job_reads_the_same_however_it_was_saved() {
    let porep = job("porep-2k", None);
    let (clean, pretty) = (content(porep.to_string()), format!("{porep:#}\n").replace('\n', "\r\n"));
    let text = porep["vanilla_proof"].as_str().unwrap();
    let wrapped = text.trim_end_matches('=').as_bytes().chunks(76).collect::<Vec<_>>().join(&b'\n');
    let lotus = json!({"SectorNum": porep["sector_number"], "Phase1Out": text, "SectorSize": 2048});
    let edited = |field, value| with(porep.clone(), field, value).to_string().into_bytes();
    for saved in [
        format!("\u{feff}{pretty}").into_bytes(),
        format!("\u{feff}{pretty}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        edited("vanilla_proof", String::from_utf8(wrapped).unwrap().into()),
        edited("vanilla_proof", STANDARD.encode(lotus.to_string()).into()),
        edited("miner_id", format!("f0{}", porep["miner_id"]).into()),
        edited("sector_number", porep["sector_number"].as_f64().into()),
        edited("registered_proof", json!(5)),
        edited("comment", json!("ignored")),
    ] {
        assert_eq!(content(&saved), clean);
        assert_eq!(content(job_from_file(&saved, None, None).unwrap()), clean);
    }
}

#[test]
fn sealing_tools_files_become_the_same_job() {
    let porep = job("porep-2k", None);
    let (miner, sector) = (porep["miner_id"].as_u64(), porep["sector_number"].as_u64());
    let lotus = json!({"SectorNum": sector, "Phase1Out": porep["vanilla_proof"], "SectorSize": 2048});
    let damocles = json!({"c1out": commit1(&porep), "prover_id": vec![0; 32], "sector_id": sector, "miner_id": miner});
    for (file, miner) in [(&lotus, miner), (&commit1(&porep), miner), (&damocles, None)] {
        assert_eq!(
            content(job_from_file(file.to_string().as_bytes(), miner, None).unwrap()),
            content(porep.to_string())
        );
    }
    assert!(job_from_file(lotus.to_string().as_bytes(), None, None).unwrap_err().detail.contains("--miner"));
}
