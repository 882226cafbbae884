//! Pages of jobs, newest first.

use proofyard_types::{State, Tenant};
use uuid::fmt::Hyphenated;

use crate::error::Result;
use crate::filter::Filter;
use crate::job::Job;
use crate::queue::Queue;

/// The most jobs read for one page, so that filters which rarely agree cannot make a call slow.
const MAX_LOOKED_AT: usize = 2000;
/// Most jobs that a search reads do not match.
const SEARCH_BATCH: usize = 250;

/// Some of the jobs that a [`Filter`] accepts.
#[derive(Default)]
pub struct Page {
    pub jobs: Vec<Job>,
    /// Where the next page starts, if there may be one.
    pub next: Option<String>,
}

impl Queue {
    /// `after` is an earlier page's `next`, or empty.
    pub fn list(&self, filter: &Filter, after: &str, limit: usize) -> Result<Page> {
        let mut page = Page::default();
        // Curio's labels may be ids too, so a miss falls through.
        if let Some(job) = self.job_named_in(filter)?
            && (filter.tenant.as_ref()).is_none_or(|tenant| *tenant == job.spec.tenant)
        {
            if filter.accepts(&job) {
                page.jobs.push(job);
            }
            return Ok(page);
        }

        let index = filter.indexes().remove(0);
        let batch = match filter.search {
            Some(_) => limit.max(SEARCH_BATCH),
            None => limit,
        };
        // One more, to learn whether there is a next page.
        let mut listed = self.scan(index, after, batch + 1).enumerate().peekable();
        while let Some((looked_at, found)) = listed.next() {
            let (key, job) = found?;
            if filter.accepts(&job) {
                page.jobs.push(job);
            }
            if page.jobs.len() >= limit || looked_at >= MAX_LOOKED_AT {
                page.next = listed.peek().map(|_| key.to_string());
                break;
            }
        }
        Ok(page)
    }

    /// How many of a tenant's kept jobs are in that state.
    pub fn count_jobs(&self, tenant: &Tenant, state: State) -> Result<u64> {
        let filter = Filter {
            tenant: Some(tenant.clone()),
            state: Some(state),
            ..Filter::default()
        };
        self.count_starting_with(&filter.indexes()[0], "")
    }

    fn job_named_in(&self, filter: &Filter) -> Result<Option<Job>> {
        let search = filter.search.as_deref().unwrap_or_default();
        match search.trim().parse::<Hyphenated>() {
            Ok(id) => self.find_job(id.into_uuid()),
            Err(_) => Ok(None),
        }
    }
}
