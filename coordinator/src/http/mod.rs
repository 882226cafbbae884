//! The HTTP API, and the dashboard that is built on it.

mod access;
mod body;
mod cluster;
mod dashboard;
mod description;
mod errors;
mod jobs;
mod listing;
mod query;
mod replies;
mod routes;
mod schemas;
mod submission;
mod tenants;

use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use actix_web::dev::ServerHandle;
use actix_web::http::header;
use actix_web::middleware::{DefaultHeaders, from_fn};
use actix_web::web::{self, Data};
use actix_web::{App, HttpServer};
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
    let tls = service.config.tls.clone();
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
            .configure(routes::all)
            .default_service(web::to(async |request| errors::no_such_route(&request)))
    };
    let server = HttpServer::new(app)
        .workers(HTTP_THREADS)
        .max_connections(connections / HTTP_THREADS)
        .disable_signals()
        // Without half-closed connections, a client that hangs up also ends its wait.
        .h1_allow_half_closed(false);
    let server = match tls {
        Some(certificates) => server.listen_rustls_0_23(listener, certificates.server_config()),
        None => server.listen(listener),
    };
    let server = server?.run();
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
