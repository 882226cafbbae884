//! What each tenant has used: one charge for each job that has ended, written in the commit that
//! ends it. Charges outlive their jobs, and old ones are summed by the day.

use std::collections::BTreeMap;
use std::ops::{AddAssign, Range};

use proofyard_store::{Batch, Micros, encode};
use proofyard_types::{PartitionState, State, Tenant, Timing};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::error::Result;
use crate::job::Job;
use crate::queue::Queue;
use crate::sort_key::SortKey;
use crate::tenants;

const DAY: Micros = 86_400_000_000;
const CHARGES_AT_A_TIME: usize = 2000;
/// It changes with each summing, so that two coordinators never sum the same charges.
const SUMMED_KEY: &str = "usage-summed";

/// What some jobs came to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub done: u64,
    pub failed: u64,
    /// In the kernels that made their verified partitions.
    pub gpu_nanos: u64,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.done += more.done;
        self.failed += more.failed;
        self.gpu_nanos += more.gpu_nanos;
    }
}

/// For one job, or for one day's jobs of a miner and a kind.
#[derive(Clone, Debug, PartialEq)]
pub struct Charge {
    /// When the job ended, or the day began.
    pub at: Micros,
    pub miner_id: Option<u64>,
    pub kind: String,
    pub usage: Usage,
}

impl Charge {
    /// `id` keeps equal charges apart.
    fn member(&self, id: Uuid) -> String {
        let values = (self.miner_id, &self.kind, self.usage);
        let values = serde_json::to_string(&values).expect("plain data serialises");
        format!("{}_{values}", SortKey::at(self.at, id))
    }

    fn parse(member: &str) -> Option<Self> {
        let mut parts = member.splitn(3, '_');
        let at = parts.next()?.parse().ok()?;
        let (miner_id, kind, usage) = serde_json::from_str(parts.nth(1)?).ok()?;
        Some(Self {
            at,
            miner_id,
            kind,
            usage,
        })
    }
}

fn jobs_index(tenant: &Tenant) -> String {
    format!("usage:{}", tenants::in_key(tenant))
}

fn days_index(tenant: &Tenant) -> String {
    format!("usage-days:{}", tenants::in_key(tenant))
}

/// `None` until the job has ended.
pub fn entry(job: &Job) -> Option<(String, String)> {
    let (_, ended_at) = job.ending.as_ref()?;
    let partitions = job.partitions.iter();
    let verified = partitions.filter(|partition| partition.stage.state() == PartitionState::Done);
    let millis = verified.filter_map(|partition| partition.report.timings.get(Timing::Kernel));
    let charge = Charge {
        at: *ended_at,
        miner_id: job.spec.miner_id,
        kind: job.spec.kind.clone(),
        usage: Usage {
            done: (job.state() == State::Done).into(),
            failed: (job.state() == State::Failed).into(),
            // Timings are whole nanoseconds, so this undoes any rounding in their JSON.
            gpu_nanos: millis.map(|millis| (millis * 1e6).round() as u64).sum(),
        },
    };
    Some((jobs_index(&job.spec.tenant), charge.member(job.id)))
}

impl Queue {
    /// Shows `visit` each of a tenant's charges in that span.
    pub fn charges(
        &self,
        tenant: &Tenant,
        span: Range<Micros>,
        mut visit: impl FnMut(Charge),
    ) -> Result<()> {
        for index in [days_index(tenant), jobs_index(tenant)] {
            let mut after = SortKey::bound(span.start);
            while let page = self.charges_between(&index, &after, span.end)?
                && let Some(last) = page.last()
            {
                after.clone_from(last);
                let charges = page.iter().filter_map(|member| Charge::parse(member));
                charges.for_each(&mut visit);
            }
        }
        Ok(())
    }

    /// One page of members.
    fn charges_between(&self, index: &str, after: &str, end: Micros) -> Result<Vec<String>> {
        let mut members = self.store().members_of(index, after, CHARGES_AT_A_TIME)?;
        let end = SortKey::bound(end);
        members.retain(|member| *member < end);
        Ok(members)
    }

    /// Replaces the charges of the UTC days that ended by `by` with their sums. Their jobs must be
    /// gone, since a retry could no longer take a charge back.
    pub fn sum_up_usage(&self, by: Micros) -> Result<()> {
        for (tenant, _) in self.tenants()? {
            while self.sum_up_page(&tenant, by / DAY * DAY)? {}
        }
        Ok(())
    }

    /// Returns whether there may be more.
    fn sum_up_page(&self, tenant: &Tenant, end: Micros) -> Result<bool> {
        let summed = self.store().value(SUMMED_KEY)?;
        let members = self.charges_between(&jobs_index(tenant), "", end)?;
        if members.is_empty() {
            return Ok(false);
        }
        self.store()
            .transact(&[SUMMED_KEY.into()], &mut |found, _| {
                Ok((found[0] == summed).then(|| summing(tenant, &members)))
            })?;
        Ok(true)
    }
}

fn summing(tenant: &Tenant, members: &[String]) -> Batch {
    let mut sums = BTreeMap::<_, Usage>::new();
    for charge in members.iter().filter_map(|member| Charge::parse(member)) {
        let day = charge.at / DAY * DAY;
        *sums.entry((day, charge.miner_id, charge.kind)).or_default() += charge.usage;
    }
    let id = Uuid::new_v4();
    let days = sums
        .into_iter()
        .map(|((at, miner_id, kind), usage)| Charge {
            at,
            miner_id,
            kind,
            usage,
        });
    let gone = members.iter().cloned();
    Batch {
        write: vec![(SUMMED_KEY.into(), Some(encode(&id)))],
        unlist: gone.map(|member| (jobs_index(tenant), member)).collect(),
        list: days
            .map(|day| (days_index(tenant), day.member(id)))
            .collect(),
        ..Batch::default()
    }
}
