//! What each of the three services asks of a workload.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use proofyard_groth16::derived::DerivedFile;
use proofyard_groth16::{Assignment, Circuit, CompiledKey, ParamFile, ProofBytes, ProvingKey};
use proofyard_types::{CircuitSpec, Fault, Priority};

use crate::refusal::{Code, Result};
use crate::request::{JobOverrides, JobRequest};
use crate::sharded::{Handling, Sharded};

/// A piece of the API's OpenAPI description.
pub type Schema = utoipa::openapi::RefOr<utoipa::openapi::Schema>;

/// The coordinator's view: it decodes and shards jobs, and verifies and aggregates proofs.
pub trait Workload: Send + Sync {
    /// Every name that [`Sharded::kind`] may have.
    fn kinds(&self) -> &'static [&'static str];

    /// The name of the kind that people would spell so, if there is one.
    fn kind_spelt(&self, text: &str) -> Option<&'static str> {
        self.kinds().iter().copied().find(|kind| *kind == text)
    }

    /// The priority of a job that states none, and the highest that a tenant's may have.
    fn default_priority(&self, _kind: &str) -> Priority {
        Priority::Normal
    }

    /// How long after its arrival a job of this kind is worthless, if it ever is.
    fn time_allowed(&self, _kind: &str) -> Option<Duration> {
        None
    }

    /// What [`Self::decode_json`] takes, for the API's description.
    fn request_schema(&self) -> Schema;

    /// Decodes the body of `POST /v1/jobs`.
    fn decode_json(&self, body: &[u8]) -> Result<JobRequest>;

    /// Decodes a file that some other tool wrote.
    fn decode_file(&self, file: &[u8], overrides: &JobOverrides) -> Result<JobRequest>;

    /// Decodes a witness, or the input that gives one, for the circuit of that name.
    fn decode_witness(
        &self,
        _circuit: &str,
        _file: &[u8],
        _overrides: &JobOverrides,
    ) -> Result<JobRequest> {
        Err(Code::InvalidField.because("no circuit here takes a witness"))
    }

    /// Whether a request, if it is sound, is for an express circuit. This call is quick.
    fn is_express(&self, _request: &JobRequest) -> bool {
        false
    }

    /// Refuses any request whose partitions could not be proved and verified.
    fn shard(&self, request: JobRequest) -> Result<Sharded>;

    fn handling(&self, _sharded: &Sharded) -> Handling {
        Handling::default()
    }

    /// The media type of this kind's proofs.
    fn proof_type(&self, _kind: &str) -> &'static str {
        "application/octet-stream"
    }

    /// The circuits whose verifying keys are there now.
    fn circuits(&self) -> Vec<CircuitSpec>;

    /// Refuses if the circuit's key is not the one named `key`.
    fn verify(&self, circuit: &str, key: &str, statement: &[u8], proof: &[u8]) -> Result<bool>;

    /// Makes one proof of all of a job's verified ones, given each one's statement, and verifies
    /// it.
    fn aggregate(
        &self,
        circuit: &str,
        key: &str,
        partitions: &[(Vec<u8>, ProofBytes)],
    ) -> Result<Vec<u8>>;
}

/// Why a partition got no assignment.
#[derive(Debug)]
pub enum SynthesisError {
    /// Every attempt would end so.
    OfJob(Fault),
    /// Another node may do better.
    OfNode(Fault),
}

/// A synth node's view: witness generation.
pub trait Synthesizer: Send + Sync {
    /// The values of all of the circuit's variables, given a shard's input.
    fn synthesize(&self, input: &[u8]) -> Result<Assignment>;

    /// The same values, in the form that costs least to make and to send. It may leave work to the
    /// GPU node, and check less.
    fn synthesize_compact(&self, input: &[u8]) -> Result<Assignment> {
        self.synthesize(input)
    }

    /// That, with whom to blame if it fails. By default the input was checked when it was admitted.
    fn attempt(&self, input: &[u8]) -> Result<Assignment, SynthesisError> {
        self.synthesize_compact(input)
            .map_err(|refusal| SynthesisError::OfNode(refusal.into()))
    }

    /// For each circuit whose witnesses come from a file that it has now, that file's digest. It
    /// may read those that are new.
    fn programs(&self) -> BTreeMap<String, String> {
        BTreeMap::new()
    }

    /// For each circuit that has such a form, the size to count for it in place of
    /// [`CircuitSpec::assignment_bytes`].
    fn compact_bytes(&self) -> BTreeMap<String, u64> {
        BTreeMap::new()
    }

    /// Refuses if this host does not compute a witness that satisfies its circuit.
    fn self_test(&self) -> Result<()>;
}

/// What a GPU node can tell of a circuit's derived file without reading it.
#[derive(Clone, Debug, Default)]
pub struct DerivedStatus {
    /// It is there, and nothing is known against it.
    pub is_usable: bool,
    /// What would make the circuit's proofs faster.
    pub advice: Option<String>,
}

/// A GPU node's view: each circuit's R1CS and proving key.
pub trait ProvingKeyStore: Send + Sync {
    /// The circuits whose parameter files are there now, and whole.
    fn circuits(&self) -> Vec<CircuitSpec>;

    /// Those whose files are there but not whole, as during a copy, and what is wrong with each.
    fn unfinished(&self) -> BTreeMap<String, Fault> {
        BTreeMap::new()
    }

    /// The compiled circuit and its parameter file. The first call may take minutes.
    fn open(&self, circuit: &str) -> Result<(Arc<Circuit>, ParamFile)>;

    /// The derived file to prove it with, if there is a sound one. The first call may read it whole.
    fn derived(&self, _circuit: &str, _compiled: &Circuit) -> Option<DerivedFile> {
        None
    }

    /// Those two as one. It is all that a node asks, so a store of other keys has only this.
    fn proving_key(&self, circuit: &str) -> Result<Box<dyn ProvingKey>> {
        let (compiled, mut params) = self.open(circuit)?;
        if let Some(derived) = self.derived(circuit, &compiled) {
            params = params.with_derived(derived);
        }
        Ok(Box::new(CompiledKey {
            circuit: compiled,
            params,
        }))
    }

    /// This call is quick.
    fn derived_status(&self, _circuit: &str) -> DerivedStatus {
        DerivedStatus::default()
    }

    /// The file that [`Self::derived`] last gave has failed, and must not be given again.
    fn distrust_derived(&self, _circuit: &str, _reason: &str) {}

    /// A valid assignment, to warm an express circuit with.
    fn rehearsal(&self, circuit: &str) -> Result<Assignment>;
}
