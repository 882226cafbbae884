//! Reads a PoSt's sectors and has it proved, or names every sector that cannot be read.
//!
//! A sector that is named becomes a fault on chain. So none is named for trouble of our own.

use std::io;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use proofyard_filecoin::Kind;
use proofyard_filecoin::sectors::PostProof;
use proofyard_workload::catching_panics;
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use rustix::io::Errno;
use serde_json::json;

use crate::prover::{Order, Prover};

/// As many as Lotus's own worker reads.
const READS_AT_ONCE: usize = 32;
/// A disk that has spun down, or a busy host, often answers the second time.
const TRIES: usize = 2;
/// Trouble of our own fails the whole PoSt, so it gets more.
const OUR_TRIES: usize = 10;
const PAUSE_BETWEEN_TRIES: Duration = Duration::from_millis(500);

/// Why a sector's vanilla proof was not had.
#[derive(Debug)]
pub enum ReadError {
    /// Its files are missing, damaged or too slow.
    Sector(String),
    /// No host that has it could be reached, which may be the fault of either end.
    Unreachable(String),
    Ours(String),
}

/// Whether this host has run short, whatever it was reading.
pub fn is_shortage(error: &io::Error) -> bool {
    let shortages = [
        Errno::MFILE,
        Errno::NFILE,
        Errno::NOMEM,
        Errno::NOBUFS,
        Errno::ADDRNOTAVAIL,
    ];
    Errno::from_io_error(error).is_some_and(|errno| shortages.contains(&errno))
}

/// A PoSt, but for its vanilla proofs.
pub struct Post {
    pub proof: PostProof,
    pub miner: u64,
    pub randomness: Vec<u8>,
    pub partition_index: u64,
    pub sectors: Vec<u64>,
    pub label: String,
}

impl Post {
    /// Passes on a vanilla proof if it is sound. `copies` is how many places have that sector.
    pub fn checked(
        &self,
        sector: u64,
        copies: usize,
        vanilla_proof: Vec<u8>,
    ) -> Result<Vec<u8>, ReadError> {
        // With nothing to skip and no other copy to try, this would only delay the cluster's own check.
        if self.proof.kind() == Kind::WinningPost && copies == 1 {
            return Ok(vanilla_proof);
        }
        let checked = catching_panics(|| self.proof.check(sector, &vanilla_proof));
        checked.map_err(|refusal| ReadError::Sector(refusal.detail))?;
        Ok(vanilla_proof)
    }

    fn body(&self, vanilla_proofs: &[Vec<u8>]) -> Vec<u8> {
        let body = json!({
            "kind": self.proof.kind().name(),
            "registered_proof": self.proof.name(),
            "miner_id": self.miner,
            "randomness": STANDARD.encode(&self.randomness),
            "partition_index": self.partition_index,
            "label": self.label,
            "vanilla_proofs": Vec::from_iter(vanilla_proofs.iter().map(|bytes| STANDARD.encode(bytes))),
        });
        body.to_string().into()
    }
}

/// What came of a PoSt.
pub enum Outcome {
    Proved(Vec<u8>),
    /// A WindowPoSt's sectors that cannot be read. Nothing was proved.
    Faulty(Vec<u64>),
}

/// Gives the checked vanilla proof of a PoSt's sector, by its place in [`Post::sectors`].
pub type Read<'a> = &'a (dyn Fn(usize) -> Result<Vec<u8>, ReadError> + Sync);

/// The threads that all of a process's PoSts read on.
pub struct Readers(ThreadPool);

impl Readers {
    pub fn new() -> Result<Self> {
        Ok(Self(
            ThreadPoolBuilder::new()
                .num_threads(READS_AT_ONCE)
                .build()?,
        ))
    }

    pub fn prove(
        &self,
        prover: &Prover,
        order: &Order,
        post: &Post,
        read: Read,
    ) -> Result<Outcome> {
        let places = (0..post.sectors.len()).into_par_iter().with_max_len(1);
        let read_one = |place| read_patiently(prover, order, || read(place));
        let outcomes: Result<Vec<_>> = self.0.install(|| places.map(read_one).collect());

        let mut vanilla_proofs = Vec::new();
        let mut faults = Vec::new();
        for (&sector, outcome) in post.sectors.iter().zip(outcomes?) {
            match outcome {
                Ok(vanilla_proof) => vanilla_proofs.push(vanilla_proof),
                Err(error) => faults.push((sector, error)),
            }
        }
        if faults.is_empty() {
            return prover
                .prove(order, &|| Ok(post.body(&vanilla_proofs)))
                .map(Outcome::Proved);
        }
        blame(post, faults).map(Outcome::Faulty)
    }
}

/// The outer error is our own trouble, and ends the PoSt.
fn read_patiently(
    prover: &Prover,
    order: &Order,
    read: impl Fn() -> Result<Vec<u8>, ReadError>,
) -> Result<Result<Vec<u8>, ReadError>> {
    let mut failures = 0;
    let mut our_failures = 0;
    loop {
        prover.check_wanted(order)?;
        match read() {
            Err(ReadError::Ours(cause)) if our_failures + 1 == OUR_TRIES => bail!(cause),
            Err(ReadError::Ours(_)) => our_failures += 1,
            Err(_) if failures + 1 < TRIES => failures += 1,
            outcome => return Ok(outcome),
        }
        std::thread::sleep(PAUSE_BETWEEN_TRIES);
    }
}

/// The sectors to name, unless it is likelier that we are at fault.
fn blame(post: &Post, faults: Vec<(u64, ReadError)>) -> Result<Vec<u64>> {
    let is_unreachable = |(_, error): &(u64, ReadError)| matches!(error, ReadError::Unreachable(_));
    let is_cut_off = faults.len() == post.sectors.len() && faults.iter().all(is_unreachable);
    let mut sectors = Vec::new();
    for (sector, error) in faults {
        let (ReadError::Sector(cause) | ReadError::Unreachable(cause) | ReadError::Ours(cause)) =
            error;
        if is_cut_off {
            return Err(anyhow!(
                "this host reaches no storage, so no sector is blamed: {cause}"
            ));
        }
        if post.proof.kind() == Kind::WinningPost {
            return Err(anyhow!("sector {sector} cannot be read: {cause}"));
        }
        tracing::error!(
            miner = post.miner,
            sector,
            ?cause,
            "a sector cannot be read"
        );
        sectors.push(sector);
    }
    Ok(sectors)
}
