//! Who may call the API: whoever shows the token, or with no token anyone but another site's page.

use std::borrow::Cow;
use std::net::IpAddr;

use actix_web::body::MessageBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::header::{self, HeaderName};
use actix_web::middleware::Next;
use actix_web::web::Data;
use subtle::ConstantTimeEq;

use super::dashboard;
use crate::problem::{Answer, ProblemCode};
use crate::service::Service;

/// They are open to all.
pub const PROBES: [&str; 2] = ["/healthz", "/readyz"];

/// Whether the server listens on loopback alone.
pub struct OnLoopback(pub bool);

pub async fn guard(
    service: Data<Service>,
    on_loopback: Data<OnLoopback>,
    request: ServiceRequest,
    next: Next<impl MessageBody>,
) -> actix_web::Result<ServiceResponse<impl MessageBody>> {
    let path = request.path();
    let is_open = PROBES.contains(&path) || dashboard::FILES.iter().any(|file| file.path == path);
    match &service.config.token {
        _ if is_open => {}
        Some(token) => check_token(&request, token)?,
        None => check_origin(&request, on_loopback.0)?,
    }
    service.stopping.around(next.call(request)).await?
}

fn header_text(request: &ServiceRequest, name: HeaderName) -> Option<Cow<'_, str>> {
    let value = request.headers().get(name)?;
    Some(String::from_utf8_lossy(value.as_bytes()))
}

fn check_token(request: &ServiceRequest, token: &str) -> Answer<()> {
    let authorization = header_text(request, header::AUTHORIZATION).unwrap_or_default();
    if let Some((scheme, given)) = authorization.split_once(' ')
        && scheme.eq_ignore_ascii_case("bearer")
        && bool::from(given.trim().as_bytes().ct_eq(token.as_bytes()))
    {
        return Ok(());
    }
    Err(ProblemCode::Unauthorized
        .because("send the coordinator's --token as `Authorization: Bearer TOKEN`"))
}

/// With no token, any web page that the operator visits could post to a port on loopback.
fn check_origin(request: &ServiceRequest, on_loopback: bool) -> Answer<()> {
    let Some(origin) = header_text(request, header::ORIGIN) else {
        return Ok(());
    };
    let host = header_text(request, header::HOST).unwrap_or_default();
    let is_same_site = origin
        .split_once("://")
        .is_some_and(|(_, site)| site == host);
    // Another site can point its own name at loopback, and then counts as the same origin.
    let is_rebound = on_loopback && !names_loopback(&host);
    if is_same_site && !is_rebound {
        return Ok(());
    }
    Err(ProblemCode::CrossOrigin.because("pages of other sites may not call this API"))
}

fn names_loopback(host: &str) -> bool {
    let name = match host.rsplit_once(':') {
        Some((name, port)) if !port.ends_with(']') => name,
        _ => host,
    };
    let address = name.trim_matches(['[', ']']).parse::<IpAddr>();
    name == "localhost" || address.is_ok_and(|address| address.is_loopback())
}
