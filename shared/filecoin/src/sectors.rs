//! For a miner's host: reads a PoSt's vanilla proofs from sealed sectors, and checks each by itself.
//! None of this needs parameters.

use std::collections::BTreeMap;
use std::path::PathBuf;

use filecoin_proofs_api::{PrivateReplicaInfo, RegisteredPoStProof, post};
use proofyard_workload::{Code, RegisteredProof, Result};

use crate::kinds::post::check_sector;
use crate::protocol::{registered, statements};
use crate::types::circuit_id::{CircuitId, Kind};

/// A version of WindowPoSt or WinningPoSt, at one sector size.
#[derive(Clone, Copy, Debug)]
pub struct PostProof {
    stock: RegisteredPoStProof,
    circuit: CircuitId,
}

/// Where a sealed sector is.
#[derive(Clone, Debug)]
pub struct SectorFiles {
    pub comm_r: [u8; 32],
    pub cache_dir: PathBuf,
    pub sealed_file: PathBuf,
}

impl PostProof {
    /// Refuses a proof of another kind.
    pub fn of(kind: Kind, given: &RegisteredProof) -> Result<Self> {
        let (stock, size) = registered::post(kind, given)?;
        let circuit = CircuitId { kind, size };
        Ok(Self { stock, circuit })
    }

    pub fn kind(self) -> Kind {
        self.circuit.kind
    }

    /// As a job's `registered_proof`.
    pub fn name(self) -> String {
        format!("{:?}", self.stock)
    }

    /// The leaves that each sector must open. The numbers must be sorted.
    pub fn challenges(
        self,
        miner: u64,
        seed: &[u8; 32],
        sectors: &[u64],
    ) -> Result<BTreeMap<u64, Vec<u64>>> {
        let ids: Vec<_> = sectors.iter().map(|&number| number.into()).collect();
        let prover = statements::prover_id(miner);
        let challenges = post::generate_fallback_sector_challenges(self.stock, seed, &ids, prover)
            .map_err(|cause| {
                Code::InvalidField.because(format!("there are no challenges: {cause:#}"))
            })?;
        Ok(challenges
            .into_iter()
            .map(|(id, leaves)| (id.into(), leaves))
            .collect())
    }

    /// By the stock crates, which use rayon, and may panic on a damaged file.
    pub fn read(
        self,
        number: u64,
        files: SectorFiles,
        challenges: &[u64],
    ) -> anyhow::Result<Vec<u8>> {
        let replica =
            PrivateReplicaInfo::new(self.stock, files.comm_r, files.cache_dir, files.sealed_file);
        post::generate_single_vanilla_proof(self.stock, number.into(), &replica, challenges)
    }

    /// Refuses a vanilla proof that is not that sector's, or whose paths do not lead to its comm_r.
    pub fn check(self, number: u64, vanilla_proof: &[u8]) -> Result<()> {
        check_sector(self.circuit, self.stock, number, vanilla_proof)
    }
}
