//! Starts any mix of the three roles in this process, and stops them in good order.

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use proofyard_filecoin::{Admission, FastSynthesizer, ParamStore};
use proofyard_queue::{Member, Queue};
use proofyard_wire::Exchange;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use crate::client::Client;
use crate::flags::{ApiFlags, DeviceFlags, SynthFlags, defaults};
use crate::terminal;

pub struct CoordinatorRole {
    config: proofyard_coordinator::Config,
    listener: TcpListener,
    admission: Admission,
}

impl CoordinatorRole {
    pub fn new(flags: &ApiFlags, admission: Admission) -> Result<Self> {
        let (config, listener) = (flags.config()?, listen(&flags.listen)?);
        let exposed = !listener.local_addr()?.ip().is_loopback();
        ensure!(
            config.token.is_some() || !exposed,
            "--listen {} is open to other hosts, so it needs --token",
            flags.listen
        );
        Ok(Self { config, listener, admission })
    }
}

pub struct GpuRole {
    pub flags: DeviceFlags,
    pub params: Arc<ParamStore>,
    /// For synth nodes in other processes, and the address that they are told.
    pub port: Option<(TcpListener, String)>,
}

pub fn listen(address: &str) -> Result<TcpListener> {
    TcpListener::bind(address).with_context(|| format!("cannot listen on {address:?}"))
}

pub struct Cluster {
    pub queue: Queue,
    pub coordinator: Option<CoordinatorRole>,
    pub synth: Option<SynthFlags>,
    pub gpu: Option<GpuRole>,
}

impl Cluster {
    pub fn on(queue: Queue) -> Self {
        Self { queue, coordinator: None, synth: None, gpu: None }
    }

    /// Runs all roles on a free loopback port for as long as `session` takes.
    pub fn for_session(
        queue: Queue,
        params: Arc<ParamStore>,
        synth: SynthFlags,
        devices: DeviceFlags,
        session: impl FnOnce(Client) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let mut api: ApiFlags = defaults();
        api.listen = "127.0.0.1:0".into();
        let coordinator = CoordinatorRole::new(&api, Admission::new(params.clone(), true))?;
        let client = Client::new(&coordinator.listener.local_addr()?.to_string(), None)?;
        let gpu = GpuRole { flags: devices, params, port: None };
        let cluster = Self { queue, coordinator: Some(coordinator), synth: Some(synth), gpu: Some(gpu) };
        cluster.run_until(Some(Box::new(|| session(client))))
    }

    /// Until SIGINT or SIGTERM, or a device fails.
    pub fn serve(self) -> Result<()> {
        self.run_until(None)
    }

    fn run_until(self, session: Option<Box<dyn FnOnce() -> Result<()> + Send>>) -> Result<()> {
        actix::System::new().block_on(async {
            let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
            let ((device_failures, mut device_failed), (end, mut ended)) = (unbounded_channel(), unbounded_channel());
            let members = self.start(device_failures, end.clone())?;
            let on_signal = if session.is_some() { Err(anyhow!("interrupted")) } else { Ok(()) };
            if let Some(session) = session {
                let guarded = std::panic::AssertUnwindSafe(session);
                std::thread::spawn(move || {
                    end.send(std::panic::catch_unwind(guarded).unwrap_or_else(|_| Err(anyhow!("internal error"))))
                });
            }
            let outcome = tokio::select! {
                _ = interrupt.recv() => on_signal,
                _ = terminate.recv() => on_signal,
                Some(cause) = device_failed.recv() => Err(anyhow!(cause)),
                Some(outcome) = ended.recv() => outcome,
            };
            members.iter().for_each(|member| member.leave());
            outcome
        })
    }

    fn start(
        self,
        device_failures: UnboundedSender<String>,
        end: UnboundedSender<Result<()>>,
    ) -> Result<Vec<Arc<Member>>> {
        let (exchange, mut members) = (Exchange::default(), Vec::new());
        if let Some(GpuRole { flags, params, port }) = self.gpu {
            let (backend, (listener, address)) = (flags.backend.backend()?, port.unzip());
            listener.into_iter().for_each(|listener| exchange.serve(listener));
            let config = proofyard_gpu_node::Config {
                devices: flags.devices(&*backend)?,
                workers_per_device: flags.workers_per_device.into(),
                memory_limit: flags.gpu_memory.map(|limit| limit.0),
                address: address.unwrap_or_default(),
                exchange: exchange.clone(),
                load_progress: terminal::load_progress,
                device_failures,
            };
            members.push(proofyard_gpu_node::start(config, self.queue.clone(), &*backend, params)?);
        }
        if let Some(flags) = self.synth {
            members.push(proofyard_synth_node::start(
                flags.config(),
                self.queue.clone(),
                Arc::new(FastSynthesizer),
                exchange,
            )?);
        }
        members.iter().for_each(|member| tracing::info!(node = member.name(), "joined"));
        if let Some(CoordinatorRole { config, listener, admission }) = self.coordinator {
            let address: SocketAddr = listener.local_addr()?;
            let server = proofyard_coordinator::start(config, listener, self.queue, Arc::new(admission))?;
            actix::spawn(async move { end.send(server.await.context("the HTTP server stopped")) });
            tracing::info!("listening on http://{address}");
        }
        Ok(members)
    }
}
