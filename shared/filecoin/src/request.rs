//! The body of `POST /v1/jobs`, and the one place that turns users' text into JSON, numbers and bytes.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use proofyard_workload::{Code, Priority, Refusal, Result};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

const MAX_LABEL_BYTES: usize = 256;
/// Error messages repeat no more of a request than this.
const MAX_QUOTED_CHARS: usize = 200;

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

#[derive(Default, Serialize, Deserialize)]
#[serde(default, expecting = "a JSON object with the job's fields")]
pub struct Request {
    pub kind: Option<String>,
    #[serde(deserialize_with = "text_or_number")]
    pub registered_proof: Option<Value>,
    #[serde(deserialize_with = "miner")]
    pub miner_id: Option<u64>,
    #[serde(deserialize_with = "number", skip_serializing_if = "Option::is_none")]
    pub sector_number: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<Priority>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub randomness: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vanilla_proof: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vanilla_proofs: Option<Vec<String>>,
}

impl Request {
    pub fn parse(body: &[u8]) -> Result<Self> {
        let request: Self = parse_json(body).map_err(|(broken, cause)| match broken {
            Broken::Syntax => Code::InvalidJson.because(format!("the job is not valid JSON: {cause}")),
            Broken::Content => Code::InvalidField.because(cause),
        })?;
        match &request.label {
            Some(label) if label.len() > MAX_LABEL_BYTES => {
                Err(Code::InvalidField
                    .because(format!("label has {} bytes; the limit is {MAX_LABEL_BYTES}", label.len())))
            }
            _ => Ok(request),
        }
    }

    pub fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("plain data serialises")
    }
}

pub enum Broken {
    Syntax,
    Content,
}

/// Takes a JSON object in UTF-8, or in UTF-16 with a byte-order mark, as Windows tools save it. The message names the field.
pub fn parse_json<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> std::result::Result<T, (Broken, String)> {
    let text = decode_text(bytes);
    // serde would also read a list, as the fields in order.
    if !text.trim_start().starts_with('{') {
        let start =
            if text.trim().is_empty() { "it is empty".into() } else { format!("it starts {}", quoted(text.trim())) };
        return Err((Broken::Syntax, format!("it must be an object, in braces, but {start}")));
    }
    let mut reader = serde_json::Deserializer::from_str(&text);
    if let Ok(value) = T::deserialize(&mut reader) {
        return reader.end().map(|()| value).map_err(|cause| (Broken::Syntax, cause.to_string()));
    }
    // Tracking the path is slow, so only a failure is read that way.
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&text)).map_err(|error| {
        let (path, cause) = (shortened(&error.path().to_string()), shortened(&error.inner().to_string()));
        match error.inner().is_data() {
            true if path == "." => (Broken::Content, cause),
            true => (Broken::Content, format!("{path}: {cause}")),
            false => (Broken::Syntax, cause),
        }
    })
}

pub fn decode_text(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

fn shortened(text: &str) -> String {
    let mut kept: String = text.chars().take(MAX_QUOTED_CHARS).flat_map(char::escape_debug).collect();
    kept = kept.replace("\\\"", "\"").replace("\\'", "'");
    if text.chars().nth(MAX_QUOTED_CHARS).is_some() { kept + "…" } else { kept }
}

pub fn quoted(text: &str) -> String {
    format!("{:?}", text.chars().take(MAX_QUOTED_CHARS / 4).collect::<String>())
}

pub fn required<T>(value: Option<T>, field: &str) -> Result<T> {
    value.ok_or_else(|| Code::MissingField.because(format!("the job has no {field}")))
}

pub fn encode(bytes: &[u8]) -> String {
    BASE64.encode(bytes)
}

/// Line breaks are allowed, since the `base64` command writes them.
pub fn decode(text: &str, field: &str) -> Result<Vec<u8>> {
    let unbroken = |_| BASE64.decode(text.split_ascii_whitespace().collect::<String>());
    BASE64.decode(text).or_else(unbroken).map_err(|cause| invalid(field, format!("is not standard base64: {cause}")))
}

pub fn decode_32(text: &str, field: &str) -> Result<[u8; 32]> {
    <[u8; 32]>::try_from(decode(text, field)?)
        .map_err(|bytes| invalid(field, format!("has {} bytes; it must have 32", bytes.len())))
}

pub fn invalid(field: &str, problem: impl std::fmt::Display) -> Refusal {
    Code::InvalidField.because(format!("{field} {problem}"))
}

/// Refuses lists and objects unread: as a `Value`, one can take a hundred times the memory of its text.
pub fn text_or_number<'de, D: Deserializer<'de>>(reader: D) -> std::result::Result<Option<Value>, D::Error> {
    match Option::<&RawValue>::deserialize(reader)?.map(RawValue::get) {
        Some(json) if json.starts_with(['[', '{']) => Err(serde::de::Error::custom("expected text or a number")),
        json => json.map(serde_json::from_str).transpose().map_err(serde::de::Error::custom),
    }
}

pub fn number<'de, D: Deserializer<'de>>(reader: D) -> std::result::Result<Option<u64>, D::Error> {
    whole_number(reader, &[])
}

/// Also takes an ID address such as `f01006`.
pub fn miner<'de, D: Deserializer<'de>>(reader: D) -> std::result::Result<Option<u64>, D::Error> {
    whole_number(reader, &["f0", "t0"])
}

fn whole_number<'de, D: Deserializer<'de>>(reader: D, prefixes: &[&str]) -> std::result::Result<Option<u64>, D::Error> {
    let Some(value) = text_or_number(reader)? else { return Ok(None) };
    let from_text =
        |text: &str| prefixes.iter().find_map(|prefix| text.strip_prefix(prefix)).unwrap_or(text).parse().ok();
    // Tools that keep every number as a float write 1006.0. Above 2^53 they have already lost digits.
    let from_float = value.as_f64().filter(|float| float.fract() == 0.0 && (0.0..9e15).contains(float));
    let number = value.as_u64().or(from_float.map(|float| float as u64)).or_else(|| from_text(value.as_str()?.trim()));
    number
        .map(Some)
        .ok_or_else(|| serde::de::Error::custom(format!("{value} is not a whole number from 0 to 2^64 - 1")))
}

/// The miner's number as an unsigned varint, padded with zeros.
pub fn prover_id(miner: u64) -> [u8; 32] {
    std::array::from_fn(|byte| {
        let rest = miner.checked_shr(7 * byte as u32).unwrap_or(0);
        (rest & 0x7f) as u8 | if rest > 0x7f { 0x80 } else { 0 }
    })
}
