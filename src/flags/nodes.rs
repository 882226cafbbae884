//! The flags of synth nodes and GPU nodes.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use clap::{Args, ValueEnum, value_parser};
use proofyard_circom_jobs::Limits;
use proofyard_gpu_node::CircuitFilter;
use proofyard_groth16::cpu::CpuBackend;
use proofyard_groth16::{Backend, host_memory};

use super::devices::{DeviceName, Selection};
use super::only::Circuits;
use crate::node_names;

const STEP_LIMIT: Duration = Duration::from_secs(180);
/// All that its 32-bit addresses reach.
const MAX_WASM_MEMORY: u64 = 4 << 30;
const CPU_PROVING_LIMIT: Duration = Duration::from_secs(6 * 3600);

/// The name and time limits of either kind of node.
#[derive(Args)]
pub struct NodeFlags {
    /// The node's name. With `up` it is the GPU node's, and the synth node is NAME-synth [default: one that is kept in --data]
    #[arg(long, env = "PROOFYARD_NAME", value_parser = node_names::parse)]
    pub name: Option<String>,
    /// Seconds after which synthesising or proving one partition is taken to have hung. The device is set aside, and a node with no other exits
    /// [default: 180, or 6 hours for proving on the CPU]
    #[arg(long, env = "PROOFYARD_STEP_TIMEOUT", value_name = "SECONDS", value_parser = value_parser!(u32).range(1..))]
    pub step_timeout: Option<u32>,
    #[command(flatten)]
    pub grace: GraceFlag,
}

/// How long a server takes to stop.
#[derive(Args)]
pub struct GraceFlag {
    /// Seconds that calls in flight and running partitions get to finish after SIGTERM
    #[arg(
        long,
        env = "PROOFYARD_GRACE",
        value_name = "SECONDS",
        default_value_t = 20
    )]
    grace: u32,
}

impl GraceFlag {
    pub fn get(&self) -> Duration {
        Duration::from_secs(self.grace.into())
    }
}

impl NodeFlags {
    pub fn step_limit(&self, proves_on_cpu: bool) -> Duration {
        match self.step_timeout {
            Some(seconds) => Duration::from_secs(seconds.into()),
            None if proves_on_cpu => CPU_PROVING_LIMIT,
            None => STEP_LIMIT,
        }
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum BackendName {
    Cpu,
    Cuda,
}

/// The choice between the CPU and CUDA.
#[derive(Args)]
pub struct BackendFlag {
    /// Where to compute
    #[arg(long, env = "PROOFYARD_BACKEND", value_enum, default_value = if cfg!(feature = "cuda") { "cuda" } else { "cpu" })]
    backend: BackendName,
}

impl BackendFlag {
    pub fn is_cpu(&self) -> bool {
        self.backend == BackendName::Cpu
    }

    pub fn backend(&self) -> Result<Box<dyn Backend>> {
        match self.backend {
            BackendName::Cpu => Ok(Box::new(CpuBackend)),
            #[cfg(feature = "cuda")]
            BackendName::Cuda => Ok(Box::new(proofyard_cuda::CudaBackend::new(
                proofyard_cuda::driver::Cuda,
            ))),
            #[cfg(not(feature = "cuda"))]
            BackendName::Cuda => {
                anyhow::bail!(
                    "this build has no CUDA backend; build with `--features cuda`, or use --backend cpu"
                )
            }
        }
    }
}

/// The devices of a GPU node, and how much of each it uses.
#[derive(Args)]
pub struct DeviceFlags {
    #[command(flatten)]
    pub backend: BackendFlag,
    /// Devices to use, by their numbers or UUIDs in `nvidia-smi -L`, such as 0,1 [default: every GPU, or one CPU device]
    #[arg(
        long,
        env = "PROOFYARD_DEVICES",
        value_delimiter = ',',
        value_name = "LIST"
    )]
    devices: Vec<DeviceName>,
    /// The most memory to use on each GPU, such as 16GiB. Parameters that do not fit are streamed [default: what is free]
    #[arg(long, env = "PROOFYARD_GPU_MEMORY", value_name = "SIZE")]
    pub gpu_memory: Option<ByteSize>,
    /// With two, one prepares while the other runs kernels. With more, up to 8, their partitions share more of the work
    #[arg(long, env = "PROOFYARD_WORKERS_PER_DEVICE", value_name = "N", default_value_t = 2, value_parser = value_parser!(u8).range(1..=8))]
    pub workers_per_device: u8,
    /// Take only these kinds or circuits, such as wpost,winning or circom [default: all that there are parameters for]
    #[arg(
        long,
        env = "PROOFYARD_ONLY",
        value_delimiter = ',',
        value_name = "LIST"
    )]
    only: Vec<Circuits>,
}

impl DeviceFlags {
    /// `None` unless `--only` is given.
    pub fn only(&self) -> Option<CircuitFilter> {
        if self.only.is_empty() {
            return None;
        }
        let entries = self.only.clone();
        Some(Arc::new(move |name| {
            entries.iter().any(|entry| entry.includes(name))
        }))
    }

    /// `--devices`, as it was given.
    pub fn device_list(&self) -> String {
        let text = |device: &DeviceName| match device {
            DeviceName::Ordinal(ordinal) => ordinal.to_string(),
            DeviceName::Uuid(uuid) => uuid.clone(),
        };
        Vec::from_iter(self.devices.iter().map(text)).join(",")
    }

    pub fn devices(&self, backend: &dyn Backend) -> Result<Selection> {
        ensure!(
            self.gpu_memory.is_none() || !self.backend.is_cpu(),
            "--gpu-memory does not apply to the CPU backend"
        );
        Selection::of(&self.devices, backend)
    }
}

/// How much a synth node takes on at once.
#[derive(Args)]
pub struct SynthFlags {
    /// Partitions to synthesise at once; each uses every core
    #[arg(long, env = "PROOFYARD_SYNTH_WORKERS", value_name = "N", default_value_t = 2, value_parser = value_parser!(u8).range(1..=64))]
    synth_workers: u8,
    /// Start no partition while assignments of this size wait for a GPU
    #[arg(
        long,
        env = "PROOFYARD_OUTBOX",
        value_name = "SIZE",
        default_value = "1GiB"
    )]
    outbox: ByteSize,
    /// The host memory that synthesis may use. Circuits that need more are left to other nodes [default: the host's or the container's]
    #[arg(long, env = "PROOFYARD_SYNTH_MEMORY", value_name = "SIZE")]
    synth_memory: Option<ByteSize>,
}

impl SynthFlags {
    pub fn memory_bytes(&self) -> u64 {
        self.synth_memory
            .map_or_else(host_memory::total, |limit| limit.0)
    }

    /// For each worker's circom witness. It stops well before its node would take it to have hung.
    pub fn calculator_limits(&self, step_limit: Duration) -> Limits {
        let share = self.memory_bytes() / 2 / u64::from(self.synth_workers);
        Limits {
            memory_bytes: share.min(MAX_WASM_MEMORY),
            time: step_limit * 2 / 3,
        }
    }

    pub fn config(&self, step_limit: Duration) -> proofyard_synth_node::Config {
        proofyard_synth_node::Config {
            workers: self.synth_workers.into(),
            outbox_bytes: self.outbox.0,
            memory_bytes: self.memory_bytes(),
            step_limit,
        }
    }
}
