//! What the coordinator asks: whether a job can be proved, and whether a proof is right.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use proofyard_groth16::{ProofBytes, Verifier};
use proofyard_workload::{
    CircuitSpec, Code, JobOverrides, JobRequest, Priority, Result, Schema, Sharded, Workload,
};

use crate::kinds::job;
use crate::params::{FileStamp, ParamName, ParamStore};
use crate::request::{body, file, schema};
use crate::snarkpack;
use crate::types::circuit_id::{CircuitId, Kind};
use crate::types::partition::read_statement;

/// A verifying key, as it was last read.
struct Key {
    read_at: FileStamp,
    fingerprint: String,
    verifier: Verifier,
}

/// Filecoin's [`Workload`], under the verifying keys of one folder.
pub struct FilecoinWorkload {
    store: Arc<ParamStore>,
    proves_here: bool,
    keys: Mutex<HashMap<CircuitId, Arc<Key>>>,
    /// The circuits whose `.params` file has been there, and so is likely to come back.
    seen: Mutex<HashSet<CircuitId>>,
}

impl FilecoinWorkload {
    /// With `proves_here`, no other host can bring parameters, so a job is refused if its
    /// `.params` file has never been there.
    pub fn new(store: Arc<ParamStore>, proves_here: bool) -> Self {
        Self {
            store,
            proves_here,
            keys: Mutex::default(),
            seen: Mutex::default(),
        }
    }

    /// Reads every key that is there, so that no job waits for that, or misses a file that goes.
    pub fn read_keys(&self) {
        for circuit in self.store.present() {
            self.has_seen_params(circuit);
            let _ = self.key(circuit);
        }
    }

    fn has_seen_params(&self, circuit: CircuitId) -> bool {
        if self.store.has_entry(ParamName::Params(circuit)) {
            self.seen.lock().insert(circuit);
        }
        self.seen.lock().contains(&circuit)
    }

    /// A job waits for a file that is on its way, or away for a while.
    fn check_provable_here(&self, circuit: CircuitId, key: &Key) -> Result<()> {
        let has_seen = self.has_seen_params(circuit);
        match self.store.check_whole(ParamName::Params(circuit)) {
            Ok(()) => self.store.check_pair(circuit, &key.fingerprint),
            Err(_) if has_seen => Ok(()),
            Err(refusal) => Err(refusal),
        }
    }

    /// The last key that could be read stands while its file is away or being copied.
    fn key(&self, circuit: CircuitId) -> Result<Arc<Key>> {
        self.read_key(circuit)
            .or_else(|refusal| self.keys.lock().get(&circuit).cloned().ok_or(refusal))
    }

    /// Reads the file again only if it has changed.
    fn read_key(&self, circuit: CircuitId) -> Result<Arc<Key>> {
        let read_at = self.store.stamp(ParamName::Key(circuit))?;
        if let Some(key) = self.keys.lock().get(&circuit)
            && key.read_at == read_at
        {
            return Ok(key.clone());
        }
        let verifier = Verifier::new(&self.store.verifying_key(circuit)?);
        let key = Arc::new(Key {
            read_at,
            fingerprint: self.store.fingerprint(ParamName::Key(circuit))?,
            verifier,
        });
        self.keys.lock().insert(circuit, key.clone());
        Ok(key)
    }

    fn named_key(&self, circuit: CircuitId, fingerprint: &str) -> Result<Arc<Key>> {
        let key = self.key(circuit)?;
        if key.fingerprint != fingerprint {
            let detail = format!("the job was admitted under another .vk file of {circuit}");
            return Err(Code::MissingParameters.because(detail));
        }
        Ok(key)
    }
}

impl Workload for FilecoinWorkload {
    fn kinds(&self) -> &'static [&'static str] {
        &Kind::NAMES
    }

    fn kind_spelt(&self, text: &str) -> Option<&'static str> {
        Kind::from_any_spelling(text).map(Kind::name).ok()
    }

    fn default_priority(&self, kind: &str) -> Priority {
        Kind::from_any_spelling(kind).map_or(Priority::Normal, Kind::default_priority)
    }

    fn time_allowed(&self, kind: &str) -> Option<Duration> {
        Kind::from_any_spelling(kind).ok()?.time_allowed()
    }

    fn request_schema(&self) -> Schema {
        schema::of_any_kind()
    }

    fn decode_json(&self, body: &[u8]) -> Result<JobRequest> {
        body::decode_json(body)
    }

    fn decode_file(&self, file: &[u8], overrides: &JobOverrides) -> Result<JobRequest> {
        file::decode_file(file, overrides)
    }

    fn is_express(&self, request: &JobRequest) -> bool {
        job::kind_of(request).is_ok_and(|kind| kind == Kind::WinningPost)
    }

    fn shard(&self, request: JobRequest) -> Result<Sharded> {
        let skips_aggregation = request.aggregate == Some(false);
        let mut sharded = job::shard(request)?;
        let circuit = CircuitId::known(&sharded.listing.circuit)?;
        let key = self.key(circuit)?;
        let inputs = read_statement(&sharded.partitions[0].statement)?;
        if !key.verifier.takes(inputs.len()) {
            let cause = "it is the key of another circuit";
            return Err(self.store.bad_file(ParamName::Key(circuit), cause));
        }
        if self.proves_here {
            self.check_provable_here(circuit, &key)?;
        }
        if sharded.aggregated && !skips_aggregation {
            snarkpack::read_key(&self.store, sharded.partitions.len())?;
        }
        sharded.listing.key.clone_from(&key.fingerprint);
        Ok(sharded)
    }

    fn circuits(&self) -> Vec<CircuitSpec> {
        self.store.circuits_with(ParamName::Key)
    }

    fn verify(&self, circuit: &str, key: &str, statement: &[u8], proof: &[u8]) -> Result<bool> {
        let key = self.named_key(CircuitId::known(circuit)?, key)?;
        let inputs = read_statement(statement)?;
        Ok(proof
            .as_array()
            .is_some_and(|proof| key.verifier.accepts(&inputs, proof)))
    }

    fn aggregate(
        &self,
        circuit: &str,
        key: &str,
        partitions: &[(Vec<u8>, ProofBytes)],
    ) -> Result<Vec<u8>> {
        let circuit = CircuitId::known(circuit)?;
        self.named_key(circuit, key)?;
        snarkpack::aggregate(&self.store, circuit, partitions)
    }
}
