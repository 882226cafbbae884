//! `lotus-worker` and `damocles`.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum, value_parser};
use proofyard_adapters::damocles::{self, Processor, Stage};
use proofyard_adapters::{Prover, lotus};
use proofyard_api::DEFAULT_URL;
use strum::VariantNames;

use crate::commands::selection::miner_number;
use crate::flags::{DataFlag, times};
use crate::logging::LogFlag;
use crate::signals::StopSignals;
use crate::{host, listeners};

/// Where Lotus's own worker listens.
pub const DEFAULT_WORKER_LISTEN: &str = "0.0.0.0:3456";

/// How an adapter reaches the cluster, and how long it waits.
#[derive(Args)]
struct AdapterFlags {
    /// The coordinator
    #[arg(long, env = "PROOFYARD_URL", default_value = DEFAULT_URL)]
    url: String,
    /// The coordinator's token, or a tenant's
    #[arg(long, env = "PROOFYARD_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// Each job's deadline, from its arrival. A PoSt is then given up, and a sector sent again [default: 30s for a WinningPoSt, 30m for a WindowPoSt, else 24h]
    #[arg(long, env = "PROOFYARD_DEADLINE", value_name = "LENGTH", value_parser = times::length)]
    deadline: Option<Duration>,
    /// Seconds for reading one sector's challenges. A sector has two tries before it is reported
    #[arg(long, env = "PROOFYARD_READ_TIMEOUT", value_name = "SECONDS", default_value_t = 30, value_parser = value_parser!(u32).range(1..))]
    read_timeout: u32,
}

impl AdapterFlags {
    fn prover(&self) -> Result<Prover> {
        // So that no sector goes unread for want of files.
        host::raise_file_limit()?;
        Prover::new(&self.url, self.token.as_deref(), self.deadline)
    }

    fn read_limit(&self) -> Duration {
        Duration::from_secs(self.read_timeout.into())
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum Post {
    Window,
    Winning,
}

/// Which miner a Lotus worker joins, and as what.
#[derive(Args)]
pub struct MinerFlags {
    /// The miner's token and address, from `lotus-miner auth api-info --perm admin` [default: MINER_API_INFO]
    #[arg(
        long,
        env = "PROOFYARD_MINER_API",
        hide_env_values = true,
        value_name = "TOKEN:ADDRESS"
    )]
    miner_api: Option<String>,
    /// Join as that PoSt worker, and not for C2 and ProveReplicaUpdate2
    #[arg(long, env = "PROOFYARD_POST", value_enum, ignore_case = true)]
    post: Option<Post>,
}

impl MinerFlags {
    /// It is parsed here, since clap would repeat a wrong value, token and all.
    pub fn miner(&self) -> Result<lotus::Miner> {
        let given = self
            .miner_api
            .clone()
            .or_else(|| std::env::var("MINER_API_INFO").ok());
        let text =
            given.context("give the miner as --miner-api TOKEN:ADDRESS, or in MINER_API_INFO")?;
        let info = text
            .parse()
            .map_err(|expected| anyhow!("--miner-api is malformed: {expected}"))?;
        Ok(lotus::Miner::new(info))
    }

    pub fn role(&self) -> lotus::Role {
        match self.post {
            None => lotus::Role::Sealing,
            Some(Post::Window) => lotus::Role::WindowPost,
            Some(Post::Winning) => lotus::Role::WinningPost,
        }
    }
}

/// The flags of `lotus-worker`.
#[derive(Args)]
pub struct LotusWorker {
    #[command(flatten)]
    miner: MinerFlags,
    /// Where to take the miner's calls
    #[arg(long, env = "PROOFYARD_LISTEN", value_name = "ADDR", default_value = DEFAULT_WORKER_LISTEN)]
    listen: String,
    /// HOST:PORT at which the miner reaches it [default: the listening address, or this host's on the way to the miner]
    #[arg(long, env = "PROOFYARD_ADVERTISE", value_name = "ADDR", value_parser = listeners::host_and_port)]
    advertise: Option<String>,
    /// How many tasks of each type the miner may give it at once
    #[arg(long, env = "PROOFYARD_TASKS", value_name = "N", default_value_t = 16, value_parser = value_parser!(u32).range(2..=256))]
    tasks: u32,
    /// Seconds that PoSts in hand get to finish after SIGTERM. Sealing calls go on after a restart
    #[arg(
        long,
        env = "PROOFYARD_GRACE",
        value_name = "SECONDS",
        default_value_t = 300
    )]
    grace: u32,
    #[command(flatten)]
    data: DataFlag,
    #[command(flatten)]
    adapter: AdapterFlags,
    #[command(flatten)]
    pub logs: LogFlag,
}

impl LotusWorker {
    pub fn run(self) -> Result<()> {
        let miner = self.miner.miner()?;
        let prover = self.adapter.prover()?;
        let role = self.miner.role();
        let config = lotus::Config {
            role,
            advertise: self.advertise,
            data: match role {
                lotus::Role::Sealing => self.data.created()?,
                _ => Default::default(),
            },
            tasks: self.tasks,
            read_limit: self.adapter.read_limit(),
            grace: Duration::from_secs(self.grace.into()),
        };
        let listener = listeners::tcp("--listen", &self.listen)?;
        tracing::info!("listening on http://{}", listener.local_addr()?);

        let runtime = tokio::runtime::Runtime::new()?;
        let outcome = runtime.block_on(async {
            let (mut first, mut second) = (StopSignals::new()?, StopSignals::new()?);
            tracing::info!("ready");
            tokio::select! {
                outcome = lotus::serve(config, listener, miner, prover, first.next()) => outcome,
                () = async { second.next().await; second.next().await } => Ok(()),
            }
        });
        // Its threads wait for the miner or the cluster without limit.
        runtime.shutdown_background();
        outcome
    }
}

/// The flags of `damocles`.
#[derive(Args)]
pub struct Damocles {
    #[arg(value_parser = PossibleValuesParser::new(Stage::VARIANTS).try_map(|name| name.parse::<Stage>()))]
    stage: Stage,
    /// For snap_prove, whose tasks name no miner: the one to show its jobs under
    #[arg(long, env = "PROOFYARD_MINER", value_name = "N", value_parser = miner_number)]
    miner: Option<u64>,
    #[command(flatten)]
    adapter: AdapterFlags,
    #[command(flatten)]
    pub logs: LogFlag,
}

impl Damocles {
    pub fn run(self) -> Result<()> {
        let processor = Processor::new(
            self.stage,
            self.adapter.prover()?,
            self.adapter.read_limit(),
            self.miner,
        )?;
        damocles::serve(processor, std::io::stdin().lock())
    }
}
