//! What the HTTP and gRPC servers ask of the actors and the store. Each server only translates.

use std::sync::Arc;
use std::time::Duration;

use actix::Addr;
use proofyard_api::{JobView, NodeView, Overview};
use proofyard_membership::{Member, Node, Roster};
use proofyard_queue::{Job, Queue};
use proofyard_supervision::{Supervisor, ask};
use proofyard_types::Class;
use proofyard_workload::{JobRequest, Workload};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};
use uuid::Uuid;

use crate::actors::{Coordinator, GetLastRefusal, Refused, Submit, WhenFull};
use crate::config::Config;
use crate::metrics::{Metrics, Via};
use crate::problem::{Answer, Problem, ProblemCode};
use crate::seats::Seats;
use crate::stopping::Stopping;
use crate::uploads::{UploadPermit, Uploads};
use crate::views;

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

    /// Hands a request to the coordinator actor, and returns the job once it is in the queue.
    pub async fn submit(
        &self,
        request: JobRequest,
        permit: Arc<UploadPermit>,
        when_full: WhenFull,
    ) -> Answer<Job> {
        if !self.workload.is_express(&request) {
            self.uploads.make_way(&permit).await?;
        }
        let coordinator = self.coordinator.clone().recipient();
        let answer = ask(&coordinator, |reply| Submit {
            request,
            permit,
            when_full,
            reply,
        });
        answer.await.map_err(|_| Problem::cut_short())?
    }

    /// A server calls this for each job that it turns away, at whatever step.
    pub fn note_refusal(&self, via: Via, problem: &Problem) {
        tracing::warn!(via = via.name(), code = problem.code.name(), cause = ?problem.detail, "refused a job");
        self.metrics.note_refused(via);
        self.coordinator.do_send(Refused(problem.clone()));
    }

    /// The job, once it has ended or the deadline has passed; or sooner, if there is no seat to wait
    /// in or the coordinator stops. It waits through an outage of the store.
    pub async fn ending(
        &self,
        id: Uuid,
        mut class: Class,
        deadline: Option<Instant>,
        seats: &Seats,
    ) -> Answer<Job> {
        let mut news = self.queue.watch_ending(id);
        let mut seat = None;
        loop {
            let found = self.with_queue_for(class, move |queue| queue.job(id)).await;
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
    pub async fn retry(&self, id: Uuid) -> Answer<Job> {
        let config = self.config.clone();
        self.with_queue(move |queue| queue.retry(id, |spec| config.backlog_for(spec)))
            .await
    }

    pub async fn view(&self, job: Job) -> Answer<JobView> {
        self.with_queue_for(job.spec.circuit.class(), |queue| {
            Ok(views::job(job, &Roster::of(queue).nodes()?, queue.now()?))
        })
        .await
    }

    /// The live ones, by name.
    pub async fn nodes(&self) -> Answer<Vec<Node>> {
        self.with_queue(|queue| Ok(Roster::of(queue).nodes()?))
            .await
    }

    /// Returns the node as it will be once it has read the order.
    pub async fn set_draining(&self, name: String, draining: bool) -> Answer<NodeView> {
        let unknown = ProblemCode::NoSuchNode.because(format!("there is no live node {name:?}"));
        let order = move |queue: &Queue| {
            let roster = Roster::of(queue);
            roster.order(&name, |orders, _| orders.drain = draining)?;
            Ok(roster.node(&name)?)
        };
        let node = self.with_queue(order).await?.ok_or(unknown)?;
        Ok(views::node(Node { draining, ..node }, &self.nodes().await?))
    }

    pub async fn overview(&self) -> Answer<Overview> {
        let refusal = self.coordinator.send(GetLastRefusal).await;
        let refusal = refusal.map_err(|_| Problem::cut_short())?;
        self.with_queue(|queue| views::overview(queue, refusal))
            .await
    }

    /// In Prometheus's text format.
    pub async fn metrics(&self) -> Answer<String> {
        let metrics = self.metrics.clone();
        let limit = self.config.backlog;
        self.with_queue(move |queue| metrics.render(queue, limit))
            .await
    }

    pub fn uptime(&self) -> Duration {
        self.started.elapsed()
    }
}
