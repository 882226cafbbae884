//! `SealCommit2` and `ProveReplicaUpdate2`: answered at once with an id, and returned later.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use backon::{BlockingRetryable, ConstantBuilder};
use proofyard_filecoin::{Kind, SectorSize};
use proofyard_workload::catching_panics;
use serde::Serialize;
use serde::de::IgnoredAny;
use serde_json::json;
use serde_json::value::RawValue;
use uuid::Uuid;

use super::Worker;
use super::journal::{Call, Journal, Method};
use super::miner::Denial;
use super::rpc::{self, Request};
use super::types::{Bytes, CallId, Commitment, SectorRef};
use crate::post::is_shortage;
use crate::prover::Order;

const FOR_EVER: ConstantBuilder = ConstantBuilder::new()
    .with_delay(Duration::from_secs(5))
    .without_max_times();
/// The miner says one of these of a result that it has already.
const HAS_ARRIVED: [&str; 2] = ["already reported", "already has a response"];

fn journal(worker: &Worker) -> &Journal {
    // It opens as soon as the miner answers, and a caller got in only by that.
    worker.journal.wait()
}

/// It never fails, even for rubbish: after a call that failed, the miner refuses that sector's
/// input until it restarts. So it also waits for a full disk.
pub fn accept(worker: &Arc<Worker>, method: Method, request: &Request, body: &[u8]) -> CallId {
    let id = CallId {
        sector: request
            .first_param::<SectorRef>()
            .map(|sector| sector.id)
            .unwrap_or_default(),
        id: Uuid::new_v4(),
    };
    let call = Call { method, id };
    let record = || journal(worker).record(call, body);
    let warn = |error: &std::io::Error, _| tracing::error!(%error, "cannot record a call under --data; the miner waits");
    let recorded = record.retry(FOR_EVER).notify(warn).call();
    recorded.expect("it is tried until it succeeds");
    start(worker, call);
    id
}

/// Proves a recorded call and returns its result, on a thread of its own.
pub fn start(worker: &Arc<Worker>, call: Call) {
    let worker = worker.clone();
    std::thread::spawn(move || {
        let sector = call.id.sector;
        let _in_span =
            tracing::error_span!("call", method = %call.method, sector.miner, sector.number)
                .entered();
        let outcome = catching_panics(|| Ok(prove(&worker, call)));
        give_back(
            &worker,
            call,
            outcome.unwrap_or_else(|panic| Err(panic.into())),
        );
        match journal(&worker).forget(call) {
            Ok(()) => tracing::info!("returned"),
            Err(error) => tracing::warn!(%error, "returned, but its file stays"),
        }
    });
}

fn prove(worker: &Worker, call: Call) -> Result<Vec<u8>> {
    let order = Order {
        kind: match call.method {
            Method::SealCommit2 => Kind::PoRep,
            Method::ProveReplicaUpdate2 => Kind::SnapDeals,
        },
        arrived: Instant::now(),
        is_abandoned: &AtomicBool::new(false),
    };
    // Read anew for each upload, so that a waiting call takes no memory.
    worker.prover.prove(&order, &|| {
        let read = || journal(worker).request(call);
        let request = read.retry(FOR_EVER).when(is_shortage).call();
        job(
            order.kind,
            &Request::parse(&request.context("cannot read the call's file")?)?,
        )
    })
}

/// The fields of `POST /v1/jobs`. The vanilla proofs are in base64 on both sides, and pass unread.
#[derive(Serialize)]
struct Job<'a> {
    kind: &'static str,
    registered_proof: u64,
    miner_id: u64,
    sector_number: u64,
    label: &'static str,
    #[serde(flatten)]
    input: Input<'a>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Input<'a> {
    Seal {
        vanilla_proof: &'a RawValue,
    },
    Update {
        comm_r_old: Bytes,
        comm_r_new: Bytes,
        comm_d_new: Bytes,
        vanilla_proofs: &'a RawValue,
    },
}

fn job(kind: Kind, request: &Request) -> Result<Vec<u8>> {
    let (sector, registered_proof, input) = if kind == Kind::PoRep {
        let (sector, vanilla_proof): (SectorRef, _) = request.params()?;
        (sector, sector.proof_type, Input::Seal { vanilla_proof })
    } else {
        let (
            sector,
            Commitment(comm_r_old),
            Commitment(comm_r_new),
            Commitment(comm_d_new),
            vanilla_proofs,
        ): (SectorRef, _, _, _, _) = request.params()?;
        // Seal proofs are numbered in runs of one for each size, and update proofs have one run.
        let update_proof = sector.proof_type % SectorSize::ALL.len() as u64;
        (
            sector,
            update_proof,
            Input::Update {
                comm_r_old,
                comm_r_new,
                comm_d_new,
                vanilla_proofs,
            },
        )
    };
    Ok(serde_json::to_vec(&Job {
        kind: kind.name(),
        registered_proof,
        miner_id: sector.id.miner,
        sector_number: sector.id.number,
        label: "lotus",
        input,
    })?)
}

/// Until the miner has it, through any restart of that.
fn give_back(worker: &Worker, call: Call, outcome: Result<Vec<u8>>) {
    let (proof, error) = match outcome {
        Ok(proof) => (Some(Bytes(proof)), None),
        Err(error) => {
            let message = rpc::message(&error);
            tracing::error!(cause = ?message, "its input cannot be proved");
            (None, Some(json!({"Code": 0, "Message": message})))
        }
    };
    let method = format!("Return{}", call.method);
    let send = || {
        worker
            .miner
            .call::<IgnoredAny>(&method, (call.id, &proof, &error))
    };
    let is_undelivered = |error: &anyhow::Error| {
        let denial = error.downcast_ref::<Denial>();
        !denial.is_some_and(|denial| {
            HAS_ARRIVED
                .iter()
                .any(|words| denial.message.contains(words))
        })
    };
    let warn = |error: &anyhow::Error, _| tracing::warn!(%error, "cannot return a result yet");
    let _has_arrived = send
        .retry(FOR_EVER)
        .when(is_undelivered)
        .notify(warn)
        .call();
}
