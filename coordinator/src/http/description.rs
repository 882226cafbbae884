//! The OpenAPI document. Each handler declares what is its own; what many share is added here.

use actix_web::web::{Data, Json};
use proofyard_api::ProblemBody;
use utoipa::openapi::path::{Operation, ParameterIn};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Content, Header, Object, Ref, RefOr, Response, Type};
use utoipa::{OpenApi, ToSchema};

use super::access::PROBES;
use super::errors::MEDIA_TYPE;
use super::schemas::{AnyObject, JobRequestSchema};
use super::{cluster, jobs, listing, submission, tenants};
use crate::service::Service;

#[derive(OpenApi)]
#[openapi(
    info(
        title = "Proofyard",
        description = "A Groth16 proving cluster for Filecoin. Moments are in milliseconds since 1970."
    ),
    paths(
        submission::submit,
        submission::submit_file,
        listing::list_jobs,
        jobs::show_job,
        jobs::proof,
        jobs::partition_proofs,
        jobs::cancel,
        jobs::retry,
        cluster::outlook,
        cluster::overview,
        cluster::turns,
        cluster::nodes,
        cluster::drain,
        cluster::resume,
        cluster::forget,
        cluster::circuits,
        cluster::metrics,
        cluster::alive,
        cluster::ready,
        tenants::me,
        tenants::create_token,
        tenants::list_tokens,
        tenants::revoke_token,
        tenants::list_tenants,
        tenants::set_terms,
        tenants::usage,
        openapi,
    ),
    components(schemas(ProblemBody))
)]
struct Declared;

/// Describe this API
#[utoipa::path(
    get, path = "/openapi.json", tag = "service",
    responses((status = 200, body = inline(AnyObject), description = "This document")),
)]
pub async fn openapi(service: Data<Service>) -> Json<utoipa::openapi::OpenApi> {
    let mut document = Declared::openapi();
    let components = document.components.get_or_insert_default();
    components.schemas.insert(
        JobRequestSchema::name().into(),
        service.workload.request_schema(),
    );
    components.add_security_scheme(
        "token",
        SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)),
    );
    let has_token = service.config.token.is_some();
    for (path, item) in &mut document.paths.paths {
        for operation in item.get.iter_mut().chain(&mut item.post) {
            add_shared_responses(path, operation, has_token);
            describe_problems(operation);
            allow_blank_parameters(operation);
        }
    }
    Json(document)
}

fn add_shared_responses(path: &str, operation: &mut Operation, has_token: bool) {
    let mut add = |status: &str, description: &str| {
        operation
            .responses
            .responses
            .insert(status.into(), Response::new(description).into());
    };
    if path.contains('{') {
        add("404", "There is no such job, node or token");
    }
    if path != "/healthz" {
        add("500", "A fault in Proofyard");
        add("503", "The store is away or full");
    }
    if PROBES.contains(&path) {
        return;
    }
    add("401", "The token is missing, wrong or revoked");
    if has_token {
        add("403", "The token's role does not allow it");
        operation.security = Some(vec![SecurityRequirement::new("token", [""; 0])]);
    } else {
        add(
            "403",
            "The caller is a page of another site, or its token's role does not allow it",
        );
    }
}

/// Gives each error its body and headers.
fn describe_problems(operation: &mut Operation) {
    for (status, response) in &mut operation.responses.responses {
        if !status.starts_with('2')
            && let RefOr::T(response) = response
        {
            let problem = Content::new(Some(Ref::from_schema_name(ProblemBody::name())));
            response.content.insert(MEDIA_TYPE.into(), problem);
            if ["429", "503"].contains(&status.as_str()) {
                let seconds = Header::new(Object::with_type(Type::Integer));
                response.headers.insert("Retry-After".into(), seconds);
            }
        }
    }
}

/// A blank one counts as absent. utoipa has no field for this.
fn allow_blank_parameters(operation: &mut Operation) {
    for parameter in operation.parameters.iter_mut().flatten() {
        if parameter.parameter_in == ParameterIn::Query {
            let extensions = parameter.extensions.get_or_insert_default();
            extensions.insert("allowEmptyValue".into(), true.into());
        }
    }
}
