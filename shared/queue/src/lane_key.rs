//! A job's member in a lane.
//!
//! ```text
//! RANK_ [tTENANT_] [-DUE_] CREATED_ID
//! ```
//!
//! So a lane goes by priority, and then keeps each tenant's jobs together: those that are due, the
//! earliest first, and then the others by age. With the default tenant and nothing due, the text is
//! that of format 1.

use std::fmt;

use proofyard_store::Micros;
use proofyard_types::Tenant;

use crate::job::Job;
use crate::lane::Step;
use crate::sort_key::SortKey;
use crate::tenants;

/// One tenant's jobs of one priority.
#[derive(Clone, Debug, PartialEq)]
pub struct Flow {
    pub priority: u8,
    pub tenant: Tenant,
}

/// Where a job stands in a lane.
#[derive(Clone, Debug, PartialEq)]
pub struct LaneKey {
    pub flow: Flow,
    pub due: Option<Micros>,
    pub arrival: SortKey,
}

/// Each of these sorts between members, and is none itself.
impl Flow {
    fn rank(&self) -> String {
        format!("{:03}", u8::MAX - self.priority)
    }

    pub fn start(&self) -> String {
        if self.tenant.is_default() {
            return format!("{}_", self.rank());
        }
        format!("{}_t{}_", self.rank(), tenants::in_key(&self.tenant))
    }

    /// Past its jobs that are late at that moment.
    pub fn start_of_on_time(&self, now: Micros) -> String {
        format!("{}-{now:020}", self.start())
    }

    /// A colon comes just after the digits.
    pub fn end(&self) -> String {
        format!("{}:", self.start())
    }

    pub fn end_of_priority(&self) -> String {
        format!("{}~", self.rank())
    }
}

impl LaneKey {
    pub fn of(job: &Job, step: Step) -> Self {
        // A coordinator's steps take no card, so there is nothing to share out.
        let (tenant, due) = match step {
            Step::Synthesis | Step::Proving => (job.spec.tenant.clone(), job.due()),
            Step::Verification | Step::Aggregation => (Tenant::default(), None),
        };
        let priority = job.spec.priority;
        Self {
            flow: Flow { priority, tenant },
            due,
            arrival: SortKey::at(job.created_at, job.id),
        }
    }

    pub fn parse(member: &str) -> Option<Self> {
        let mut parts = member.split('_').peekable();
        let priority = u8::MAX - parts.next()?.parse::<u8>().ok()?;
        let tenant = match parts.next_if(|part| part.starts_with('t')) {
            Some(part) => tenants::from_key(&part[1..])?,
            None => Tenant::default(),
        };
        let due = match parts.next_if(|part| part.starts_with('-')) {
            Some(part) => Some(part[1..].parse().ok()?),
            None => None,
        };
        Some(Self {
            flow: Flow { priority, tenant },
            due,
            arrival: SortKey::parse(member)?,
        })
    }
}

impl fmt::Display for LaneKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.due {
            Some(due) => write!(f, "{}_{}", self.flow.start_of_on_time(due), self.arrival),
            None => write!(f, "{}{}", self.flow.start(), self.arrival),
        }
    }
}

#[cfg(test)]
mod tests {
    use uuid::Uuid;

    use super::*;

    fn key(priority: u8, tenant: &str, due: Option<Micros>) -> LaneKey {
        let tenant = tenant.parse().unwrap();
        LaneKey {
            flow: Flow { priority, tenant },
            due,
            arrival: SortKey::at(7, Uuid::nil()),
        }
    }

    #[test]
    fn a_job_with_no_tenant_and_nothing_due_keeps_the_text_of_format_1() {
        let text = format!("252_00000000000000000007_{}", Uuid::nil());
        assert_eq!(key(3, "default", None).to_string(), text);
    }

    #[test]
    fn keys_and_bounds_sort_as_a_claim_reads_them() {
        let mut texts = Vec::new();
        for priority in [2, 1] {
            for tenant in ["default", "a_b", "a"] {
                let keys = [Some(9), Some(10), None].map(|due| key(priority, tenant, due));
                for key in &keys {
                    assert_eq!(LaneKey::parse(&key.to_string()).as_ref(), Some(key));
                }
                let [late, on_time, never_due] = keys.each_ref().map(LaneKey::to_string);
                let flow = &keys[0].flow;
                texts.extend([flow.start(), late, flow.start_of_on_time(10)]);
                texts.extend([on_time, never_due, flow.end()]);
            }
            texts.push(key(priority, "a", None).flow.end_of_priority());
        }
        assert!(texts.is_sorted(), "{texts:#?}");
    }
}
