//! What the coordinator asks: whether a job can be proved, and whether a proof is right.
//!
//! A job has one partition. Its statement is the JSON of its public signals, or is empty if a synth
//! node is to compute them. Its proof is the JSON that its user gets.

use std::sync::Arc;
use std::time::Duration;

use proofyard_circom::{AnyKey, ProofJson};
use proofyard_groth16::ProofBytes;
use proofyard_workload::{
    CircuitSpec, Code, Handling, JobOverrides, JobRequest, Priority, Refusal, Result, Schema,
    Secret, Shard, Sharded, Workload,
};

use crate::folder::Folder;
use crate::input::for_each_value;
use crate::json::quoted;
use crate::request::{Body, KIND, is_kind, schema_beside};
use crate::task::{Input, Task};

/// Redis takes no value of over 512 MiB.
const MAX_PACKED_MIB: u64 = 500;

/// Another [`Workload`], with circom's circuits beside its own.
pub struct CircomWorkload {
    inner: Arc<dyn Workload>,
    folder: Arc<Folder>,
    kinds: &'static [&'static str],
}

impl CircomWorkload {
    pub fn new(inner: Arc<dyn Workload>, folder: Arc<Folder>) -> Self {
        Self {
            kinds: [inner.kinds(), &[KIND]].concat().leak(),
            inner,
            folder,
        }
    }

    /// The other workload reads the fields that all kinds have.
    fn decode(&self, body: Body, overrides: &JobOverrides) -> Result<JobRequest> {
        let common = self.inner.decode_file(&body.common, overrides)?;
        Ok(body.into_request(common))
    }

    fn shard_own(&self, request: JobRequest) -> Result<Sharded> {
        let Some(name) = &request.circuit else {
            return Err(missing("circuit", &request.unknown_fields));
        };
        let name = name.trim();
        let (key, spec) = self
            .folder
            .key(name.strip_suffix(".zkey").unwrap_or(name))?;
        let shard = match (request.witness, request.input) {
            (Some(witness), None) => shard_witness(&key, &witness)?,
            (None, Some(input)) => self.shard_input(&key, &spec.circuit, &input)?,
            (None, None) => return Err(missing("witness or input", &request.unknown_fields)),
            (Some(_), Some(_)) => {
                return Err(Code::InvalidField.because("give a witness or an input, and not both"));
            }
        };
        Ok(Sharded {
            kind: KIND,
            listing: spec,
            aggregated: false,
            miner_id: request.miner_id,
            sector_number: None,
            priority: request.priority.unwrap_or(Priority::Normal),
            label: request.label,
            partitions: vec![shard],
        })
    }

    fn shard_input(&self, key: &AnyKey, circuit: &str, Secret(json): &Secret) -> Result<Shard> {
        let json = &String::from_utf8_lossy(json);
        for_each_value(json, key.curve(), &mut |_, _| Ok(()))?;
        let Some(program) = self.folder.program(circuit).transpose()? else {
            let detail = format!(
                "{circuit} has no witness calculator: put {circuit}.wasm or {circuit}_js in the --circom folder, or send a witness"
            );
            return Err(Code::MissingParameters.because(detail));
        };
        let task = Task::Input(Input {
            circuit,
            program: &program.digest,
            curve: key.curve(),
            wires: key.shape().wires,
            json,
        });
        Ok(Shard {
            input: task.to_bytes(),
            statement: Vec::new(),
        })
    }
}

fn missing(field: &str, unknown: &[String]) -> Refusal {
    let mut detail = format!("a circom job needs its {field}");
    if let Some(name) = unknown.first() {
        detail += &format!(", and has no field {}", quoted(name));
    }
    Code::MissingField.because(detail)
}

fn shard_witness(key: &AnyKey, Secret(file): &Secret) -> Result<Shard> {
    let assignment = key
        .parse_witness(file)
        .map_err(|cause| Code::InvalidField.because(cause.to_string()))?;
    if assignment.packed_bytes() > MAX_PACKED_MIB << 20 {
        let detail = format!(
            "the witness packs to over the limit of {MAX_PACKED_MIB} MiB; send its input, or use `proofyard prove`"
        );
        return Err(Code::InvalidField.because(detail));
    }
    Ok(Shard {
        input: Task::of_witness(&assignment).to_bytes(),
        statement: key.public_signals(&assignment).to_string().into(),
    })
}

impl Workload for CircomWorkload {
    fn kinds(&self) -> &'static [&'static str] {
        self.kinds
    }

    fn kind_spelt(&self, text: &str) -> Option<&'static str> {
        self.inner
            .kind_spelt(text)
            .or(is_kind(text).then_some(KIND))
    }

    fn default_priority(&self, kind: &str) -> Priority {
        self.inner.default_priority(kind)
    }

    fn time_allowed(&self, kind: &str) -> Option<Duration> {
        self.inner.time_allowed(kind)
    }

    fn request_schema(&self) -> Schema {
        schema_beside(self.inner.request_schema())
    }

    fn decode_json(&self, body: &[u8]) -> Result<JobRequest> {
        match Body::of_job(body)? {
            Some(body) => self.decode(body, &JobOverrides::default()),
            None => self.inner.decode_json(body),
        }
    }

    fn decode_file(&self, file: &[u8], overrides: &JobOverrides) -> Result<JobRequest> {
        match Body::of_job(file)? {
            Some(body) => self.decode(body, overrides),
            None => self.inner.decode_file(file, overrides),
        }
    }

    fn decode_witness(
        &self,
        circuit: &str,
        file: &[u8],
        overrides: &JobOverrides,
    ) -> Result<JobRequest> {
        self.decode(Body::of_file(circuit, file)?, overrides)
    }

    fn is_express(&self, request: &JobRequest) -> bool {
        self.inner.is_express(request)
    }

    fn shard(&self, request: JobRequest) -> Result<Sharded> {
        if request.kind.as_deref().is_some_and(is_kind) {
            return self.shard_own(request);
        }
        self.inner.shard(request)
    }

    fn handling(&self, sharded: &Sharded) -> Handling {
        if sharded.kind != KIND {
            return self.inner.handling(sharded);
        }
        let program = match Task::read(&sharded.partitions[0].input) {
            Some(Task::Input(input)) => Some(input.program.into()),
            _ => None,
        };
        Handling {
            has_users_witness: true,
            program,
        }
    }

    fn proof_type(&self, kind: &str) -> &'static str {
        match kind {
            KIND => "application/json",
            other => self.inner.proof_type(other),
        }
    }

    fn circuits(&self) -> Vec<CircuitSpec> {
        [self.inner.circuits(), self.folder.circuits()].concat()
    }

    fn verify(&self, circuit: &str, key: &str, statement: &[u8], proof: &[u8]) -> Result<bool> {
        if !self.folder.owns(circuit) {
            return self.inner.verify(circuit, key, statement, proof);
        }
        let (present, spec) = self.folder.key(circuit)?;
        if spec.key != key {
            let detail = format!("the job was admitted under another {circuit}.zkey");
            return Err(Code::MissingParameters.because(detail));
        }
        let Ok(proof) = serde_json::from_slice::<ProofJson>(proof) else {
            return Ok(false);
        };
        let is_about_the_job =
            statement.is_empty() || proof.public.to_string().as_bytes() == statement;
        Ok(is_about_the_job && present.accepts(&proof))
    }

    fn aggregate(
        &self,
        circuit: &str,
        key: &str,
        partitions: &[(Vec<u8>, ProofBytes)],
    ) -> Result<Vec<u8>> {
        self.inner.aggregate(circuit, key, partitions)
    }
}
