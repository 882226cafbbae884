//! The tenants that the store knows, and the terms of each.

use proofyard_store::{Batch, decode, encode};
use proofyard_types::Tenant;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::queue::Queue;

/// The index of all that have had a job or been given terms.
const TENANTS: &str = "tenants";

/// What a tenant may have of the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    /// Its share of the cards, among jobs of equal priority.
    pub weight: u32,
    /// The most bulk jobs that it may have unfinished.
    pub max_jobs: Option<u64>,
}

impl Default for Terms {
    fn default() -> Self {
        Self {
            weight: 1,
            max_jobs: None,
        }
    }
}

/// Users' text goes into a key only as hex.
pub fn in_key(tenant: &Tenant) -> String {
    hex::encode(tenant.name())
}

pub fn from_key(text: &str) -> Option<Tenant> {
    str::from_utf8(&hex::decode(text).ok()?).ok()?.parse().ok()
}

pub fn entry(tenant: &Tenant) -> (String, String) {
    (TENANTS.into(), in_key(tenant))
}

fn terms_key(tenant: &Tenant) -> String {
    format!("terms:{}", in_key(tenant))
}

impl Queue {
    /// By name.
    pub fn tenants(&self) -> Result<Vec<(Tenant, Terms)>> {
        let names = self.store().members_of(TENANTS, "", usize::MAX)?;
        let tenants: Vec<_> = names.iter().filter_map(|name| from_key(name)).collect();
        let keys: Vec<_> = tenants.iter().map(terms_key).collect();
        let terms = self.store().records(&keys)?.into_iter();
        let terms = terms.map(Option::unwrap_or_default);
        Ok(tenants.into_iter().zip(terms).collect())
    }

    pub fn terms(&self, tenant: &Tenant) -> Result<Terms> {
        Ok(self.store().record(&terms_key(tenant))?.unwrap_or_default())
    }

    /// Makes the tenant known, if it is new. Returns its terms as they then are.
    pub fn amend_terms(&self, tenant: &Tenant, amend: impl Fn(&mut Terms)) -> Result<Terms> {
        let keys = [terms_key(tenant)];
        let mut terms = Terms::default();
        self.store().transact(&keys, &mut |found, _| {
            terms = decode(&keys[0], &found[0])?.unwrap_or_default();
            amend(&mut terms);
            Ok(Some(Batch {
                write: vec![(keys[0].clone(), Some(encode(&terms)))],
                list: vec![entry(tenant)],
                ..Batch::default()
            }))
        })?;
        Ok(terms)
    }
}
