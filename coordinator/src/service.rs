//! What the HTTP and gRPC servers ask of the actors and the store. Each server only translates.

use std::sync::Arc;
use std::time::Duration;

use actix::Addr;
use proofyard_api::{JobView, NodeView};
use proofyard_membership::{Member, Node, Roster};
use proofyard_queue::{Job, Queue};
use proofyard_supervision::{Supervisor, ask};
use proofyard_types::Class;
use proofyard_workload::{JobRequest, Workload};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};
use uuid::Uuid;

use crate::actors::{Coordinator, Submit, WhenFull};
use crate::admission::Sender;
use crate::caller::Caller;
use crate::config::Config;
use crate::forecast::Forecasts;
use crate::metrics::{Metrics, Via};
use crate::problem::{Answer, Problem, ProblemCode};
use crate::refusals::Refusals;
use crate::seats::Seats;
use crate::stopping::Stopping;
use crate::tokens::{self, KnownTokens};
use crate::uploads::{UploadPermit, Uploads};
use crate::views::{self, Scene};

/// Clients' calls to the store at a time. The other connections are for WinningPoSts and the actors.
const STORE_CALLS: usize = 12;
/// A wake-up is lost only with a connection, and the next connection wakes all. So thousands of
/// waiters need to look only seldom.
const LOOK_AGAIN: Duration = Duration::from_secs(20);
const LOOK_AGAIN_IN_OUTAGE: Duration = Duration::from_secs(3);
const LOOK_AGAIN_IF_EXPRESS: Duration = Duration::from_secs(1);

/// Handles that never change, which every call shares.
pub struct Service {
    pub config: Arc<Config>,
    pub queue: Queue,
    pub workload: Arc<dyn Workload>,
    pub uploads: Uploads,
    pub stopping: Stopping,
    pub refusals: Arc<Refusals>,
    pub tokens: Arc<KnownTokens>,
    forecasts: Arc<Forecasts>,
    store_calls: Arc<Semaphore>,
    coordinator: Addr<Coordinator>,
    metrics: Metrics,
    started: Instant,
}

/// The start of a caller's text, short enough to repeat in an error.
pub fn shortened(text: &str) -> String {
    text.chars().take(50).collect()
}

pub fn job_id(text: &str) -> Answer<Uuid> {
    text.trim().parse().map_err(|_| {
        ProblemCode::NoSuchJob.because(format!(
            "{:?} is not a job id, which is a UUID",
            shortened(text)
        ))
    })
}

/// Runs a call that blocks away from the server's threads. A panic in it fails that request alone.
pub async fn off_thread<T: Send + 'static>(call: impl FnOnce() -> T + Send + 'static) -> Answer<T> {
    tokio::task::spawn_blocking(call)
        .await
        .map_err(|_| Problem::cut_short())
}

impl Service {
    pub fn start(
        config: Config,
        member: Member,
        workload: Arc<dyn Workload>,
        supervisor: Supervisor,
    ) -> Self {
        let config = Arc::new(config);
        let metrics = Metrics::new(workload.kinds());
        Self {
            queue: member.queue().clone(),
            coordinator: Coordinator::spawn(
                config.clone(),
                member,
                workload.clone(),
                metrics.clone(),
                supervisor,
            ),
            config,
            workload,
            uploads: Uploads::default(),
            stopping: Stopping::default(),
            refusals: Arc::default(),
            tokens: Arc::default(),
            forecasts: Arc::default(),
            store_calls: Semaphore::new(STORE_CALLS).into(),
            metrics,
            started: Instant::now(),
        }
    }

    /// Makes calls to the store, which block, away from the server's threads.
    pub async fn with_queue<T: Send + 'static>(
        &self,
        question: impl FnOnce(&Queue) -> proofyard_queue::Result<T> + Send + 'static,
    ) -> Answer<T> {
        self.with_queue_for(Class::Normal, question).await
    }

    /// The same, but ahead of other calls if it is about an express job.
    pub async fn with_queue_for<T: Send + 'static>(
        &self,
        class: Class,
        question: impl FnOnce(&Queue) -> proofyard_queue::Result<T> + Send + 'static,
    ) -> Answer<T> {
        let turn = match class {
            Class::Normal => self.store_calls.clone().acquire_owned().await.ok(),
            Class::Express => None,
        };
        let queue = self.queue.clone();
        let answer = off_thread(move || {
            let _turn = turn;
            question(&queue)
        });
        Ok(answer.await??)
    }

    /// The same, for a view that needs the nodes, the time and the forecasts.
    pub async fn with_scene<T: Send + 'static>(
        &self,
        class: Class,
        view: impl FnOnce(&Scene) -> proofyard_queue::Result<T> + Send + 'static,
    ) -> Answer<T> {
        let forecasts = self.forecasts.clone();
        self.with_queue_for(class, move |queue| view(&Scene::now(queue, &forecasts)?))
            .await
    }

    /// The holder of a tenant's token, if it is good.
    pub async fn holder_of(&self, secret: &str) -> Answer<Option<Caller>> {
        let hash = tokens::hash_of(secret);
        if let Some(caller) = self.tokens.recent(&hash) {
            return Ok(Some(caller));
        }
        // A known holder may be bringing a WinningPoSt. Only strangers wait their turn.
        let class = if self.tokens.was_good(&hash) {
            Class::Express
        } else {
            Class::Normal
        };
        let tokens = self.tokens.clone();
        self.with_queue_for(class, move |queue| tokens.check(queue, hash))
            .await
    }

    /// One that the caller sees.
    pub async fn job(&self, caller: &Caller, id: Uuid, class: Class) -> Answer<Job> {
        let caller = caller.clone();
        self.with_queue_for(class, move |queue| caller.job(queue, id))
            .await
    }

    /// Hands a request to the coordinator actor, and returns the job once it is in the queue.
    pub async fn submit(
        &self,
        request: JobRequest,
        sender: Sender,
        permit: Arc<UploadPermit>,
        when_full: WhenFull,
    ) -> Answer<Job> {
        if !self.workload.is_express(&request) {
            self.uploads.make_way(&permit).await?;
        }
        let coordinator = self.coordinator.clone().recipient();
        let answer = ask(&coordinator, |reply| Submit {
            request,
            sender,
            permit,
            when_full,
            reply,
        });
        answer.await.map_err(|_| Problem::cut_short())?
    }

    /// A server calls this for each job that it turns away, at whatever step.
    pub fn note_refusal(&self, via: Via, caller: &Caller, problem: &Problem) {
        tracing::warn!(via = via.name(), tenant = caller.tenant.name(), code = problem.code.name(), cause = ?problem.detail, "refused a job");
        self.metrics.note_refused(via);
        self.refusals.note(&caller.tenant, problem);
    }

    /// The job, once it has ended or the deadline has passed; or sooner, if there is no seat to wait
    /// in or the coordinator stops. It waits through an outage of the store.
    pub async fn ending(
        &self,
        caller: &Caller,
        id: Uuid,
        mut class: Class,
        deadline: Option<Instant>,
        seats: &Seats,
    ) -> Answer<Job> {
        let mut news = self.queue.watch_ending(id);
        let mut seat = None;
        loop {
            let found = self.job(caller, id, class).await;
            let pause = match &found {
                Ok(job) if job.ending.is_some() => return found,
                Ok(job) if job.spec.circuit.express => {
                    class = Class::Express;
                    LOOK_AGAIN_IF_EXPRESS
                }
                Ok(_) => LOOK_AGAIN,
                Err(problem) if problem.is_transient() => LOOK_AGAIN_IN_OUTAGE,
                Err(_) => return found,
            };
            let now = Instant::now();
            seat = seat.or_else(|| seats.take(class));
            let is_due = deadline.is_some_and(|deadline| now >= deadline);
            if is_due || seat.is_none() || self.stopping.is_closed() {
                return found;
            }
            drop(found);
            let next_look = deadline.map_or(now + pause, |deadline| deadline.min(now + pause));
            tokio::select! {
                _ = timeout_at(next_look, news.woken()) => {}
                () = self.stopping.closed() => {}
            }
        }
    }

    /// Queues a failed or cancelled job again.
    pub async fn retry(&self, caller: &Caller, id: Uuid) -> Answer<Job> {
        self.job(caller, id, Class::Normal).await?;
        let config = self.config.clone();
        self.with_queue(move |queue| queue.retry(id, |spec| config.backlog_for(spec)))
            .await
    }

    pub async fn view(&self, job: Job) -> Answer<JobView> {
        self.with_scene(job.spec.circuit.class(), |scene| views::job(scene, job))
            .await
    }

    /// The live ones, by name.
    pub async fn nodes(&self) -> Answer<Vec<Node>> {
        self.with_queue(|queue| Ok(Roster::of(queue).nodes()?))
            .await
    }

    /// Returns the node as it will be once it has read the order.
    pub async fn set_draining(&self, name: String, draining: bool) -> Answer<NodeView> {
        let unknown = ProblemCode::NoSuchNode.because(format!("there is no node {name:?}"));
        let order = move |scene: &Scene| {
            let roster = Roster::of(scene.queue);
            roster.order(&name, |orders, _| orders.drain = draining)?;
            Ok(match roster.node(&name)? {
                Some(node) => Some(views::node(Node { draining, ..node }, &scene.nodes)),
                None => roster.lost_node(&name)?.map(views::lost_node),
            })
        };
        self.with_scene(Class::Normal, order).await?.ok_or(unknown)
    }

    /// In Prometheus's text format.
    pub async fn metrics(&self) -> Answer<String> {
        let metrics = self.metrics.clone();
        let limit = self.config.backlog;
        self.with_scene(Class::Normal, move |scene| metrics.render(scene, limit))
            .await
    }

    pub fn uptime(&self) -> Duration {
        self.started.elapsed()
    }
}
