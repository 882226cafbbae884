//! The stock prover and verifier, given a job's JSON without any of our decoding.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use filecoin_proofs_api::seal::{SealCommitPhase1Output, verify_seal};
use filecoin_proofs_api::{PublicReplicaInfo, RegisteredPoStProof, SectorId, post, update};
use serde_json::Value;

use super::jobs::items;
use super::params::params;

pub fn bytes(base64: &Value) -> Vec<u8> {
    STANDARD.decode(base64.as_str().unwrap()).unwrap()
}

fn bytes32(base64: &Value) -> [u8; 32] {
    bytes(base64).try_into().unwrap()
}

/// The miner's number as a varint, padded with zeros.
pub fn prover_id(job: &Value) -> [u8; 32] {
    let mut id = Vec::new();
    prost::encoding::encode_varint(job["miner_id"].as_u64().unwrap(), &mut id);
    id.resize(32, 0);
    id.try_into().unwrap()
}

pub fn verify(job: &Value, proof: &[u8]) -> bool {
    // It tells the stock crates where the keys are.
    params();
    match job["kind"].as_str().unwrap() {
        "porep" => verify_porep(job, proof),
        "snap_deals" => verify_snap_deals(job, proof),
        "winning_post" => Post::of(job).verify_winning(proof),
        "window_post" => Post::of(job).verify_window(proof),
        other => panic!("there is no kind {other}"),
    }
}

fn verify_porep(job: &Value, proof: &[u8]) -> bool {
    let c1: SealCommitPhase1Output = serde_json::from_slice(&bytes(&job["vanilla_proof"])).unwrap();
    verify_seal(
        c1.registered_proof,
        c1.comm_r,
        c1.comm_d,
        prover_id(job),
        job["sector_number"].as_u64().unwrap().into(),
        c1.ticket,
        c1.seed,
        proof,
    )
    .unwrap()
}

fn verify_snap_deals(job: &Value, proof: &[u8]) -> bool {
    update::verify_empty_sector_update_proof(
        serde_json::from_value(job["registered_proof"].clone()).unwrap(),
        proof,
        bytes32(&job["comm_r_old"]),
        bytes32(&job["comm_r_new"]),
        bytes32(&job["comm_d_new"]),
    )
    .unwrap()
}

pub fn prove_window_post(job: &Value) -> Vec<u8> {
    params();
    let post = Post::of(job);
    let mut proofs = post::generate_window_post_with_vanilla(
        post.registered,
        &post.randomness,
        post.prover_id,
        &post.vanilla_proofs,
    )
    .unwrap();
    let (_, proof) = proofs.remove(0);
    proof
}

/// A WindowPoSt or a WinningPoSt.
struct Post {
    registered: RegisteredPoStProof,
    randomness: [u8; 32],
    prover_id: [u8; 32],
    vanilla_proofs: Vec<Vec<u8>>,
}

impl Post {
    fn of(job: &Value) -> Self {
        Self {
            registered: serde_json::from_value(job["registered_proof"].clone()).unwrap(),
            randomness: bytes32(&job["randomness"]),
            prover_id: prover_id(job),
            vanilla_proofs: items(&job["vanilla_proofs"]).iter().map(bytes).collect(),
        }
    }

    fn replicas(&self) -> BTreeMap<SectorId, PublicReplicaInfo> {
        let mut replicas = BTreeMap::new();
        for vanilla_proof in &self.vanilla_proofs {
            let (sector, comm_r): (u64, [u8; 32]) = bincode::deserialize(vanilla_proof).unwrap();
            let replica = PublicReplicaInfo::new(self.registered, comm_r);
            replicas.insert(sector.into(), replica);
        }
        replicas
    }

    fn verify_winning(&self, proof: &[u8]) -> bool {
        let replicas = self.replicas();
        post::verify_winning_post(&self.randomness, proof, &replicas, self.prover_id).unwrap()
    }

    fn verify_window(&self, proof: &[u8]) -> bool {
        let proofs = [(self.registered, proof)];
        let replicas = self.replicas();
        post::verify_window_post(&self.randomness, &proofs, &replicas, self.prover_id).unwrap()
    }
}
