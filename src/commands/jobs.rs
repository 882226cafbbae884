//! The client verbs that send and show one job.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use proofyard_api::{Client, DEFAULT_URL, JobOptions, JobView, PartitionView};
use proofyard_types::Timing;
use proofyard_workload::JobOverrides;

use crate::commands::selection::{JobName, miner_number};
use crate::flags::times::{self, Moment};
use crate::terminal::{job_progress, note, or_dash, print, warn};

/// How a client command reaches the coordinator, and prints its answer.
#[derive(Args)]
pub struct Connection {
    /// The coordinator
    #[arg(long, env = "PROOFYARD_URL", default_value = DEFAULT_URL)]
    url: String,
    /// The coordinator's token, or a tenant's
    #[arg(long, env = "PROOFYARD_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Connection {
    pub fn client(&self) -> Result<Client> {
        Ok(Client::new(&self.url, self.token.as_deref())?)
    }

    pub fn print<T: serde::Serialize>(
        &self,
        value: &T,
        as_text: impl FnOnce(&T) -> String,
    ) -> Result<()> {
        if self.json {
            print(serde_json::to_string_pretty(value)?);
        } else {
            print(as_text(value));
        }
        Ok(())
    }

    pub fn show(&self, job: &JobView) -> Result<()> {
        self.print(job, describe)
    }
}

/// Whether to wait for a job, and where its proof goes.
#[derive(Args)]
struct Outcome {
    /// Wait until the job ends, and fail unless it is done
    #[arg(long)]
    wait: bool,
    /// Wait, and write the proof here: raw bytes, or for circom JSON
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Outcome {
    fn deliver(&self, connection: &Connection, client: &Client, job: JobView) -> Result<()> {
        if !self.wait && self.output.is_none() {
            return connection.show(&job);
        }
        let id = job.id;
        if !job.has_ended() {
            note(format!("waiting for job {id}"));
        }
        let job = client.follow(id, job_progress())?;
        connection.show(&job)?;
        job.require_done()?;
        let Some(path) = &self.output else {
            return Ok(());
        };
        std::fs::write(path, client.proof(id)?).with_context(|| {
            format!(
                "cannot write {} (`proofyard status {id} --output FILE` fetches the proof again)",
                path.display()
            )
        })
    }
}

/// A file that names a job, as `submit` and `verify` take it.
#[derive(Args)]
pub struct JobFile {
    /// A job, a lotus-bench c1.json, a bare commit-1 output or a damocles C2 or SnapProve task; - for standard input
    file: PathBuf,
    /// The miner's number or ID address, if the file lacks it
    #[arg(long, value_name = "N", value_parser = miner_number)]
    miner: Option<u64>,
    /// The sector's number, if the file lacks it and it is 2^24 or more
    #[arg(long, value_name = "N")]
    sector: Option<u64>,
}

pub fn read_file(path: &Path) -> Result<Vec<u8>> {
    if path != "-" {
        return std::fs::read(path).with_context(|| format!("cannot read {}", path.display()));
    }
    let mut bytes = Vec::new();
    std::io::stdin()
        .read_to_end(&mut bytes)
        .context("cannot read standard input")?;
    Ok(bytes)
}

impl JobFile {
    pub fn read(&self, label: Option<String>) -> Result<Vec<u8>> {
        self.convert(&read_file(&self.file)?, label)
    }

    fn convert(&self, contents: &[u8], label: Option<String>) -> Result<Vec<u8>> {
        let overrides = JobOverrides {
            miner: self.miner,
            sector: self.sector,
            label,
        };
        proofyard_filecoin::job_from_file(contents, &overrides)
            .with_context(|| self.file.display().to_string())
    }
}

/// The flags of `submit`.
#[derive(Args)]
pub struct Submit {
    #[command(flatten)]
    job: JobFile,
    /// The circom circuit of which FILE is a .wtns witness, or the JSON of an input
    #[arg(long, value_name = "NAME", conflicts_with_all = ["miner", "sector", "no_aggregation"])]
    circuit: Option<String>,
    /// Your own name for it
    #[arg(long, value_name = "TEXT")]
    label: Option<String>,
    /// Higher goes first [default: the file's, or else that of its kind]
    #[arg(long, value_parser = ["low", "normal", "high", "critical"], ignore_case = true)]
    priority: Option<String>,
    /// Fail it unless it is done by then: a length of time such as 20m, or an RFC 3339 time
    #[arg(long, value_name = "WHEN")]
    deadline: Option<Moment>,
    /// Return a non-interactive PoRep's partition proofs, to aggregate with other sectors' yourself
    #[arg(long)]
    no_aggregation: bool,
    #[command(flatten)]
    outcome: Outcome,
    #[command(flatten)]
    connection: Connection,
}

impl Submit {
    pub fn run(self) -> Result<()> {
        let contents = read_file(&self.job.file)?;
        // Only the coordinator has the key to check circom's against.
        let is_circom = self.circuit.is_some() || proofyard_circom_jobs::is_job(&contents);
        let request = if is_circom {
            contents
        } else {
            self.job.convert(&contents, self.label.clone())?
        };
        if let Some(output) = &self.outcome.output {
            ensure!(
                !is_same_file(output, &self.job.file),
                "--output would overwrite the job's own file"
            );
        }
        let client = self.connection.client()?;
        let options = JobOptions {
            deadline_ms: self.deadline.map(Moment::ahead),
            aggregate: self.no_aggregation.then_some(false),
            priority: self
                .priority
                .map(|name| name.to_lowercase().parse())
                .transpose()?,
        };
        let job = if is_circom {
            client.submit_file(
                &request,
                self.circuit.as_deref(),
                self.label.as_deref(),
                options,
            )?
        } else {
            client.submit_with(&request, options)?
        };
        warn(&job.warnings);
        self.outcome.deliver(&self.connection, &client, job)
    }
}

fn is_same_file(first: &Path, second: &Path) -> bool {
    let Ok(first) = first.canonicalize() else {
        return false;
    };
    second.canonicalize().is_ok_and(|second| second == first)
}

/// The flags of `status`.
#[derive(Args)]
pub struct Status {
    /// The job's id, or its first six or more characters
    id: JobName,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    outcome: Outcome,
}

impl Status {
    pub fn run(self) -> Result<()> {
        let client = self.connection.client()?;
        let job = client.job(self.id.id(&client)?, 0)?;
        self.outcome.deliver(&self.connection, &client, job)
    }
}

/// A job as text, with a row for each partition.
pub fn describe(job: &JobView) -> String {
    let state = job.state.name();
    let mut lines = vec![format!("job {}  {}  {state}", job.id, job.circuit)];
    if let Some(label) = &job.label {
        lines.push(format!("label: {label:?}"));
    }
    if !job.tenant.is_default() {
        lines.push(format!("tenant: {:?}", job.tenant.name()));
    }
    if let Some(due) = job.due_ms {
        let late = if job.late { " (late)" } else { "" };
        lines.push(format!("due: {}{late}", times::shown(due)));
    }
    if let Some(eta) = job.eta_ms {
        let risk = if job.at_risk { " (at risk)" } else { "" };
        lines.push(format!("should end: {}{risk}", times::shown(eta)));
    }
    if let Some(what) = &job.waiting_for {
        lines.push(format!("waiting for {what}"));
    }
    if let Some(fault) = &job.error {
        lines.push(format!("error: {} [{}]", fault.detail, fault.code));
    }
    lines.push(
        "partition  state         attempts  device  synthesis  lock wait  lock hold    kernels"
            .into(),
    );
    for (index, partition) in job.partitions.iter().enumerate() {
        lines.push(partition_row(index, partition));
        if let Some(fault) = &partition.last_error {
            lines.push(format!("           an attempt failed: {}", fault.detail));
        }
    }
    lines.join("\n")
}

fn partition_row(index: usize, partition: &PartitionView) -> String {
    let state = &partition.state;
    let attempts = partition.attempts;
    let device = or_dash(partition.device);
    let mut row = format!("{index:>9}  {state:<12}  {attempts:>8}  {device:>6}");
    for timing in [
        Timing::Synthesis,
        Timing::LockWait,
        Timing::LockHold,
        Timing::Kernel,
    ] {
        let millis = partition.timings.get(timing);
        let seconds = millis.map(|millis| format!("{:.3} s", millis / 1e3));
        row += &format!("{:>11}", or_dash(seconds));
    }
    row
}
