//! Bad jobs are refused with their cause.

use proofyard_filecoin::{FastSynthesizer, shard};
use proofyard_workload::{Code, Synthesizer};
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use crate::support::{
    SMALLEST_CIRCUITS, assert_refused, content, decode, encode, job, with, with_commit1,
};

#[test]
fn broken_json_is_named() {
    let whole = job("wpost-2k", None).to_string();
    assert_refused("", Code::InvalidJson, "empty");
    assert_refused("[]", Code::InvalidJson, "object");
    assert_refused(&whole[..whole.len() / 2], Code::InvalidJson, "EOF");
    assert_refused(whole + "}", Code::InvalidJson, "trailing");
}

#[test]
fn json_that_would_swell_in_memory_is_refused() {
    let deep = format!("{{\"x\":{}", "[".repeat(100));
    assert_refused(deep, Code::InvalidJson, "64 levels");
    let wide = format!("{{\"vanilla_proofs\":[{}", "\"\",".repeat(100_000));
    assert_refused(wide, Code::InvalidJson, "in 12 bytes");

    let brackets_in_text = format!("\\\"{}", "[".repeat(100));
    let harmless = with(&job("wpost-2k", None), "label", brackets_in_text);
    shard(harmless.to_string().as_bytes()).unwrap();
}

#[test]
fn each_missing_field_is_named() {
    for circuit in SMALLEST_CIRCUITS {
        let job = job(circuit, None);
        for field in job.as_object().unwrap().keys() {
            if circuit == "snap-2k" && ["miner_id", "sector_number"].contains(&field.as_str()) {
                continue;
            }
            let mut without = job.clone();
            without.as_object_mut().unwrap().remove(field);
            assert_refused(without, Code::MissingField, field);
            assert_refused(with(&job, field, Value::Null), Code::MissingField, field);
            assert_refused(with(&job, field, true), Code::InvalidField, field);
        }
    }
}

#[test]
fn bad_values_are_named() {
    let post = job("wpost-2k", Some(3));
    let proofs = &post["vanilla_proofs"];
    let invalid = |field, value: Value, words| {
        assert_refused(with(&post, field, value), Code::InvalidField, words);
    };
    invalid("kind", json!("seal\n"), "kind is \"seal\"");
    invalid("kind", json!("winning_post"), "not a winning_post");
    invalid("partition_index", json!(256), "below 256");
    invalid("miner_id", json!(-1), "miner_id: -1");
    invalid("priority", json!("urgent"), "priority");
    invalid("label", json!("x".repeat(257)), "limit is 256");
    invalid("registered_proof", json!(0), "not a window_post");
    invalid(
        "registered_proof",
        json!([{"": 0}]),
        "registered_proof: expected text or a number",
    );
    invalid("randomness", encode([1; 31]), "randomness has 31 bytes");
    invalid("randomness", encode([255; 32]), "outside the field");
    invalid("randomness", json!("*"), "is not standard base64");
    invalid("vanilla_proofs", json!([]), "0 sectors");
    invalid("vanilla_proofs", json!(vec![""; 513]), "from 1 to 512");
    invalid("vanilla_proofs", json!([proofs[0], proofs[0]]), "twice");
    invalid(
        "vanilla_proofs",
        json!([proofs[0], "*"]),
        "vanilla_proofs[1] is not standard base64",
    );

    let corrupt = |field, value: Value, words| {
        assert_refused(with(&post, field, value), Code::InvalidVanillaProof, words);
    };
    corrupt(
        "registered_proof",
        json!(11),
        "2 levels, where this sector size has 6",
    );
    corrupt(
        "registered_proof",
        json!(5),
        "check randomness and registered_proof",
    );
    corrupt("randomness", encode([1; 32]), "randomness");
    corrupt(
        "vanilla_proofs",
        json!([proofs[0], "AAAA"]),
        "vanilla_proofs[1]",
    );
}

#[test]
fn text_that_is_not_base64_is_refused_only_when_it_is_read() {
    let post = job("wpost-2k", None);
    let in_unused_field = with(&post, "vanilla_proof", "*");
    assert_eq!(
        content(in_unused_field.to_string()),
        content(post.to_string())
    );

    let unreadable = with(&post, "randomness", "*");
    let earlier_fault = with(&unreadable, "miner_id", Value::Null);
    assert_refused(earlier_fault, Code::MissingField, "miner_id");

    let porep = with(&job("porep-2k", None), "vanilla_proof", "*");
    let words = "vanilla_proof is not standard base64";
    assert_refused(porep, Code::InvalidField, words);
}

#[test]
fn a_flipped_byte_anywhere_in_a_post_proof_is_refused() {
    let post = job("wpost-2k", Some(1));
    let good = decode(&post["vanilla_proofs"][0]);
    for at in (0..good.len()).step_by(13) {
        let mut bad = good.clone();
        bad[at] ^= 0x81;
        let body = with(&post, "vanilla_proofs", [encode(bad)]).to_string();
        let code = shard(body.as_bytes()).unwrap_err().code;
        assert_eq!(code, Code::InvalidVanillaProof, "byte {at}");
    }
}

#[test]
fn a_winning_post_has_one_sector_with_its_own_challenges() {
    let winning = job("winning-2k", None);
    let own = &winning["vanilla_proofs"][0];
    let two_sectors = with(&winning, "vanilla_proofs", json!([own, own]));
    assert_refused(two_sectors, Code::InvalidField, "takes one");

    let window = &job("wpost-2k", None)["vanilla_proofs"][0];
    let other_kind = with(&winning, "vanilla_proofs", json!([window]));
    assert_refused(other_kind, Code::InvalidVanillaProof, "10 challenges");

    let other_seed = with(&winning, "randomness", encode([1; 32]));
    assert_refused(other_seed, Code::InvalidVanillaProof, "randomness");
}

#[test]
fn a_corrupt_snap_deals_proof_is_located() {
    let snap = job("snap-8m", None);
    let proofs = snap["vanilla_proofs"].as_array().unwrap();
    assert_refused(
        with(&snap, "vanilla_proofs", &proofs[..3]),
        Code::InvalidField,
        "3 partitions, where StackedDrg8MiBV1 has 4",
    );
    assert_refused(
        with(&snap, "comm_r_new", encode([255; 32])),
        Code::InvalidField,
        "comm_r_new holds a value outside the field",
    );

    let corrupt = |field, value: Value, words| {
        assert_refused(with(&snap, field, value), Code::InvalidVanillaProof, words);
    };
    let swapped = json!([proofs[0], proofs[2], proofs[1], proofs[3]]);
    corrupt("vanilla_proofs", swapped, "partition 1");
    let cut_short = json!([proofs[0], proofs[1], proofs[2], "AAAA"]);
    corrupt("vanilla_proofs", cut_short, "vanilla_proofs[3]");
    let other = &snap["comm_r_new"];
    corrupt("comm_r_old", other.clone(), "comm_r_old is not the hash");
    corrupt("comm_d_new", other.clone(), "does not lead to comm_d_new");

    // A sibling in the first challenge's path through the old replica.
    let mut flipped = decode(&proofs[2]);
    flipped[32 + 8 + 128 * 32 + 8 + 4 + 64 + 16] ^= 1;
    corrupt(
        "vanilla_proofs",
        json!([proofs[0], proofs[1], encode(flipped), proofs[3]]),
        "partition 2 has a corrupt vanilla proof: at challenge 0, the old replica",
    );
}

#[test]
fn a_wrong_miner_sector_or_proof_type_is_named() {
    let porep = job("porep-2k", None);
    let other_miner = with(&porep, "miner_id", 7);
    assert_refused(other_miner, Code::WrongProver, "miner 7");
    let other_sector = with(&porep, "sector_number", 9);
    assert_refused(other_sector, Code::WrongProver, "sector 9");
    let other_size = with(&porep, "registered_proof", 8);
    assert_refused(other_size, Code::InvalidField, "StackedDrg2KiBV1_1");

    // Either name may be the wrong one, as long as the other matches the replica id.
    let misnamed = with_commit1(&porep, |output| {
        output["registered_proof"] = json!("StackedDrg2KiBV1")
    });
    assert_eq!(content(misnamed.to_string()), content(porep.to_string()));
    let both_misnamed = with(&misnamed, "registered_proof", 0);
    assert_refused(both_misnamed, Code::WrongProver, "registered_proof");
}

#[test]
fn a_corrupt_porep_proof_is_located() {
    let porep = job("porep-2k", None);
    let challenge = "/vanilla_proofs/StackedDrg2KiBV1/0/1";
    let flipped = |place: &str, words| {
        let damaged = with_commit1(&porep, |output| {
            let number = output.pointer_mut(&format!("{challenge}{place}")).unwrap();
            *number = json!(number.as_u64().unwrap() ^ 1);
        });
        assert_refused(damaged, Code::InvalidVanillaProof, words);
    };
    flipped(
        "/comm_d_proofs/data/Single/path/path/2/hashes/0/5",
        "challenge 1, the data node has a Merkle path",
    );
    flipped(
        "/comm_r_last_proof/data/Single/path/path/0/hashes/3/0",
        "does not lead to comm_r_last",
    );
    flipped(
        "/replica_column_proofs/exp_parents/2/column/rows/1/0",
        "column of parent 8",
    );
    flipped(
        "/replica_column_proofs/c_x/inclusion_proof/data/Single/path/path/1/index",
        "does not lead to comm_c",
    );
    flipped("/labeling_proofs/0/node", "made from its labels");

    let replaced = |field: &str, value: Value, words| {
        let damaged = with_commit1(&porep, |output| output[field] = value);
        assert_refused(damaged, Code::InvalidVanillaProof, words);
    };
    replaced("seed", json!(vec![1; 32]), "opens other nodes");
    replaced("comm_r", json!(vec![1; 32]), "comm_r is not the hash");
    replaced("comm_d", json!(vec![1; 31]), "comm_d: it has 31 bytes");
    let as_limbs = json!([1u64 << 60, 2, 3, 4]);
    replaced("replica_id", as_limbs, "four 64-bit numbers");
    let no_partitions = json!({"StackedDrg2KiBV1": []});
    replaced("vanilla_proofs", no_partitions, "0 partitions");
    let no_challenges = json!({"StackedDrg2KiBV1": [[]]});
    replaced("vanilla_proofs", no_challenges, "0 challenges");
}

/// Whatever is done to a job's bytes, it is refused for a reason, or else it can be synthesised.
#[test]
fn damaged_jobs_never_panic() {
    let rng = &mut ChaCha8Rng::seed_from_u64(1);
    for circuit in SMALLEST_CIRCUITS {
        let clean = job(circuit, None);
        let pointer = match circuit {
            "porep-2k" => "/vanilla_proof",
            _ => "/vanilla_proofs/0",
        };
        for _ in 0..60 {
            let mut damaged = clean.clone();
            let field = damaged.pointer_mut(pointer).unwrap();
            *field = encode(damage(decode(field), rng));
            match shard(damaged.to_string().as_bytes()) {
                Ok(sharded) => {
                    let input = &sharded.partitions[0].input;
                    FastSynthesizer.synthesize(input).unwrap();
                }
                Err(refusal) => assert_ne!(refusal.code, Code::Internal, "{refusal}"),
            }
        }
    }
}

fn damage(mut bytes: Vec<u8>, rng: &mut impl Rng) -> Vec<u8> {
    // Lengths and tags are among the zeros of bincode, and the digits of JSON.
    let is_structural = |&at: &usize| bytes[at] < 9 || bytes[at].is_ascii_digit();
    let places: Vec<_> = (0..bytes.len()).filter(is_structural).collect();
    let at = *places.choose(rng).unwrap();
    match rng.gen_range(0..4) {
        0 => bytes.truncate(at),
        1 => bytes[at] = rng.r#gen(),
        _ => bytes[at] ^= 1,
    }
    bytes
}

#[test]
fn one_refusal_names_every_damaged_sector_whatever_is_wrong_with_each() {
    let mut job = job("wpost-2k", Some(8));
    let proofs = job["vanilla_proofs"].as_array_mut().unwrap();
    let number = |proof: &Value| u64::from_le_bytes(*decode(proof).first_chunk().unwrap());
    let damaged = [1, 6, 4].map(|nth| number(&proofs[nth]).to_string());
    proofs[1] = encode(&decode(&proofs[1])[..100]);
    proofs[6] = encode(&decode(&proofs[6])[..300]);
    let mut flipped = decode(&proofs[4]);
    flipped[300] ^= 1;
    proofs[4] = encode(flipped);
    let refusal = shard(job.to_string().as_bytes()).err().unwrap();
    let list = format!("All the damaged sectors: {}", damaged.join(", "));
    assert!(refusal.detail.ends_with(&list), "{refusal}");
}

#[test]
fn one_refusal_names_every_missing_field() {
    let job = json!({"kind": "snap_deals", "registered_proof": 0, "comm_r_new": ""});
    let words = "no comm_r_old, and no comm_d_new, and no vanilla_proofs";
    assert_refused(job, Code::MissingField, words);
}
