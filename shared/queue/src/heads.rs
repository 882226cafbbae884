//! Finds the jobs that go next in a lane, in a few calls however many jobs and tenants it has.
//!
//! The order is: the highest priority; jobs that can still be on time, and then late ones; the
//! tenant whose turn it is. `schedule.rs` then picks among that tenant's first jobs.

use std::collections::HashMap;

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use proofyard_store::Micros;
use proofyard_types::Tenant;
use uuid::Uuid;

use crate::error::Result;
use crate::lane::Lane;
use crate::lane_key::{Flow, LaneKey};
use crate::queue::Queue;
use crate::read_ahead::ReadAhead;
use crate::schedule::Candidate;
use crate::shares::Shares;

/// The jobs that rank equally but for their tenants.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Tier {
    lane: Lane,
    priority: u8,
    is_late: bool,
}

/// One node's [`Shares`] in each tier. No call to the store is made under its lock.
#[derive(Default)]
pub struct Tiers(Mutex<HashMap<Tier, Shares>>);

impl Tiers {
    pub fn shares(&self, tier: Tier) -> MappedMutexGuard<'_, Shares> {
        MutexGuard::map(self.0.lock(), |tiers| tiers.entry(tier).or_default())
    }
}

/// One look at a lane.
pub struct Heads<'a> {
    pub queue: &'a Queue,
    pub tiers: &'a Tiers,
    pub lane: Lane,
    /// Those of the circuits that the node can take, and of those that it has loaded.
    pub indexes: &'a [String],
    pub loaded: &'a [String],
    /// How many jobs of each index are wanted.
    pub few: usize,
    /// Jobs that have nothing for this node.
    pub passed: &'a [Uuid],
    /// Of `indexes`.
    pub ahead: ReadAhead<'a>,
}

impl<'a> Heads<'a> {
    /// `None` if the lane has nothing for this node.
    pub fn next(&self) -> Result<Option<(Tier, Vec<Candidate<'a>>)>> {
        let mut after = String::new();
        while let Some(first) = self.flow_after(&after)? {
            for is_late in [false, true] {
                let tier = Tier {
                    lane: self.lane,
                    priority: first.priority,
                    is_late,
                };
                let candidates = self.of_tenant_in_turn(tier, &first.tenant)?;
                if !candidates.is_empty() {
                    return Ok(Some((tier, candidates)));
                }
            }
            after = first.end_of_priority();
        }
        Ok(None)
    }

    /// Each look meets one more of the tenants, going round from `first`. So a newcomer waits for
    /// at most one claim for each of the others.
    fn of_tenant_in_turn(&self, tier: Tier, first: &Tenant) -> Result<Vec<Candidate<'a>>> {
        let shares = || self.tiers.shares(tier);
        let last_met = shares().last_met();
        let following = match last_met {
            Some(tenant) => self.tenant_after(tier, tenant)?,
            None => None,
        };
        shares().meet(following.unwrap_or_else(|| first.clone()));

        let next_in_turn = || shares().next_in_turn();
        while let Some(tenant) = next_in_turn() {
            let candidates = self.of_tenant(tier, &tenant)?;
            if !candidates.is_empty() {
                return Ok(candidates);
            }
            shares().forget(&tenant);
        }

        // A lower tier must wait even for the tenants that it has not met.
        let mut unmet = Some(first.clone());
        while let Some(tenant) = unmet {
            let candidates = self.of_tenant(tier, &tenant)?;
            if !candidates.is_empty() {
                shares().meet(tenant);
                return Ok(candidates);
            }
            unmet = self.tenant_after(tier, tenant)?;
        }
        Ok(Vec::new())
    }

    fn tenant_after(&self, tier: Tier, tenant: Tenant) -> Result<Option<Tenant>> {
        let priority = tier.priority;
        let next = self.flow_after(&Flow { priority, tenant }.end())?;
        let next = next.filter(|flow| flow.priority == priority);
        Ok(next.map(|flow| flow.tenant))
    }

    /// That of the first job past `after`, in any of the indexes.
    fn flow_after(&self, after: &str) -> Result<Option<Flow>> {
        let heads = self.ahead.members(after, 1)?.concat();
        let keys = heads
            .iter()
            .filter_map(|head| Some((head, LaneKey::parse(head)?)));
        Ok(keys.min_by_key(|(head, _)| *head).map(|(_, key)| key.flow))
    }

    fn of_tenant(&self, tier: Tier, tenant: &Tenant) -> Result<Vec<Candidate<'a>>> {
        let flow = Flow {
            priority: tier.priority,
            tenant: tenant.clone(),
        };
        let mut keys = self.keys_after(&flow, &flow.start())?;
        // The time is asked only if it matters.
        let is_any_due = keys.iter().any(|(_, key)| key.due.is_some());
        let now: Micros = if is_any_due { self.queue.now()? } else { 0 };
        let is_late = |key: &LaneKey| key.due.is_some_and(|due| now > due);
        if !tier.is_late && keys.iter().any(|(_, key)| is_late(key)) {
            keys = self.keys_after(&flow, &flow.start_of_on_time(now))?;
        }
        keys.retain(|(_, key)| is_late(key) == tier.is_late);
        keys.retain(|(_, key)| !self.passed.contains(&key.arrival.job));
        let candidate = |(index, key): (&'a String, LaneKey)| Candidate {
            index,
            time_left: key.due.map_or(0, |due| due.saturating_sub(now)),
            key,
            is_loaded: self.loaded.contains(index),
        };
        Ok(keys.into_iter().map(candidate).collect())
    }

    /// The flow's first few in each index.
    fn keys_after(&self, flow: &Flow, after: &str) -> Result<Vec<(&'a String, LaneKey)>> {
        let limit = self.few + self.passed.len();
        let heads = self.ahead.members(after, limit)?;
        let mut found = Vec::new();
        for (index, members) in self.indexes.iter().zip(heads) {
            let keys = members.iter().filter_map(|member| LaneKey::parse(member));
            found.extend(keys.filter(|key| key.flow == *flow).map(|key| (index, key)));
        }
        Ok(found)
    }
}
