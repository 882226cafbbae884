//! Checks and shards a WindowPoSt job.

use filecoin_proofs_api::{PoStType, RegisteredPoStProof};
use proofyard_groth16::Fr;
use proofyard_workload::{Code, Priority, Refusal, Result, Shard};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::admission::Decoded;
use crate::merkle::{Node, StockProof};
use crate::partition::{Partition, Sector};
use crate::request::{self, Request, invalid, required};
use crate::trace::{self, Inputs};
use crate::{CircuitId, Kind, SectorSize, registered, stock};

const MAX_PARTITIONS: usize = 256;

/// The stock `FallbackPoStSectorProof`, without its generics.
#[derive(Serialize, Deserialize)]
pub struct SectorProof {
    pub number: u64,
    pub comm_r: Node,
    /// Always one.
    pub parts: Vec<SectorOpenings>,
}

#[derive(Serialize, Deserialize)]
pub struct SectorOpenings {
    pub openings: Vec<StockProof>,
    pub comm_c: Node,
    pub comm_r_last: Node,
}

pub struct PostJob {
    pub proof: RegisteredPoStProof,
    pub size: SectorSize,
    pub miner: u64,
    pub randomness: Node,
    /// In order of their numbers, as the verifier takes them.
    pub sectors: Vec<(u64, Sector)>,
}

fn corrupt(sector: u64, fault: impl std::fmt::Display) -> Refusal {
    Code::InvalidVanillaProof.because(format!("the vanilla proof of sector {sector} {fault}"))
}

impl PostJob {
    pub fn decode(request: &Request) -> Result<Self> {
        let (proof, size) = registered::post(required(request.registered_proof.as_ref(), "registered_proof")?)?;
        if proof.typ() != PoStType::Window {
            return Err(invalid("registered_proof", format!("is {proof:?}, which is not a WindowPoSt")));
        }
        let miner = required(request.miner_id, "miner_id")?;
        let randomness = Node(request::decode_32(required(request.randomness.as_ref(), "randomness")?, "randomness")?);
        if randomness.scalar().is_err() {
            return Err(invalid(
                "randomness",
                "is outside the field; clear the top two bits of its last byte, as Lotus does",
            ));
        }
        let texts = required(request.vanilla_proofs.as_ref(), "vanilla_proofs")?;
        check_sector_count(texts.len(), size)?;
        let sectors: Vec<_> = texts.par_iter().enumerate().map(|(nth, text)| decode_sector(nth, text, size)).collect();
        let mut sectors = sectors.into_iter().collect::<Result<Vec<_>>>()?;
        sectors.sort_by_key(|(number, _)| *number);
        match sectors.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            Some(pair) => Err(invalid("vanilla_proofs", format!("has sector {} twice", pair[0].0))),
            None => Ok(Self { proof, size, miner, randomness, sectors }),
        }
    }

    fn check(&self, (number, sector): &(u64, Sector), expected: &[Fr]) -> Result<()> {
        let Inputs(opened) = trace::post::sector(self.size, sector).map_err(|fault| corrupt(*number, fault))?;
        if opened == expected {
            return Ok(());
        }
        let fault = format!("opens other nodes than the job's randomness asks for under {:?}", self.proof);
        Err(corrupt(*number, fault + "; check randomness and registered_proof"))
    }
}

pub fn check_sector_count(sectors: usize, size: SectorSize) -> Result<()> {
    let most = MAX_PARTITIONS * size.window_post().sector_count;
    if (1..=most).contains(&sectors) {
        return Ok(());
    }
    Err(invalid("vanilla_proofs", format!("has {sectors} sectors; a job takes from 1 to {most}")))
}

fn decode_sector(nth: usize, text: &str, size: SectorSize) -> Result<(u64, Sector)> {
    let field = format!("vanilla_proofs[{nth}]");
    let SectorProof { number, comm_r, parts } =
        bincode::deserialize(&request::decode(text, &field)?).map_err(|cause| {
            let cause = if matches!(*cause, bincode::ErrorKind::Io(_)) {
                "it ends too early".into()
            } else {
                cause.to_string()
            };
            Code::InvalidVanillaProof.because(format!("{field} is not a PoSt vanilla proof in bincode: {cause}"))
        })?;
    let [SectorOpenings { openings, comm_c, comm_r_last }] = <[_; 1]>::try_from(parts)
        .map_err(|parts| corrupt(number, format!("holds {} sectors, not one", parts.len())))?;
    let needed = size.window_post().challenge_count;
    if openings.len() != needed {
        return Err(corrupt(number, format!("has {} challenges, where a WindowPoSt has {needed}", openings.len())));
    }
    comm_r.scalar().map_err(|fault| corrupt(number, format!("has a comm_r that {fault}")))?;
    Ok((number, Sector { comm_r, comm_c, comm_r_last, openings: openings.into_iter().map(Into::into).collect() }))
}

impl Decoded for PostJob {
    const KIND: &'static str = "window_post";
    const PRIORITY: Priority = Priority::High;

    fn circuit(&self) -> CircuitId {
        CircuitId { kind: Kind::WindowPost, size: self.size }
    }

    fn into_shards(self) -> Result<Vec<Shard>> {
        let (statements, per_partition) = (stock::post_statements(&self)?, self.proof.sector_count());
        let expected: Vec<&[Fr]> = statements.iter().flat_map(|all| all.chunks(all.len() / per_partition)).collect();
        let fault =
            self.sectors.par_iter().zip(expected).find_map_first(|(sector, inputs)| self.check(sector, inputs).err());
        fault.map_or(Ok(()), Err)?;

        let mut sectors = self.sectors.into_iter().map(|(_, sector)| sector);
        let mut next_partition = || Partition::WindowPost(self.size, sectors.by_ref().take(per_partition).collect());
        Ok(statements.iter().map(|statement| next_partition().into_shard(statement)).collect())
    }
}
