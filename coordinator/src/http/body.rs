//! Reads the small JSON bodies of the routes that administer.

use std::time::Duration;

use actix_web::web::Payload;
use proofyard_workload::Code;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::problem::{Answer, Problem, ProblemCode};
use crate::service::shortened;

const MAX_BYTES: usize = 4096;
const TIME_LIMIT: Duration = Duration::from_secs(30);

pub fn unknown_field(name: &str) -> String {
    format!(
        "the field {:?} is not understood, and is ignored",
        shortened(name)
    )
}

/// Also returns a warning for each field that `T` does not have.
pub async fn read<T: DeserializeOwned>(payload: Payload) -> Answer<(T, Vec<String>)> {
    let arrived = tokio::time::timeout(TIME_LIMIT, payload.to_bytes_limited(MAX_BYTES)).await;
    let bytes = match arrived {
        Ok(Ok(Ok(bytes))) => bytes,
        Ok(Err(_)) => {
            return Err(Problem::invalid_field(format!(
                "the body is over {MAX_BYTES} bytes"
            )));
        }
        _ => return Err(ProblemCode::UploadFailed.because("the body did not arrive whole")),
    };
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let fields: Map<_, _> = serde_json::from_str(&text).map_err(|cause| {
        Code::InvalidJson.because(format!("the body is not a JSON object: {cause}"))
    })?;

    let mut warnings = Vec::new();
    let mut warn = |path: serde_ignored::Path| warnings.push(unknown_field(&path.to_string()));
    let reader = serde_ignored::Deserializer::new(Value::Object(fields), &mut warn);
    let value = serde_path_to_error::deserialize(reader).map_err(Problem::invalid_field)?;
    Ok((value, warnings))
}
