//! Checks and shards a PoRep job.

use filecoin_proofs_api::{ApiFeature, RegisteredSealProof};
use proofyard_groth16::Fr;
use proofyard_workload::{Code, JobRequest, Refusal, Result, Shard};
use rayon::prelude::*;
use storage_proofs_core::drgraph::BASE_DEGREE;

use super::damage::all_partitions;
use crate::protocol::dimensions::challenges_per_partition;
use crate::protocol::{registered, statements};
use crate::types::circuit_id::SectorSize;
use crate::types::commit1::{ChallengeProof, Commit1};
use crate::types::fields::{invalid, required};
use crate::types::partition::{Challenge, Partition, Replica};
use crate::witness;
use crate::witness::sink::{Checked, Inputs};

/// The proof of one sector's sealing.
pub struct PoRepJob {
    pub proof: RegisteredSealProof,
    pub size: SectorSize,
    pub miner: u64,
    pub sector: u64,
    pub commit1: Commit1,
}

fn corrupt(detail: String) -> Refusal {
    Code::InvalidVanillaProof.because(detail)
}

impl PoRepJob {
    pub fn decode(request: &JobRequest) -> Result<Self> {
        let given = required(request.registered_proof.as_ref(), "registered_proof")?;
        let (named, size) = registered::seal(given)?;
        let miner = required(request.miner_id, "miner_id")?;
        let sector = required(request.sector_number, "sector_number")?;
        let json = required(request.vanilla_proof.as_ref(), "vanilla_proof")?;
        let commit1 = Commit1::parse(json)?;

        let (inner, inner_size) =
            registered::seal(&registered::from_json(&commit1.registered_proof))
                .map_err(|refusal| corrupt(format!("in vanilla_proof, {refusal}")))?;
        if inner_size != size {
            let problem = format!("is {named:?}, but vanilla_proof is of a {inner:?} sector");
            return Err(invalid("registered_proof", problem));
        }
        check_commitments(&commit1)?;

        // Batch sealers write one fixed name into the JSON, so the two may differ. The replica id
        // settles it.
        let summary = commit1.summary();
        let sealed_as = |proof: &RegisteredSealProof| {
            let config = proof.as_v1_config();
            statements::replica_id(&config, miner, sector, &summary) == commit1.replica_id
        };
        let Some(proof) = [named, inner].into_iter().find(sealed_as) else {
            return Err(Code::WrongProver.because(format!(
                "vanilla_proof was not sealed by miner {miner} as sector {sector} with {named:?}: \
                 its replica id does not match; check miner_id, sector_number and registered_proof"
            )));
        };
        Ok(Self {
            proof,
            size,
            miner,
            sector,
            commit1,
        })
    }

    pub fn is_non_interactive(&self) -> bool {
        self.proof.feature_enabled(ApiFeature::NonInteractivePoRep)
    }

    pub fn into_shards(mut self) -> Result<Vec<Shard>> {
        let by_size = std::mem::take(&mut self.commit1.vanilla_proofs);
        let partitions: Vec<_> = by_size.into_values().flatten().collect();
        let found = partitions.len();
        let needed = usize::from(self.proof.as_v1_config().partitions);
        if found != needed {
            return Err(corrupt(format!(
                "vanilla_proof has {found} partitions, where {:?} has {needed}",
                self.proof
            )));
        }
        let shards: Vec<Result<Shard>> = partitions
            .into_par_iter()
            .enumerate()
            .map(|(nth, proofs)| self.checked_partition(nth, proofs))
            .collect();
        all_partitions(shards)
    }

    fn checked_partition(&self, partition: usize, proofs: Vec<ChallengeProof>) -> Result<Shard> {
        let refuse = |fault| {
            corrupt(format!(
                "partition {partition} of sector {} has a corrupt vanilla proof: {fault}",
                self.sector
            ))
        };
        let replica = self.replica(proofs).map_err(refuse)?;
        let statement = statements::porep_statement(self.proof, &self.commit1, partition)?;
        check_proves(&replica, &statement).map_err(refuse)?;
        Ok(Partition::PoRep(replica).into_shard(&statement))
    }

    fn replica(&self, proofs: Vec<ChallengeProof>) -> Checked<Replica> {
        let needed = challenges_per_partition(self.size);
        if proofs.len() != needed {
            return Err(format!("it has {} challenges, not {needed}", proofs.len()));
        }
        Ok(Replica {
            size: self.size,
            replica_id: self.commit1.replica_id,
            comm_d: self.commit1.comm_d,
            comm_r: self.commit1.comm_r,
            challenges: proofs.into_iter().map(flatten).collect::<Checked<_>>()?,
        })
    }
}

fn check_commitments(commit1: &Commit1) -> Result<()> {
    for (name, node) in [
        ("comm_r", commit1.comm_r),
        ("comm_d", commit1.comm_d),
        ("replica_id", commit1.replica_id),
    ] {
        if let Err(fault) = node.scalar() {
            return Err(corrupt(format!("the {name} of vanilla_proof {fault}")));
        }
    }
    for (name, node) in [
        ("comm_r", commit1.comm_r),
        ("comm_d", commit1.comm_d),
        ("seed", commit1.seed),
    ] {
        if node.0 == [0; 32] {
            return Err(corrupt(format!("the {name} of vanilla_proof is all zeros")));
        }
    }
    Ok(())
}

/// Refuses a partition that has no witness, or whose witness has other public inputs.
fn check_proves(replica: &Replica, statement: &[Fr]) -> Checked<()> {
    // `Inputs` keeps only the public values, so this hashes the openings and stores no witness.
    let parts = witness::porep::partition::<Inputs>(replica)?;
    let mut unmatched = statement;
    for (part, Inputs(opened)) in parts.iter().enumerate() {
        let Some(rest) = unmatched.strip_prefix(&opened[..]) else {
            // The first part is the circuit's head.
            let challenge = part.saturating_sub(1);
            return Err(format!(
                "challenge {challenge} opens other nodes than its seed and proof type ask for"
            ));
        };
        unmatched = rest;
    }
    Ok(())
}

fn flatten(proof: ChallengeProof) -> Checked<Challenge> {
    let columns = proof.replica_column_proofs;
    if columns.drg_parents.len() != BASE_DEGREE {
        return Err(format!(
            "a challenge has {} DRG parents, not {BASE_DEGREE}",
            columns.drg_parents.len()
        ));
    }
    let Some(labeling) = proof.labeling_proofs.first() else {
        return Err("a challenge has no labeling proofs".into());
    };
    let parents = columns.drg_parents.into_iter().chain(columns.exp_parents);
    Ok(Challenge {
        node: labeling.node,
        data: proof.comm_d_proofs.into(),
        replica: proof.comm_r_last_proof.into(),
        column: columns.c_x.inclusion_proof.into(),
        parents: parents
            .map(|parent| (parent.column.rows, parent.inclusion_proof.into()))
            .collect(),
    })
}
