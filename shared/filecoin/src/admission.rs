//! What the coordinator asks: whether a job can be proved, and whether a proof is right.

use std::collections::HashMap;
use std::sync::Arc;

use bellperson::groth16::{PreparedVerifyingKey, Proof, prepare_verifying_key, verify_proof};
use blstrs::Bls12;
use parking_lot::Mutex;
use proofyard_groth16::ProofBytes;
use proofyard_workload::{Code, Judge, Priority, Result, Shard, Sharded};

use crate::param_store::{Extension, FileStamp};
use crate::partition::read_statement;
use crate::porep::PoRepJob;
use crate::post::PostJob;
use crate::request::{Request, invalid, quoted, required};
use crate::{CircuitId, ParamStore, stock};

/// A job of one kind, whose fields have been read but whose vanilla proofs are still unchecked.
pub(crate) trait Decoded {
    const KIND: &'static str;
    const PRIORITY: Priority;

    fn circuit(&self) -> CircuitId;
    fn into_shards(self) -> Result<Vec<Shard>>;
}

pub(crate) enum Job {
    PoRep(Box<PoRepJob>),
    WindowPost(PostJob),
}

impl Job {
    pub fn circuit(&self) -> CircuitId {
        match self {
            Self::PoRep(job) => job.circuit(),
            Self::WindowPost(job) => job.circuit(),
        }
    }

    pub fn decode(request: &Request) -> Result<Self> {
        match required(request.kind.as_deref(), "kind")?.trim() {
            PoRepJob::KIND => Ok(Self::PoRep(PoRepJob::decode(request)?.into())),
            PostJob::KIND => Ok(Self::WindowPost(PostJob::decode(request)?)),
            kind @ ("winning_post" | "snap_deals") => {
                Err(Code::UnsupportedProof.because(format!("this version proves porep and window_post, not {kind}")))
            }
            other => Err(invalid("kind", format!("is {}; it must be porep or window_post", quoted(other)))),
        }
    }
}

/// The circuit that proves a job.
pub fn circuit_of(body: &[u8]) -> Result<CircuitId> {
    Ok(Job::decode(&Request::parse(body)?)?.circuit())
}

/// Checks a job and cuts it into partitions. It needs no parameters.
pub fn shard(body: &[u8]) -> Result<Sharded> {
    let mut request = Request::parse(body)?;
    let job = Job::decode(&request)?;
    // These are most of the request's memory.
    (request.vanilla_proof, request.vanilla_proofs) = (None, None);
    match job {
        Job::PoRep(job) => describe(*job, request),
        Job::WindowPost(job) => describe(job, Request { sector_number: None, ..request }),
    }
}

fn describe<J: Decoded>(job: J, request: Request) -> Result<Sharded> {
    Ok(Sharded {
        kind: J::KIND,
        circuit: job.circuit().to_string(),
        miner_id: request.miner_id,
        sector_number: request.sector_number,
        priority: request.priority.unwrap_or(J::PRIORITY),
        label: request.label,
        assignment_bytes: stock::assignment_bytes(job.circuit()),
        partitions: job.into_shards()?,
    })
}

type Key = Arc<PreparedVerifyingKey<Bls12>>;

pub struct Admission {
    store: Arc<ParamStore>,
    proves_here: bool,
    keys: Mutex<HashMap<CircuitId, (FileStamp, Key)>>,
}

impl Admission {
    /// With `proves_here`, no other host can bring parameters, so a job needs the whole `.params` file at once.
    pub fn new(store: Arc<ParamStore>, proves_here: bool) -> Self {
        Self { store, proves_here, keys: Mutex::default() }
    }

    fn key(&self, circuit: CircuitId) -> Result<Key> {
        let stamp = self.store.stamp(circuit, Extension::Key)?;
        if let Some((_, key)) = self.keys.lock().get(&circuit).filter(|(read_at, _)| *read_at == stamp) {
            return Ok(key.clone());
        }
        let key = Arc::new(prepare_verifying_key(&self.store.verifying_key(circuit)?));
        self.keys.lock().insert(circuit, (stamp, key.clone()));
        Ok(key)
    }
}

pub(crate) fn known_circuit(name: &str) -> Result<CircuitId> {
    name.parse().map_err(|cause: String| Code::UnsupportedProof.because(cause))
}

impl Judge for Admission {
    fn admit(&self, request: &[u8]) -> Result<Sharded> {
        let sharded = shard(request)?;
        let circuit = known_circuit(&sharded.circuit)?;
        self.key(circuit)?;
        if self.proves_here {
            self.store.stamp(circuit, Extension::Params)?;
        }
        Ok(sharded)
    }

    fn verify(&self, circuit: &str, statement: &[u8], proof: &ProofBytes) -> Result<bool> {
        let (key, inputs) = (self.key(known_circuit(circuit)?)?, read_statement(statement)?);
        let Ok(proof) = Proof::read(&proof[..]) else { return Ok(false) };
        verify_proof(&key, &proof, &inputs)
            .map_err(|cause| Code::BadParameters.because(format!("the verifying key does not fit {circuit}: {cause}")))
    }
}
