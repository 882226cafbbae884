//! Why an attempt or a job failed.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};
use utoipa::ToSchema;

/// Why an attempt or a job failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Fault {
    /// It never changes, so programs may match on it.
    #[schema(value_type = String)]
    pub code: FaultCode,
    pub detail: String,
}

impl Fault {
    pub fn new(code: FaultCode, detail: impl ToString) -> Self {
        Self {
            code,
            detail: detail.to_string(),
        }
    }
}

/// The kind of a [`Fault`]. docs/errors.md gives each one's cause and remedy.
#[derive(Clone, Debug, PartialEq, Eq, Display, EnumString, Serialize, Deserialize)]
#[strum(serialize_all = "snake_case")]
#[serde(from = "String", into = "String")]
pub enum FaultCode {
    BadParameters,
    DeadlinePassed,
    DeviceFailed,
    InputLost,
    Internal,
    InvalidField,
    InvalidJson,
    InvalidProof,
    InvalidVanillaProof,
    MissingField,
    MissingParameters,
    NodeLost,
    OutOfMemory,
    ProvingFailed,
    TimedOut,
    TransferFailed,
    UnsatisfiedWitness,
    WrongMinerOrSector,
    /// From a later release that shares the store. It is kept as it was written.
    #[strum(default)]
    Other(String),
}

impl From<String> for FaultCode {
    fn from(name: String) -> Self {
        Self::from(name.as_str())
    }
}

impl From<FaultCode> for String {
    fn from(code: FaultCode) -> Self {
        code.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_are_stored_by_name_and_unknown_ones_survive() {
        let cases = [
            (r#""node_lost""#, FaultCode::NodeLost),
            (r#""too_late""#, FaultCode::Other("too_late".into())),
        ];
        for (json, code) in cases {
            assert_eq!(serde_json::from_str::<FaultCode>(json).unwrap(), code);
            assert_eq!(serde_json::to_string(&code).unwrap(), json);
        }
    }
}
