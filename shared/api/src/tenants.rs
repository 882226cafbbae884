//! Tenants, their tokens and their usage.

use proofyard_types::{Tenant, TokenRole};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

/// Who is calling.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = Caller)]
pub struct CallerView {
    pub role: TokenRole,
    /// The only one whose jobs it sees. Null if it sees all.
    #[schema(required)]
    pub tenant: Option<Tenant>,
}

/// A token to be made.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct NewToken {
    /// `submit` needs one. Without one, `read` reads every tenant's jobs and the cluster's state.
    pub tenant: Option<Tenant>,
    pub role: TokenRole,
}

/// A token, with its secret only when it is new.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Token)]
pub struct TokenView {
    pub id: Uuid,
    #[schema(required)]
    pub tenant: Option<Tenant>,
    pub role: TokenRole,
    pub created_at_ms: u64,
    pub revoked: bool,
    /// The secret. It is shown this once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// What to change of a tenant's terms. A field that is left out stays as it is.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct TermsChange {
    /// Its share of the cards among jobs of equal priority. At first it is 1.
    #[schema(minimum = 1, maximum = 1000)]
    #[serde(
        default,
        deserialize_with = "whole",
        skip_serializing_if = "Option::is_none"
    )]
    pub weight: Option<u32>,
    /// Its unfinished jobs before 429, PoSts aside. Null lifts the limit.
    #[schema(value_type = Option<u32>, maximum = 4_294_967_295_u32)]
    #[serde(
        default,
        deserialize_with = "given",
        skip_serializing_if = "Option::is_none"
    )]
    pub max_jobs: Option<Option<u32>>,
}

/// Tells a null from a field that is left out.
fn given<'de, D: Deserializer<'de>>(reader: D) -> Result<Option<Option<u32>>, D::Error> {
    whole(reader).map(Some)
}

/// Some languages write 3 as 3.0.
fn whole<'de, D: Deserializer<'de>>(reader: D) -> Result<Option<u32>, D::Error> {
    let exactly = |number: f64| {
        let whole = number as u32;
        (f64::from(whole) == number)
            .then_some(whole)
            .ok_or_else(|| {
                D::Error::custom(format!("expected a whole number from 0 to {}", u32::MAX))
            })
    };
    Option::<f64>::deserialize(reader)?.map(exactly).transpose()
}

/// A tenant and its terms.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Tenant)]
pub struct TenantView {
    pub name: Tenant,
    pub weight: u32,
    #[schema(required)]
    pub max_jobs: Option<u64>,
    /// How many of its jobs now count against `max_jobs`.
    pub counted_jobs: u64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// What the jobs came to that ended in some span of time.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct UsageReport {
    /// By tenant, miner and kind.
    pub usage: Vec<UsageRow>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// One miner's jobs of one kind.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct UsageRow {
    pub tenant: Tenant,
    #[schema(required)]
    pub miner_id: Option<u64>,
    pub kind: String,
    pub done: u64,
    pub failed: u64,
    /// In the kernels that made verified partitions, those of failed and cancelled jobs included.
    pub gpu_seconds: f64,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terms_take_any_spelling_of_a_whole_number() {
        let parse = |text: &str| serde_json::from_str::<TermsChange>(text);
        let change = parse(r#"{"weight": 3.0, "max_jobs": 4294967295}"#).unwrap();
        assert_eq!(
            (change.weight, change.max_jobs),
            (Some(3), Some(Some(u32::MAX)))
        );
        let change = parse(r#"{"max_jobs": null}"#).unwrap();
        assert_eq!((change.weight, change.max_jobs), (None, Some(None)));
        for number in ["1.5", "-1", "4294967296"] {
            assert!(parse(&format!(r#"{{"weight": {number}}}"#)).is_err());
        }
    }
}
