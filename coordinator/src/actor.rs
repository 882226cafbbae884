use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, AsyncContext, Context, Handler, Message, ResponseFuture, WrapFuture};
use actix_web::web::{Bytes, block};
use proofyard_queue::{Job, Queue};
use proofyard_workload::Judge;
use tokio::time::{sleep, timeout};

use crate::problem::Problem;
use crate::upkeep::Upkeep;
use crate::{Config, admission, verification};

/// Between rounds of upkeep, and between looks for proofs if a wake-up is lost.
const TICK: Duration = Duration::from_secs(1);

/// Heavy steps run on the blocking pool, so the actor itself is always free.
#[derive(Clone)]
pub struct Coordinator {
    pub config: Config,
    pub queue: Queue,
    pub judge: Arc<dyn Judge>,
}

#[derive(Message)]
#[rtype(result = "Result<Job, Problem>")]
pub struct Submit(pub Bytes);

impl Actor for Coordinator {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        context.spawn(self.clone().keep_verifying().into_actor(self));
        context.spawn(self.clone().keep_up().into_actor(self));
    }
}

impl Handler<Submit> for Coordinator {
    type Result = ResponseFuture<Result<Job, Problem>>;

    fn handle(&mut self, Submit(body): Submit, _: &mut Context<Self>) -> Self::Result {
        let Self { config, queue, judge } = self.clone();
        Box::pin(async move { block(move || admission::admit(&*judge, &queue, &body, config.max_jobs)).await? })
    }
}

impl Coordinator {
    async fn keep_verifying(self) {
        let mut changes = self.queue.changes().subscribe();
        loop {
            let Self { queue, judge, .. } = self.clone();
            if let Ok(Err(error)) = block(move || verification::verify_waiting(&*judge, &queue)).await {
                tracing::warn!(%error, "cannot verify proofs");
            }
            let _ = timeout(TICK, changes.changed()).await;
        }
    }

    async fn keep_up(self) {
        let upkeep = Arc::new(Upkeep::new(self.queue, self.config.retention));
        loop {
            let upkeep = upkeep.clone();
            if let Ok(Err(error)) = block(move || upkeep.round()).await {
                tracing::warn!(%error, "cannot look for lapsed leases");
            }
            sleep(TICK).await;
        }
    }
}
