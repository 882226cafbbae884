//! Gets one job proved. It gives up only on input that cannot be proved, or a PoSt whose time is up.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, bail};
use backon::{BackoffBuilder, ExponentialBuilder};
use proofyard_api::{Client, Error as ApiError, JobOptions, JobView};
use proofyard_filecoin::{CircuitId, Kind};
use proofyard_types::State;
use rayon::{ThreadPool, ThreadPoolBuilder};
use uuid::Uuid;

/// Neither miner says when a pre-commit expires. A sector that misses this is simply sent again.
const SEALING_TIME: Duration = Duration::from_secs(24 * 3600);
/// For an upload of the largest job. Other calls are small, and a silent cluster must not hold them.
const UPLOAD_LIMIT: Duration = Duration::from_secs(600);
const CALL_LIMIT: Duration = Duration::from_secs(10);
/// Each has its job's body in memory.
const UPLOADS_AT_ONCE: usize = 4;
/// The refusals that blame the job itself.
const UNPROVABLE: [&str; 6] = [
    "invalid_json",
    "missing_field",
    "invalid_field",
    "invalid_vanilla_proof",
    "wrong_miner_or_sector",
    "job_too_large",
];

/// A cluster, as an adapter uses it.
pub struct Prover {
    client: Client,
    uploader: Client,
    uploads: ThreadPool,
    time_allowed: Option<Duration>,
}

/// One proof that a miner has asked for.
pub struct Order<'a> {
    pub kind: Kind,
    pub arrived: Instant,
    /// Set once the miner no longer waits for it.
    pub is_abandoned: &'a AtomicBool,
}

/// Makes a job's JSON, each time that it must be sent.
pub type Body<'a> = &'a (dyn Fn() -> Result<Vec<u8>> + Sync);

/// How one step towards a proof ended.
enum Step {
    Proved(Vec<u8>),
    Waiting(Uuid),
    /// With the job to go on from, or none if it must be sent again.
    Trouble(Option<Uuid>, ApiError),
}

impl Prover {
    /// `time_allowed` replaces each kind's own. This makes no call.
    pub fn new(url: &str, token: Option<&str>, time_allowed: Option<Duration>) -> Result<Self> {
        Ok(Self {
            client: Client::new(url, token)?.trying_once(CALL_LIMIT),
            uploader: Client::new(url, token)?.trying_once(UPLOAD_LIMIT),
            uploads: ThreadPoolBuilder::new()
                .num_threads(UPLOADS_AT_ONCE)
                .build()?,
            time_allowed,
        })
    }

    pub fn client(&self) -> &Client {
        &self.client
    }

    /// An error, which says why, unless the cluster could prove that circuit now.
    pub fn check_provable(&self, circuit: CircuitId) -> Result<()> {
        let name = circuit.to_string();
        let circuits = self.client.circuits()?;
        match circuits.iter().find(|known| known.name == name) {
            Some(known) if known.provable => Ok(()),
            Some(known) if known.accepted => bail!("no node of the cluster can prove {name} now"),
            _ => bail!("the coordinator has no key of {name}"),
        }
    }

    fn time_allowed(&self, kind: Kind) -> Duration {
        self.time_allowed
            .or(kind.time_allowed())
            .unwrap_or(SEALING_TIME)
    }

    /// `None` for sealing, whose proofs are wanted however late.
    fn time_left(&self, order: &Order) -> Option<Duration> {
        order.kind.time_allowed()?;
        Some(
            self.time_allowed(order.kind)
                .saturating_sub(order.arrived.elapsed()),
        )
    }

    /// An error once nobody has a use for the proof.
    pub(crate) fn check_wanted(&self, order: &Order) -> Result<()> {
        if order.is_abandoned.load(Relaxed) {
            bail!("the miner has hung up");
        }
        if self.time_left(order) == Some(Duration::ZERO) {
            bail!(
                "it was not proved within {:?}",
                self.time_allowed(order.kind)
            );
        }
        Ok(())
    }

    /// It blocks for as long as that takes.
    pub(crate) fn prove(&self, order: &Order, body: Body) -> Result<Vec<u8>> {
        let mut pauses = pauses(order.kind).build();
        let mut job = None;
        let mut last_trouble = None;
        let mut states_deadline = true;
        loop {
            if let Err(reason) = self.check_wanted(order) {
                // If this fails too, its deadline ends it.
                let _ = job.map(|id| self.client.cancel(id));
                return Err(match last_trouble {
                    Some(trouble) => anyhow::anyhow!("{reason}; the last trouble was: {trouble}"),
                    None => reason,
                });
            }
            let step = match job {
                Some(id) => self.wait(id),
                None => self.send(order, body, states_deadline)?,
            };
            match step {
                Step::Proved(proof) => return Ok(proof),
                Step::Waiting(id) => job = Some(id),
                Step::Trouble(kept, error) => {
                    // There is time left by this host's clock, so the cluster's must differ.
                    states_deadline &=
                        order.kind.time_allowed().is_none() || !is_about_deadline(&error);
                    let trouble = Some(error.to_string());
                    if trouble != last_trouble {
                        tracing::warn!(%error, "holding a {} for the cluster", order.kind.name());
                    }
                    (job, last_trouble) = (kept, trouble);
                    std::thread::sleep(pauses.next().expect("they never run out"));
                }
            }
        }
    }

    /// An error only if the job cannot be proved.
    fn send(&self, order: &Order, body: Body, states_deadline: bool) -> Result<Step> {
        let time_left = self
            .time_left(order)
            .unwrap_or(self.time_allowed(order.kind));
        let deadline = SystemTime::UNIX_EPOCH.elapsed()? + time_left;
        let options = JobOptions {
            deadline_ms: states_deadline.then_some(deadline.as_millis() as u64),
            ..JobOptions::default()
        };
        // A WinningPoSt is small, and has no time for a connection that has gone silent.
        let client = if order.kind == Kind::WinningPost {
            &self.client
        } else {
            &self.uploader
        };
        let sent = self
            .uploads
            .install(|| anyhow::Ok(client.submit_with(&body()?, options)))?;
        match sent {
            Ok(job) => {
                tracing::info!(job = %job.id, circuit = job.circuit, "sent");
                Ok(self.step_from(&job))
            }
            Err(ApiError::Refused { code, detail }) if UNPROVABLE.contains(&code.as_str()) => {
                bail!("{detail} [{code}]")
            }
            Err(error) => Ok(Step::Trouble(None, error)),
        }
    }

    /// For about a second, so that a miner's hanging up is soon noticed.
    fn wait(&self, id: Uuid) -> Step {
        let asked = Instant::now();
        match self.client.job(id, 1) {
            Ok(job) => {
                if !job.has_ended() {
                    // A crowded coordinator answers at once.
                    std::thread::sleep(Duration::from_millis(200).saturating_sub(asked.elapsed()));
                }
                self.step_from(&job)
            }
            Err(error) => trouble_with(id, error),
        }
    }

    /// A job that was admitted has sound input. So whatever has stopped it, it is sent again.
    fn step_from(&self, job: &JobView) -> Step {
        if matches!(job.state, State::Queued | State::Running) {
            return Step::Waiting(job.id);
        }
        if let Err(error) = job.require_done() {
            return Step::Trouble(None, error);
        }
        self.client
            .proof(job.id)
            .map_or_else(|error| trouble_with(job.id, error), Step::Proved)
    }
}

/// A cluster that has lost its store knows the job no more.
fn trouble_with(id: Uuid, error: ApiError) -> Step {
    let is_lost = matches!(&error, ApiError::Refused { code, .. } if code == "no_such_job");
    Step::Trouble((!is_lost).then_some(id), error)
}

fn is_about_deadline(error: &ApiError) -> bool {
    match error {
        ApiError::Refused { code, .. } => code == "deadline_passed",
        ApiError::JobFailed { fault, .. } => fault.code.to_string() == "deadline_passed",
        _ => false,
    }
}

fn pauses(kind: Kind) -> ExponentialBuilder {
    let longest = match kind {
        Kind::WinningPost => Duration::from_millis(250),
        Kind::WindowPost => Duration::from_secs(2),
        Kind::PoRep | Kind::SnapDeals => Duration::from_secs(10),
    };
    ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(100))
        .with_max_delay(longest)
        .without_max_times()
}
