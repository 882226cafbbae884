//! A job of the kind `circom`, as it is sent.

use base64::Engine as _;
use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use memchr::memmem;
use proofyard_circom::is_wtns;
use proofyard_workload::{Code, JobRequest, Result, Schema, Secret};
use serde_json::json;
use utoipa::openapi::schema::{AnyOfBuilder, ObjectBuilder, Type};

use crate::input::check_size;
use crate::json::{Place, for_each_entry, is_object, is_utf16, shortened, string_in, text_of};

/// As jobs name it.
pub const KIND: &str = "circom";
/// The other workload reads these. No other value reaches it, since one may be a misplaced signal.
const COMMON_FIELDS: [&str; 5] = ["kind", "label", "priority", "deadline_ms", "miner_id"];
const MAX_FIELDS: usize = 1000;
const MAX_UNKNOWN_FIELDS: usize = 16;
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// A body, with the fields that are circom's own taken out of it.
#[derive(Default)]
pub struct Body {
    /// A JSON object of the fields that all kinds have, such as the label and the deadline.
    pub common: Vec<u8>,
    circuit: Option<String>,
    witness: Option<Secret>,
    input: Option<Secret>,
    unknown_fields: Vec<String>,
}

pub fn is_kind(text: &str) -> bool {
    text.trim().eq_ignore_ascii_case(KIND)
}

/// Whether a file is circom's to decode, or to refuse: another reader might quote a secret.
pub fn is_job(file: &[u8]) -> bool {
    !matches!(Body::of_job(file), Ok(None))
}

/// Spares another kind's large body the parsing.
fn may_name_the_kind(bytes: &[u8]) -> bool {
    let has = |ending: &str| memmem::find(bytes, ending.as_bytes()).is_some();
    is_utf16(bytes) || has("ircom\"") || has("IRCOM\"")
}

impl Body {
    /// `None` if it is of another kind.
    pub fn of_job(bytes: &[u8]) -> Result<Option<Self>> {
        if is_wtns(bytes) {
            let detail = "a .wtns file does not name its circuit: give that as --circuit, or as the parameter `circuit`";
            return Err(Code::MissingField.because(detail));
        }
        if !may_name_the_kind(bytes) {
            return Ok(None);
        }
        let text = text_of(bytes)?;
        if !is_object(&text) {
            return Ok(None);
        }
        let fields = fields_of(&text)?;
        let is_ours = |(name, value): &(String, &str)| {
            name == "kind" && string_in(value).is_some_and(|kind| is_kind(&kind))
        };
        fields
            .iter()
            .any(is_ours)
            .then(|| Self::from_fields(fields))
            .transpose()
    }

    /// A `.wtns` file, an input's JSON or a whole job, with a circuit that wins over any in it.
    pub fn of_file(circuit: &str, file: &[u8]) -> Result<Self> {
        let bare = Self {
            common: json!({"kind": KIND}).to_string().into(),
            ..Self::default()
        };
        let body = if is_wtns(file) {
            Self {
                witness: Some(Secret(file.into())),
                ..bare
            }
        } else if let Some(job) = Self::of_job(file)? {
            job
        } else {
            check_size(file.len())?;
            let input = Some(Secret(text_of(file)?.as_bytes().into()));
            Self { input, ..bare }
        };
        Ok(Self {
            circuit: Some(circuit.into()),
            ..body
        })
    }

    fn from_fields(fields: Vec<(String, &str)>) -> Result<Self> {
        let mut body = Self::default();
        let mut common = Vec::new();
        for (name, value) in fields.into_iter().filter(|(_, value)| *value != "null") {
            match name.as_str() {
                "circuit" => {
                    let name = string_in(value)
                        .ok_or_else(|| Code::InvalidField.because("circuit must be text"))?;
                    body.circuit = Some(name.into());
                }
                "witness" => body.witness = Some(decode_witness(value)?),
                "input" => body.input = Some(Secret(value.into())),
                _ if COMMON_FIELDS.contains(&name.as_str()) => {
                    common.push(format!("{}:{value}", json!(name)))
                }
                _ if body.unknown_fields.len() < MAX_UNKNOWN_FIELDS => {
                    body.unknown_fields.push(shortened(&name))
                }
                _ => {}
            }
        }
        body.common = format!("{{{}}}", common.join(",")).into();
        Ok(body)
    }

    /// Given what [`Self::common`] was decoded to.
    pub fn into_request(self, common: JobRequest) -> JobRequest {
        JobRequest {
            circuit: self.circuit,
            witness: self.witness,
            input: self.input,
            unknown_fields: self.unknown_fields,
            ..common
        }
    }
}

/// It gives none if there are more than any job has.
fn fields_of(text: &str) -> Result<Vec<(String, &str)>> {
    let mut fields = Vec::new();
    for_each_entry(text, |place, value| {
        if let Place::Key(name) = place
            && fields.len() <= MAX_FIELDS
        {
            fields.push((name, value));
        }
        Ok(())
    })?;
    Ok(if fields.len() > MAX_FIELDS {
        Vec::new()
    } else {
        fields
    })
}

fn decode_witness(value: &str) -> Result<Secret> {
    let refusal = || Code::InvalidField.because("witness must be a .wtns file in standard base64");
    let mut text = string_in(value).ok_or_else(refusal)?;
    // The `base64` command breaks its lines.
    if text.contains('\n') {
        text.to_mut().retain(|letter| !letter.is_ascii_whitespace());
    }
    BASE64
        .decode(text.trim())
        .map(Secret)
        .map_err(|_| refusal())
}

/// The API's description of a job of this kind, or of those that `others` describes.
pub fn schema_beside(others: Schema) -> Schema {
    let field = |of_type: Type, description: &str| {
        ObjectBuilder::new()
            .schema_type(of_type)
            .description(Some(description))
    };
    let job = |secret: &str, value: ObjectBuilder| {
        ObjectBuilder::new()
            .title(Some(format!("{KIND}, from its {secret}")))
            .description(Some("It also takes `label`, `priority` and `deadline_ms`."))
            .property("kind", field(Type::String, "").enum_values(Some([KIND])))
            .property(
                "circuit",
                field(
                    Type::String,
                    "The name of a `.zkey` file in the `--circom` folder.",
                ),
            )
            .property(secret, value)
            .required("kind")
            .required("circuit")
            .required(secret)
    };
    AnyOfBuilder::new()
        .item(others)
        .item(job(
            "witness",
            field(Type::String, "A `.wtns` file, in standard base64."),
        ))
        .item(job(
            "input",
            field(Type::Object, "The input signals, as snarkjs takes them."),
        ))
        .into()
}
