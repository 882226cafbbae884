//! The files that sealing tools write: a job, a lotus-bench `c1.json`, a bare commit-1 output or a
//! damocles task, by itself or in a request to an external processor.

use std::borrow::Cow;

use proofyard_workload::{Code, JobOverrides, JobRequest, Refusal, Result};
use rayon::prelude::*;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use super::body::JobBody;
use super::other_tasks::{Signs, explain_list};
use crate::protocol::{registered, statements};
use crate::types::base64::Base64;
use crate::types::circuit_id::Kind;
use crate::types::commit1::{Commit1, Summary};
use crate::types::fields::required;
use crate::types::json::{self, Document, JsonError};

/// A bare commit-1 output does not state its sector's number, but its replica id gives away one up
/// to this.
const SEARCHED_SECTORS: u64 = 1 << 24;

/// It leaves the vanilla proofs unparsed, for sharding to parse.
pub fn decode_file(file: &[u8], overrides: &JobOverrides) -> Result<JobRequest> {
    let document = open(file)?;
    let form: AnyFile = document.parse().map_err(not_json)?;
    if let Some(task) = form.task() {
        return decode_file(task, overrides);
    }
    let Some(seal) = Seal::find(&form, &document, overrides)? else {
        let body = match other_task(&document)? {
            Some(body) => body,
            None => JobBody::parse(&document)?,
        };
        return body.overridden(overrides).into_request();
    };
    match seal.checked_envelope() {
        Ok(envelope) => Ok(JobRequest {
            vanilla_proof: Some(seal.output.into_owned()),
            ..envelope
        }),
        Err(refusal) => {
            // A damaged output is the likelier cause, and the one to report.
            Commit1::parse(&seal.output)?;
            Err(refusal)
        }
    }
}

/// The JSON body of the request that [`decode_file`] would make.
pub fn file_to_json(file: &[u8], overrides: &JobOverrides) -> Result<Vec<u8>> {
    let document = open(file)?;
    let form: AnyFile = document.parse().map_err(not_json)?;
    if let Some(task) = form.task() {
        return file_to_json(task, overrides);
    }
    let body = match Seal::find(&form, &document, overrides)? {
        Some(seal) => {
            let summary = Commit1::parse(&seal.output)?.summary();
            JobBody {
                vanilla_proof: Some(Base64::encode(&seal.output)),
                ..seal.envelope_from(summary)?
            }
        }
        None => match other_task(&document)? {
            Some(body) => body.overridden(overrides),
            None if *overrides == JobOverrides::default() => return Ok(file.to_vec()),
            None => JobBody::parse(&document)?.overridden(overrides),
        },
    };
    Ok(body.to_json())
}

fn open(file: &[u8]) -> Result<Document<'_>> {
    Document::new(file).map_err(|cause| explain_list(file).unwrap_or_else(|| not_json(cause)))
}

fn other_task(document: &Document) -> Result<Option<JobBody<'static>>> {
    let signs: Signs = document.parse().map_err(not_json)?;
    signs.job_in(document)
}

fn not_json(cause: JsonError) -> Refusal {
    Code::InvalidJson.because(format!("not a valid JSON job: {cause}"))
}

/// The fields that tell the forms apart.
#[derive(Deserialize)]
struct AnyFile<'a> {
    #[serde(rename = "Phase1Out", borrow)]
    lotus_output: Option<&'a RawValue>,
    #[serde(rename = "c1out", borrow)]
    damocles_output: Option<&'a RawValue>,
    replica_id: Option<IgnoredAny>,
    #[serde(borrow)]
    task: Option<&'a RawValue>,
    kind: Option<IgnoredAny>,
    #[serde(default, alias = "SectorNum", deserialize_with = "json::number")]
    sector_id: Option<u64>,
    #[serde(default, deserialize_with = "json::miner")]
    miner_id: Option<u64>,
}

impl<'a> AnyFile<'a> {
    /// What a damocles request holds beside its number.
    fn task(&self) -> Option<&'a [u8]> {
        let task = self.task.filter(|_| self.kind.is_none() && self.is_job())?;
        Some(task.get().as_bytes())
    }

    fn is_job(&self) -> bool {
        self.lotus_output.is_none() && self.damocles_output.is_none() && self.replica_id.is_none()
    }

    /// The JSON of the commit-1 output in `whole_file`, which is no job.
    fn output(&self, whole_file: &'a str) -> Result<Cow<'a, [u8]>> {
        if let Some(output) = self.damocles_output {
            return Ok(output.get().as_bytes().into());
        }
        let Some(wrapped) = self.lotus_output else {
            return Ok(whole_file.as_bytes().into());
        };
        match json::plain_string(wrapped) {
            Some(text) => Ok(Commit1::decode_wrapped(&Base64(text.into()))?.into()),
            None => Commit1::unwrap(whole_file.as_bytes()),
        }
    }
}

/// A commit-1 output, and what its file and the overrides say about it.
struct Seal<'a> {
    output: Cow<'a, [u8]>,
    miner: u64,
    sector: Option<u64>,
    label: Option<String>,
}

impl<'a> Seal<'a> {
    /// `None` if the document is a job.
    fn find(
        file: &AnyFile<'a>,
        document: &'a Document,
        overrides: &JobOverrides,
    ) -> Result<Option<Self>> {
        if file.is_job() {
            return Ok(None);
        }
        let Some(miner) = overrides.miner.or(file.miner_id) else {
            let detail = "the file does not name its miner: give the miner (--miner)";
            return Err(Code::MissingField.because(detail));
        };
        Ok(Some(Self {
            output: file.output(document.text())?,
            miner,
            sector: overrides.sector.or(file.sector_id),
            label: overrides.label.clone(),
        }))
    }

    /// Its request without the vanilla proof, from as little of the output as will do.
    fn checked_envelope(&self) -> Result<JobRequest> {
        let name = Commit1::leading_proof_name(&self.output);
        let body = match name.zip(self.sector) {
            Some((name, sector)) => self.envelope(name.into(), sector),
            None => self.envelope_from(Summary::parse(&self.output)?)?,
        };
        let request = body.into_request()?;
        let proof = required(request.registered_proof.as_ref(), "registered_proof")?;
        registered::seal(proof)?;
        Ok(request)
    }

    fn envelope_from(&self, summary: Summary) -> Result<JobBody<'static>> {
        let sector = match self.sector {
            Some(sector) => sector,
            None => find_sector(&summary, self.miner)?,
        };
        Ok(self.envelope(summary.registered_proof, sector))
    }

    fn envelope(&self, registered_proof: Value, sector: u64) -> JobBody<'static> {
        JobBody {
            kind: Some(Kind::PoRep.name().into()),
            registered_proof: Some(registered_proof).filter(|proof| !proof.is_null()),
            miner_id: Some(self.miner),
            sector_number: Some(sector),
            label: self.label.clone(),
            ..JobBody::default()
        }
    }
}

fn find_sector(summary: &Summary, miner: u64) -> Result<u64> {
    let (proof, _) = registered::seal(&registered::from_json(&summary.registered_proof))?;
    let config = proof.as_v1_config();
    let is_sealed = |&sector: &u64| {
        statements::replica_id(&config, miner, sector, summary) == summary.replica_id
    };
    let found = (0..SEARCHED_SECTORS).into_par_iter().find_any(is_sealed);
    found.ok_or_else(|| {
        Code::WrongProver.because(format!(
            "no sector of miner {miner} below {SEARCHED_SECTORS} has this file's replica id: \
             check the miner (--miner), or give the sector (--sector)"
        ))
    })
}
