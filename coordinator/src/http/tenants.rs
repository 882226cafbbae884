//! The routes about tenants, their tokens and their usage.

use actix_web::web::{Data, Json, Path, Payload};
use actix_web::{HttpRequest, HttpResponse};
use proofyard_api::{CallerView, NewToken, TenantView, TermsChange, TokenView, UsageReport};
use proofyard_queue::{Queue, Terms};
use proofyard_store::Micros;
use proofyard_types::{Tenant, TokenRole};
use proofyard_workload::Code;
use uuid::Uuid;

use super::body;
use super::query::Parameters;
use super::schemas::Span;
use crate::caller::Caller;
use crate::problem::{Answer, Problem, ProblemCode};
use crate::service::{Service, shortened};
use crate::{tokens, views};

const MAX_WEIGHT: u32 = 1000;

/// Show the caller's role and tenant
#[utoipa::path(
    get, path = "/v1/me", tag = "tenants",
    responses((status = 200, body = CallerView, description = "The caller")),
)]
pub async fn me(caller: Caller) -> Json<CallerView> {
    Json(CallerView {
        role: caller.role,
        tenant: caller.scope().cloned(),
    })
}

/// Make a token
#[utoipa::path(
    post, path = "/v1/tokens", tag = "tenants", request_body = NewToken,
    responses(
        (status = 201, body = TokenView, description = "The token, with its secret"),
        (status = 400, description = "The body is malformed"),
    ),
)]
pub async fn create_token(service: Data<Service>, payload: Payload) -> Answer<HttpResponse> {
    let (wanted, mut warnings) = body::read::<NewToken>(payload).await?;
    if wanted.role == TokenRole::Submit && wanted.tenant.is_none() {
        return Err(Code::MissingField
            .because("the role submit needs a tenant")
            .into());
    }
    if service.config.token.is_none() {
        warnings.push(
            "this coordinator has no --token, so whoever sends none is an administrator".into(),
        );
    }
    let token = service
        .with_queue(|queue| tokens::create(queue, wanted))
        .await?;
    Ok(HttpResponse::Created().json(TokenView { warnings, ..token }))
}

/// List the tokens, without their secrets
#[utoipa::path(
    get, path = "/v1/tokens", tag = "tenants",
    responses((status = 200, body = [TokenView], description = "Oldest first")),
)]
pub async fn list_tokens(service: Data<Service>) -> Answer<Json<Vec<TokenView>>> {
    service.with_queue(tokens::list).await.map(Json)
}

/// Revoke a token
///
/// It stops working on every coordinator within 5 seconds. Its jobs go on.
#[utoipa::path(
    post, path = "/v1/tokens/{id}/revoke", tag = "tenants", params(("id" = Uuid, Path)),
    responses((status = 200, body = TokenView, description = "The token")),
)]
pub async fn revoke_token(service: Data<Service>, id: Path<String>) -> Answer<Json<TokenView>> {
    // The text is not repeated, since it may be the secret in place of the id.
    let unknown =
        ProblemCode::NoSuchToken.because("no token has that id; see `proofyard token list`");
    let Ok(id) = id.trim().parse::<Uuid>() else {
        return Err(unknown);
    };
    let known = service.tokens.clone();
    let revoked = service.with_queue(move |queue| known.revoke(queue, id));
    revoked.await?.map(Json).ok_or(unknown)
}

fn tenant_view(queue: &Queue, name: Tenant, terms: Terms) -> proofyard_queue::Result<TenantView> {
    Ok(TenantView {
        counted_jobs: queue.count_unfinished_bulk(&name)?,
        name,
        weight: terms.weight,
        max_jobs: terms.max_jobs,
        warnings: Vec::new(),
    })
}

/// List the tenants that have had a token, terms or a job
#[utoipa::path(
    get, path = "/v1/tenants", tag = "tenants",
    responses((status = 200, body = [TenantView], description = "By name")),
)]
pub async fn list_tenants(service: Data<Service>) -> Answer<Json<Vec<TenantView>>> {
    let list = |queue: &Queue| {
        let tenants = queue.tenants()?.into_iter();
        tenants
            .map(|(name, terms)| tenant_view(queue, name, terms))
            .collect()
    };
    service.with_queue(list).await.map(Json)
}

/// Set a tenant's weight and quota
#[utoipa::path(
    post, path = "/v1/tenants/{name}", tag = "tenants", params(("name" = Tenant, Path)),
    request_body = TermsChange,
    responses(
        (status = 200, body = TenantView, description = "The tenant"),
        (status = 400, description = "The name or the body is malformed"),
    ),
)]
pub async fn set_terms(
    service: Data<Service>,
    name: Path<String>,
    payload: Payload,
) -> Answer<Json<TenantView>> {
    let tenant: Tenant = name.parse().map_err(|cause| {
        Problem::invalid_field(format!("{:?} will not do: {cause}", shortened(&name)))
    })?;
    let (change, warnings) = body::read::<TermsChange>(payload).await?;
    if change
        .weight
        .is_some_and(|weight| !(1..=MAX_WEIGHT).contains(&weight))
    {
        return Err(Problem::invalid_field(format!(
            "weight must be from 1 to {MAX_WEIGHT}"
        )));
    }
    let set = move |queue: &Queue| {
        let terms = queue.amend_terms(&tenant, |terms| {
            terms.weight = change.weight.unwrap_or(terms.weight);
            if let Some(max_jobs) = change.max_jobs {
                terms.max_jobs = max_jobs.map(u64::from);
            }
        })?;
        tenant_view(queue, tenant, terms)
    };
    let view = service.with_queue(set).await?;
    Ok(Json(TenantView { warnings, ..view }))
}

/// Sum up the jobs that ended in a span of time
///
/// Each job counts once, as it last ended, and goes on counting after it is deleted.
#[utoipa::path(
    get, path = "/v1/usage", tag = "tenants", params(Span),
    responses((status = 200, body = UsageReport, description = "The rows"), (status = 400, description = "A time is malformed")),
)]
pub async fn usage(
    service: Data<Service>,
    caller: Caller,
    request: HttpRequest,
) -> Answer<Json<UsageReport>> {
    let query = Parameters::of(&request)?;
    let micros = |millis: u64| millis.saturating_mul(1000);
    let from = query.number("from_ms")?.map_or(0, micros);
    let to = query.number("to_ms")?.map_or(Micros::MAX, micros);
    let mut warnings = query.warnings();
    if from > to {
        warnings.push("from_ms is after to_ms, so the span is empty".into());
    }
    let usage = service.with_queue(move |queue| views::usage(queue, &caller, from..to));
    Ok(Json(UsageReport {
        usage: usage.await?,
        warnings,
    }))
}
