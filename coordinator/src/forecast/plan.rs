//! Deals every unproved partition to a card, in the order in which nodes claim them.
//! It takes no account of jobs that have yet to arrive.

use std::cmp::Reverse;
use std::collections::HashMap;

use proofyard_membership::Node;
use proofyard_queue::{Outstanding, Pace};
use proofyard_store::Micros;
use proofyard_types::Tenant;
use uuid::Uuid;

use super::capacity::Capacity;

/// The unfinished jobs of one class, and when each should end.
pub struct Forecast {
    made_at: Micros,
    capacity: Capacity,
    /// In the order of [`place`].
    jobs: Vec<Outstanding>,
    /// For each, the milliseconds until its last partition is proved.
    ends: Vec<f64>,
    /// The same for each tier's last.
    tier_ends: HashMap<Tier, f64>,
}

/// What is foreseen of one job.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// `None` if nothing can prove it, or its circuit has not been timed.
    pub eta: Option<Micros>,
    pub is_unprovable: bool,
    pub is_at_risk: bool,
}

/// A job's priority, and whether it is late. Tenants share the cards within one.
type Tier = (Reverse<u8>, bool);

fn tier(job: &Outstanding, now: Micros) -> Tier {
    (Reverse(job.priority), job.is_late(now))
}

/// Sorts each tenant's jobs of a tier together, in the order in which they go.
fn place(job: &Outstanding, now: Micros) -> (Tier, &Tenant, Micros, Micros, Uuid) {
    let due = job.due.unwrap_or(Micros::MAX);
    (tier(job, now), &job.tenant, due, job.created_at, job.id)
}

fn is_same_flow(one: &Outstanding, other: &Outstanding, now: Micros) -> bool {
    tier(one, now) == tier(other, now) && one.tenant == other.tenant
}

/// One partition's turn.
struct Turn {
    tier: Tier,
    /// The card time that its tenant has then had in the tier, over its weight.
    virtual_time: f64,
    job: usize,
}

impl Forecast {
    pub fn new(
        mut jobs: Vec<Outstanding>,
        weights: &HashMap<Tenant, u32>,
        nodes: &[Node],
        pace: &Pace,
        now: Micros,
    ) -> Self {
        jobs.sort_unstable_by(|one, other| place(one, now).cmp(&place(other, now)));
        let mut forecast = Self {
            made_at: now,
            capacity: Capacity::of(nodes, pace),
            ends: vec![0.0; jobs.len()],
            jobs,
            tier_ends: HashMap::new(),
        };
        forecast.play(forecast.turns(weights));
        forecast
    }

    /// In order. Jobs that nothing can prove, or that have not been timed, have none.
    fn turns(&self, weights: &HashMap<Tenant, u32>) -> Vec<Turn> {
        let mut turns = Vec::new();
        let mut virtual_time = 0.0;
        for (nth, job) in self.jobs.iter().enumerate() {
            if nth > 0 && !is_same_flow(job, &self.jobs[nth - 1], self.made_at) {
                virtual_time = 0.0;
            }
            let Some(cost) = self.capacity.route(job).and_then(|route| route.cost) else {
                continue;
            };
            let weight = f64::from(*weights.get(&job.tenant).unwrap_or(&1));
            for _ in 0..job.unproved {
                turns.push(Turn {
                    tier: tier(job, self.made_at),
                    virtual_time,
                    job: nth,
                });
                virtual_time += cost.card / weight;
            }
        }
        turns.sort_by(|one, other| {
            let by_time = one.virtual_time.total_cmp(&other.virtual_time);
            one.tier.cmp(&other.tier).then(by_time)
        });
        turns
    }

    fn play(&mut self, turns: Vec<Turn>) {
        let mut cards_free_at = vec![0.0_f64; self.capacity.cards];
        let mut synth_free_at = 0.0_f64;
        for turn in turns {
            let route = self.capacity.route(&self.jobs[turn.job]);
            let route = route.expect("it has a turn");
            let cost = route.cost.unwrap_or_default();
            let is_sooner = |one: &&usize, other: &&usize| {
                cards_free_at[**one].total_cmp(&cards_free_at[**other])
            };
            let card = *route
                .cards
                .iter()
                .min_by(is_sooner)
                .expect("a route has a card");

            synth_free_at += cost.synthesis;
            let end = synth_free_at.max(cards_free_at[card] + cost.card);
            cards_free_at[card] = end;
            self.ends[turn.job] = end.max(self.ends[turn.job]);
            let tier_end = self.tier_ends.entry(turn.tier).or_default();
            *tier_end = end.max(*tier_end);
        }
    }

    pub fn jobs(&self) -> &[Outstanding] {
        &self.jobs
    }

    /// The job may have arrived, or changed, since this was made.
    pub fn estimate(&self, job: &Outstanding, now: Micros) -> Estimate {
        let route = self.capacity.route(job);
        let eta = route.and_then(|route| {
            let cost = route.cost?;
            let own_work = cost.card * job.unproved.div_ceil(route.cards.len()) as f64;
            let planned = self.made_at + micros(self.end_of(job, own_work));
            let soonest = now + micros(if job.has_queued { cost.passage } else { 0.0 });
            Some(planned.max(soonest))
        });
        // Partitions that have begun are finished even by a node that drains.
        let is_unprovable = route.is_none() && job.has_queued;
        let is_too_late = job.due.is_some_and(|due| eta.unwrap_or(now) > due);
        Estimate {
            eta,
            is_unprovable,
            is_at_risk: is_unprovable || is_too_late,
        }
    }

    fn end_of(&self, job: &Outstanding, own_work: f64) -> f64 {
        let now = self.made_at;
        let found = self
            .jobs
            .binary_search_by(|other| place(other, now).cmp(&place(job, now)));
        let nth = match found {
            Ok(nth) => return self.ends[nth],
            Err(nth) => nth,
        };
        // A newcomer follows the higher tiers, and the job before it in its own flow.
        let higher = self
            .tier_ends
            .iter()
            .filter(|(other, _)| **other < tier(job, now));
        let before = nth
            .checked_sub(1)
            .filter(|&before| is_same_flow(job, &self.jobs[before], now));
        let ahead = higher
            .map(|(_, end)| end)
            .chain(before.map(|before| &self.ends[before]));
        ahead.copied().fold(0.0, f64::max) + own_work
    }
}

fn micros(millis: f64) -> Micros {
    (millis * 1e3) as Micros
}
