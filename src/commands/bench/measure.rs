//! Sends a benchmark's jobs, and times them.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use proofyard_api::{Client, JobView, NodeView};
use uuid::Uuid;

use crate::stock_verifier::StockVerifier;
use crate::terminal::{count_bar, job_progress};

/// Nodes publish their peak memory with each heartbeat.
pub const HEARTBEAT: Duration = Duration::from_millis(2200);

/// The jobs of a benchmark, in the order that they are sent.
pub struct Requests {
    pub first: Vec<u8>,
    pub alone: Vec<u8>,
    /// Sent all at once.
    pub sustained: Vec<Vec<u8>>,
    /// Sent one after another, while those are proved.
    pub winning: Vec<Vec<u8>>,
}

/// Sends a benchmark's jobs, and gives a second opinion of their proofs.
pub trait Sender {
    fn send(&self, client: &Client, request: &[u8]) -> Result<JobView>;

    fn check(&self, request: &[u8], proof: &[u8]) -> Result<()>;
}

impl Sender for StockVerifier {
    fn send(&self, client: &Client, request: &[u8]) -> Result<JobView> {
        Ok(client.submit(request)?)
    }

    fn check(&self, request: &[u8], proof: &[u8]) -> Result<()> {
        StockVerifier::check(self, request, proof)
    }
}

/// How long each part of [`Requests`] took, and what the cluster reported.
pub struct Measurements {
    pub first: Duration,
    pub alone: Duration,
    pub sustained: Duration,
    pub winning: Vec<Duration>,
    /// Those of the sustained run.
    pub jobs: Vec<JobView>,
    pub nodes: Vec<NodeView>,
}

/// The first proof is timed from `started`.
pub fn measure(
    client: &Client,
    sender: &dyn Sender,
    requests: &Requests,
    started: Instant,
) -> Result<Measurements> {
    let timer = Timer { client, sender };
    let first = timer.time_one(&requests.first, started)?;
    let alone = timer.time_one(&requests.alone, Instant::now())?;

    let since = Instant::now();
    let mut sent = Vec::new();
    for request in &requests.sustained {
        sent.push(timer.send(request)?);
    }
    let mut winning = Vec::new();
    for request in &requests.winning {
        winning.push(timer.time_one(request, Instant::now())?);
    }
    if !winning.is_empty()
        && let Some(last) = sent.last()
    {
        ensure!(
            !client.job(last.id, 0)?.has_ended(),
            "the queue ran dry before the last WinningPoSt; pass more --jobs"
        );
    }
    let (sustained, jobs) = timer.collect(&sent, since)?;

    std::thread::sleep(HEARTBEAT);
    Ok(Measurements {
        first,
        alone,
        sustained,
        winning,
        jobs,
        nodes: client.nodes()?,
    })
}

struct Timer<'a> {
    client: &'a Client,
    sender: &'a dyn Sender,
}

/// A job that the cluster has accepted.
struct Sent<'a> {
    id: Uuid,
    request: &'a [u8],
}

impl Timer<'_> {
    fn send<'a>(&self, request: &'a [u8]) -> Result<Sent<'a>> {
        let id = self.sender.send(self.client, request)?.id;
        Ok(Sent { id, request })
    }

    fn time_one(&self, request: &[u8], since: Instant) -> Result<Duration> {
        let sent = self.send(request)?;
        let (elapsed, _) = self.collect(&[sent], since)?;
        Ok(elapsed)
    }

    /// Returns the time until the last proof was fetched, and the finished jobs.
    fn collect(&self, all_sent: &[Sent], since: Instant) -> Result<(Duration, Vec<JobView>)> {
        let mut jobs = Vec::new();
        let mut proofs = Vec::new();
        for sent in count_bar("jobs", all_sent.len()).wrap_iter(all_sent.iter()) {
            let job = self.client.follow(sent.id, job_progress())?;
            job.require_done()?;
            jobs.push(job);
            proofs.push(self.client.proof(sent.id)?);
        }
        // The coordinator's own check is inside the time; this second opinion is not.
        let elapsed = since.elapsed();
        for (sent, proof) in all_sent.iter().zip(&proofs) {
            self.sender.check(sent.request, proof)?;
        }
        Ok((elapsed, jobs))
    }
}
