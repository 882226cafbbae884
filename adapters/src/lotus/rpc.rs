//! JSON-RPC 2.0, as go-jsonrpc speaks it.

use anyhow::{Context, Result};
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

const PARSE_ERROR: i32 = -32700;
const METHOD_NOT_FOUND: i32 = -32601;
/// A method's own error.
const FAILED: i32 = 1;
/// No more of a request is repeated in an error.
const MAX_MESSAGE_CHARS: usize = 2000;

/// A call. Its parameters may be large, and are left as they came.
#[derive(Deserialize)]
pub struct Request<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    method: String,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
}

/// A status and a body.
pub type Response = (StatusCode, String);

/// The text of an error and all its causes, within a limit.
pub fn message(error: &anyhow::Error) -> String {
    format!("{error:#}")
        .chars()
        .take(MAX_MESSAGE_CHARS)
        .collect()
}

fn error(status: StatusCode, id: Option<&RawValue>, code: i32, error: &anyhow::Error) -> Response {
    let error = json!({"code": code, "message": message(error)});
    (status, envelope(id, "error", &error))
}

fn envelope(id: Option<&RawValue>, field: &str, value: &Value) -> String {
    let id = id.map_or("null", RawValue::get);
    format!(r#"{{"jsonrpc":"2.0","id":{id},"{field}":{value}}}"#)
}

/// For a request that was not read.
pub fn refusal(status: StatusCode, cause: &anyhow::Error) -> Response {
    error(status, None, PARSE_ERROR, cause)
}

impl<'a> Request<'a> {
    pub fn parse(body: &'a [u8]) -> Result<Self> {
        serde_json::from_slice(body).context("this is no JSON-RPC request")
    }

    /// Without its namespace.
    pub fn method(&self) -> &str {
        self.method.strip_prefix("Filecoin.").unwrap_or_default()
    }

    /// `T` is a tuple, so that they are counted.
    pub fn params<T: Deserialize<'a>>(&self) -> Result<T> {
        let params = self.params.map_or("[]", RawValue::get);
        serde_json::from_str(params)
            .with_context(|| format!("the parameters of {} are wrong", self.method()))
    }

    /// The first alone, whatever follows it.
    pub fn first_param<T: Deserialize<'a>>(&self) -> Option<T> {
        let rest = self.params?.get().strip_prefix('[')?;
        T::deserialize(&mut serde_json::Deserializer::from_str(rest)).ok()
    }

    pub fn answer(&self, outcome: Result<Value>) -> Response {
        match outcome {
            Ok(result) => (StatusCode::OK, envelope(self.id, "result", &result)),
            Err(cause) => error(StatusCode::OK, self.id, FAILED, &cause),
        }
    }

    pub fn answer_unknown(&self) -> Response {
        let cause = anyhow::anyhow!("method '{}' not found", self.method);
        error(
            StatusCode::INTERNAL_SERVER_ERROR,
            self.id,
            METHOD_NOT_FOUND,
            &cause,
        )
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn any_id() -> impl Strategy<Value = Value> {
        prop_oneof![
            any::<u64>().prop_map(Value::from),
            any::<String>().prop_map(Value::from)
        ]
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_answer_is_json_and_echoes_the_id(id in any_id(), method: String, params: Vec<u32>) {
            let body = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params, "meta": {}}).to_string();
            let request = Request::parse(body.as_bytes()).unwrap();
            prop_assert_eq!(request.first_param::<u32>(), params.first().copied());
            let pair = request.params::<(u32, u32)>().map(|pair| json!(pair));
            prop_assert_eq!(pair.is_ok(), params.len() == 2);
            for (_, answer) in [request.answer(pair), request.answer_unknown()] {
                prop_assert_eq!(&serde_json::from_str::<Value>(&answer).unwrap()["id"], &id);
            }
        }

        #[test]
        fn a_request_that_is_cut_short_is_refused(method: String, cut: prop::sample::Index) {
            let body = json!({"id": 1, "method": method, "params": [[[]]]}).to_string().into_bytes();
            prop_assert!(Request::parse(&body[..cut.index(body.len())]).is_err());
        }
    }
}
