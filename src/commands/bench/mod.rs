//! Distinct jobs through the HTTP API, timed from the first byte sent to the last proof fetched.

mod circom;
mod figures;
mod measure;
mod metronome;
mod mixed;
mod mixed_report;
mod report;
mod samples;

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use circom::CircomCircuit;
use clap::{Args, value_parser};
use measure::{Requests, measure};
use mixed::{MixedLoad, window_circuit};
use mixed_report::MixedReport;
use proofyard_api::Client;
use proofyard_filecoin::{CircuitId, Kind, ParamStore, SectorSize};
use proofyard_workload::ProvingKeyStore;
use report::Report;
use samples::fresh_jobs;
use serde::Serialize;

use crate::cluster::Cluster;
use crate::flags::{CircomFlag, DeviceFlags, ParamFlags, StateFlags, SynthFlags};
use crate::stock_verifier::StockVerifier;
use crate::terminal::print;

const SUSTAINED_JOBS: usize = 6;
const CIRCOM_JOBS: usize = 20;
const MIXED_JOBS: usize = 4;
const MIXED_CIRCUIT: CircuitId = CircuitId {
    kind: Kind::PoRep,
    size: SectorSize::GiB32,
};

/// The flags of `bench`.
#[derive(Args)]
pub struct Bench {
    /// Such as porep-32g, which is the default with --mixed, or a circuit in --circom
    #[arg(required_unless_present = "mixed")]
    circuit: Option<String>,
    /// For a circom circuit: a .wtns file, or the JSON of an input [default: NAME.wtns in --circom]
    #[arg(long, value_name = "FILE", requires = "circom")]
    witness: Option<PathBuf>,
    /// Jobs in the sustained run. Two more go before it, one at a time: the first proof, and a proof alone [default: 6, or 4 with --mixed, or 20 for circom]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..))]
    jobs: Option<u8>,
    /// During the sustained run, also time this many WinningPoSts of the same sector size, one after another
    #[arg(long, value_name = "N", default_value_t = 0, conflicts_with = "mixed")]
    winning: u8,
    /// Time a provider's load instead: the jobs are queued, then a full WindowPoSt partition is sent, with WinningPoSts throughout
    #[arg(long)]
    mixed: bool,
    /// With --mixed, the seconds from one WinningPoSt to the next
    #[arg(long, value_name = "SECONDS", default_value_t = 1, requires = "mixed", value_parser = value_parser!(u16).range(1..))]
    winning_interval: u16,
    /// Print the figures as JSON
    #[arg(long)]
    json: bool,
    /// Measure this running cluster [default: start one in this process]
    #[arg(long, env = "PROOFYARD_URL")]
    url: Option<String>,
    /// The token of the cluster at --url
    #[arg(long, env = "PROOFYARD_TOKEN", hide_env_values = true)]
    token: Option<String>,
    #[command(flatten)]
    params: ParamFlags,
    #[command(flatten)]
    circom: CircomFlag,
    #[command(flatten, next_help_heading = "Without --url")]
    devices: DeviceFlags,
    #[command(flatten)]
    synth: SynthFlags,
    #[command(flatten)]
    state: StateFlags,
}

impl Bench {
    pub fn run(self) -> Result<()> {
        let store = self.params.store(self.state.data.cache());
        let verifier = StockVerifier::new(store.clone());
        let circuit = match self.circuit.clone() {
            None => MIXED_CIRCUIT,
            Some(name) if self.circom.is_given() && self.circom.folder()?.owns(&name) => {
                return self.run_circom(&name, store);
            }
            Some(name) => name.parse().map_err(anyhow::Error::msg)?,
        };
        if self.mixed {
            self.run_mixed(circuit, store, verifier)
        } else {
            self.run_sustained(circuit, store, verifier)
        }
    }

    fn run_sustained(
        self,
        circuit: CircuitId,
        store: Arc<ParamStore>,
        verifier: StockVerifier,
    ) -> Result<()> {
        let winning_circuit = CircuitId {
            kind: Kind::WinningPost,
            ..circuit
        };
        let count = self.jobs.map_or(SUSTAINED_JOBS, usize::from);
        let mut jobs = fresh_jobs(&store, circuit, count + 2)?;
        let requests = Requests {
            first: jobs.remove(0),
            alone: jobs.remove(0),
            sustained: jobs,
            winning: fresh_jobs(&store, winning_circuit, self.winning.into())?,
        };
        let started = Instant::now();
        self.report_on(store, move |client| {
            let measurements = measure(client, &verifier, &requests, started)?;
            Ok(Report::new(&measurements))
        })
    }

    fn run_circom(self, name: &str, store: Arc<ParamStore>) -> Result<()> {
        ensure!(
            !self.mixed && self.winning == 0,
            "--mixed and --winning are for Filecoin's circuits"
        );
        let circuit = CircomCircuit::open(&*self.circom.folder()?, name, self.witness.as_deref())?;
        let requests = CircomCircuit::requests(self.jobs.map_or(CIRCOM_JOBS, usize::from));
        let started = Instant::now();
        self.report_on(store, move |client| {
            let measurements = measure(client, &circuit, &requests, started)?;
            Ok(Report::new(&measurements))
        })
    }

    fn run_mixed(
        self,
        circuit: CircuitId,
        store: Arc<ParamStore>,
        verifier: StockVerifier,
    ) -> Result<()> {
        let jobs = self.jobs.map_or(MIXED_JOBS, usize::from);
        let interval = Duration::from_secs(self.winning_interval.into());
        let load = MixedLoad::new(&store, circuit, jobs, interval)?;
        if self.url.is_none() {
            // A host hashes a file and compiles its circuit once ever, so that is not timed.
            store.open(&window_circuit(circuit).to_string())?;
        }
        self.report_on(store, move |client| {
            Ok(MixedReport::new(&load.measure(client, &verifier)?))
        })
    }

    /// Prints what `measure` finds of the cluster at `--url`, or else of one in this process.
    fn report_on<R: Display + Serialize>(
        self,
        store: Arc<ParamStore>,
        measure: impl FnOnce(&Client) -> Result<R> + Send + 'static,
    ) -> Result<()> {
        let json = self.json;
        let session = move |client: Client| {
            let report = measure(&client)?;
            if json {
                print(serde_json::to_string_pretty(&report)?);
            } else {
                print(report);
            }
            Ok(())
        };
        if let Some(url) = &self.url {
            return session(Client::new(url, self.token.as_deref())?);
        }
        let folder = tempfile::tempdir()?;
        let queue = self.state.embedded_queue(folder.path())?;
        Cluster::for_session(queue, store, self.circom, self.synth, self.devices, session)
    }
}
