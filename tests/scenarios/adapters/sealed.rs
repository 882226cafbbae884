//! Sectors of 2 KiB that the stock crates have really sealed.

use std::fs::{self, File};
use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use filecoin_proofs_api::seal::{self, SealCommitPhase1Output};
use filecoin_proofs_api::{
    PieceInfo, PrivateReplicaInfo, RegisteredPoStProof, RegisteredSealProof, RegisteredUpdateProof,
    UnpaddedBytesAmount, post, update,
};
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::support::{params, stock};

pub const MINER: u64 = 1234;
pub const SEAL_PROOF: RegisteredSealProof = RegisteredSealProof::StackedDrg2KiBV1_1;
pub const WINDOW: RegisteredPoStProof = RegisteredPoStProof::StackedDrgWindow2KiBV1_2;
pub const WINNING: RegisteredPoStProof = RegisteredPoStProof::StackedDrgWinning2KiBV1;
pub const RANDOMNESS: [u8; 32] = [7; 32];

pub fn base64(bytes: impl AsRef<[u8]>) -> String {
    STANDARD.encode(bytes)
}

pub fn prover_id() -> [u8; 32] {
    stock::prover_id(&json!({"miner_id": MINER}))
}

/// A sector's files.
pub struct Files(TempDir);

impl Files {
    /// With one piece staged, which is all that byte.
    fn staged(byte: u8) -> (Self, [PieceInfo; 1]) {
        let files = Self(tempdir().unwrap());
        fs::create_dir(files.cache()).unwrap();
        File::create(files.replica())
            .unwrap()
            .set_len(2048)
            .unwrap();
        let data = [byte; 2032];
        let staged = File::create(files.data()).unwrap();
        let added = seal::add_piece(
            SEAL_PROOF,
            &data[..],
            staged,
            UnpaddedBytesAmount(2032),
            &[],
        );
        (files, [added.unwrap().0])
    }

    fn data(&self) -> PathBuf {
        self.0.path().join("data")
    }

    pub fn cache(&self) -> PathBuf {
        self.0.path().join("cache")
    }

    pub fn replica(&self) -> PathBuf {
        self.0.path().join("replica")
    }
}

pub struct Sector {
    pub number: u64,
    pub files: Files,
    pub commit1: SealCommitPhase1Output,
}

impl Sector {
    pub fn seal(number: u64) -> Self {
        // It tells the stock crates where to keep their caches.
        params();
        let (files, pieces) = Files::staged(number as u8);
        let (cache, replica) = (files.cache(), files.replica());
        let (prover, id, ticket, seed) = (prover_id(), number.into(), [1; 32], [2; 32]);
        let labels = seal::seal_pre_commit_phase1(
            SEAL_PROOF,
            &cache,
            files.data(),
            &replica,
            prover,
            id,
            ticket,
            &pieces,
        );
        let trees = seal::seal_pre_commit_phase2(labels.unwrap(), &cache, &replica).unwrap();
        let commit1 =
            seal::seal_commit_phase1(&cache, &replica, prover, id, ticket, seed, trees, &pieces);
        Self {
            number,
            files,
            commit1: commit1.unwrap(),
        }
    }

    /// This and the other jobs are for `stock::verify`.
    pub fn porep_job(&self) -> Value {
        let commit1 = base64(serde_json::to_vec(&self.commit1).unwrap());
        json!({"kind": "porep", "miner_id": MINER, "sector_number": self.number, "vanilla_proof": commit1})
    }

    /// Puts new data into it.
    pub fn snap_job(&self) -> Value {
        let proof = RegisteredUpdateProof::StackedDrg2KiBV1;
        let (old, (new, pieces)) = (&self.files, Files::staged(0x55));
        let (comm_r_old, replica, cache) = (self.commit1.comm_r, new.replica(), new.cache());
        let encoded = update::empty_sector_update_encode_into(
            proof,
            &replica,
            &cache,
            old.replica(),
            old.cache(),
            new.data(),
            &pieces,
        );
        let encoded = encoded.unwrap();
        let (comm_r_new, comm_d_new) = (encoded.comm_r_new, encoded.comm_d_new);
        let partitions = update::generate_partition_proofs(
            proof,
            comm_r_old,
            comm_r_new,
            comm_d_new,
            old.replica(),
            old.cache(),
            &replica,
            &cache,
        );
        json!({
            "kind": "snap_deals",
            "registered_proof": proof,
            "comm_r_old": base64(comm_r_old),
            "comm_r_new": base64(comm_r_new),
            "comm_d_new": base64(comm_d_new),
            "vanilla_proofs": Vec::from_iter(partitions.unwrap().into_iter().map(|partition| base64(partition.0))),
        })
    }

    pub fn challenges(&self, proof: RegisteredPoStProof) -> Vec<u64> {
        let ids = [self.number.into()];
        let all = post::generate_fallback_sector_challenges(proof, &RANDOMNESS, &ids, prover_id());
        all.unwrap().remove(&ids[0]).unwrap()
    }

    pub fn vanilla_proof(
        &self,
        proof: RegisteredPoStProof,
        challenges: &[u64],
    ) -> anyhow::Result<Vec<u8>> {
        let replica = PrivateReplicaInfo::new(
            proof,
            self.commit1.comm_r,
            self.files.cache(),
            self.files.replica(),
        );
        post::generate_single_vanilla_proof(proof, self.number.into(), &replica, challenges)
    }
}

pub fn post_job(proof: RegisteredPoStProof, sectors: &[Sector]) -> Value {
    let vanilla = |sector: &Sector| {
        base64(
            sector
                .vanilla_proof(proof, &sector.challenges(proof))
                .unwrap(),
        )
    };
    json!({
        "kind": if proof == WINNING { "winning_post" } else { "window_post" },
        "registered_proof": proof,
        "miner_id": MINER,
        "randomness": base64(RANDOMNESS),
        "vanilla_proofs": Vec::from_iter(sectors.iter().map(vanilla)),
    })
}
