//! The body of `POST /v1/jobs`.

use std::collections::BTreeMap;

use base64::DecodeError;
use proofyard_workload::{Code, JobOverrides, JobRequest, Priority, Refusal, Result};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::kinds::damage::list_of_all;
use crate::kinds::job::Job;
use crate::protocol::registered;
use crate::types::base64::{Base64, not_base64};
use crate::types::fields::{check_label, is_about, nth_vanilla_proof};
use crate::types::json::{Document, JsonError, miner, number, text_or_number};

/// A list too short to make two tasks, as a WinningPoSt's is, never waits for rayon's threads.
const PROOFS_PER_TASK: usize = 16;

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
#[expect(
    dead_code,
    reason = "it only describes fields that have readers of their own"
)]
enum NumberOrText {
    Number(u64),
    Text(String),
}

// The doc comments of this struct are part of the API's description.
/// Bytes are in standard base64. Unknown fields are ignored, and named in the reply's `warnings`.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, expecting = "a JSON object with the job's fields")]
pub struct JobBody<'a> {
    pub kind: Option<String>,
    /// Its Rust name, such as `StackedDrg32GiBV1_1`, its Go name or its number.
    #[schema(value_type = Option<NumberOrText>, inline)]
    #[serde(deserialize_with = "text_or_number")]
    pub registered_proof: Option<Value>,
    /// A number, or an ID address such as `f01006`.
    #[schema(value_type = Option<NumberOrText>, inline)]
    #[serde(deserialize_with = "miner", skip_serializing_if = "Option::is_none")]
    pub miner_id: Option<u64>,
    #[schema(value_type = Option<NumberOrText>, inline)]
    #[serde(deserialize_with = "number", skip_serializing_if = "Option::is_none")]
    pub sector_number: Option<u64>,
    /// By default a WinningPoSt is `critical`, a WindowPoSt `high` and the rest `normal`.
    #[schema(inline)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<Priority>,
    /// Any text of up to 256 bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// In milliseconds since 1970. A job that is not done by then fails.
    #[schema(value_type = Option<NumberOrText>, inline)]
    #[serde(deserialize_with = "number", skip_serializing_if = "Option::is_none")]
    pub deadline_ms: Option<u64>,
    /// With `false`, a non-interactive PoRep's proof is its partitions' proofs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub aggregate: Option<bool>,
    /// 32 bytes.
    #[schema(value_type = Option<String>)]
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub randomness: Option<Base64<'a>>,
    /// Where a WindowPoSt's first partition stands in a larger proof.
    #[schema(value_type = Option<NumberOrText>, inline)]
    #[serde(deserialize_with = "number", skip_serializing_if = "Option::is_none")]
    pub partition_index: Option<u64>,
    #[schema(value_type = Option<String>)]
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub comm_r_old: Option<Base64<'a>>,
    #[schema(value_type = Option<String>)]
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub comm_r_new: Option<Base64<'a>>,
    #[schema(value_type = Option<String>)]
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub comm_d_new: Option<Base64<'a>>,
    /// The JSON of commit phase 1, bare or wrapped in `Phase1Out`.
    #[schema(value_type = Option<String>)]
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub vanilla_proof: Option<Base64<'a>>,
    /// In bincode: one for each sector of a PoSt, or for each partition of a SnapDeals.
    #[schema(value_type = Option<Vec<String>>)]
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub vanilla_proofs: Option<Vec<Base64<'a>>>,
    #[serde(skip)]
    pub unknown_fields: Vec<String>,
}

/// A body as it is written again. Its unknown fields stay, as nulls, to be warned of.
#[derive(Serialize)]
struct Rewritten<'a> {
    #[serde(flatten)]
    known: &'a JobBody<'a>,
    #[serde(flatten)]
    unknown: BTreeMap<&'a String, ()>,
}

pub fn decode_json(body: &[u8]) -> Result<JobRequest> {
    let document = Document::new(body).map_err(not_a_job)?;
    JobBody::parse(&document)?.into_request()
}

impl<'a> JobBody<'a> {
    pub fn parse(document: &'a Document) -> Result<Self> {
        let (body, unknown_fields) = document.parse_noting_unknown::<Self>().map_err(not_a_job)?;
        check_label(body.label.as_deref())?;
        Ok(Self {
            unknown_fields,
            ..body
        })
    }

    pub fn overridden(self, overrides: &JobOverrides) -> Self {
        Self {
            miner_id: overrides.miner.or(self.miner_id),
            sector_number: overrides.sector.or(self.sector_number),
            label: overrides.label.clone().or(self.label),
            ..self
        }
    }

    pub fn into_request(self) -> Result<JobRequest> {
        // An override may have replaced the label that was parsed.
        check_label(self.label.as_deref())?;
        let mut decoder = FieldDecoder::default();
        let request = JobRequest {
            kind: self.kind,
            registered_proof: self.registered_proof.as_ref().map(registered::from_json),
            miner_id: self.miner_id,
            sector_number: self.sector_number,
            partition_index: self.partition_index,
            priority: self.priority,
            label: self.label,
            deadline_ms: self.deadline_ms,
            unknown_fields: self.unknown_fields,
            aggregate: self.aggregate,
            randomness: decoder.decode(self.randomness, "randomness"),
            comm_r_old: decoder.decode(self.comm_r_old, "comm_r_old"),
            comm_r_new: decoder.decode(self.comm_r_new, "comm_r_new"),
            comm_d_new: decoder.decode(self.comm_d_new, "comm_d_new"),
            vanilla_proof: decoder.decode(self.vanilla_proof, "vanilla_proof"),
            vanilla_proofs: self.vanilla_proofs.map(|texts| decoder.decode_list(texts)),
            ..JobRequest::default()
        };
        decoder.check(&request)?;
        Ok(request)
    }

    pub fn to_json(&self) -> Vec<u8> {
        let rewritten = Rewritten {
            known: self,
            unknown: self.unknown_fields.iter().map(|name| (name, ())).collect(),
        };
        serde_json::to_vec(&rewritten).expect("plain data serialises")
    }
}

fn not_a_job(error: JsonError) -> Refusal {
    match error {
        JsonError::Syntax(cause) => {
            Code::InvalidJson.because(format!("the job is not valid JSON: {cause}"))
        }
        JsonError::Content(cause) => Code::InvalidField.because(cause),
    }
}

/// Decodes fields from base64. One that is not base64 is noted, and comes out empty.
#[derive(Default)]
struct FieldDecoder {
    failures: Vec<(String, DecodeError)>,
}

impl FieldDecoder {
    fn decode(&mut self, text: Option<Base64>, field: &str) -> Option<Vec<u8>> {
        let decoded = text?.decode();
        Some(decoded.unwrap_or_else(|cause| {
            self.failures.push((field.into(), cause));
            Vec::new()
        }))
    }

    /// Of `vanilla_proofs`. Only the first failure is noted: the kind lists the emptied others.
    fn decode_list(&mut self, texts: Vec<Base64>) -> Vec<Vec<u8>> {
        let decoded: Vec<_> = texts
            .into_par_iter()
            .with_min_len(PROOFS_PER_TASK)
            .map(|text| text.decode())
            .collect();
        for (nth, outcome) in decoded.iter().enumerate() {
            if let Err(cause) = outcome {
                self.failures.push((nth_vanilla_proof(nth), cause.clone()));
                break;
            }
        }
        decoded.into_iter().map(Result::unwrap_or_default).collect()
    }

    /// A job is refused for its first fault, and never for a field that its kind ignores. So the
    /// kind finds the fault, and if that is an emptied field, this gives the true cause.
    fn check(self, request: &JobRequest) -> Result<()> {
        if self.failures.is_empty() {
            return Ok(());
        }
        let Err(refusal) = Job::decode(request) else {
            return Ok(());
        };
        for (field, cause) in self.failures {
            if is_about(&refusal, &field) {
                let mut true_cause = not_base64(&field, cause);
                true_cause.detail += list_of_all(&refusal);
                return Err(true_cause);
            }
        }
        Err(refusal)
    }
}
