//! Which jobs a listing shows.

use proofyard_types::{State, Tenant};

use crate::job::{Job, Spec};
use crate::tenants;

/// A shorter one would match by chance whenever someone searches for a number.
const MIN_ID_PREFIX: usize = 6;

/// A job must have every value that is given.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub tenant: Option<Tenant>,
    pub state: Option<State>,
    pub kind: Option<String>,
    pub miner_id: Option<u64>,
    pub sector_number: Option<u64>,
    pub label: Option<String>,
    /// Its miner or sector, the start of its id, or a part of its label in either case.
    /// This one has no index, but a job's whole id finds that job alone, at once.
    pub search: Option<String>,
}

impl Filter {
    /// Has every value that such a job has.
    pub(crate) fn matching(spec: &Spec, state: State) -> Self {
        Self {
            tenant: Some(spec.tenant.clone()),
            state: Some(state),
            kind: Some(spec.kind.clone()),
            miner_id: spec.miner_id,
            sector_number: spec.sector_number,
            label: spec.label.clone(),
            search: None,
        }
    }

    /// The indexes that hold every job it accepts, the likely shortest first. There is always one.
    /// Users' text goes into their names only as hex.
    pub(crate) fn indexes(&self) -> Vec<String> {
        let state = self.state.map(|state| format!("state:{state}"));
        let kind = (self.kind.as_ref()).map(|kind| format!("kind:{}", hex::encode(kind)));
        // A tenant's own come first, so that no page's length or cursor tells of another's jobs.
        let of_tenant = |index: &str| {
            let tenant = tenants::in_key(self.tenant.as_ref()?);
            Some(format!("tenant:{tenant}:{index}"))
        };
        let indexes = [
            state.as_deref().and_then(of_tenant),
            kind.as_deref().and_then(of_tenant),
            of_tenant("all"),
            self.label
                .as_ref()
                .map(|label| format!("label:{}", hex::encode(label))),
            self.sector_number.map(|sector| format!("sector:{sector}")),
            state,
            kind,
            self.miner_id.map(|miner| format!("miner:{miner}")),
            Some("all".into()),
        ];
        indexes.into_iter().flatten().collect()
    }

    pub(crate) fn accepts(&self, job: &Job) -> bool {
        let own = Self::matching(&job.spec, job.state()).indexes();
        let has_values = self.indexes().iter().all(|wanted| own.contains(wanted));
        has_values && self.search.as_ref().is_none_or(|text| finds(text, job))
    }
}

fn finds(search: &str, job: &Job) -> bool {
    let text = search.trim().to_lowercase();
    // An ID address is `f0` or `t0`, then the number.
    let miner = match text.strip_prefix(['f', 't']) {
        Some(rest) if rest.starts_with('0') => rest,
        _ => &text,
    };
    let is_number = |own: Option<u64>, text: &str| own.is_some() && own == text.parse().ok();
    let starts_id = text.len() >= MIN_ID_PREFIX && job.id.to_string().starts_with(&text);
    let label = job.spec.label.as_ref();
    let is_in_label = label.is_some_and(|label| label.to_lowercase().contains(&text));
    is_number(job.spec.sector_number, &text)
        || is_number(job.spec.miner_id, miner)
        || starts_id
        || is_in_label
}
