//! Pages of jobs, newest first.

use crate::{Job, Queue, Result, State};

/// The most jobs read for one page, so that filters which rarely agree cannot make a call slow.
const MAX_LOOKED_AT: usize = 2000;

/// A job must have every value that is given.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub state: Option<State>,
    pub kind: Option<String>,
    pub miner_id: Option<u64>,
    pub sector_number: Option<u64>,
    pub label: Option<String>,
}

pub struct Page {
    pub jobs: Vec<Job>,
    /// Where the next page starts, if there may be one.
    pub next: Option<String>,
}

impl Filter {
    /// The likely shortest first. Users' text goes into a key only as hex.
    fn indexes(&self) -> impl Iterator<Item = String> + use<> {
        let hex = |text: &String| text.bytes().map(|byte| format!("{byte:02x}")).collect::<String>();
        let indexes = [
            self.label.as_ref().map(|label| format!("label:{}", hex(label))),
            self.sector_number.map(|sector| format!("sector:{sector}")),
            self.state.map(|state| format!("state:{}", state.name())),
            self.kind.as_ref().map(|kind| format!("kind:{}", hex(kind))),
            self.miner_id.map(|miner| format!("miner:{miner}")),
            Some("all".into()),
        ];
        indexes.into_iter().flatten()
    }

    pub(crate) fn indexes_of(job: &Job) -> impl Iterator<Item = String> + use<> {
        let (state, kind, label) = (Some(job.state()), Some(job.spec.kind.clone()), job.spec.label.clone());
        Self { state, kind, miner_id: job.spec.miner_id, sector_number: job.spec.sector_number, label }.indexes()
    }

    fn accepts(&self, job: &Job) -> bool {
        let own: Vec<_> = Self::indexes_of(job).collect();
        self.indexes().all(|wanted| own.contains(&wanted))
    }
}

impl Queue {
    /// `after` is an earlier page's `next`, or empty.
    pub fn list(&self, filter: &Filter, after: &str, limit: usize) -> Result<Page> {
        let (index, mut jobs) = (filter.indexes().next().expect("one holds all"), Vec::new());
        let mut listed = self.scan(index, after, limit + 1).enumerate().peekable();
        while let Some((nth, found)) = listed.next() {
            let (place, job) = found?;
            jobs.extend(Some(job).filter(|job| filter.accepts(job)));
            if jobs.len() >= limit || nth >= MAX_LOOKED_AT {
                return Ok(Page { jobs, next: listed.peek().map(|_| place) });
            }
        }
        Ok(Page { jobs, next: None })
    }
}
