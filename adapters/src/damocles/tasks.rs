//! The four stages' tasks, and their outputs in the forms that the parent parses.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use proofyard_filecoin::sectors::{PostProof, SectorFiles};
use proofyard_filecoin::{Kind, job_from_file};
use proofyard_workload::{JobOverrides, RegisteredProof, catching_panics};
use rayon::ThreadPoolBuilder;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::post::{Outcome, Post, ReadError, Readers, is_shortage};
use crate::prover::{Order, Prover};

const LABEL: &str = "damocles";
/// At 64 GiB it has sixteen trees, and opens its replica for each.
const FILES_OF_A_SECTOR: usize = 34;

/// What a processor is started for.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Stage {
    C2,
    SnapProve,
    WindowPost,
    WinningPost,
}

/// Does one stage's tasks on a cluster.
pub struct Processor {
    pub(super) stage: Stage,
    prover: Prover,
    readers: Readers,
    read_limit: Duration,
    /// For SnapDeals, whose tasks name none.
    miner: Option<u64>,
}

/// The fields that show a sealing task to be of its stage.
#[derive(Deserialize)]
struct SealingTask {
    c1out: Option<IgnoredAny>,
    vannilla_proofs: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct PostTask {
    miner_id: u64,
    proof_type: String,
    seed: [u8; 32],
    replicas: Vec<Replica>,
}

#[derive(Deserialize)]
struct Replica {
    sector_id: u64,
    comm_r: [u8; 32],
    cache_dir: PathBuf,
    sealed_file: PathBuf,
}

impl Processor {
    /// `read_limit` is for one try at one sector.
    pub fn new(
        stage: Stage,
        prover: Prover,
        read_limit: Duration,
        miner: Option<u64>,
    ) -> Result<Self> {
        Ok(Self {
            stage,
            prover,
            readers: Readers::new()?,
            read_limit,
            miner,
        })
    }

    pub(super) fn run(&self, task: &str, arrived: Instant) -> Result<Value> {
        let kind = match self.stage {
            Stage::C2 => Kind::PoRep,
            Stage::SnapProve => Kind::SnapDeals,
            Stage::WindowPost => Kind::WindowPost,
            Stage::WinningPost => Kind::WinningPost,
        };
        let order = Order {
            kind,
            arrived,
            // The parent has no way to take a request back.
            is_abandoned: &AtomicBool::new(false),
        };
        Ok(match self.stage {
            Stage::C2 => json!({"proof": self.seal(&order, task)?}),
            Stage::SnapProve => json!(self.seal(&order, task)?),
            Stage::WindowPost | Stage::WinningPost => match self.post(&order, task)? {
                Outcome::Proved(proof) if kind == Kind::WinningPost => {
                    json!({"proofs": [STANDARD.encode(proof)]})
                }
                Outcome::Proved(proof) => json!({"proofs": [STANDARD.encode(proof)], "faults": []}),
                Outcome::Faulty(sectors) => json!({"proofs": [], "faults": sectors}),
            },
        })
    }

    fn parse<'a, T: Deserialize<'a>>(&self, task: &'a str) -> Result<T> {
        ensure!(
            task.starts_with('{'),
            "a {} task must be an object",
            self.stage
        );
        serde_json::from_str(task).with_context(|| format!("this is no {} task", self.stage))
    }

    fn seal(&self, order: &Order, task: &str) -> Result<Vec<u8>> {
        let fields: SealingTask = self.parse(task)?;
        let (field, name, miner) = match self.stage {
            Stage::C2 => (fields.c1out, "c1out", None),
            _ => (fields.vannilla_proofs, "vannilla_proofs", self.miner),
        };
        ensure!(
            field.is_some(),
            "this is no {} task: it has no {name}",
            self.stage
        );
        let overrides = JobOverrides {
            miner,
            sector: None,
            label: Some(LABEL.into()),
        };
        self.prover
            .prove(order, &|| Ok(job_from_file(task.as_bytes(), &overrides)?))
    }

    fn post(&self, order: &Order, task: &str) -> Result<Outcome> {
        let task: PostTask = self.parse(task)?;
        let proof = PostProof::of(order.kind, &RegisteredProof::Name(task.proof_type))?;
        // Sorted, and each once, as the stock prover takes them.
        let files: BTreeMap<_, _> = task.replicas.into_iter().map(Replica::into_entry).collect();
        let post = Post {
            proof,
            miner: task.miner_id,
            randomness: task.seed.into(),
            partition_index: 0,
            sectors: files.keys().copied().collect(),
            label: LABEL.into(),
        };
        let is_too_many = order.kind == Kind::WinningPost && files.len() > 1;
        ensure!(
            !is_too_many,
            "a WinningPoSt has one sector, not {}",
            files.len()
        );
        let challenges = proof.challenges(post.miner, &task.seed, &post.sectors)?;
        self.readers.prove(&self.prover, order, &post, &|place| {
            let sector = post.sectors[place];
            let leaves = challenges[&sector].clone();
            let vanilla_proof = read(
                proof,
                sector,
                files[&sector].clone(),
                leaves,
                self.read_limit,
            )?;
            post.checked(sector, 1, vanilla_proof)
        })
    }
}

impl Replica {
    fn into_entry(self) -> (u64, SectorFiles) {
        let files = SectorFiles {
            comm_r: self.comm_r,
            cache_dir: self.cache_dir,
            sealed_file: self.sealed_file,
        };
        (self.sector_id, files)
    }
}

/// A read from a dead mount never returns. So each has threads of its own, which it may keep.
fn read(
    proof: PostProof,
    sector: u64,
    files: SectorFiles,
    leaves: Vec<u64>,
    limit: Duration,
) -> Result<Vec<u8>, ReadError> {
    let threads = ThreadPoolBuilder::new()
        .num_threads(leaves.len().div_ceil(8))
        .build();
    let threads =
        threads.map_err(|cause| ReadError::Ours(format!("cannot start a thread: {cause}")))?;
    let (sender, outcome) = mpsc::channel();
    threads.spawn(move || {
        let outcome = catching_panics(|| Ok(proof.read(sector, files, &leaves)));
        let _ = sender.send(outcome.unwrap_or_else(|panic| Err(panic.into())));
    });
    match outcome.recv_timeout(limit) {
        Ok(Ok(vanilla_proof)) => Ok(vanilla_proof),
        Ok(Err(error)) if has_run_short(&error) => Err(ReadError::Ours(format!(
            "this host has run short: {error:#}"
        ))),
        Ok(Err(error)) => Err(ReadError::Sector(format!("{error:#}"))),
        Err(RecvTimeoutError::Timeout) => Err(ReadError::Sector(format!(
            "it was not read within {limit:?}"
        ))),
        Err(RecvTimeoutError::Disconnected) => Err(ReadError::Ours("its thread has ended".into())),
    }
}

/// The stock crates drop some causes, so this also tries for as many files as a sector needs.
fn has_run_short(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref());
    let spare: io::Result<Vec<_>> = (0..FILES_OF_A_SECTOR)
        .map(|_| File::open("/dev/null"))
        .collect();
    causes.any(is_shortage) || spare.is_err()
}
