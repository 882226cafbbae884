//! The gRPC service that Curio calls in place of the cuzk daemon.

mod authority;
mod connections;
mod engine;
mod gate;
mod kinds;
mod load_orders;
pub mod proto;
mod proving;
mod request;
mod status;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use actix::Arbiter;
use connections::{Servers, share_out};
use engine::Engine;
use futures_util::{Stream, TryStreamExt};
use proofyard_supervision::{ExitGuard, Fatal, Supervisor};
use proto::proving_engine_server::ProvingEngineServer;
use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{mpsc, oneshot};
use tokio_stream::wrappers::{ReceiverStream, UnixListenerStream};
use tonic::service::Routes;
use tonic::transport::Server;
use tonic::transport::server::{Connected, Router, TcpIncoming};

use crate::seats::Seats;
use crate::service::Service;
use crate::uploads::{MAX_BODY_BYTES, MAX_WAITING_BODIES};

static DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/cuzk.bin"));
/// Calls that wait, on all connections together.
const WAITING_CALLS: usize = 1 << 14;
/// More than can wait for anything, so that a WinningPoSt never waits behind them in its client.
const CALLS_PER_CONNECTION: u32 = 1 << 16;
/// What a call may send while it waits for room.
const CALL_WINDOW_BYTES: u32 = 512 << 10;
/// It holds the windows of all such calls, and as much again for the others.
const CONNECTION_WINDOW_BYTES: u32 = 2 * MAX_WAITING_BODIES as u32 * CALL_WINDOW_BYTES;
/// Connections that wait to be accepted.
const BACKLOG: i32 = 4096;
/// When a connection past the limit is asked to leave, and how long its calls then have.
const BRIEF_AGE: Duration = Duration::from_secs(1);
const BRIEF_GRACE: Duration = Duration::from_secs(30);
/// Ends the calls of a client that has vanished.
const PING_INTERVAL: Duration = Duration::from_secs(60);

/// Where Curio calls.
pub enum Listener {
    Tcp(std::net::TcpListener),
    Unix(std::os::unix::net::UnixListener),
}

/// Serves on a thread of its own until the coordinator closes, and the receiver then tells when it
/// has stopped. If the server stops sooner, that is fatal.
pub(crate) fn serve(
    listener: Listener,
    service: Arc<Service>,
    supervisor: Supervisor,
) -> io::Result<oneshot::Receiver<()>> {
    let (stopped, has_stopped) = oneshot::channel();
    Arbiter::new().spawn(async {
        let _exit = ExitGuard::new(supervisor, Fatal::ActorStopped("gRPC server"));
        if let Err(error) = listen(listener, service).await {
            tracing::error!(%error, "the gRPC server stopped");
        }
        let _ = stopped.send(());
    });
    Ok(has_stopped)
}

fn router(server: Server, engine: Engine) -> io::Result<Router> {
    Ok(server
        .max_concurrent_streams(CALLS_PER_CONNECTION)
        .initial_stream_window_size(CALL_WINDOW_BYTES)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
        .http2_keepalive_interval(Some(PING_INTERVAL))
        .add_routes(routes(engine).map_err(io::Error::other)?))
}

fn routes(engine: Engine) -> Result<Routes, tonic_reflection::server::Error> {
    let gate = axum::middleware::from_fn_with_state(engine.clone(), gate::guard);
    let engine = ProvingEngineServer::new(engine).max_decoding_message_size(MAX_BODY_BYTES);
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(DESCRIPTORS)
    };
    let routes = Routes::new(engine)
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?);
    Ok(routes.into_axum_router().layer(gate).into())
}

async fn listen(listener: Listener, service: Arc<Service>) -> io::Result<()> {
    match listener {
        Listener::Tcp(listener) => {
            listener.set_nonblocking(true)?;
            SockRef::from(&listener).listen(BACKLOG)?;
            let listener = tokio::net::TcpListener::from_std(listener)?;
            let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
            accept_calls(incoming, service).await
        }
        Listener::Unix(listener) => {
            listener.set_nonblocking(true)?;
            let listener = tokio::net::UnixListener::from_std(listener)?;
            let incoming = UnixListenerStream::new(listener).map_ok(authority::mended);
            accept_calls(incoming, service).await
        }
    }
}

/// One server takes the connections that may last, and another the [brief ones](connections).
async fn accept_calls<S>(
    incoming: impl Stream<Item = io::Result<S>>,
    service: Arc<Service>,
) -> io::Result<()>
where
    S: AsyncRead + AsyncWrite + Connected + Unpin + Send + 'static,
{
    let start = |server, seats| {
        let service = service.clone();
        let closed = service.stopping.closed();
        let (sender, connections) = mpsc::channel(1);
        let serving = router(server, Engine { service, seats })?
            .serve_with_incoming_shutdown(ReceiverStream::new(connections), closed);
        io::Result::Ok((sender, serving))
    };
    let most = service.config.connections;
    let (lasting, serving_lasting) = start(Server::builder(), Seats::among(WAITING_CALLS))?;
    let brief_server = Server::builder()
        .max_connection_age(BRIEF_AGE)
        .max_connection_age_grace(BRIEF_GRACE);
    let (brief, serving_brief) = start(brief_server, Seats::new(0, most / 8))?;

    let accepting = async {
        share_out(incoming, most, Servers { lasting, brief }).await;
        std::future::pending().await
    };
    tokio::select! {
        () = accepting => Ok(()),
        served = async { tokio::try_join!(serving_lasting, serving_brief) } => {
            served.map(drop).map_err(io::Error::other)
        }
    }
}
