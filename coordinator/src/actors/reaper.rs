//! The reaper actor, which takes back lapsed leases, fails jobs at their deadlines and purges old ones.

use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, ActorFutureExt, AsyncContext, Context, Handler, Message, WrapFuture};
use proofyard_membership::Roster;
use proofyard_queue::{Queue, Result};
use proofyard_store::Micros;
use proofyard_supervision::{ExitGuard, Fatal, Supervisor, blocking};

use crate::config::Config;

/// From the end of one round to the start of the next.
const INTERVAL: Duration = Duration::from_secs(1);
/// After a longer gap between rounds the store may have been away, and then nobody could renew.
const GAP: Micros = 2_500_000;
/// For so long after a job is purged, its charge keeps its exact time. That covers a month's bill.
const EXACT_USAGE: Micros = 40 * 86_400_000_000;
const SUMMING_INTERVAL: Duration = Duration::from_secs(3600);

/// Its chores run apart, so that a long purge delays no lapsed lease.
pub struct Reaper {
    queue: Queue,
    config: Arc<Config>,
    uptime: StoreUptime,
    _exit: ExitGuard<Fatal>,
}

#[derive(Message)]
#[rtype(result = "()")]
struct ExpireLeases;

#[derive(Message)]
#[rtype(result = "()")]
struct Purge;

#[derive(Message)]
#[rtype(result = "()")]
struct SumUpUsage;

/// Since when the store has answered every round.
#[derive(Default)]
struct StoreUptime {
    last_answer: Micros,
    steady_since: Micros,
}

impl StoreUptime {
    /// Notes an answer, and returns for how long there has been no gap.
    fn note_answer(&mut self, now: Micros) -> Micros {
        if now.abs_diff(self.last_answer) > GAP {
            self.steady_since = now;
        }
        self.last_answer = now;
        now.saturating_sub(self.steady_since)
    }
}

impl Reaper {
    pub fn spawn(queue: Queue, config: Arc<Config>, supervisor: Supervisor) {
        let reaper = Self {
            queue,
            config,
            uptime: StoreUptime::default(),
            _exit: ExitGuard::new(supervisor, Fatal::ActorStopped("reaper")),
        };
        reaper.start();
    }

    fn retention(&self) -> Micros {
        Micros::try_from(self.config.retention.as_micros()).unwrap_or(Micros::MAX)
    }

    /// Runs one round away from the actor's thread, and then schedules the next.
    fn run_round<M>(
        &self,
        (next, pause): (M, Duration),
        context: &mut Context<Self>,
        chore: impl FnOnce(&Queue) -> Result<()> + Send + 'static,
    ) where
        M: Message + 'static,
        Self: Handler<M>,
    {
        let queue = self.queue.clone();
        let round = blocking(move || chore(&queue));
        context.spawn(round.into_actor(self).map(move |outcome, reaper, context| {
            if let Err(error) = outcome {
                // A store that answers but cannot write, as on a full disk, takes no renewals either.
                reaper.uptime = StoreUptime::default();
                tracing::warn!(%error, "cannot look after the queue");
            }
            context.notify_later(next, pause);
        }));
    }
}

impl Actor for Reaper {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        context.notify(ExpireLeases);
        context.notify(Purge);
        context.notify(SumUpUsage);
    }
}

impl Handler<ExpireLeases> for Reaper {
    type Result = ();

    fn handle(&mut self, _: ExpireLeases, context: &mut Context<Self>) {
        let queue = self.queue.clone();
        let now = blocking(move || queue.now());
        context.spawn(now.into_actor(self).map(|now, reaper, context| {
            let steady_for = now
                .as_ref()
                .map_or(0, |&now| reaper.uptime.note_answer(now));
            reaper.run_round((ExpireLeases, INTERVAL), context, move |queue| {
                let now = now?;
                // Live workers get two heartbeats to catch up.
                if steady_for >= queue.lease_micros() / 2 {
                    queue.expire_leases(now)?;
                    Roster::of(queue).note_lapsed(now)?;
                }
                queue.expire_deadlines()
            });
        }));
    }
}

impl Handler<Purge> for Reaper {
    type Result = ();

    fn handle(&mut self, _: Purge, context: &mut Context<Self>) {
        let retention = self.retention();
        let stopped_bytes = self.config.backlog.bytes;
        self.run_round((Purge, INTERVAL), context, move |queue| {
            let learnt = queue.save_pace();
            queue.purge(queue.now()?.saturating_sub(retention), stopped_bytes)?;
            learnt
        });
    }
}

impl Handler<SumUpUsage> for Reaper {
    type Result = ();

    fn handle(&mut self, _: SumUpUsage, context: &mut Context<Self>) {
        let age = self.retention().saturating_add(EXACT_USAGE);
        self.run_round((SumUpUsage, SUMMING_INTERVAL), context, move |queue| {
            queue.sum_up_usage(queue.now()?.saturating_sub(age))
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gap_or_a_jump_of_the_clock_starts_the_count_again() {
        let mut uptime = StoreUptime::default();
        let answers = [100, 101, 103, 106, 107, 50, 51];
        let steady = answers.map(|second| uptime.note_answer(second * 1_000_000) / 1_000_000);
        assert_eq!(steady, [0, 1, 3, 0, 1, 0, 1]);
    }
}
