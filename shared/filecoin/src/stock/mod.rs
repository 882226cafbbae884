//! Everything that the stock crates decide: circuits, public inputs and verification.

mod reference;

use std::collections::BTreeMap;

use filecoin_hashers::poseidon::{PoseidonDomain, PoseidonHasher};
use filecoin_hashers::sha256::{Sha256Domain, Sha256Hasher};
use filecoin_proofs::parameters::{public_params, setup_params, window_post_public_params};
use filecoin_proofs::{PoRepConfig, SectorShapeBase};
use filecoin_proofs_api::PublicReplicaInfo;
use proofyard_groth16::{Circuit, Fr};
use proofyard_workload::{Code, Refusal, Result};
pub use reference::{CircuitUser, with_circuit};
use storage_proofs_core::compound_proof::CompoundProof;
use storage_proofs_core::drgraph::Graph;
use storage_proofs_core::merkle::MerkleTreeTrait;
use storage_proofs_porep::stacked::{self, Challenges, StackedCompound};
use storage_proofs_post::fallback::{self, FallbackPoStCompound};

use crate::admission::Job;
use crate::commit1::Commit1;
use crate::merkle::Node;
use crate::porep::PoRepJob;
use crate::post::PostJob;
use crate::request::{Request, prover_id};
use crate::{CircuitId, Kind, SectorSize, registered, trace};

/// Calls a function with the tree type of a sector size. The stock macro would compile it for shapes that no network uses.
macro_rules! with_tree {
    ($size:expr, $function:ident($($argument:expr),*)) => {
        match $size {
            SectorSize::GiB32 => $function::<filecoin_proofs::SectorShape32GiB>($($argument),*),
            SectorSize::GiB64 => $function::<filecoin_proofs::SectorShape64GiB>($($argument),*),
            _ => $function::<SectorShapeBase>($($argument),*),
        }
    };
}

trait Tree: MerkleTreeTrait<Hasher = PoseidonHasher> + 'static {}
impl<T: MerkleTreeTrait<Hasher = PoseidonHasher> + 'static> Tree for T {}

/// Challenges and public inputs do not depend on a tree's shape, though their types name one.
type AnyTree = SectorShapeBase;

fn internal(cause: impl std::fmt::Display) -> Refusal {
    Code::Internal.because(format!("the Filecoin crates failed: {cause:#}"))
}

fn domain(node: Node) -> PoseidonDomain {
    node.0.into()
}

fn seal_config(size: SectorSize) -> PoRepConfig {
    registered::interactive_seal(size).as_v1_config()
}

pub(crate) fn challenges_per_partition(size: SectorSize) -> usize {
    setup_params(&seal_config(size)).expect("a registered size").challenges.num_challenges_per_partition()
}

fn max_scalars(CircuitId { kind, size }: CircuitId) -> usize {
    match kind {
        Kind::PoRep => trace::porep::scalars(size, challenges_per_partition(size)),
        Kind::WindowPost => trace::post::sector_scalars(size) * size.window_post().sector_count,
    }
}

/// Bits and runs add under a half to the scalars of a PoRep, and next to nothing to those of a PoSt.
pub(crate) fn assignment_bytes(circuit: CircuitId) -> u64 {
    max_scalars(circuit) as u64 * if circuit.kind == Kind::PoRep { 48 } else { 33 }
}

/// Records the stock circuit with one challenge or sector, as the block that the real one repeats.
pub fn compile(circuit: CircuitId) -> Result<Circuit> {
    fn record<T: Tree>(CircuitId { kind, size }: CircuitId) -> anyhow::Result<Circuit> {
        if kind == Kind::PoRep {
            let params = public_params::<T>(&seal_config(size))?;
            let with_challenges = |count| {
                let mut params = params.clone();
                params.challenges = Challenges::new_interactive(count);
                StackedCompound::<T, Sha256Hasher>::blank_circuit(&params)
            };
            return Ok(Circuit::record_repeated(with_challenges, challenges_per_partition(size))?);
        }
        let params = window_post_public_params::<T>(&size.window_post())?;
        let with_sectors = |sector_count| {
            FallbackPoStCompound::<T>::blank_circuit(&fallback::PublicParams { sector_count, ..params.clone() })
        };
        Ok(Circuit::record_repeated(with_sectors, params.sector_count)?)
    }
    let compiled = with_tree!(circuit.size, record(circuit)).map_err(internal)?;
    Ok(Circuit { max_scalars: max_scalars(circuit), ..compiled })
}

pub(crate) fn replica_id(config: &PoRepConfig, miner: u64, sector: u64, commit1: &Commit1) -> Node {
    let (prover, ticket, comm_d) = (prover_id(miner), commit1.ticket.0, Sha256Domain(commit1.comm_d.0));
    Fr::from(stacked::generate_replica_id::<PoseidonHasher, _>(&prover, sector, &ticket, comm_d, &config.porep_id))
        .into()
}

fn porep_inputs(commit1: &Commit1) -> stacked::PublicInputs<PoseidonDomain, Sha256Domain> {
    let tau = stacked::Tau { comm_d: Sha256Domain(commit1.comm_d.0), comm_r: domain(commit1.comm_r) };
    stacked::PublicInputs {
        replica_id: domain(commit1.replica_id),
        seed: Some(commit1.seed.0),
        tau: Some(tau),
        k: None,
    }
}

pub(crate) fn porep_statement(job: &PoRepJob, partition: usize) -> Result<Vec<Fr>> {
    let params = public_params::<AnyTree>(&job.proof.as_v1_config()).map_err(internal)?;
    StackedCompound::<AnyTree, Sha256Hasher>::generate_public_inputs(
        &porep_inputs(&job.commit1),
        &params,
        Some(partition),
    )
    .map_err(internal)
}

/// A challenged node and its parents.
pub(crate) type Family = (u64, Vec<u32>);

/// For each partition of an interactive PoRep.
pub(crate) fn porep_challenges(size: SectorSize, commit1: &Commit1) -> Result<Vec<Vec<Family>>> {
    let (config, inputs) = (seal_config(size), porep_inputs(commit1));
    let params = public_params::<AnyTree>(&config).map_err(internal)?;
    let family = |node: usize| {
        let mut parents = vec![0; params.graph.degree()];
        params.graph.parents(node, &mut parents).map(|()| (node as u64, parents)).map_err(internal)
    };
    let partition =
        |nth| inputs.challenges(&params.challenges, params.graph.size(), Some(nth)).into_iter().map(family).collect();
    (0..config.partitions.into()).map(partition).collect()
}

pub(crate) fn post_statements(job: &PostJob) -> Result<Vec<Vec<Fr>>> {
    let params = window_post_public_params::<AnyTree>(&job.proof.as_v1_config()).map_err(internal)?;
    let sectors = job
        .sectors
        .iter()
        .map(|(id, sector)| fallback::PublicSector { id: (*id).into(), comm_r: domain(sector.comm_r) });
    let (randomness, prover_id) = (domain(job.randomness), prover_id(job.miner).into());
    let inputs = fallback::PublicInputs { randomness, prover_id, sectors: sectors.collect(), k: None };
    let statement =
        |nth| FallbackPoStCompound::<AnyTree>::generate_public_inputs(&inputs, &params, Some(nth)).map_err(internal);
    (0..job.sectors.len().div_ceil(params.sector_count)).map(statement).collect()
}

/// The leaves that the latest WindowPoSt challenges in one sector.
pub(crate) fn post_challenges(size: SectorSize, randomness: Node, sector: u64) -> Result<Vec<u64>> {
    let params = window_post_public_params::<AnyTree>(&size.window_post()).map_err(internal)?;
    let challenge = |nth| fallback::generate_leaf_challenge(&params, domain(randomness), sector, nth);
    Ok((0..params.challenge_count as u64).map(challenge).collect())
}

/// The stock verifier. It reads its keys from `FIL_PROOFS_PARAMETER_CACHE`, as that was when it was first called.
pub fn verify(job: &[u8], proof: &[u8]) -> Result<bool> {
    let verdict = match Job::decode(&Request::parse(job)?)? {
        Job::PoRep(job) => {
            let Commit1 { comm_r, comm_d, ticket, seed, .. } = job.commit1;
            let (prover, sector) = (prover_id(job.miner), job.sector.into());
            filecoin_proofs_api::seal::verify_seal(
                job.proof, comm_r.0, comm_d.0, prover, sector, ticket.0, seed.0, proof,
            )
        }
        Job::WindowPost(job) => {
            let replica = |comm_r: Node| PublicReplicaInfo::new(job.proof, comm_r.0);
            let replicas: BTreeMap<_, _> =
                job.sectors.iter().map(|(id, sector)| ((*id).into(), replica(sector.comm_r))).collect();
            filecoin_proofs_api::post::verify_window_post(
                &job.randomness.0,
                &[(job.proof, proof)],
                &replicas,
                prover_id(job.miner),
            )
        }
    };
    verdict
        .map_err(|cause| Code::InvalidField.because(format!("the stock verifier could not judge the proof: {cause:#}")))
}
