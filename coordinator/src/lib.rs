//! The coordinator checks, shards and queues jobs, takes back lapsed work, and verifies every
//! proof.
//!
//! ```text
//! http/, grpc/   decode a call, and translate the answer
//! service.rs     what both servers ask of the actors and the store
//! actors/        Coordinator admits jobs; its children verify, aggregate and reap
//! forecast/      when each unfinished job should end
//! views/         the store's records as the API shows them
//! ```
//!
//! Every job is in the store, so a coordinator can be restarted, or run more than once.

mod actors;
mod admission;
mod aggregation;
mod caller;
mod config;
mod forecast;
pub mod grpc;
mod http;
mod metrics;
mod problem;
mod refusals;
mod seats;
mod service;
mod stopping;
mod tls;
mod tokens;
mod uploads;
mod verification;
mod views;

use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use actix_web::dev::ServerHandle;
pub use config::Config;
use proofyard_membership::Member;
use proofyard_queue::Queue;
use proofyard_supervision::Supervisor;
use proofyard_workload::Workload;
use service::Service;
pub use tls::{Certificates, TlsError};
use tokio::sync::oneshot;

/// How long the servers have to send their last answers.
const CLOSING_LIMIT: Duration = Duration::from_secs(2 + stopping::LAST_ANSWERS.as_secs());

/// A coordinator that is serving.
pub struct Running {
    /// It holds the leases.
    pub member: Member,
    service: Arc<Service>,
    http: ServerHandle,
    grpc_has_stopped: Option<oneshot::Receiver<()>>,
}

impl Running {
    /// Returns once the calls that are now in flight have ended. It still serves new ones, but no
    /// longer says that it is ready.
    pub async fn finish_calls(&self) {
        self.service.stopping.begin().await;
    }

    /// Answers every call that is left, and stops both servers.
    pub async fn close(self) {
        self.service.stopping.close();
        let grpc = async {
            if let Some(has_stopped) = self.grpc_has_stopped {
                let _ = has_stopped.await;
            }
        };
        let both = async { tokio::join!(self.http.stop(true), grpc) };
        let _ = tokio::time::timeout(CLOSING_LIMIT, both).await;
    }
}

/// Call it inside an actix system.
pub fn start(
    config: Config,
    http: TcpListener,
    grpc: Option<grpc::Listener>,
    queue: Queue,
    workload: Arc<dyn Workload>,
    supervisor: Supervisor,
) -> std::io::Result<Running> {
    queue.upgrade().map_err(std::io::Error::other)?;
    let member = Member::coordinator(queue, supervisor.clone());
    let service = Arc::new(Service::start(
        config,
        member.clone(),
        workload,
        supervisor.clone(),
    ));
    let grpc = grpc.map(|listener| grpc::serve(listener, service.clone(), supervisor.clone()));
    Ok(Running {
        member,
        grpc_has_stopped: grpc.transpose()?,
        http: http::serve(http, service.clone(), supervisor)?,
        service,
    })
}
