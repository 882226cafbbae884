//! Whether the proofs will be on time.

use proofyard_types::{State, Tenant};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::job::JobView;
use crate::overview::RefusalView;

/// The jobs at risk, the latest PoSts and the backlog. A tenant's covers only its own jobs.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Outlook {
    pub now_ms: u64,
    pub unfinished: usize,
    /// How many of those are `at_risk`.
    pub at_risk: usize,
    /// The five of them that matter most: those that can still be on time, by priority and then by
    /// when they are due.
    pub risks: Vec<Risk>,
    /// When the last job that has an estimate should end.
    #[schema(required)]
    pub backlog_ends_ms: Option<u64>,
    /// For how much of the last minute the cards that take work were idle, from 0 to 1. Null with no
    /// such card, and for a tenant.
    #[schema(required)]
    pub spare_share: Option<f64>,
    /// The last day's, newest first, and at most 300 of each kind.
    pub posts: Vec<PostView>,
    /// This coordinator's last ten within the hour, newest first.
    pub refusals: Vec<RefusalView>,
}

/// A job that is at risk.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Risk {
    pub job: JobView,
    pub why: String,
    pub remedy: String,
}

/// A PoSt, in brief.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Post)]
pub struct PostView {
    pub id: Uuid,
    pub tenant: Tenant,
    pub miner_id: Option<u64>,
    pub kind: String,
    pub state: State,
    pub created_at_ms: u64,
    pub late: bool,
    /// How long before it was due it was done. Negative if it was late, and null unless it is done.
    #[schema(required)]
    pub margin_ms: Option<i64>,
}
