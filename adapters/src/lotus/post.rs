//! `GenerateWindowPoSt` and `GenerateWinningPoSt`, whose vanilla proofs are the worker's to fetch.

use std::sync::atomic::AtomicBool;
use std::time::Instant;

use anyhow::{Result, ensure};
use proofyard_filecoin::Kind;
use proofyard_filecoin::sectors::PostProof;
use proofyard_workload::RegisteredProof;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use ureq::Timeout;

use super::Worker;
use super::rpc::Request;
use super::types::{Bytes, Cid, SectorId};
use crate::post::{Outcome, Post, ReadError, is_shortage};
use crate::prover::Order;

/// Several times the largest partition.
const MAX_SECTORS: usize = 10_000;
/// A WinningPoSt's, at 64 GiB, takes a quarter of this.
const MAX_VANILLA_BYTES: u64 = 1 << 20;
const MAX_CAUSE_CHARS: usize = 200;

/// What to open of one sector. The storage host is given it as it came.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Challenge {
    seal_proof: u64,
    sector_number: u64,
    #[serde(rename = "SealedCID")]
    sealed_cid: Option<Cid>,
    challenge: Option<Vec<u64>>,
    #[serde(default)]
    update: bool,
}

pub fn generate(
    worker: &Worker,
    kind: Kind,
    request: &Request,
    is_abandoned: &AtomicBool,
) -> Result<Value> {
    let order = Order {
        kind,
        arrived: Instant::now(),
        is_abandoned,
    };
    let (proof_type, miner, challenges, partition_index, Bytes(randomness)): (
        u64,
        u64,
        Vec<Challenge>,
        u64,
        _,
    ) = if kind == Kind::WindowPost {
        request.params()?
    } else {
        let (proof_type, miner, challenges, randomness) = request.params()?;
        (proof_type, miner, challenges, 0, randomness)
    };
    ensure!(
        challenges.len() <= MAX_SECTORS,
        "a call may have at most {MAX_SECTORS} sectors"
    );
    let post = Post {
        proof: PostProof::of(kind, &RegisteredProof::Number(proof_type))?,
        miner,
        randomness,
        partition_index,
        sectors: challenges
            .iter()
            .map(|sector| sector.sector_number)
            .collect(),
        label: format!("lotus, partition {partition_index}"),
    };

    let read = |place: usize| read(worker, &post, proof_type, &challenges[place]);
    let proof = |bytes: Option<Bytes>| json!({"PoStProof": proof_type, "ProofBytes": bytes});
    Ok(
        match worker.readers.prove(&worker.prover, &order, &post, &read)? {
            Outcome::Proved(bytes) if kind == Kind::WinningPost => {
                json!([proof(Some(Bytes(bytes)))])
            }
            Outcome::Proved(bytes) => {
                json!({"PoStProofs": proof(Some(Bytes(bytes))), "Skipped": null})
            }
            // The call succeeds, and the miner asks again without them.
            Outcome::Faulty(sectors) => {
                let skipped =
                    Vec::from_iter(sectors.into_iter().map(|number| SectorId { miner, number }));
                json!({"PoStProofs": proof(None), "Skipped": skipped})
            }
        },
    )
}

/// From the first host that has a sound copy.
fn read(
    worker: &Worker,
    post: &Post,
    proof_type: u64,
    challenge: &Challenge,
) -> Result<Vec<u8>, ReadError> {
    let (miner, number) = (post.miner, challenge.sector_number);
    let hosts = worker
        .miner
        .hosts_of(SectorId { miner, number }, challenge.update);
    let hosts = hosts.map_err(|cause| {
        ReadError::Ours(format!("cannot ask where sector {number} is: {cause:#}"))
    })?;

    let question = json!({"Miner": miner, "Sector": challenge, "ProofType": proof_type});
    let mut failures = Vec::new();
    for host in &hosts {
        let url = format!("{}/vanilla/single", host.trim_end_matches('/'));
        match fetch(worker, &url, &question)
            .and_then(|bytes| post.checked(number, hosts.len(), bytes))
        {
            Ok(vanilla_proof) => return Ok(vanilla_proof),
            Err(error) => failures.push(error),
        }
    }
    // The one that blames the sector least, since that copy may be sound.
    let mildest = failures.into_iter().max_by_key(|error| match error {
        ReadError::Sector(_) => 0,
        ReadError::Unreachable(_) => 1,
        ReadError::Ours(_) => 2,
    });
    Err(mildest.unwrap_or(ReadError::Sector(
        "the miner knows no storage that has it".into(),
    )))
}

fn fetch(worker: &Worker, url: &str, question: &Value) -> Result<Vec<u8>, ReadError> {
    let failure = |error: ureq::Error| {
        let cause = format!("{url}: {error}");
        match &error {
            ureq::Error::Io(error) if is_shortage(error) => ReadError::Ours(cause),
            ureq::Error::Timeout(Timeout::Connect | Timeout::Resolve) => {
                ReadError::Unreachable(cause)
            }
            ureq::Error::Timeout(_) | ureq::Error::BodyExceedsLimit(_) => ReadError::Sector(cause),
            _ => ReadError::Unreachable(cause),
        }
    };
    let mut response = worker
        .miner
        .post(url, question, worker.config.read_limit)
        .map_err(failure)?;
    let status = response.status();
    let body = response.body_mut().with_config().limit(MAX_VANILLA_BYTES);
    let body = body.read_to_vec().map_err(failure)?;
    match status.as_u16() {
        200 => Ok(body),
        401 | 403 => Err(ReadError::Ours(format!(
            "{url} refuses the token of --miner-api"
        ))),
        _ => {
            let said: String = String::from_utf8_lossy(&body)
                .trim()
                .chars()
                .take(MAX_CAUSE_CHARS)
                .collect();
            Err(ReadError::Sector(format!(
                "{url} answered {status}: {said}"
            )))
        }
    }
}
