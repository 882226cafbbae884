use actix_web::body::MessageBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::{StatusCode, header};
use actix_web::middleware::Next;
use actix_web::web::Data;
use subtle::ConstantTimeEq;

use super::Api;
use crate::problem::Problem;

const OPEN_PATHS: [&str; 2] = ["/healthz", "/readyz"];

pub async fn guard(
    api: Data<Api>,
    request: ServiceRequest,
    next: Next<impl MessageBody>,
) -> actix_web::Result<ServiceResponse<impl MessageBody>> {
    if !OPEN_PATHS.contains(&request.path()) {
        check(&request, api.config.token.as_deref())?;
    }
    next.call(request).await
}

fn check(request: &ServiceRequest, token: Option<&str>) -> Result<(), Problem> {
    let text = |name| request.headers().get(name).map(|value| String::from_utf8_lossy(value.as_bytes()));
    let Some(token) = token else {
        // With no token, any web page that the operator visits could post to a port on loopback.
        let foreign = |origin: &str| origin.split_once("://").map(|(_, host)| host) != text(header::HOST).as_deref();
        return match text(header::ORIGIN) {
            Some(origin) if foreign(&origin) => {
                Err(Problem::new(StatusCode::FORBIDDEN, "cross_origin", "pages of other sites may not call this API"))
            }
            _ => Ok(()),
        };
    };
    let given = text(header::AUTHORIZATION).unwrap_or_default();
    match given.split_once(' ') {
        Some((scheme, given))
            if scheme.eq_ignore_ascii_case("bearer") && given.trim().as_bytes().ct_eq(token.as_bytes()).into() =>
        {
            Ok(())
        }
        _ => Err(Problem::new(
            StatusCode::UNAUTHORIZED,
            "unauthorized",
            "send the coordinator's --token as `Authorization: Bearer TOKEN`",
        )),
    }
}
