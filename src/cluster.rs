//! Starts any mix of the three roles in this process, and stops them in good order.

use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures_util::future::join_all;
use proofyard_api::Client;
use proofyard_circom_jobs::{CircomKeyStore, CircomSynthesizer, CircomWorkload, Folder};
use proofyard_coordinator::grpc;
use proofyard_filecoin::{FastSynthesizer, FilecoinWorkload, ParamStore};
use proofyard_membership::{Member, Parting};
use proofyard_queue::Queue;
use proofyard_supervision::Supervisor;
use proofyard_types::Role;
use proofyard_wire::Exchange;
use tokio::sync::oneshot;

use crate::flags::{ApiFlags, CircomFlag, DataFlag, DeviceFlags, NodeFlags, SynthFlags, defaults};
use crate::node_names::kept_name;
use crate::signals::StopSignals;
use crate::{host, listeners, terminal};

/// How long a device is set aside before it is tested again.
const RETEST_INTERVAL: Duration = Duration::from_secs(300);

/// The roles that this process plays, and the queue that they share.
pub struct Cluster {
    pub queue: Queue,
    pub node: NodeFlags,
    /// Where the nodes' default names are kept.
    pub data: DataFlag,
    pub circom: CircomFlag,
    pub coordinator: Option<CoordinatorRole>,
    pub synth: Option<SynthFlags>,
    pub gpu: Option<GpuRole>,
}

/// What a coordinator starts with.
/// Its ports are open already, so that a busy one is refused before any long load.
pub struct CoordinatorRole {
    config: proofyard_coordinator::Config,
    http: TcpListener,
    /// With its address.
    grpc: Option<(grpc::Listener, String)>,
    workload: FilecoinWorkload,
}

/// What a GPU node starts with.
pub struct GpuRole {
    pub flags: DeviceFlags,
    pub params: Arc<ParamStore>,
    /// For synth nodes in other processes, and the address that they are told.
    pub port: Option<(TcpListener, String)>,
}

/// What a command such as `demo` does with a cluster of its own.
type Session = Box<dyn FnOnce() -> Result<()> + Send>;

/// The roles, once they run.
struct Running {
    nodes: Vec<Member>,
    coordinator: Option<proofyard_coordinator::Running>,
}

impl Cluster {
    /// With no role yet.
    pub fn on(queue: Queue, data: DataFlag) -> Self {
        Self {
            queue,
            data,
            circom: defaults(),
            node: defaults(),
            coordinator: None,
            synth: None,
            gpu: None,
        }
    }

    /// Runs all roles on a free loopback port for as long as `session` takes.
    pub fn for_session(
        queue: Queue,
        params: Arc<ParamStore>,
        circom: CircomFlag,
        synth: SynthFlags,
        devices: DeviceFlags,
        session: impl FnOnce(Client) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let mut api: ApiFlags = defaults();
        api.listen = "127.0.0.1:0".into();
        api.grpc = "off".into();
        let coordinator = CoordinatorRole::new(&api, FilecoinWorkload::new(params.clone(), true))?;
        let client = Client::new(&coordinator.http.local_addr()?.to_string(), None)?;
        let cluster = Self {
            circom,
            coordinator: Some(coordinator),
            synth: Some(synth),
            gpu: Some(GpuRole {
                flags: devices,
                params,
                port: None,
            }),
            node: NodeFlags {
                name: Some("local".into()),
                ..defaults()
            },
            ..Self::on(queue, defaults())
        };
        cluster.run_in_system(Some(Box::new(|| session(client))))
    }

    /// Until SIGINT or SIGTERM, or a fatal fault.
    pub fn serve(self) -> Result<()> {
        self.run_in_system(None)
    }

    fn run_in_system(self, session: Option<Session>) -> Result<()> {
        let system = actix::System::new();
        let outcome = system.block_on(self.run(session));
        // Dropping it would wait for its blocking threads, and one of them may be what has hung.
        std::mem::forget(system);
        outcome
    }

    async fn run(self, session: Option<Session>) -> Result<()> {
        let grace = self.node.grace.get();
        let (supervisor, fatal) = proofyard_supervision::root();
        let running = self.start(supervisor).await?;
        // Not before, so that a signal during a slow start ends the process at once.
        let mut signals = StopSignals::new()?;
        tracing::info!("ready");
        let work = async {
            match session {
                Some(session) => run_session(session, &mut signals).await,
                None => {
                    running.serve(&mut signals, grace).await;
                    Ok(())
                }
            }
        };
        let outcome = tokio::select! {
            outcome = work => outcome,
            fatal = fatal => Err(fatal.into()),
        };
        let parting = if outcome.is_ok() {
            Parting::Planned
        } else {
            Parting::Lost
        };
        running.leave(parting).await;
        outcome
    }

    /// Wires the roles together. Each one's top actor reports to `supervisor`.
    async fn start(self, supervisor: Supervisor) -> Result<Running> {
        // In one process, assignments pass through this and not through a socket.
        let exchange = Exchange::default();
        let circom = self.circom.folder()?;
        let mut nodes = Vec::new();
        let synth_suffix = if self.gpu.is_some() { "-synth" } else { "" };
        let name = |role, suffix: &str, devices: &str| match &self.node.name {
            Some(name) => format!("{name}{suffix}"),
            None => kept_name(&self.data, role, devices),
        };
        if let Some(gpu) = self.gpu {
            let name = name(Role::Gpu, "", &gpu.flags.device_list());
            nodes.push(
                gpu.start(
                    name,
                    &self.node,
                    circom.clone(),
                    self.queue.clone(),
                    exchange.clone(),
                    supervisor.clone(),
                )
                .await?,
            );
        }
        if let Some(flags) = self.synth {
            let step_limit = self.node.step_limit(false);
            let synthesizer = Arc::new(FastSynthesizer);
            #[cfg(feature = "fault-tests")]
            let synthesizer = crate::faults::wrap_synthesizer(synthesizer);
            let synthesizer = Arc::new(CircomSynthesizer {
                inner: synthesizer,
                folder: circom.clone(),
                limits: flags.calculator_limits(step_limit),
            });
            nodes.push(proofyard_synth_node::start(
                name(Role::Synth, synth_suffix, ""),
                flags.config(step_limit),
                self.queue.clone(),
                synthesizer,
                exchange,
                supervisor.clone(),
            )?);
        }
        for node in &nodes {
            tracing::info!(node = node.name(), "joined");
        }
        let coordinator = self
            .coordinator
            .map(|role| role.start(circom, self.queue, supervisor));
        Ok(Running {
            nodes,
            coordinator: coordinator.transpose()?,
        })
    }
}

impl CoordinatorRole {
    pub fn new(flags: &ApiFlags, workload: FilecoinWorkload) -> Result<Self> {
        Ok(Self {
            config: flags.config()?,
            http: listeners::tcp("--listen", &flags.listen)?,
            grpc: flags.grpc_address().map(listeners::grpc).transpose()?,
            workload,
        })
    }

    fn start(
        self,
        circom: Arc<Folder>,
        queue: Queue,
        supervisor: Supervisor,
    ) -> Result<proofyard_coordinator::Running> {
        let http_address = self.http.local_addr()?;
        let (grpc, grpc_address) = self.grpc.unzip();
        let workload = Arc::new(self.workload);
        let reader = workload.clone();
        std::thread::spawn(move || reader.read_keys());
        let scheme = if self.config.tls.is_some() {
            "https"
        } else {
            "http"
        };
        let connections = self.config.connections;
        if connections < host::MOST_CONNECTIONS {
            let wanted = host::WANTED_FILES;
            tracing::info!(
                "the limit on open files allows {connections} connections to each server; {wanted} would allow all"
            );
        }
        let running = proofyard_coordinator::start(
            self.config,
            self.http,
            grpc,
            queue,
            Arc::new(CircomWorkload::new(workload, circom)),
            supervisor,
        )?;
        if let Some(address) = grpc_address {
            tracing::info!("gRPC is at {address}");
        }
        tracing::info!("listening on {scheme}://{http_address}");
        Ok(running)
    }
}

impl GpuRole {
    async fn start(
        self,
        name: String,
        node: &NodeFlags,
        circom: Arc<Folder>,
        queue: Queue,
        exchange: Exchange,
        supervisor: Supervisor,
    ) -> Result<Member> {
        let backend = self.flags.backend.backend()?;
        #[cfg(feature = "fault-tests")]
        let backend = crate::faults::wrap_backend(backend);
        let (listener, address) = self.port.unzip();
        if let Some(listener) = listener {
            exchange.serve(listener);
        }
        let selection = self.flags.devices(&*backend)?;
        for complaint in selection.missing {
            tracing::error!("{complaint}");
        }
        let config = proofyard_gpu_node::Config {
            name,
            devices: selection.ordinals,
            workers_per_device: self.flags.workers_per_device.into(),
            memory_limit: self.flags.gpu_memory.map(|limit| limit.0),
            only: self.flags.only(),
            address: address.unwrap_or_default(),
            exchange,
            load_progress: terminal::load_progress,
            step_limit: node.step_limit(self.flags.backend.is_cpu()),
            retest_interval: RETEST_INTERVAL,
        };
        let keys = Arc::new(CircomKeyStore {
            inner: self.params,
            folder: circom,
        });
        #[cfg(feature = "fault-tests")]
        let keys = crate::faults::wrap_keys(keys);
        Ok(proofyard_gpu_node::start(config, queue, backend.into(), keys, supervisor).await?)
    }
}

impl Running {
    /// Waits for a signal, then for the calls in flight, and then for the nodes to finish what they
    /// hold. The coordinator works on meanwhile.
    async fn serve(&self, signals: &mut StopSignals, grace: Duration) {
        signals.next().await;
        tracing::info!("draining for up to {grace:?}; signal again to stop at once");
        let drained = async {
            // First, since those calls may be waiting for these nodes.
            if let Some(coordinator) = &self.coordinator {
                coordinator.finish_calls().await;
            }
            join_all(self.nodes.iter().map(Member::drain)).await;
        };
        tokio::select! {
            () = signals.next() => {}
            _ = tokio::time::timeout(grace, drained) => {}
        }
    }

    /// Hands back every lease, so that others need not wait for them to lapse, and answers the calls
    /// that are left.
    async fn leave(self, parting: Parting) {
        let coordinator = self.coordinator.as_ref().map(|running| &running.member);
        let members = self.nodes.iter().chain(coordinator);
        join_all(members.map(|member| member.leave(parting))).await;
        if let Some(coordinator) = self.coordinator {
            coordinator.close().await;
        }
    }
}

async fn run_session(session: Session, signals: &mut StopSignals) -> Result<()> {
    let (sender, outcome) = oneshot::channel();
    std::thread::spawn(move || sender.send(session()));
    tokio::select! {
        () = signals.next() => Err(anyhow!("interrupted")),
        outcome = outcome => outcome.unwrap_or_else(|_| Err(anyhow!("internal error"))),
    }
}
