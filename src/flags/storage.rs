//! Flags that say where things are kept: jobs, caches and parameters.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::builder::BoolishValueParser;
use clap::{Args, value_parser};
use proofyard_circom_jobs::Folder;
use proofyard_filecoin::{CircuitId, ParamStore};
use proofyard_membership::Roster;
use proofyard_queue::Queue;
use proofyard_store::{EmbeddedStore, Micros, RedisStore};

/// The one folder that a server writes to.
#[derive(Args, Clone)]
pub struct DataFlag {
    /// Folder for cached digests and circuits, nodes' names, a Lotus worker's calls, and the embedded store [default: the user's data folder]
    #[arg(long, env = "PROOFYARD_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
}

impl DataFlag {
    fn path(&self) -> Option<PathBuf> {
        if self.data.is_some() {
            return self.data.clone();
        }
        Some(dirs::data_dir()?.join("proofyard"))
    }

    pub fn created(&self) -> Result<PathBuf> {
        let folder = self
            .path()
            .context("this user has no data folder; pass --data")?;
        std::fs::create_dir_all(&folder)
            .with_context(|| format!("cannot create the --data folder {}", folder.display()))?;
        Ok(folder)
    }

    pub fn cache(&self) -> Option<PathBuf> {
        Some(self.path()?.join("cache"))
    }
}

/// How to reach a cluster's Redis.
#[derive(Args)]
pub struct RedisFlags {
    /// The cluster's Redis, such as redis://HOST:6379, or rediss:// for TLS
    #[arg(
        long,
        env = "PROOFYARD_REDIS",
        hide_env_values = true,
        value_name = "URL"
    )]
    pub redis: Option<String>,
    /// Its password, as it is. One in the URL must be percent-encoded
    #[arg(
        long,
        env = "PROOFYARD_REDIS_PASSWORD",
        hide_env_values = true,
        value_name = "TEXT"
    )]
    redis_password: Option<String>,
}

impl RedisFlags {
    pub fn url(&self) -> Result<&str> {
        self.redis
            .as_deref()
            .context("give the cluster's Redis as --redis URL, or in PROOFYARD_REDIS")
    }

    /// One that was read from a file often ends in a line break.
    pub fn password(&self) -> Option<&str> {
        self.redis_password
            .as_deref()
            .map(|password| password.trim_end_matches(['\r', '\n']))
    }
}

/// What is needed to open the queue, on either store.
#[derive(Args)]
pub struct StateFlags {
    #[command(flatten)]
    pub data: DataFlag,
    /// Seconds after which a silent node's work is given to another
    #[arg(long, env = "PROOFYARD_LEASE", value_name = "SECONDS", default_value_t = 10, value_parser = value_parser!(u64).range(1..=3600))]
    lease: u64,
}

impl StateFlags {
    pub fn redis_queue(&self, redis: &RedisFlags) -> Result<Queue> {
        let store = RedisStore::connect(redis.url()?, redis.password())?;
        Ok(Queue::open(store, Duration::from_secs(self.lease))?)
    }

    pub fn embedded_queue(&self, folder: &Path) -> Result<Queue> {
        let store = EmbeddedStore::open(&folder.join("jobs.redb"))?;
        let queue = Queue::open(store, Duration::from_secs(self.lease))?;
        // Only one process can have it open, so every lease and node in it is from one that is gone.
        queue.expire_all_leases()?;
        let roster = Roster::of(&queue);
        roster.note_lapsed(Micros::MAX)?;
        // This process takes their place, under whatever names.
        for node in roster.lost()? {
            roster.remove(&node.name)?;
        }
        Ok(queue)
    }
}

/// The folder of parameter files.
#[derive(Args)]
pub struct FolderFlag {
    /// Folder of .params and .vk files [default: FIL_PROOFS_PARAMETER_CACHE, else /var/tmp/filecoin-proof-parameters]
    #[arg(long, env = "PROOFYARD_PARAMS", value_name = "DIR")]
    params: Option<PathBuf>,
    /// Folder of derived files. Those beside the parameters are used too [default: the cache in --data]
    #[arg(long, env = "PROOFYARD_DERIVED", value_name = "DIR")]
    derived: Option<PathBuf>,
}

impl FolderFlag {
    pub fn store(&self, cache: Option<PathBuf>, insecure: bool) -> ParamStore {
        let store = ParamStore::new(self.path(), cache, insecure);
        match &self.derived {
            Some(folder) => store.with_derived_folder(folder.clone()),
            None => store,
        }
    }

    pub fn path(&self) -> PathBuf {
        if let Some(folder) = &self.params {
            return folder.clone();
        }
        match std::env::var_os("FIL_PROOFS_PARAMETER_CACHE") {
            Some(folder) if !folder.is_empty() => folder.into(),
            _ => "/var/tmp/filecoin-proof-parameters".into(),
        }
    }
}

/// The folder of parameter files, and which of them are trusted.
#[derive(Args)]
pub struct ParamFlags {
    #[command(flatten)]
    folder: FolderFlag,
    /// Accept files without the official digest, such as generated ones. The network rejects their proofs
    #[arg(long, env = "PROOFYARD_INSECURE_PARAMS", value_parser = BoolishValueParser::new())]
    insecure_params: bool,
}

impl ParamFlags {
    pub fn store(&self, cache: Option<PathBuf>) -> Arc<ParamStore> {
        Arc::new(self.folder.store(cache, self.insecure_params))
    }
}

/// The folder of circom's circuits.
#[derive(Args)]
pub struct CircomFlag {
    /// Folder of circom circuits: NAME.zkey, and optionally NAME.r1cs and NAME.wasm or NAME_js/NAME.wasm
    #[arg(long, env = "PROOFYARD_CIRCOM", value_name = "DIR")]
    circom: Option<PathBuf>,
}

impl CircomFlag {
    /// It may be empty, but a mistyped one is refused.
    pub fn folder(&self) -> Result<Arc<Folder>> {
        if let Some(path) = &self.circom {
            path.read_dir()
                .with_context(|| format!("cannot read the --circom folder {}", path.display()))?;
        }
        let is_filecoins = |name: &str| name.parse::<CircuitId>().is_ok();
        Ok(Arc::new(Folder::new(self.circom.clone(), is_filecoins)))
    }

    pub fn is_given(&self) -> bool {
        self.circom.is_some()
    }
}
