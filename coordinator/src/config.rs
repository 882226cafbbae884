//! A coordinator's settings.

use std::sync::Arc;
use std::time::Duration;

use ipnet::IpNet;
use proofyard_queue::{Backlog, Spec};
use proofyard_types::{Priority, Tenant};

use crate::tls::Certificates;

/// A coordinator's settings.
#[derive(Clone)]
pub struct Config {
    /// The administrator's token. With none, whoever shows no token is an administrator.
    pub token: Option<String>,
    /// With these, HTTP is served over TLS.
    pub tls: Option<Arc<Certificates>>,
    /// The addresses that may call gRPC over TCP.
    pub grpc_allow: Vec<IpNet>,
    /// The tenant of gRPC calls from each network. The narrowest one counts.
    pub grpc_tenants: Vec<(IpNet, Tenant)>,
    /// Further jobs are refused past this. Those of high or critical priority have twice as much.
    pub backlog: Backlog,
    /// How long an ended job and its proof are kept.
    pub retention: Duration,
    /// The most connections that each of the two servers has open.
    pub connections: usize,
}

impl Config {
    /// It asks for no token, takes no gRPC call over TCP, and keeps every job.
    pub fn open(backlog: Backlog, connections: usize) -> Self {
        Self {
            token: None,
            tls: None,
            grpc_allow: Vec::new(),
            grpc_tenants: Vec::new(),
            backlog,
            retention: Duration::MAX,
            connections,
        }
    }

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
