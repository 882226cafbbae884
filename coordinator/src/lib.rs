//! The coordinator: it checks, shards and queues jobs, takes back lapsed work, and verifies every proof.
//!
//! All its state is in the queue, so it can be restarted, or run more than once.

mod actor;
mod admission;
mod http;
mod problem;
mod upkeep;
mod verification;
pub mod view;

use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use actix::Actor;
pub use actix_web::dev::Server;
use proofyard_queue::Queue;
use proofyard_workload::Judge;

#[derive(Clone)]
pub struct Config {
    /// The bearer token that clients must show.
    pub token: Option<String>,
    /// Further jobs are refused while this many are unfinished.
    pub max_jobs: usize,
    /// How long an ended job and its proof are kept.
    pub retention: Duration,
}

/// Call it inside an actix system, and poll the server that it returns.
pub fn start(config: Config, listener: TcpListener, queue: Queue, judge: Arc<dyn Judge>) -> std::io::Result<Server> {
    let coordinator = actor::Coordinator { config: config.clone(), queue: queue.clone(), judge }.start();
    http::serve(listener, coordinator, queue, config)
}
