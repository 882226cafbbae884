//! Jobs and their partitions.

use std::collections::BTreeMap;

use proofyard_types::{Fault, Priority, State, Tenant, Timings};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::error::{Error, Result};

/// Some jobs, newest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct JobPage {
    pub jobs: Vec<JobView>,
    /// Give it as `after` for the next page.
    pub next: Option<String>,
    /// The filters that were not understood.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// One request for a proof, and how far it has come.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Job)]
pub struct JobView {
    pub id: Uuid,
    pub state: State,
    pub kind: String,
    pub circuit: String,
    pub priority: Priority,
    #[serde(default)]
    pub tenant: Tenant,
    pub miner_id: Option<u64>,
    pub sector_number: Option<u64>,
    pub label: Option<String>,
    pub created_at_ms: u64,
    pub ended_at_ms: Option<u64>,
    /// Its stated deadline, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deadline_ms: Option<u64>,
    /// That, or else the one that its kind or its caller implies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub due_ms: Option<u64>,
    /// It is unfinished after `due_ms`, or ended after it.
    #[serde(default)]
    pub late: bool,
    /// When it should end. Absent once it has, while nothing can prove it, and until the cluster has
    /// done one job of its circuit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub eta_ms: Option<u64>,
    /// It is unfinished, and should end after `due_ms` or nothing can prove it.
    #[serde(default)]
    pub at_risk: bool,
    /// Present once it has failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Fault>,
    /// Present while it is stuck, or nothing is being done for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting_for: Option<String>,
    pub partitions: Vec<PartitionView>,
    /// What in the request was not understood, or not granted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// One Groth16 proof of a job.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Partition)]
pub struct PartitionView {
    /// `queued`, `synthesizing`, `ready`, `fetching`, `proving`, `verifying` or `done`.
    pub state: String,
    /// When it entered that state.
    pub since_ms: u64,
    pub attempts: u32,
    pub synth_node: Option<String>,
    /// The GPU node.
    pub node: Option<String>,
    pub device: Option<u32>,
    /// Of its latest attempt: `queue_ms`, `synthesis_ms`, `lock_wait_ms`, `kernel_ms` and so on.
    #[schema(value_type = BTreeMap<String, f64>)]
    pub timings: Timings,
    /// Divides `kernel_ms`. Its keys follow the backend's design, and may change.
    pub kernel_phases: BTreeMap<String, f64>,
    /// Present once an attempt has failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_error: Option<Fault>,
}

impl JobView {
    pub fn has_ended(&self) -> bool {
        self.ended_at_ms.is_some()
    }

    /// For a job that has ended: an error unless it has a proof.
    pub fn require_done(&self) -> Result<()> {
        match (&self.error, self.state) {
            (_, State::Done) => Ok(()),
            (Some(fault), _) => Err(Error::JobFailed {
                id: self.id,
                fault: fault.clone(),
            }),
            (None, _) => Err(Error::JobCancelled(self.id)),
        }
    }
}
