//! A coordinator's settings.

use std::time::Duration;

use ipnet::IpNet;
use proofyard_queue::{Backlog, Spec};
use proofyard_types::Priority;

/// A coordinator's settings.
#[derive(Clone)]
pub struct Config {
    /// The bearer token that HTTP clients must show.
    pub token: Option<String>,
    /// The addresses that may call gRPC over TCP.
    pub grpc_allow: Vec<IpNet>,
    /// Further jobs are refused past this. Those of high or critical priority have twice as much.
    pub backlog: Backlog,
    /// How long an ended job and its proof are kept.
    pub retention: Duration,
    /// The most connections that each of the two servers has open.
    pub connections: usize,
}

impl Config {
    /// A backlog of sealing must not shut out a PoSt.
    pub(crate) fn backlog_for(&self, spec: &Spec) -> Backlog {
        let is_urgent = spec.priority >= Priority::High as u8;
        let factor = if is_urgent { 2 } else { 1 };
        Backlog {
            jobs: self.backlog.jobs.saturating_mul(factor),
            bytes: self.backlog.bytes.saturating_mul(factor),
        }
    }
}
