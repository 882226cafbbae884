//! What damocles and lotus-bench write, other than a commit-1 output: a SnapDeals task, which is a
//! whole job, and files that are not.
//!
//! The fields are those of damocles-worker's `vc-processors`.

use proofyard_workload::{Code, Refusal, Result};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::body::JobBody;
use crate::types::base64::Base64;
use crate::types::circuit_id::Kind;
use crate::types::json::{Document, text_or_number};

/// The fields that tell them apart.
#[derive(Deserialize)]
pub struct Signs {
    kind: Option<IgnoredAny>,
    /// damocles spells it so.
    vannilla_proofs: Option<IgnoredAny>,
    replicas: Option<IgnoredAny>,
    pc1out: Option<IgnoredAny>,
    piece_infos: Option<IgnoredAny>,
    labels: Option<IgnoredAny>,
}

/// damocles's `SnapProve`, whose bytes are lists of numbers.
#[derive(Deserialize)]
struct SnapProve {
    #[serde(default, deserialize_with = "text_or_number")]
    registered_proof: Option<Value>,
    vannilla_proofs: Vec<Vec<u8>>,
    comm_r_old: Option<Vec<u8>>,
    comm_r_new: Option<Vec<u8>>,
    comm_d_new: Option<Vec<u8>>,
}

impl Signs {
    /// The job in another tool's task, or `None` if the document is none that we know.
    pub fn job_in(&self, document: &Document) -> Result<Option<JobBody<'static>>> {
        if self.kind.is_some() {
            return Ok(None);
        }
        if self.vannilla_proofs.is_some() {
            return snap_prove(document).map(Some);
        }
        if self.replicas.is_some() {
            return Err(Code::MissingField.because(
                "this is a damocles PoSt task: it names its sectors' files in replicas, and a job \
                 needs their vanilla proofs, with kind, registered_proof, miner_id and randomness",
            ));
        }
        if self.pc1out.is_some() || self.piece_infos.is_some() || self.labels.is_some() {
            return Err(Code::MissingField.because(
                "this is from a step of sealing that comes before the vanilla proof; a job needs \
                 the output of commit phase 1, or a SnapDeals sector's vanilla proofs",
            ));
        }
        Ok(None)
    }
}

fn snap_prove(document: &Document) -> Result<JobBody<'static>> {
    let task: SnapProve = document.parse().map_err(|cause| {
        Code::InvalidField.because(format!("this damocles SnapProve task is damaged: {cause}"))
    })?;
    let encode = |bytes: Vec<u8>| Base64::encode(&bytes);
    Ok(JobBody {
        kind: Some(Kind::SnapDeals.name().into()),
        registered_proof: task.registered_proof,
        comm_r_old: task.comm_r_old.map(encode),
        comm_r_new: task.comm_r_new.map(encode),
        comm_d_new: task.comm_d_new.map(encode),
        vanilla_proofs: Some(task.vannilla_proofs.into_iter().map(encode).collect()),
        ..JobBody::default()
    })
}

/// Present if a file is a list of strings, as lotus-bench's `vproofs.json` is.
pub fn explain_list(file: &[u8]) -> Option<Refusal> {
    let (start, ..) = encoding_rs::UTF_8.decode(&file[..file.len().min(256)]);
    let first = start.trim_start().strip_prefix('[')?.trim_start();
    first.starts_with('"').then(|| {
        Code::MissingField.because(
            "this is a list of vanilla proofs, as in lotus-bench's vproofs.json. A SnapDeals job \
             has it as vanilla_proofs, and also needs kind, registered_proof, comm_r_old, \
             comm_r_new and comm_d_new",
        )
    })
}
