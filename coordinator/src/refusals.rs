//! The jobs that this coordinator has lately turned away. They never reach the store.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use proofyard_api::RefusalView;
use proofyard_store::Micros;
use proofyard_types::Tenant;

use crate::caller::Caller;
use crate::problem::Problem;

const SHOWN: usize = 10;
const SHOWN_FOR: Duration = Duration::from_secs(3600);

/// Each tenant's, newest first, so that one's do not push out another's.
#[derive(Default)]
pub struct Refusals(Mutex<HashMap<Tenant, VecDeque<(Instant, Problem)>>>);

impl Refusals {
    pub fn note(&self, tenant: &Tenant, problem: &Problem) {
        let mut all = self.0.lock();
        let own = all.entry(tenant.clone()).or_default();
        own.push_front((Instant::now(), problem.clone()));
        own.truncate(SHOWN);
    }

    /// Newest first, and dated by the store's clock.
    pub fn seen_by(&self, caller: &Caller, now: Micros) -> Vec<RefusalView> {
        let all = self.0.lock();
        let mut recent = Vec::new();
        for (tenant, own) in all.iter().filter(|(tenant, _)| caller.sees(tenant)) {
            recent.extend(own.iter().map(|(at, problem)| (*at, tenant, problem)));
        }
        recent.retain(|(at, ..)| at.elapsed() < SHOWN_FOR);
        recent.sort_by_key(|(at, ..)| *at);
        let view = |(at, tenant, problem): (Instant, &Tenant, &Problem)| RefusalView {
            at_ms: now / 1000 - at.elapsed().as_millis() as u64,
            tenant: tenant.clone(),
            code: problem.code.name().into(),
            detail: problem.detail.clone(),
        };
        recent.into_iter().rev().take(SHOWN).map(view).collect()
    }
}
