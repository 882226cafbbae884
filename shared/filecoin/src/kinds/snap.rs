//! Checks and shards a SnapDeals job.

use filecoin_proofs_api::RegisteredUpdateProof;
use proofyard_workload::{Code, JobRequest, Result, Shard};
use rayon::prelude::*;

use super::byte_fields;
use super::damage::all_partitions;
use crate::protocol::{registered, statements};
use crate::types::circuit_id::{Kind, SectorSize};
use crate::types::fields::{invalid, required};
use crate::types::merkle::{Node, Opening, StockProof};
use crate::types::partition::{Partition, Update, UpdateProof};
use crate::witness;
use crate::witness::sink::Inputs;

/// The proof that data was put into a sector that is sealed already.
pub struct SnapJob {
    pub proof: RegisteredUpdateProof,
    pub size: SectorSize,
    pub partitions: Vec<Update>,
}

impl SnapJob {
    pub fn decode(request: &JobRequest) -> Result<Self> {
        let given = required(request.registered_proof.as_ref(), "registered_proof")?;
        let (proof, size) = registered::update(given)?;
        let comm_r_old = commitment(request.comm_r_old.as_deref(), "comm_r_old")?;
        let comm_r_new = commitment(request.comm_r_new.as_deref(), "comm_r_new")?;
        let comm_d_new = commitment(request.comm_d_new.as_deref(), "comm_d_new")?;
        let proofs = required(request.vanilla_proofs.as_ref(), "vanilla_proofs")?;
        let found = proofs.len();
        let needed = size.update().partition_count;
        if found != needed {
            let problem = format!("has {found} partitions, where {proof:?} has {needed}");
            return Err(invalid("vanilla_proofs", problem));
        }
        let decode = |(nth, bytes): (usize, &Vec<u8>)| {
            let vanilla = byte_fields::vanilla_proof(nth, bytes, Kind::SnapDeals)?;
            Ok(Update {
                size,
                index: nth as u64,
                comm_r_old,
                comm_d_new,
                comm_r_new,
                vanilla: flatten(vanilla),
            })
        };
        let mut decoded: Vec<Result<Update>> = proofs.iter().enumerate().map(decode).collect();
        if decoded.iter().any(Result::is_err) {
            // The others are checked too, so that the refusal names them all.
            let checked = |update: Update| check(&update).map(|()| update);
            decoded = decoded.into_iter().map(|update| checked(update?)).collect();
        }
        let partitions = all_partitions(decoded)?;
        Ok(Self {
            proof,
            size,
            partitions,
        })
    }

    pub fn into_shards(self) -> Result<Vec<Shard>> {
        let shards: Vec<Result<Shard>> = self
            .partitions
            .into_par_iter()
            .map(checked_partition)
            .collect();
        all_partitions(shards)
    }
}

fn commitment(value: Option<&[u8]>, field: &str) -> Result<Node> {
    let node = byte_fields::node(value, field)?;
    match node.scalar() {
        Ok(_) => Ok(node),
        Err(fault) => Err(invalid(field, fault)),
    }
}

fn flatten(proof: UpdateProof<StockProof>) -> UpdateProof {
    let challenges = proof.challenges.into_iter();
    UpdateProof {
        comm_c: proof.comm_c,
        apex: proof.apex,
        challenges: challenges.map(|three| three.map(Opening::from)).collect(),
    }
}

fn check(update: &Update) -> Result<()> {
    // The circuit draws its own challenges, so a partition with a witness opens the right nodes.
    if let Err(fault) = witness::snap::partition::<Inputs>(update) {
        return Err(Code::InvalidVanillaProof.because(format!(
            "partition {} has a corrupt vanilla proof: {fault}",
            update.index
        )));
    }
    Ok(())
}

fn checked_partition(update: Update) -> Result<Shard> {
    check(&update)?;
    let statement = statements::snap_statement(&update);
    Ok(Partition::Snap(update).into_shard(&statement))
}
