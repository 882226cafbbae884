//! Joins the miner, joins it again when it has restarted, and keeps an eye on the cluster.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Result;
use proofyard_filecoin::CircuitId;
use serde::de::IgnoredAny;
use uuid::Uuid;

use super::journal::Journal;
use super::{Actor, Role, Worker, sealing};

const LOOK_INTERVAL: Duration = Duration::from_secs(1);

/// Logs a trouble once, however long it lasts.
#[derive(Default)]
struct Complaint(Option<String>);

impl Complaint {
    fn note<T>(&mut self, about: &str, outcome: Result<T>) -> Option<T> {
        let trouble = outcome.as_ref().err().map(|error| format!("{error:#}"));
        if let Some(cause) = trouble.as_ref().filter(|_| trouble != self.0) {
            tracing::warn!(%cause, "{about}");
        }
        self.0 = trouble;
        outcome.ok()
    }
}

/// Returns only with an error.
pub fn stay_joined(worker: &Arc<Worker>, listening: SocketAddr) -> Result<()> {
    let mut complaint = Complaint::default();
    let actor = loop {
        match complaint.note("waiting for the miner", worker.miner.actor()) {
            Some(actor) => break actor,
            None => std::thread::sleep(LOOK_INTERVAL),
        }
    };
    if worker.config.role == Role::Sealing {
        let (journal, unreturned) = Journal::open(&worker.config.data, actor.id)?;
        worker.journal.get_or_init(|| journal);
        for call in unreturned {
            sealing::start(worker, call);
        }
    } else {
        watch_cluster(worker, &actor);
    }

    let mut joined = None;
    loop {
        let outcome = join_if_new(worker, listening, joined);
        joined = complaint
            .note("cannot join the miner, or ask after it", outcome)
            .or(joined);
        std::thread::sleep(LOOK_INTERVAL);
    }
}

/// Returns the session of the miner that we have joined.
fn join_if_new(worker: &Worker, listening: SocketAddr, joined: Option<Uuid>) -> Result<Uuid> {
    let session = worker.miner.session()?;
    // A miner that is stopping gives zeros.
    if Some(session) == joined || session.is_nil() || worker.is_stopping.load(Relaxed) {
        return Ok(joined.unwrap_or_default());
    }
    // Its secret may be new too.
    worker.trusted.lock().clear();
    let address = match &worker.config.advertise {
        Some(address) => address.clone(),
        None if listening.ip().is_unspecified() => {
            SocketAddr::new(worker.miner.local_address()?, listening.port()).to_string()
        }
        None => listening.to_string(),
    };
    worker
        .miner
        .call::<IgnoredAny>("WorkerConnect", [format!("http://{address}/rpc/v0")])?;
    worker.has_joined.store(true, Relaxed);
    tracing::info!(address, "joined the miner");
    Ok(session)
}

/// The first look is over when this returns, so that the miner is never told what is not so.
fn watch_cluster(worker: &Arc<Worker>, actor: &Actor) {
    let circuit = CircuitId {
        kind: worker.config.role.kinds()[0],
        size: actor.sector_size,
    };
    let worker = worker.clone();
    let mut complaint = Complaint::default();
    let mut look = move || {
        complaint.note(
            "the miner is told to prove by itself",
            worker.prover.check_provable(circuit),
        );
        worker.cluster_trouble.lock().clone_from(&complaint.0);
    };
    look();
    std::thread::spawn(move || {
        loop {
            std::thread::sleep(LOOK_INTERVAL);
            look();
        }
    });
}
