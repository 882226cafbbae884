//! Checks and shards a WindowPoSt or WinningPoSt job.

use filecoin_proofs_api::{PoStType, RegisteredPoStProof};
use proofyard_groth16::Fr;
use proofyard_workload::{Code, JobRequest, Refusal, Result, Shard};
use rayon::prelude::*;
use storage_proofs_core::api_version::ApiVersion;

use super::byte_fields;
use super::damage::refuse_all;
use crate::protocol::dimensions::post_params;
use crate::protocol::{registered, statements};
use crate::types::circuit_id::{CircuitId, Kind};
use crate::types::fields::{invalid, is_about, nth_vanilla_proof, required};
use crate::types::merkle::Node;
use crate::types::partition::{Partition, Sector};
use crate::types::sector_proof::SectorProof;
use crate::witness;
use crate::witness::sink::MemoizedInputs;

const MAX_PARTITIONS: usize = 256;

/// The proof that a miner still stores some sectors.
pub struct PostJob {
    pub proof: RegisteredPoStProof,
    pub circuit: CircuitId,
    pub miner: u64,
    pub randomness: Node,
    /// Where the job's first partition stands in a larger proof. Only a V1 WindowPoSt's challenges
    /// depend on it.
    pub first_partition: usize,
    /// With their numbers and in that order, as the verifier takes them. A WinningPoSt's one sector
    /// is here once for each challenge, as its circuit has it.
    pub sectors: Vec<(u64, Sector)>,
}

/// Sectors by their numbers, or where one has none by its place, each with what is wrong.
type Damaged = Vec<(String, Refusal)>;

fn corrupt(sector: u64, fault: impl std::fmt::Display) -> Refusal {
    Code::InvalidVanillaProof.because(format!("the vanilla proof of sector {sector} {fault}"))
}

impl PostJob {
    pub fn decode(request: &JobRequest, kind: Kind) -> Result<Self> {
        let given = required(request.registered_proof.as_ref(), "registered_proof")?;
        let (proof, size) = registered::post(kind, given)?;
        let miner = required(request.miner_id, "miner_id")?;
        let randomness = randomness_of(request)?;
        let first_partition = first_partition_of(request, kind)?;
        let (mut sectors, mut damaged) = sectors_of(request, kind, proof)?;
        if kind == Kind::WinningPost && damaged.is_empty() {
            let (number, sector) = sectors.remove(0);
            for opening in sector.openings {
                let openings = vec![opening];
                sectors.push((number, Sector { openings, ..sector }));
            }
        }
        let job = Self {
            proof,
            circuit: CircuitId { kind, size },
            miner,
            randomness,
            first_partition,
            sectors,
        };
        // Under V1 a sector's challenges depend on its place among all of them, which is unknown now.
        let can_check_rest = proof.version() >= ApiVersion::V1_2_0 && !job.sectors.is_empty();
        if !damaged.is_empty() && can_check_rest {
            damaged.extend(job.damaged_sectors(&job.statements()?));
        }
        refuse_all(damaged, "sectors")?;
        Ok(job)
    }

    /// The number of a WinningPoSt's sector.
    pub fn only_sector(&self) -> Option<u64> {
        if self.circuit.kind != Kind::WinningPost {
            return None;
        }
        let (number, _) = self.sectors[0];
        Some(number)
    }

    fn statements(&self) -> Result<Vec<Vec<Fr>>> {
        statements::post_statements(
            self.proof,
            self.miner,
            self.randomness,
            self.first_partition,
            &self.sectors,
        )
    }

    fn damaged_sectors(&self, statements: &[Vec<Fr>]) -> Damaged {
        let per_partition = post_params(self.proof).sector_count;
        let inputs_by_sector: Vec<&[Fr]> = statements
            .iter()
            .flat_map(|statement| statement.chunks(statement.len() / per_partition))
            .collect();
        let mut damaged: Damaged = self
            .sectors
            .par_iter()
            .zip(inputs_by_sector)
            .filter_map(|((number, sector), inputs)| {
                let refusal = self.check(*number, sector, inputs).err()?;
                Some((number.to_string(), refusal))
            })
            .collect();
        // A WinningPoSt has its one sector many times.
        damaged.dedup_by(|(next, _), (first, _)| next == first);
        damaged
    }

    pub fn into_shards(self) -> Result<Vec<Shard>> {
        let statements = self.statements()?;
        refuse_all(self.damaged_sectors(&statements), "sectors")?;
        let per_partition = post_params(self.proof).sector_count;
        let mut sectors = self.sectors.into_iter().map(|(_, sector)| sector);
        let mut shards = Vec::new();
        for statement in &statements {
            let own = sectors.by_ref().take(per_partition).collect();
            shards.push(Partition::Post(self.circuit, own).into_shard(statement));
        }
        Ok(shards)
    }

    /// Refuses a sector that has no witness, or whose witness has other public inputs.
    fn check(&self, number: u64, sector: &Sector, expected: &[Fr]) -> Result<()> {
        let opened: MemoizedInputs = witness::post::sector(self.circuit.size, sector)
            .map_err(|fault| corrupt(number, fault))?;
        if opened.inputs != expected {
            let fault = format!(
                "opens other nodes than the job's randomness asks for under {:?}; check \
                 randomness and registered_proof",
                self.proof
            );
            return Err(corrupt(number, fault));
        }
        Ok(())
    }
}

/// All that can be said of one sector's vanilla proof without its job.
pub fn check_sector(
    circuit: CircuitId,
    proof: RegisteredPoStProof,
    number: u64,
    bytes: &[u8],
) -> Result<()> {
    let (named, sector) = flatten(byte_fields::vanilla_proof(0, bytes, circuit.kind)?, proof)?;
    if named != number {
        return Err(corrupt(number, format!("is that of sector {named}")));
    }
    let opened = witness::post::sector::<MemoizedInputs>(circuit.size, &sector);
    opened.map(drop).map_err(|fault| corrupt(number, fault))
}

fn randomness_of(request: &JobRequest) -> Result<Node> {
    let randomness = byte_fields::node(request.randomness.as_deref(), "randomness")?;
    if randomness.scalar().is_err() {
        let problem =
            "is outside the field; clear the top two bits of its last byte, as Lotus does";
        return Err(invalid("randomness", problem));
    }
    Ok(randomness)
}

fn first_partition_of(request: &JobRequest, kind: Kind) -> Result<usize> {
    if kind != Kind::WindowPost {
        return Ok(0);
    }
    let index = request.partition_index.unwrap_or(0) as usize;
    if index >= MAX_PARTITIONS {
        let problem = format!("must be below {MAX_PARTITIONS}");
        return Err(invalid("partition_index", problem));
    }
    Ok(index)
}

/// Those that can be read, with their numbers and in that order; and the others.
fn sectors_of(
    request: &JobRequest,
    kind: Kind,
    proof: RegisteredPoStProof,
) -> Result<(Vec<(u64, Sector)>, Damaged)> {
    let proofs = required(request.vanilla_proofs.as_ref(), "vanilla_proofs")?;
    check_sector_count(proofs.len(), proof)?;
    let decoded: Vec<Result<_>> = proofs
        .par_iter()
        .enumerate()
        .map(|(nth, bytes)| {
            let vanilla = byte_fields::vanilla_proof(nth, bytes, kind)?;
            flatten(vanilla, proof)
        })
        .collect();
    let mut sectors = Vec::new();
    let mut damaged = Vec::new();
    for (nth, outcome) in decoded.into_iter().enumerate() {
        match outcome {
            Ok(sector) => sectors.push(sector),
            Err(mut refusal) => {
                // A vanilla proof opens with its sector's number.
                let number = proofs[nth].first_chunk().copied().map(u64::from_le_bytes);
                if let Some(number) = number
                    && is_about(&refusal, &nth_vanilla_proof(nth))
                {
                    refusal.detail += &format!("; it names sector {number}");
                }
                let name = number.map_or(nth_vanilla_proof(nth), |number| number.to_string());
                damaged.push((name, refusal));
            }
        }
    }
    sectors.sort_by_key(|(number, _)| *number);
    for [(number, _), (next, _)] in sectors.array_windows() {
        if number == next {
            let problem = format!("has sector {number} twice");
            return Err(invalid("vanilla_proofs", problem));
        }
    }
    Ok((sectors, damaged))
}

pub fn check_sector_count(sectors: usize, proof: RegisteredPoStProof) -> Result<()> {
    let most = match proof.typ() {
        PoStType::Winning => 1,
        PoStType::Window => MAX_PARTITIONS * proof.sector_count(),
    };
    if (1..=most).contains(&sectors) {
        return Ok(());
    }
    let allowed = if most == 1 {
        "one".into()
    } else {
        format!("from 1 to {most}")
    };
    let problem = format!("has {sectors} sectors; a job of this kind takes {allowed}");
    Err(invalid("vanilla_proofs", problem))
}

fn flatten(mut vanilla: SectorProof, proof: RegisteredPoStProof) -> Result<(u64, Sector)> {
    let number = vanilla.number;
    if vanilla.parts.len() != 1 {
        let fault = format!("holds {} sectors, not one", vanilla.parts.len());
        return Err(corrupt(number, fault));
    }
    let part = vanilla.parts.remove(0);
    let found = part.openings.len();
    let needed = proof.as_v1_config().challenge_count;
    if found != needed {
        let fault = format!("has {found} challenges, where {proof:?} has {needed}");
        return Err(corrupt(number, fault));
    }
    if let Err(fault) = vanilla.comm_r.scalar() {
        return Err(corrupt(number, format!("has a comm_r that {fault}")));
    }
    let sector = Sector {
        comm_r: vanilla.comm_r,
        comm_c: part.comm_c,
        comm_r_last: part.comm_r_last,
        openings: part.openings.into_iter().map(Into::into).collect(),
    };
    Ok((number, sector))
}
