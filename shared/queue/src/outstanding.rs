//! An index that says, of each unfinished job, all that quotas and estimates need.
//! So neither reads a job, and thousands are read in one call.

use proofyard_store::Micros;
use proofyard_types::{Class, PartitionState, Tenant};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::error::Result;
use crate::job::{Job, Spec};
use crate::queue::Queue;
use crate::tenants;

/// An unfinished job, in brief. Its JSON is its member of the index, so the names are short.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outstanding {
    pub id: Uuid,
    #[serde(rename = "t")]
    pub tenant: Tenant,
    #[serde(rename = "k")]
    pub kind: String,
    #[serde(rename = "c")]
    pub circuit: String,
    /// Names the circuit's verifying key.
    pub key: String,
    #[serde(rename = "p")]
    pub priority: u8,
    #[serde(rename = "at")]
    pub created_at: Micros,
    pub due: Option<Micros>,
    /// How many of its partitions still need a card.
    #[serde(rename = "n")]
    pub unproved: usize,
    /// Whether one of them has not even begun.
    #[serde(rename = "q")]
    pub has_queued: bool,
}

impl Outstanding {
    /// `None` if the job has ended.
    pub fn of(job: &Job) -> Option<Self> {
        job.ending.is_none().then(|| Self {
            id: job.id,
            tenant: job.spec.tenant.clone(),
            kind: job.spec.kind.clone(),
            circuit: job.spec.circuit.circuit.clone(),
            key: job.spec.circuit.key.clone(),
            priority: job.spec.priority,
            created_at: job.created_at,
            due: job.due(),
            unproved: job.unproved(),
            has_queued: job.count(PartitionState::Queued) > 0,
        })
    }

    pub fn is_late(&self, now: Micros) -> bool {
        self.due.is_some_and(|due| now > due)
    }

    /// Members start with their tenant, and then say whether they are bulk work.
    pub(crate) fn entry(&self, spec: &Spec) -> (String, String) {
        let brief = serde_json::to_string(self).expect("plain data serialises");
        let tenant = tenants::in_key(&self.tenant);
        let sort = if spec.is_bulk() { "bulk" } else { "post" };
        let index = index(spec.circuit.class());
        (index.into(), format!("{tenant}_{sort}_{brief}"))
    }
}

fn index(class: Class) -> &'static str {
    match class {
        Class::Normal => "outstanding",
        Class::Express => "express-outstanding",
    }
}

impl Queue {
    /// All of one class, in no useful order.
    pub fn outstanding(&self, class: Class) -> Result<Vec<Outstanding>> {
        let members = self.store().members_of(index(class), "", usize::MAX)?;
        let parse = |member: &String| serde_json::from_str(member.splitn(3, '_').nth(2)?).ok();
        Ok(members.iter().filter_map(parse).collect())
    }

    pub(crate) fn count_unfinished(&self, tenant: &Tenant, class: Class) -> Result<u64> {
        self.count_starting_with(index(class), &format!("{}_", tenants::in_key(tenant)))
    }

    /// Those of its jobs that count against a tenant's quota.
    pub fn count_unfinished_bulk(&self, tenant: &Tenant) -> Result<u64> {
        let start = format!("{}_bulk_", tenants::in_key(tenant));
        self.count_starting_with(index(Class::Normal), &start)
    }
}
