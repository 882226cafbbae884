//! The methods that a miner calls on its worker.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Result, bail};
use axum::http::StatusCode;
use proofyard_filecoin::Kind;
use serde_json::{Value, json};

use super::rpc::{self, Request, Response};
use super::{Role, Worker, post, sealing};

/// 1.7.0. The miner wants its own major and minor number.
const WORKER_API_VERSION: u32 = 0x01_07_00;
/// Their numbers start at 0.
const SEAL_PROOFS: u32 = 20;

/// It blocks for as long as a PoSt takes.
pub fn answer(worker: &Arc<Worker>, body: &[u8], is_abandoned: &AtomicBool) -> Response {
    let request = match Request::parse(body) {
        Ok(request) => request,
        Err(cause) => return rpc::refusal(StatusCode::BAD_REQUEST, &cause),
    };
    let role = worker.config.role;
    if role == Role::Sealing
        && let Ok(method) = request.method().parse()
    {
        let id = sealing::accept(worker, method, &request, body);
        return request.answer(Ok(json!(id)));
    }
    let generate = |kind| {
        let outcome = post::generate(worker, kind, &request, is_abandoned);
        outcome.inspect_err(|error| tracing::error!(cause = ?rpc::message(error), "a PoSt failed"))
    };
    request.answer(match (request.method(), role) {
        ("Version", _) => Ok(WORKER_API_VERSION.into()),
        ("Session", _) => session(worker),
        ("TaskTypes", _) => Ok(by_task_type(role, &json!({}))),
        ("Paths", _) => Ok(json!([])),
        ("Info", _) => Ok(info(worker)),
        ("GenerateWindowPoSt", Role::WindowPost) => generate(Kind::WindowPost),
        ("GenerateWinningPoSt", Role::WinningPost) => generate(Kind::WinningPost),
        _ => return request.answer_unknown(),
    })
}

/// After an error the miner gives us no task until the next success, and makes its PoSts itself.
fn session(worker: &Worker) -> Result<Value> {
    if worker.is_stopping.load(Relaxed) {
        worker.miner_knows_of_stop.notify_one();
        bail!("this worker is stopping");
    }
    if let Some(trouble) = &*worker.cluster_trouble.lock() {
        bail!("{trouble}");
    }
    Ok(json!(worker.session))
}

fn by_task_type(role: Role, value: &Value) -> Value {
    let task_type = |kind: &Kind| match kind {
        Kind::PoRep => "seal/v0/commit/2",
        Kind::SnapDeals => "seal/v0/provereplicaupdate/2",
        Kind::WindowPost => "post/v0/windowproof",
        Kind::WinningPost => "post/v0/winningproof",
    };
    role.kinds()
        .iter()
        .map(|kind| (task_type(kind), value.clone()))
        .collect()
}

/// A task takes nothing of this host. Unless the table says so, one counts as a whole GPU.
fn info(worker: &Worker) -> Value {
    let needs = json!({
        "MinMemory": 0,
        "MaxMemory": 0,
        "BaseMinMemory": 0,
        "GPUUtilization": 0,
        "MaxParallelism": 0,
        "MaxParallelismGPU": 0,
        "MaxConcurrent": worker.config.tasks,
    });
    let by_seal_proof = BTreeMap::from_iter((0..SEAL_PROOFS).map(|number| (number, &needs)));
    json!({
        "Hostname": format!("proofyard-{}", sysinfo::System::host_name().unwrap_or_default()),
        "IgnoreResources": false,
        "Resources": {
            // The miner divides by these two.
            "MemPhysical": 1_u64 << 30,
            "CPUs": 1,
            "MemUsed": 0,
            "MemSwap": 0,
            "MemSwapUsed": 0,
            "GPUs": [],
            "Resources": by_task_type(worker.config.role, &json!(by_seal_proof)),
        },
    })
}
