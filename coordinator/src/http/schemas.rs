//! The parts of the OpenAPI document that several handlers name.

use std::collections::BTreeMap;

use proofyard_api::JobView;
use proofyard_types::Priority;
use utoipa::openapi::{
    Content, Header, Object, ObjectBuilder, Ref, RefOr, Response, ResponseBuilder, Type,
};
use utoipa::{IntoParams, IntoResponses, ToSchema};
use uuid::Uuid;

/// The answers of both routes that take a job.
pub struct Submitted;

impl IntoResponses for Submitted {
    fn responses() -> BTreeMap<String, RefOr<Response>> {
        let accepted = ResponseBuilder::new()
            .description("The job")
            .header("Location", Header::new(Object::with_type(Type::String)))
            .content(
                "application/json",
                Content::new(Some(Ref::from_schema_name(JobView::name()))),
            );
        let refusals = [
            ("400", "The body is malformed, or its deadline has passed"),
            ("408", "The body came too slowly"),
            ("413", "The body is over 1 GiB"),
            (
                "422",
                "The job cannot be proved: its vanilla proof or its miner is wrong, or its circuit's files are missing",
            ),
            ("429", "The backlog or the tenant is at its limit"),
        ];
        let mut responses = BTreeMap::from([("202".into(), accepted.into())]);
        for (status, description) in refusals {
            responses.insert(status.into(), Response::new(description).into());
        }
        responses
    }
}

/// The job that a route is about.
#[derive(IntoParams)]
#[into_params(parameter_in = Path, names("id"))]
pub struct JobId(#[expect(dead_code, reason = "it only describes")] Uuid);

/// Two parameters that several routes have.
#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "it only describes")]
pub struct MinerAndSector {
    /// A number, or an ID address such as `f01006`.
    #[param(pattern = r"^\s*([ft]0)?([0-9]{1,19}|1[0-7][0-9]{18})\s*$")]
    miner: Option<String>,
    #[param(schema_with = any_u64)]
    sector: Option<u64>,
}

/// The derive macro cannot write this bound exactly.
fn any_u64() -> ObjectBuilder {
    ObjectBuilder::new()
        .schema_type(Type::Integer)
        .minimum(Some(0))
        .maximum(Some(u64::MAX))
}

/// Stands for the schema that the workload gives.
#[derive(ToSchema)]
#[schema(as = JobRequest)]
pub struct JobRequestSchema {}

/// Any JSON object.
#[derive(ToSchema)]
pub struct AnyObject {}

/// What snarkjs writes to proof.json and to public.json.
#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes")]
pub struct CircomProof {
    #[schema(inline)]
    proof: AnyObject,
    public: Vec<String>,
}

/// Plain bytes.
#[derive(ToSchema)]
#[schema(value_type = String, format = Binary)]
pub struct RawBytes(#[expect(dead_code, reason = "it only describes")] Vec<u8>);

/// The parameters that win over a job's own fields.
#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "it only describes")]
pub struct JobOptions {
    /// With `false`, a non-interactive PoRep's proof is its partitions' proofs
    aggregate: Option<bool>,
    priority: Option<Priority>,
    #[param(schema_with = any_u64)]
    deadline_ms: Option<u64>,
}

/// From one moment up to another, and not including it.
#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "it only describes")]
pub struct Span {
    #[param(schema_with = any_u64)]
    from_ms: Option<u64>,
    #[param(schema_with = any_u64)]
    to_ms: Option<u64>,
}
