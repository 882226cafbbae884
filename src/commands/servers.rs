//! `up` and the three role commands.

use std::sync::Arc;

use anyhow::{Result, ensure};
use clap::Args;
use proofyard_filecoin::{FilecoinWorkload, ParamStore};
use proofyard_workload::ProvingKeyStore;

use crate::cluster::{Cluster, CoordinatorRole, GpuRole};
use crate::flags::{
    ApiFlags, CircomFlag, DeviceFlags, GraceFlag, NodeFlags, ParamFlags, RedisFlags, StateFlags,
    SynthFlags,
};
use crate::listeners;
use crate::logging::LogFlag;

const ANY_LOOPBACK_PORT: &str = "127.0.0.1:0";

/// The flags of a role that runs apart from the others, and so needs Redis.
#[derive(Args)]
#[command(mut_arg("redis", |flag| flag.required(true)))]
struct Joining {
    #[command(flatten)]
    store: RedisFlags,
    #[command(flatten)]
    state: StateFlags,
    #[command(flatten)]
    circom: CircomFlag,
}

impl Joining {
    fn cluster(self) -> Result<Cluster> {
        let queue = self.state.redis_queue(&self.store)?;
        Ok(Cluster {
            circom: self.circom,
            ..Cluster::on(queue, self.state.data)
        })
    }
}

/// A damaged or unofficial key stops the start. Missing ones may still arrive.
fn checked_store(
    params: &ParamFlags,
    state: &StateFlags,
    circom: &CircomFlag,
) -> Result<Arc<ParamStore>> {
    let store = params.store(state.data.cache());
    if store.check_keys()?.is_empty() && store.circuits().is_empty() && !circom.is_given() {
        tracing::warn!("{}", store.why_empty());
    }
    Ok(store)
}

/// The flags of `up`, which are those of all three roles.
#[derive(Args)]
pub struct Up {
    #[command(flatten)]
    pub store: RedisFlags,
    /// With --redis: where to take assignments from synth nodes on other hosts
    #[arg(long, env = "PROOFYARD_ASSIGNMENTS", value_name = "ADDR", default_value = ANY_LOOPBACK_PORT)]
    pub assignments: String,
    /// HOST:PORT at which they reach it [default: the address of --assignments]
    #[arg(
        long,
        env = "PROOFYARD_ADVERTISE",
        value_name = "ADDR",
        requires = "redis"
    )]
    pub advertise: Option<String>,
    #[command(flatten)]
    pub api: ApiFlags,
    #[command(flatten)]
    pub params: ParamFlags,
    #[command(flatten)]
    pub circom: CircomFlag,
    #[command(flatten)]
    pub devices: DeviceFlags,
    #[command(flatten)]
    pub synth: SynthFlags,
    #[command(flatten)]
    pub node: NodeFlags,
    #[command(flatten)]
    pub state: StateFlags,
    #[command(flatten)]
    pub logs: LogFlag,
}

impl Up {
    pub fn run(self) -> Result<()> {
        let params = checked_store(&self.params, &self.state, &self.circom)?;
        let is_alone = self.store.redis.is_none();
        let workload = FilecoinWorkload::new(params.clone(), is_alone);
        let coordinator = CoordinatorRole::new(&self.api, workload)?;
        let queue = if is_alone {
            self.state.embedded_queue(&self.state.data.created()?)?
        } else {
            self.state.redis_queue(&self.store)?
        };
        let port = if is_alone {
            None
        } else {
            let port = listeners::assignments("--assignments", &self.assignments, self.advertise)?;
            Some(port)
        };
        let gpu = GpuRole {
            flags: self.devices,
            params,
            port,
        };
        Cluster {
            queue,
            node: self.node,
            data: self.state.data,
            circom: self.circom,
            coordinator: Some(coordinator),
            synth: Some(self.synth),
            gpu: Some(gpu),
        }
        .serve()
    }
}

/// The flags of `coordinator`.
#[derive(Args)]
pub struct Coordinator {
    #[command(flatten)]
    joining: Joining,
    #[command(flatten)]
    api: ApiFlags,
    #[command(flatten)]
    params: ParamFlags,
    #[command(flatten)]
    grace: GraceFlag,
    #[command(flatten)]
    pub logs: LogFlag,
}

impl Coordinator {
    pub fn run(self) -> Result<()> {
        let params = checked_store(&self.params, &self.joining.state, &self.joining.circom)?;
        let workload = FilecoinWorkload::new(params, false);
        Cluster {
            node: NodeFlags {
                name: None,
                step_timeout: None,
                grace: self.grace,
            },
            coordinator: Some(CoordinatorRole::new(&self.api, workload)?),
            ..self.joining.cluster()?
        }
        .serve()
    }
}

/// The flags of `synth-node`.
#[derive(Args)]
pub struct SynthNode {
    #[command(flatten)]
    joining: Joining,
    #[command(flatten)]
    synth: SynthFlags,
    #[command(flatten)]
    node: NodeFlags,
    #[command(flatten)]
    pub logs: LogFlag,
}

impl SynthNode {
    pub fn run(self) -> Result<()> {
        Cluster {
            node: self.node,
            synth: Some(self.synth),
            ..self.joining.cluster()?
        }
        .serve()
    }
}

/// The flags of `gpu-node`.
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
    #[command(flatten)]
    node: NodeFlags,
    #[command(flatten)]
    pub logs: LogFlag,
}

impl GpuNode {
    pub fn run(self) -> Result<()> {
        let params = self.params.store(self.joining.state.data.cache());
        let has_a_file = !params.circuits().is_empty() || !params.unfinished().is_empty();
        ensure!(
            has_a_file || self.joining.circom.is_given(),
            "{}",
            params.why_empty()
        );
        params.check_keys()?;
        let port = listeners::assignments("--listen", &self.listen, self.advertise)?;
        let gpu = GpuRole {
            flags: self.devices,
            params,
            port: Some(port),
        };
        Cluster {
            node: self.node,
            gpu: Some(gpu),
            ..self.joining.cluster()?
        }
        .serve()
    }
}
