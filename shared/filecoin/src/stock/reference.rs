//! The stock circuits with a job's values in them, for tests and benchmarks to compare with.

use filecoin_hashers::sha256::Sha256Hasher;
use filecoin_proofs::parameters::public_params;
use filecoin_proofs::{FallbackPoStSectorProof, SectorShapeBase};
use filecoin_proofs_api::seal::SealCommitPhase1Output;
use proofyard_groth16::Fr;
use storage_proofs_core::compound_proof::CompoundProof;
use storage_proofs_porep::stacked::{self, StackedCompound};
use storage_proofs_post::fallback::{self, FallbackPoStCircuit};

use super::{Tree, porep_inputs};
use crate::SectorSize;
use crate::admission::Job;
use crate::commit1::Commit1;
use crate::request::{self, Request};

/// Something to do with a stock circuit, whose type depends on the kind and the size.
pub trait CircuitUser {
    type Output;

    fn run(self, circuit: impl bellperson::Circuit<Fr> + Clone + Send) -> Self::Output;
}

/// Builds the stock circuit of a job's first partition from the stock types: the reference for [`super::compile`] and the
/// traced witness. `blocks` keeps only that many challenges or sectors.
pub fn with_circuit<U: CircuitUser>(job: &[u8], blocks: Option<usize>, user: U) -> anyhow::Result<U::Output> {
    let request = Request::parse(job)?;
    let reference = Reference { job: Job::decode(&request)?, request, blocks: blocks.unwrap_or(usize::MAX), user };
    match reference.job.circuit().size {
        SectorSize::GiB32 => reference.run::<filecoin_proofs::SectorShape32GiB>(),
        SectorSize::GiB64 => reference.run::<filecoin_proofs::SectorShape64GiB>(),
        _ => reference.run::<SectorShapeBase>(),
    }
}

struct Reference<U> {
    job: Job,
    request: Request,
    blocks: usize,
    user: U,
}

impl<U: CircuitUser> Reference<U> {
    fn run<T: Tree>(self) -> anyhow::Result<U::Output> {
        match self.job {
            Job::PoRep(job) => {
                let json = Commit1::unwrap(request::decode(
                    &self.request.vanilla_proof.unwrap_or_default(),
                    "vanilla_proof",
                )?)?;
                let output: SealCommitPhase1Output = serde_json::from_slice(&json)?;
                let mut proofs: Vec<Vec<stacked::Proof<T, Sha256Hasher>>> = output.vanilla_proofs.try_into()?;
                proofs[0].truncate(self.blocks);
                let (inputs, params) = (porep_inputs(&job.commit1), public_params::<T>(&job.proof.as_v1_config())?);
                Ok(self.user.run(StackedCompound::circuit(&inputs, (), &proofs[0], &params, Some(0))?))
            }
            Job::WindowPost(job) => {
                let read = |text: &String| Ok(bincode::deserialize(&request::decode(text, "vanilla_proofs")?)?);
                let texts = self.request.vanilla_proofs.unwrap_or_default();
                let mut proofs: Vec<FallbackPoStSectorProof<T>> =
                    texts.iter().map(read).collect::<anyhow::Result<_>>()?;
                proofs.sort_by_key(|proof| proof.sector_id);
                let sector = |place: usize| {
                    let proof = &proofs[place.min(proofs.len() - 1)];
                    let public = fallback::PublicSector { id: proof.sector_id, comm_r: proof.comm_r };
                    fallback::Sector::<T>::circuit(&public, &proof.vanilla_proof.sectors[0])
                };
                let sectors =
                    (0..job.proof.sector_count().min(self.blocks)).map(sector).collect::<anyhow::Result<_>>()?;
                Ok(self.user.run(FallbackPoStCircuit { prover_id: None, sectors }))
            }
        }
    }
}
