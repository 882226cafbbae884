//! The HTTP API.

mod access;
mod cluster;
mod jobs;
mod listing;

use std::net::TcpListener;
use std::sync::Arc;

use actix_web::dev::Server;
use actix_web::http::StatusCode;
use actix_web::middleware::from_fn;
use actix_web::web::{self, Data};
use actix_web::{App, HttpRequest, HttpResponse, HttpServer, Resource};

use crate::problem::Problem;
use crate::service::{Answer, Service};

/// Handlers only wait; the work is on the blocking pool.
const HTTP_THREADS: usize = 2;
const CONNECTIONS_PER_THREAD: usize = 4096;

type Api = Data<Service>;

pub fn serve(listener: TcpListener, service: Arc<Service>) -> std::io::Result<Server> {
    let (api, local) = (Data::from(service), access::OnLoopback(listener.local_addr()?.ip().is_loopback()));
    let app = move || {
        App::new()
            .app_data(api.clone())
            .app_data(Data::new(local))
            .wrap(from_fn(access::guard))
            .service(resource("/v1/jobs").post(jobs::submit).get(listing::jobs))
            .service(resource("/v1/jobs/{id}").get(jobs::show))
            .service(resource("/v1/jobs/{id}/proof").get(jobs::proof))
            .service(resource("/v1/jobs/{id}/cancel").post(jobs::cancel))
            .service(resource("/v1/jobs/{id}/retry").post(jobs::retry))
            .service(resource("/v1/nodes").get(cluster::nodes))
            .service(resource("/v1/nodes/{name}/drain").post(cluster::drain))
            .service(resource("/v1/nodes/{name}/resume").post(cluster::resume))
            .service(resource("/v1/circuits").get(cluster::circuits))
            .service(resource("/metrics").get(cluster::metrics))
            .service(resource("/healthz").get(async || "ok\n"))
            .service(resource("/readyz").get(cluster::ready))
            .default_service(web::to(async |request| no_route(StatusCode::NOT_FOUND, request)))
    };
    let server = HttpServer::new(app).workers(HTTP_THREADS).max_connections(CONNECTIONS_PER_THREAD).disable_signals();
    // Without half-closed connections, a client that hangs up also ends its wait.
    Ok(server.h1_allow_half_closed(false).listen(listener)?.run())
}

fn resource(path: &str) -> Resource {
    web::resource(path).default_service(web::to(async |request| no_route(StatusCode::METHOD_NOT_ALLOWED, request)))
}

fn no_route(status: StatusCode, request: HttpRequest) -> Answer<HttpResponse> {
    Err(Problem::new(status, "no_such_route", format!("there is no {} {}", request.method(), request.path())))
}
