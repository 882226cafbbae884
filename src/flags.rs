//! Groups of flags that several commands share.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use clap::builder::{BoolishValueParser, NonEmptyStringValueParser};
use clap::{Args, ValueEnum, value_parser};
use proofyard_filecoin::ParamStore;
use proofyard_groth16::Backend;
use proofyard_groth16::cpu::CpuBackend;
use proofyard_queue::store::{EmbeddedStore, RedisStore};
use proofyard_queue::{Micros, Queue};

#[derive(Args)]
pub struct StateFlags {
    /// Folder for cached digests and circuits, and the embedded store [default: the user's data folder]
    #[arg(long, env = "PROOFYARD_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
    /// Seconds after which a silent node's work is given to another
    #[arg(long, env = "PROOFYARD_LEASE", value_name = "SECONDS", default_value_t = 15, value_parser = value_parser!(u64).range(1..=3600))]
    lease: u64,
}

impl StateFlags {
    pub fn data(&self) -> Result<PathBuf> {
        let default = || Some(dirs::data_dir()?.join("proofyard"));
        let folder = self.data.clone().or_else(default).context("this user has no data folder; pass --data")?;
        std::fs::create_dir_all(&folder)
            .with_context(|| format!("cannot create the --data folder {}", folder.display()))?;
        Ok(folder)
    }

    pub fn redis_queue(&self, url: &str) -> Result<Queue> {
        Ok(Queue::open(RedisStore::connect(url)?, Duration::from_secs(self.lease))?)
    }

    pub fn embedded_queue(&self, folder: &Path) -> Result<Queue> {
        let queue = Queue::open(EmbeddedStore::open(&folder.join("jobs.redb"))?, Duration::from_secs(self.lease))?;
        // Only one process can have it open, so every lease in it is from one that is gone.
        queue.reap(Micros::MAX)?;
        Ok(queue)
    }
}

#[derive(Args)]
pub struct ParamFlags {
    /// Folder of .params and .vk files [default: FIL_PROOFS_PARAMETER_CACHE, else /var/tmp/filecoin-proof-parameters]
    #[arg(long, env = "PROOFYARD_PARAMS", value_name = "DIR")]
    params: Option<PathBuf>,
    /// Accept files without the official digest, such as generated ones. The network rejects their proofs
    #[arg(long, env = "PROOFYARD_INSECURE_PARAMS", value_parser = BoolishValueParser::new())]
    insecure_params: bool,
}

impl ParamFlags {
    pub fn folder(&self) -> PathBuf {
        let stock =
            || std::env::var_os("FIL_PROOFS_PARAMETER_CACHE").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        self.params.clone().or_else(stock).unwrap_or("/var/tmp/filecoin-proof-parameters".into())
    }

    /// `data` is where to cache.
    pub fn store(&self, data: Option<&Path>) -> Arc<ParamStore> {
        Arc::new(ParamStore::new(self.folder(), data.map(|data| data.join("cache")), self.insecure_params))
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum BackendName {
    Cpu,
    Cuda,
}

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
            BackendName::Cuda => {
                Ok(Box::new(proofyard_cuda::CudaBackend::new(proofyard_cuda::driver::Cuda, Default::default())))
            }
            #[cfg(not(feature = "cuda"))]
            BackendName::Cuda => {
                anyhow::bail!("this build has no CUDA backend; build with `--features cuda`, or use --backend cpu")
            }
        }
    }
}

#[derive(Args)]
pub struct DeviceFlags {
    #[command(flatten)]
    pub backend: BackendFlag,
    /// Devices to use, such as 0,1 [default: every GPU, or one CPU device]
    #[arg(long, env = "PROOFYARD_DEVICES", value_delimiter = ',', value_name = "LIST")]
    devices: Vec<u32>,
    /// The most memory to use on each GPU, such as 16GiB. Parameters that do not fit are streamed [default: what is free]
    #[arg(long, env = "PROOFYARD_GPU_MEMORY", value_name = "SIZE")]
    pub gpu_memory: Option<ByteSize>,
    /// With two, one prepares while the other runs kernels
    #[arg(long, env = "PROOFYARD_WORKERS_PER_DEVICE", value_name = "N", default_value_t = 2, value_parser = value_parser!(u8).range(1..=2))]
    pub workers_per_device: u8,
}

impl DeviceFlags {
    pub fn devices(&self, backend: &dyn Backend) -> Result<Vec<u32>> {
        let distinct = self.devices.iter().collect::<std::collections::HashSet<_>>().len();
        ensure!(distinct == self.devices.len(), "--devices names a device twice");
        ensure!(self.gpu_memory.is_none() || !self.backend.is_cpu(), "--gpu-memory does not apply to the CPU backend");
        Ok(if self.devices.is_empty() { backend.default_devices()? } else { self.devices.clone() })
    }
}

#[derive(Args)]
pub struct SynthFlags {
    /// Partitions to synthesise at once; each uses every core
    #[arg(long, env = "PROOFYARD_SYNTH_WORKERS", value_name = "N", default_value_t = 2, value_parser = value_parser!(u8).range(1..=64))]
    synth_workers: u8,
    /// Start no partition while assignments of this size wait for a GPU
    #[arg(long, env = "PROOFYARD_OUTBOX", value_name = "SIZE", default_value = "1GiB")]
    outbox: ByteSize,
}

impl SynthFlags {
    pub fn config(&self) -> proofyard_synth_node::Config {
        proofyard_synth_node::Config { workers: self.synth_workers.into(), outbox_bytes: self.outbox.0 }
    }
}

#[derive(Args)]
pub struct ApiFlags {
    /// Address of the HTTP API
    #[arg(long, env = "PROOFYARD_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:8080")]
    pub listen: String,
    /// Bearer token that clients must send. Required unless --listen is on loopback
    #[arg(long, env = "PROOFYARD_TOKEN", hide_env_values = true, value_parser = NonEmptyStringValueParser::new())]
    token: Option<String>,
    /// Refuse jobs while this many are unfinished
    #[arg(long, env = "PROOFYARD_MAX_JOBS", value_name = "N", default_value_t = 256, value_parser = value_parser!(u32).range(1..))]
    max_jobs: u32,
    /// Hours to keep an ended job and its proof
    #[arg(long, env = "PROOFYARD_KEEP_HOURS", value_name = "HOURS", default_value_t = 168, value_parser = value_parser!(u32).range(1..))]
    keep_hours: u32,
}

impl ApiFlags {
    pub fn config(&self) -> Result<proofyard_coordinator::Config> {
        // A token read from a file often ends in a line break.
        let token = self.token.as_deref().map(str::trim);
        let printable = |token: &str| !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
        ensure!(token.is_none_or(printable), "--token must be printable ASCII, without spaces");
        let retention = Duration::from_secs(u64::from(self.keep_hours) * 3600);
        Ok(proofyard_coordinator::Config { token: token.map(Into::into), max_jobs: self.max_jobs as usize, retention })
    }
}

/// A group's defaults, for a cluster that a command starts for itself. The environment is not read.
pub fn defaults<T: Args + clap::FromArgMatches>() -> T {
    let command = T::augment_args(clap::Command::new("defaults")).mut_args(|flag| flag.env(None));
    T::from_arg_matches(&command.get_matches_from(["defaults"])).expect("every flag has a default")
}
