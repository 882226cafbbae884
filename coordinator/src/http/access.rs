//! Who is calling: whoever shows a token, or with no `--token` anyone but another site's page.

use std::borrow::Cow;
use std::future::{Ready, ready};
use std::net::IpAddr;

use actix_web::body::MessageBody;
use actix_web::dev::{Payload, ServiceRequest, ServiceResponse};
use actix_web::http::header::{self, HeaderName};
use actix_web::middleware::Next;
use actix_web::web::Data;
use actix_web::{FromRequest, HttpMessage, HttpRequest};
use subtle::ConstantTimeEq;

use super::dashboard;
use crate::caller::Caller;
use crate::problem::{Answer, Problem, ProblemCode};
use crate::service::Service;
use crate::tokens;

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
    let call = async {
        if !is_open {
            if service.config.token.is_none() {
                check_origin(request.request(), on_loopback.0)?;
            }
            let caller = identify(&service, request.request()).await?;
            request.extensions_mut().insert(caller);
        }
        next.call(request).await
    };
    service.stopping.around(call).await?
}

/// A handler takes the caller that the guard has found.
impl FromRequest for Caller {
    type Error = Problem;
    type Future = Ready<Answer<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        ready(request.extensions().get().cloned().ok_or_else(unauthorized))
    }
}

fn header_text(request: &HttpRequest, name: HeaderName) -> Option<Cow<'_, str>> {
    let value = request.headers().get(name)?;
    Some(String::from_utf8_lossy(value.as_bytes()))
}

pub async fn identify(service: &Service, request: &HttpRequest) -> Answer<Caller> {
    let authorization = header_text(request, header::AUTHORIZATION).unwrap_or_default();
    let given = match authorization.split_once(' ') {
        Some((scheme, given)) if scheme.eq_ignore_ascii_case("bearer") => given.trim(),
        _ => "",
    };
    match &service.config.token {
        Some(token) if given.as_bytes().ct_eq(token.as_bytes()).into() => {
            Ok(Caller::administrator())
        }
        // Even with no `--token`, or a revoked token would make its holder an administrator.
        _ if given.starts_with(tokens::PREFIX) => {
            service.holder_of(given).await?.ok_or_else(unauthorized)
        }
        Some(_) => Err(unauthorized()),
        None => Ok(Caller::administrator()),
    }
}

fn unauthorized() -> Problem {
    ProblemCode::Unauthorized.because(
        "send the coordinator's --token, or a token of `proofyard token create` that is not revoked, as `Authorization: Bearer TOKEN`",
    )
}

/// With no token, any web page that the operator visits could post to a port on loopback.
fn check_origin(request: &HttpRequest, on_loopback: bool) -> Answer<()> {
    let Some(origin) = header_text(request, header::ORIGIN) else {
        return Ok(());
    };
    // HTTP/2 has the host in the URI.
    let authority = request.uri().authority().map(|host| host.as_str().into());
    let host = header_text(request, header::HOST)
        .or(authority)
        .unwrap_or_default();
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
