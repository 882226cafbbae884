//! The cluster at a glance.

use std::collections::BTreeMap;

use proofyard_types::Tenant;
use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};
use utoipa::ToSchema;

/// Throughput, the queue's depth and its bottleneck. A tenant's counts only its own jobs.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Overview {
    /// This coordinator's.
    pub version: String,
    /// By the store's clock, as are a job's moments.
    pub now_ms: u64,
    /// The jobs that are kept, by state.
    pub jobs: BTreeMap<String, u64>,
    /// The partitions of unfinished jobs, by state.
    pub partitions: BTreeMap<String, u64>,
    /// Each of the last 60 minutes, oldest first. The last is still running.
    pub throughput: Vec<Minute>,
    /// Null while nothing waits, and for a tenant.
    #[schema(required)]
    pub bottleneck: Option<Bottleneck>,
    /// The last job that this coordinator refused, within the hour.
    #[schema(required)]
    pub last_refusal: Option<RefusalView>,
}

/// Why a job was not accepted.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Refusal)]
pub struct RefusalView {
    pub at_ms: u64,
    pub tenant: Tenant,
    pub code: String,
    pub detail: String,
}

/// The kept jobs that ended in one minute. A retry takes a job out of its minute.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Minute {
    pub from_ms: u64,
    pub done: u64,
    /// Failed or cancelled.
    pub stopped: u64,
}

/// What holds the queue up.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Bottleneck {
    pub stage: BottleneckStage,
    /// What to do, and why.
    pub advice: String,
}

/// Where work waits.
#[derive(
    Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema, IntoStaticStr, VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum BottleneckStage {
    Synthesis,
    Transfer,
    Proving,
    Verification,
    /// No live node is fit for the queued jobs.
    Matching,
}
