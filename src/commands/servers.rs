//! `up` and the three role commands.

use std::sync::Arc;

use anyhow::{Result, ensure};
use clap::Args;
use proofyard_filecoin::{Admission, ParamStore};
use proofyard_workload::Library;

use crate::cluster::{Cluster, CoordinatorRole, GpuRole, listen};
use crate::flags::{ApiFlags, DeviceFlags, ParamFlags, StateFlags, SynthFlags};

const ANY_LOOPBACK_PORT: &str = "127.0.0.1:0";

#[derive(Args)]
struct Joining {
    /// The cluster's Redis, such as redis://127.0.0.1:6379
    #[arg(long, env = "PROOFYARD_REDIS", hide_env_values = true, value_name = "URL")]
    redis: String,
    #[command(flatten)]
    state: StateFlags,
}

impl Joining {
    fn cluster(&self) -> Result<Cluster> {
        Ok(Cluster::on(self.state.redis_queue(&self.redis)?))
    }
}

/// A damaged or unofficial key stops the start. Missing ones may still arrive.
fn checked_store(params: &ParamFlags, state: &StateFlags) -> Result<Arc<ParamStore>> {
    let store = params.store(Some(&state.data()?));
    if store.check_keys()?.is_empty() && store.circuits().is_empty() {
        tracing::warn!("{}", store.why_empty());
    }
    Ok(store)
}

#[derive(Args)]
pub struct Up {
    /// Keep jobs in this Redis, and not in the embedded store
    #[arg(long, env = "PROOFYARD_REDIS", hide_env_values = true, value_name = "URL")]
    redis: Option<String>,
    /// With --redis: where to take assignments from synth nodes on other hosts
    #[arg(long, env = "PROOFYARD_ASSIGNMENTS", value_name = "ADDR", default_value = ANY_LOOPBACK_PORT)]
    assignments: String,
    /// HOST:PORT at which they reach it [default: the address of --assignments]
    #[arg(long, env = "PROOFYARD_ADVERTISE", value_name = "ADDR", requires = "redis")]
    advertise: Option<String>,
    #[command(flatten)]
    api: ApiFlags,
    #[command(flatten)]
    params: ParamFlags,
    #[command(flatten)]
    devices: DeviceFlags,
    #[command(flatten)]
    synth: SynthFlags,
    #[command(flatten)]
    state: StateFlags,
}

impl Up {
    pub fn run(self) -> Result<()> {
        let params = checked_store(&self.params, &self.state)?;
        let coordinator = CoordinatorRole::new(&self.api, Admission::new(params.clone(), self.redis.is_none()))?;
        let (queue, port) = match &self.redis {
            Some(url) => (self.state.redis_queue(url)?, Some(assignment_port(&self.assignments, self.advertise)?)),
            None => (self.state.embedded_queue(&self.state.data()?)?, None),
        };
        let gpu = GpuRole { flags: self.devices, params, port };
        Cluster { queue, coordinator: Some(coordinator), synth: Some(self.synth), gpu: Some(gpu) }.serve()
    }
}

#[derive(Args)]
pub struct Coordinator {
    #[command(flatten)]
    joining: Joining,
    #[command(flatten)]
    api: ApiFlags,
    #[command(flatten)]
    params: ParamFlags,
}

impl Coordinator {
    pub fn run(self) -> Result<()> {
        let admission = Admission::new(checked_store(&self.params, &self.joining.state)?, false);
        Cluster { coordinator: Some(CoordinatorRole::new(&self.api, admission)?), ..self.joining.cluster()? }.serve()
    }
}

#[derive(Args)]
pub struct SynthNode {
    #[command(flatten)]
    joining: Joining,
    #[command(flatten)]
    synth: SynthFlags,
}

impl SynthNode {
    pub fn run(self) -> Result<()> {
        Cluster { synth: Some(self.synth), ..self.joining.cluster()? }.serve()
    }
}

#[derive(Args)]
pub struct GpuNode {
    #[command(flatten)]
    joining: Joining,
    /// Where to take assignments from synth nodes
    #[arg(long, env = "PROOFYARD_LISTEN", value_name = "ADDR", default_value = ANY_LOOPBACK_PORT)]
    listen: String,
    /// HOST:PORT at which synth nodes reach this node [default: the listening address]
    #[arg(long, env = "PROOFYARD_ADVERTISE", value_name = "ADDR")]
    advertise: Option<String>,
    #[command(flatten)]
    params: ParamFlags,
    #[command(flatten)]
    devices: DeviceFlags,
}

impl GpuNode {
    pub fn run(self) -> Result<()> {
        let params = self.params.store(Some(&self.joining.state.data()?));
        ensure!(!params.circuits().is_empty(), "{}", params.why_empty());
        params.check_keys()?;
        let gpu = GpuRole { flags: self.devices, params, port: Some(assignment_port(&self.listen, self.advertise)?) };
        Cluster { gpu: Some(gpu), ..self.joining.cluster()? }.serve()
    }
}

fn assignment_port(address: &str, advertise: Option<String>) -> Result<(std::net::TcpListener, String)> {
    let listener = listen(address)?;
    let bound = listener.local_addr()?;
    ensure!(
        advertise.is_some() || !bound.ip().is_unspecified(),
        "other hosts cannot dial {bound}; pass --advertise HOST:{}",
        bound.port()
    );
    let advertised = advertise.unwrap_or(bound.to_string());
    let has_port = advertised.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    ensure!(has_port, "--advertise needs a port, as in {advertised}:{}", bound.port());
    Ok((listener, advertised))
}
