//! Every route, with the right that it needs.

use actix_web::body::BoxBody;
use actix_web::dev::ServiceRequest;
use actix_web::http::Method;
use actix_web::middleware::{Next, from_fn};
use actix_web::web::{self, ServiceConfig};
use actix_web::{FromRequest, Handler, Responder, Route};

use super::{cluster, dashboard, description, errors, jobs, listing, submission, tenants};
use crate::caller::Caller;
use crate::caller::Right::{self, Administer, Read, Submit, Watch};

pub fn all(app: &mut ServiceConfig) {
    let mut add = |path: &str, routes: Vec<(Method, Route)>| {
        let (allowed, routes): (Vec<_>, Vec<_>) = routes.into_iter().unzip();
        let refuse = move |request| std::future::ready(errors::wrong_method(&request, &allowed));
        let resource = web::resource(path).default_service(web::to(refuse));
        app.service(
            routes
                .into_iter()
                .fold(resource, |resource, route| resource.route(route)),
        );
    };
    add(
        "/v1/jobs",
        vec![
            get(Read, listing::list_jobs),
            post(Submit, submission::submit),
        ],
    );
    add("/v1/job-files", vec![post(Submit, submission::submit_file)]);
    add("/v1/jobs/{id}", vec![get(Read, jobs::show_job)]);
    add("/v1/jobs/{id}/proof", vec![get(Read, jobs::proof)]);
    add(
        "/v1/jobs/{id}/partition-proofs",
        vec![get(Read, jobs::partition_proofs)],
    );
    add("/v1/jobs/{id}/cancel", vec![post(Submit, jobs::cancel)]);
    add("/v1/jobs/{id}/retry", vec![post(Submit, jobs::retry)]);

    add("/v1/outlook", vec![get(Read, cluster::outlook)]);
    add("/v1/overview", vec![get(Read, cluster::overview)]);
    add("/v1/circuits", vec![get(Read, cluster::circuits)]);
    add("/v1/turns", vec![get(Watch, cluster::turns)]);
    add("/v1/nodes", vec![get(Watch, cluster::nodes)]);
    add(
        "/v1/nodes/{name}/drain",
        vec![post(Administer, cluster::drain)],
    );
    add(
        "/v1/nodes/{name}/resume",
        vec![post(Administer, cluster::resume)],
    );
    add(
        "/v1/nodes/{name}/forget",
        vec![post(Administer, cluster::forget)],
    );
    add("/metrics", vec![get(Watch, cluster::metrics)]);

    add("/v1/me", vec![get(Read, tenants::me)]);
    add("/v1/usage", vec![get(Read, tenants::usage)]);
    add("/v1/tenants", vec![get(Watch, tenants::list_tenants)]);
    add(
        "/v1/tenants/{name}",
        vec![post(Administer, tenants::set_terms)],
    );
    add(
        "/v1/tokens",
        vec![
            get(Administer, tenants::list_tokens),
            post(Administer, tenants::create_token),
        ],
    );
    add(
        "/v1/tokens/{id}/revoke",
        vec![post(Administer, tenants::revoke_token)],
    );

    add("/openapi.json", vec![get(Read, description::openapi)]);
    add("/healthz", vec![open(cluster::alive)]);
    add("/readyz", vec![open(cluster::ready)]);
    for file in dashboard::FILES {
        add(file.path, vec![open(async || file.response())]);
    }
}

fn get<Arguments: FromRequest + 'static>(
    right: Right,
    handler: impl Handler<Arguments, Output: Responder + 'static>,
) -> (Method, Route) {
    (Method::GET, needing(right, web::get().to(handler)))
}

fn post<Arguments: FromRequest + 'static>(
    right: Right,
    handler: impl Handler<Arguments, Output: Responder + 'static>,
) -> (Method, Route) {
    (Method::POST, needing(right, web::post().to(handler)))
}

fn open<Arguments: FromRequest + 'static>(
    handler: impl Handler<Arguments, Output: Responder + 'static>,
) -> (Method, Route) {
    (Method::GET, web::get().to(handler))
}

/// The check is on the route itself, so no other spelling of its path gets round it.
fn needing(right: Right, route: Route) -> Route {
    route.wrap(from_fn(
        move |caller: Caller, request: ServiceRequest, next: Next<BoxBody>| async move {
            caller.require(right)?;
            next.call(request).await
        },
    ))
}
