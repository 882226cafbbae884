//! A remote worker of a lotus-miner. Both call each other by JSON-RPC over HTTP.
//!
//! ```text
//! server.rs    takes the miner's calls, from callers that the miner vouches for
//! methods.rs   answers them, with sealing.rs and post.rs
//! joining.rs   joins the miner, and again when that has restarted
//! journal.rs   keeps sealing calls on disk until they are returned
//! miner.rs     our calls to the miner
//! ```

mod address;
mod joining;
mod journal;
mod methods;
mod miner;
mod post;
mod rpc;
mod sealing;
mod server;
mod types;

use std::collections::HashSet;
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub use address::ApiInfo;
use anyhow::Result;
use journal::Journal;
pub use miner::{Actor, Miner};
use parking_lot::Mutex;
use proofyard_filecoin::Kind;
use tokio::sync::{Notify, oneshot};
use tokio::time::timeout;
use uuid::Uuid;

use crate::post::Readers;
use crate::prover::Prover;

/// The miner asks for our session every ten seconds.
const MINER_NOTICES_WITHIN: Duration = Duration::from_secs(11);

/// What a worker does. The miner gives it only one of these.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Sealing,
    WindowPost,
    WinningPost,
}

impl Role {
    pub fn kinds(self) -> &'static [Kind] {
        match self {
            Self::Sealing => &[Kind::PoRep, Kind::SnapDeals],
            Self::WindowPost => &[Kind::WindowPost],
            Self::WinningPost => &[Kind::WinningPost],
        }
    }
}

/// A worker's settings.
pub struct Config {
    pub role: Role,
    /// HOST:PORT, if the miner is not to dial the listener's own address.
    pub advertise: Option<String>,
    /// A sealing worker's calls are kept under this.
    pub data: PathBuf,
    /// How many the miner may hand out at once, of each type.
    pub tasks: u32,
    /// For one try at one sector.
    pub read_limit: Duration,
    /// For the calls in hand, once it is told to stop.
    pub grace: Duration,
}

/// What the server's threads and the joining thread share.
struct Worker {
    config: Config,
    miner: Miner,
    prover: Prover,
    readers: Readers,
    /// New at each start.
    session: Uuid,
    /// A sealing worker's, once the miner has said who it is.
    journal: OnceLock<Journal>,
    /// The callers' tokens that the miner has vouched for.
    trusted: Mutex<HashSet<String>>,
    /// Why the miner had better make its PoSts itself for now.
    cluster_trouble: Mutex<Option<String>>,
    has_joined: AtomicBool,
    is_stopping: AtomicBool,
    miner_knows_of_stop: Notify,
}

/// Works until `stop` ends. It fails only if its journal cannot be used.
pub async fn serve(
    config: Config,
    listener: TcpListener,
    miner: Miner,
    prover: Prover,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let worker = Arc::new(Worker {
        config,
        miner,
        prover,
        readers: Readers::new()?,
        session: Uuid::new_v4(),
        journal: OnceLock::new(),
        trusted: Mutex::default(),
        cluster_trouble: Mutex::default(),
        has_joined: AtomicBool::new(false),
        is_stopping: AtomicBool::new(false),
        miner_knows_of_stop: Notify::new(),
    });
    let address = listener.local_addr()?;
    let (close, closed) = oneshot::channel();
    let server = tokio::spawn(server::serve(listener, worker.clone(), closed));
    let joining = tokio::task::spawn_blocking({
        let worker = worker.clone();
        move || joining::stay_joined(&worker, address)
    });
    tokio::select! {
        failure = joining => return failure?,
        () = stop => {}
    }

    // A call that met a closed port would cost the miner that sector until its restart.
    tracing::info!("stopping, once the miner knows and the calls in hand are answered");
    worker.is_stopping.store(true, Relaxed);
    let stopped = async {
        if worker.has_joined.load(Relaxed) {
            let _ = timeout(MINER_NOTICES_WITHIN, worker.miner_knows_of_stop.notified()).await;
        }
        let _ = close.send(());
        server.await
    };
    match timeout(worker.config.grace, stopped).await {
        Ok(served) => served?,
        Err(_) => Ok(()),
    }
}
