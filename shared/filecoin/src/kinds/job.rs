//! From a request to checked partitions, whatever its kind.

use proofyard_workload::{JobRequest, Result, Shard, Sharded};

use super::porep::PoRepJob;
use super::post::PostJob;
use super::snap::SnapJob;
use crate::types::circuit_id::{CircuitId, Kind};
use crate::types::fields::{check_label, invalid, required};
use crate::types::json::quoted;
use crate::witness::size::circuit_spec;
use crate::witness::threads::on_threads_of;

/// A job whose fields have been read. Its vanilla proofs are still unchecked.
pub enum Job {
    PoRep(Box<PoRepJob>),
    Post(PostJob),
    Snap(SnapJob),
}

impl Job {
    pub fn decode(request: &JobRequest) -> Result<Self> {
        let kind = kind_of(request)?;
        check_present(request, kind)?;
        Ok(match kind {
            Kind::PoRep => Self::PoRep(PoRepJob::decode(request)?.into()),
            Kind::WindowPost | Kind::WinningPost => Self::Post(PostJob::decode(request, kind)?),
            Kind::SnapDeals => Self::Snap(SnapJob::decode(request)?),
        })
    }

    pub fn circuit(&self) -> CircuitId {
        match self {
            Self::PoRep(job) => CircuitId {
                kind: Kind::PoRep,
                size: job.size,
            },
            Self::Post(job) => job.circuit,
            Self::Snap(job) => CircuitId {
                kind: Kind::SnapDeals,
                size: job.size,
            },
        }
    }

    pub fn is_aggregated(&self) -> bool {
        matches!(self, Self::PoRep(job) if job.is_non_interactive())
    }

    fn into_shards(self) -> Result<Vec<Shard>> {
        match self {
            Self::PoRep(job) => job.into_shards(),
            Self::Post(job) => job.into_shards(),
            Self::Snap(job) => job.into_shards(),
        }
    }
}

/// Apart from `kind`.
pub fn required_fields(kind: Kind) -> &'static [&'static str] {
    match kind {
        Kind::PoRep => &[
            "registered_proof",
            "miner_id",
            "sector_number",
            "vanilla_proof",
        ],
        Kind::WindowPost | Kind::WinningPost => &[
            "registered_proof",
            "miner_id",
            "randomness",
            "vanilla_proofs",
        ],
        Kind::SnapDeals => &[
            "registered_proof",
            "comm_r_old",
            "comm_r_new",
            "comm_d_new",
            "vanilla_proofs",
        ],
    }
}

/// Names all the missing fields at once.
fn check_present(request: &JobRequest, kind: Kind) -> Result<()> {
    let given = [
        ("registered_proof", request.registered_proof.is_some()),
        ("miner_id", request.miner_id.is_some()),
        ("sector_number", request.sector_number.is_some()),
        ("randomness", request.randomness.is_some()),
        ("comm_r_old", request.comm_r_old.is_some()),
        ("comm_r_new", request.comm_r_new.is_some()),
        ("comm_d_new", request.comm_d_new.is_some()),
        ("vanilla_proof", request.vanilla_proof.is_some()),
        ("vanilla_proofs", request.vanilla_proofs.is_some()),
    ];
    let mut missing = required_fields(kind).to_vec();
    missing.retain(|&field| !given.contains(&(field, true)));
    required(missing.is_empty().then_some(()), &missing.join(", and no "))
}

pub fn kind_of(request: &JobRequest) -> Result<Kind> {
    let name = required(request.kind.as_deref(), "kind")?.trim();
    let kind = Kind::ALL.into_iter().find(|kind| kind.name() == name);
    kind.ok_or_else(|| {
        let known = Kind::NAMES.join(", ");
        let problem = format!("is {}; it must be one of {known}", quoted(name));
        invalid("kind", problem)
    })
}

/// Checks a job and cuts it into partitions. It needs no parameters, and so names no key.
pub fn shard(mut request: JobRequest) -> Result<Sharded> {
    check_label(request.label.as_deref())?;
    let kind = kind_of(&request)?;
    on_threads_of(kind, || {
        let job = Job::decode(&request)?;
        // These are most of the request's memory.
        request.vanilla_proof = None;
        request.vanilla_proofs = None;
        let sector_number = match &job {
            Job::Post(job) => job.only_sector(),
            Job::PoRep(_) | Job::Snap(_) => request.sector_number,
        };
        Ok(Sharded {
            kind: kind.name(),
            listing: circuit_spec(job.circuit(), String::new()),
            aggregated: job.is_aggregated(),
            miner_id: request.miner_id,
            sector_number,
            priority: request.priority.unwrap_or(kind.default_priority()),
            label: request.label,
            partitions: job.into_shards()?,
        })
    })
}
