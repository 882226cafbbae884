//! Makes a [`JobRequest`] of a call.

use actix_web::web::Bytes;
use proofyard_types::Priority;
use proofyard_workload::{JobRequest, MAX_LABEL_BYTES, RegisteredProof};

use super::kinds::KINDS;
use super::proto::{ProofKind, SubmitProofRequest};
use crate::problem::{Answer, Problem};

/// It copies the vanilla proofs, so it may take a while.
pub fn decode(mut call: SubmitProofRequest) -> Answer<JobRequest> {
    let Some(kind) = KINDS
        .iter()
        .find(|kind| kind.number as i32 == call.proof_kind)
    else {
        return Err(Problem::invalid_field(format!(
            "proof_kind is {}; it must be from 1 to 4",
            call.proof_kind
        )));
    };
    let priority = match call.priority {
        0 => None,
        number @ 1..=4 => Some(Priority::ALL[number as usize - 1]),
        number => {
            return Err(Problem::invalid_field(format!(
                "priority is {number}; it must be from 0 to 4"
            )));
        }
    };
    // The other kinds may send their only vanilla proof in a PoRep's field.
    if kind.number != ProofKind::PorepSealCommit
        && call.vanilla_proofs.is_empty()
        && !call.vanilla_proof.is_empty()
    {
        call.vanilla_proofs
            .push(std::mem::take(&mut call.vanilla_proof));
    }
    let label = &call.request_id[..call.request_id.floor_char_boundary(MAX_LABEL_BYTES)];
    Ok(JobRequest {
        kind: Some(kind.name.into()),
        registered_proof: Some(RegisteredProof::Number(call.registered_proof)),
        miner_id: Some(call.miner_id),
        sector_number: Some(call.sector_number),
        partition_index: Some(call.partition_index.into()),
        priority,
        label: (!label.is_empty()).then(|| label.into()),
        randomness: given(call.randomness),
        comm_r_old: given(call.comm_r_old),
        comm_r_new: given(call.comm_r_new),
        comm_d_new: given(call.comm_d_new),
        vanilla_proof: given(call.vanilla_proof),
        vanilla_proofs: Some(call.vanilla_proofs.into_iter().map(Vec::from).collect()),
        ..JobRequest::default()
    })
}

/// The protocol cannot tell an empty field from a missing one.
fn given(bytes: Bytes) -> Option<Vec<u8>> {
    (!bytes.is_empty()).then(|| bytes.into())
}
