//! Shares one node's claims among tenants, by start-time fair queueing.
//!
//! Each tenant has a virtual time: the card time that it was given, over its weight. The lowest
//! goes next. If every node is fair so is the cluster, and so none of this is stored.

use std::collections::BTreeMap;

use proofyard_types::Tenant;

/// Among tenants that have work of one priority in one lane.
#[derive(Default)]
pub struct Shares {
    virtual_times: BTreeMap<Tenant, f64>,
    last_met: Option<Tenant>,
}

impl Shares {
    /// Where the search for further tenants goes on.
    pub fn last_met(&self) -> Option<Tenant> {
        self.last_met.clone()
    }

    /// A newcomer starts level with the next in turn, so being idle earns nothing.
    pub fn meet(&mut self, tenant: Tenant) {
        let level = self.lowest().map_or(0.0, |(_, &time)| time);
        self.virtual_times.entry(tenant.clone()).or_insert(level);
        self.last_met = Some(tenant);
    }

    fn lowest(&self) -> Option<(&Tenant, &f64)> {
        let times = self.virtual_times.iter();
        times.min_by(|(_, one), (_, other)| one.total_cmp(other))
    }

    pub fn next_in_turn(&self) -> Option<Tenant> {
        self.lowest().map(|(tenant, _)| tenant.clone())
    }

    /// It had no work when its turn came, and so owes nothing.
    pub fn forget(&mut self, tenant: &Tenant) {
        self.virtual_times.remove(tenant);
    }

    pub fn is_contested(&self) -> bool {
        self.virtual_times.len() > 1
    }

    pub fn charge(&mut self, tenant: &Tenant, card_millis: f64, weight: u32) {
        if let Some(time) = self.virtual_times.get_mut(tenant) {
            *time += card_millis / f64::from(weight);
        }
    }
}
