//! The HTTP API, and the dashboard that is built on it.

mod access;
mod cluster;
mod dashboard;
mod description;
mod errors;
mod jobs;
mod listing;
mod query;
mod replies;
mod schemas;

use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use actix_web::dev::ServerHandle;
use actix_web::http::{Method, header};
use actix_web::middleware::{DefaultHeaders, from_fn};
use actix_web::web::{self, Data, ServiceConfig};
use actix_web::{App, HttpServer, Resource};
use proofyard_supervision::{ExitGuard, Fatal, Supervisor};
use socket2::SockRef;

use crate::seats::Seats;
use crate::service::Service;

/// Handlers only wait; the work is on the blocking pool.
const HTTP_THREADS: usize = 2;
/// Connections that wait to be accepted.
const BACKLOG: i32 = 4096;
/// A client that reads nothing of its reply for so long is cut off.
const UNREAD_LIMIT: Duration = Duration::from_secs(30);
const GET: &[Method] = &[Method::GET];
const POST: &[Method] = &[Method::POST];
const GET_AND_POST: &[Method] = &[Method::GET, Method::POST];

/// Serves until the coordinator closes. If the server stops sooner, that is fatal.
pub fn serve(
    listener: TcpListener,
    service: Arc<Service>,
    supervisor: Supervisor,
) -> std::io::Result<ServerHandle> {
    // Each connection inherits the limit.
    SockRef::from(&listener).set_tcp_user_timeout(Some(UNREAD_LIMIT))?;
    SockRef::from(&listener).listen(BACKLOG)?;
    let connections = service.config.connections;
    let seats = Data::new(Seats::among(connections));
    let replies = Data::new(replies::Replies::default());
    let served = Data::from(service);
    let on_loopback = Data::new(access::OnLoopback(
        listener.local_addr()?.ip().is_loopback(),
    ));
    let app = move || {
        App::new()
            .app_data(served.clone())
            .app_data(seats.clone())
            .app_data(replies.clone())
            .app_data(on_loopback.clone())
            .wrap(from_fn(replies::bound))
            .wrap(from_fn(access::guard))
            .wrap(DefaultHeaders::new().add((header::X_CONTENT_TYPE_OPTIONS, "nosniff")))
            .configure(routes)
            .default_service(web::to(async |request| errors::no_such_route(&request)))
    };
    let server = HttpServer::new(app)
        .workers(HTTP_THREADS)
        .max_connections(connections / HTTP_THREADS)
        .disable_signals()
        // Without half-closed connections, a client that hangs up also ends its wait.
        .h1_allow_half_closed(false)
        .listen(listener)?
        .run();
    let handle = server.handle();
    actix::spawn(async {
        // Once the coordinator closes, nobody listens for this.
        let _exit = ExitGuard::new(supervisor, Fatal::ActorStopped("HTTP server"));
        if let Err(error) = server.await {
            tracing::error!(%error, "the HTTP server stopped");
        }
    });
    Ok(handle)
}

fn routes(app: &mut ServiceConfig) {
    let resources = [
        resource("/v1/jobs", GET_AND_POST)
            .post(jobs::submit)
            .get(listing::list_jobs),
        resource("/v1/job-files", POST).post(jobs::submit_file),
        resource("/v1/jobs/{id}", GET).get(jobs::show_job),
        resource("/v1/jobs/{id}/proof", GET).get(jobs::proof),
        resource("/v1/jobs/{id}/partition-proofs", GET).get(jobs::partition_proofs),
        resource("/v1/jobs/{id}/cancel", POST).post(jobs::cancel),
        resource("/v1/jobs/{id}/retry", POST).post(jobs::retry),
        resource("/v1/overview", GET).get(cluster::overview),
        resource("/v1/nodes", GET).get(cluster::nodes),
        resource("/v1/nodes/{name}/drain", POST).post(cluster::drain),
        resource("/v1/nodes/{name}/resume", POST).post(cluster::resume),
        resource("/v1/turns", GET).get(cluster::turns),
        resource("/v1/circuits", GET).get(cluster::circuits),
        resource("/metrics", GET).get(cluster::metrics),
        resource("/openapi.json", GET).get(description::openapi),
        resource("/healthz", GET).get(cluster::alive),
        resource("/readyz", GET).get(cluster::ready),
    ];
    for resource in resources {
        app.service(resource);
    }
    for file in dashboard::FILES {
        app.service(resource(file.path, GET).get(async || file.response()));
    }
}

fn resource(path: &str, allowed: &'static [Method]) -> Resource {
    web::resource(path).default_service(web::to(async move |request| {
        errors::wrong_method(&request, allowed)
    }))
}
