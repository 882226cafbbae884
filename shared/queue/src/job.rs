//! A job as it is stored. The serde names are released, and a new field needs a default.

use std::collections::BTreeMap;

use proofyard_store::Micros;
use proofyard_types::{CircuitSpec, Fault, PartitionState, Role, State, Tenant, Timings};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::due::Due;

/// What a job is, as opposed to how far it has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    /// A hash of what is to be proved. A tenant's equal content is one job.
    pub content: String,
    pub kind: String,
    /// What it needs of a GPU node.
    #[serde(rename = "need")]
    pub circuit: CircuitSpec,
    /// Its partitions' proofs are made into one in a last step.
    pub aggregated: bool,
    pub miner_id: Option<u64>,
    pub sector_number: Option<u64>,
    pub label: Option<String>,
    /// Higher goes first.
    pub priority: u8,
    #[serde(default, skip_serializing_if = "Tenant::is_default")]
    pub tenant: Tenant,
    #[serde(default, skip_serializing_if = "Due::is_never")]
    pub due: Due,
    /// Its input is a user's witness, or gives one. That is a secret, which goes when the job ends
    /// in any way, and nobody has checked it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_users_witness: bool,
    /// The digest of the file that a synth node needs to compute its witness.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub program: Option<String>,
}

impl Spec {
    /// Bulk work is all but the PoSts. Only it counts against a tenant's quota.
    pub fn is_bulk(&self) -> bool {
        self.due.time_allowed.is_none()
    }

    pub(crate) fn is_past_deadline(&self, now: Micros) -> bool {
        self.due.deadline.is_some_and(|deadline| now > deadline)
    }
}

/// One request for a proof.
/// All that changes about it is in this one record, so each change is atomic.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub id: Uuid,
    pub spec: Spec,
    pub created_at: Micros,
    /// How and when it ended.
    pub ending: Option<(Ending, Micros)>,
    pub partitions: Vec<Partition>,
    /// What its inputs take in the store, until it is done.
    pub input_bytes: u64,
    pub aggregate: Option<Vec<u8>>,
    #[serde(default)]
    pub(crate) job_lease: JobLeaseState,
}

/// Whether a coordinator is verifying or aggregating the job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct JobLeaseState {
    /// The end of the lease, while there is one.
    pub until: Option<Micros>,
    pub fencing_token: u64,
    /// Leases in a row that ended with no result.
    pub failures: u32,
}

/// How a job ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Ending {
    Done,
    Failed(Fault),
    Cancelled,
}

/// One Groth16 proof of a job, and the unit of work.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Partition {
    pub stage: Stage,
    pub stage_since: Micros,
    /// Changes with every attempt, so that a worker which lost its lease can change nothing.
    #[serde(rename = "token")]
    pub fencing_token: u64,
    pub attempts: u32,
    pub synth_node: Option<String>,
    pub gpu_node: Option<String>,
    pub device: Option<u32>,
    pub report: Report,
    /// The latest that any attempt has met.
    pub last_fault: Option<Fault>,
    #[serde(default, skip_serializing_if = "Failures::is_empty")]
    pub failures: Failures,
    /// The only GPU nodes that may claim this attempt's assignment. If it is empty, any may.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub takers: Vec<String>,
}

/// A partition's failed attempts, so that the next can go to other nodes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Failures {
    pub count: u32,
    /// The nodes that they may be the fault of.
    pub nodes: Vec<String>,
    /// When the first one's last stage began. A node that has joined since may be one of those,
    /// restarted.
    pub since: Micros,
}

impl Failures {
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }
}

impl Partition {
    /// The node that has, or last had, that role in it.
    pub fn node(&self, role: Role) -> Option<&String> {
        match role {
            Role::Synth => self.synth_node.as_ref(),
            Role::Gpu => self.gpu_node.as_ref(),
        }
    }
}

/// A [`PartitionState`] with its data. Each `until` is the end of a lease.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    #[default]
    Queued,
    Synthesizing {
        until: Micros,
    },
    /// The assignment waits in its synth node's outbox.
    Ready {
        until: Micros,
    },
    /// Both nodes hold a lease while the assignment travels.
    Fetching {
        synth_until: Micros,
        gpu_until: Micros,
        #[serde(rename = "ticket")]
        destination: Destination,
    },
    Proving {
        until: Micros,
    },
    /// The proof waits for a coordinator.
    #[serde(rename = "Proved")]
    Verifying {
        proof: Vec<u8>,
    },
    Done {
        proof: Vec<u8>,
    },
}

impl Stage {
    pub fn state(&self) -> PartitionState {
        match self {
            Self::Queued => PartitionState::Queued,
            Self::Synthesizing { .. } => PartitionState::Synthesizing,
            Self::Ready { .. } => PartitionState::Ready,
            Self::Fetching { .. } => PartitionState::Fetching,
            Self::Proving { .. } => PartitionState::Proving,
            Self::Verifying { .. } => PartitionState::Verifying,
            Self::Done { .. } => PartitionState::Done,
        }
    }

    /// When the lease of the node in that role ends, if it has one.
    pub(crate) fn lease_end(&self, role: Role) -> Option<Micros> {
        match (self, role) {
            (Self::Synthesizing { until } | Self::Ready { until }, Role::Synth) => Some(*until),
            (Self::Fetching { synth_until, .. }, Role::Synth) => Some(*synth_until),
            (Self::Fetching { gpu_until, .. }, Role::Gpu) => Some(*gpu_until),
            (Self::Proving { until }, Role::Gpu) => Some(*until),
            _ => None,
        }
    }

    pub(crate) fn is_leased_to(&self, role: Role) -> bool {
        self.lease_end(role).is_some()
    }
}

/// Where a synth node sends an assignment, and the secret that lets it in.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Destination {
    pub address: String,
    pub secret: [u8; 16],
    /// Whether its node takes encrypted transfers. One of an older release does not.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub encrypts: bool,
}

/// Leaves the secret out, so that no log can show it.
impl std::fmt::Debug for Destination {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Destination({:?})", self.address)
    }
}

/// Measurements of one attempt, in milliseconds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub timings: Timings,
    /// Named by the backend.
    pub kernel_phases: BTreeMap<String, f64>,
}

impl Job {
    pub fn new(spec: Spec, partitions: usize, now: Micros) -> Self {
        let queued = Partition {
            stage_since: now,
            ..Partition::default()
        };
        Self {
            id: Uuid::new_v4(),
            spec,
            created_at: now,
            ending: None,
            partitions: vec![queued; partitions],
            input_bytes: 0,
            aggregate: None,
            job_lease: JobLeaseState::default(),
        }
    }

    pub fn state(&self) -> State {
        match self.ending {
            None if self.count(PartitionState::Queued) == self.partitions.len() => State::Queued,
            None => State::Running,
            Some((Ending::Done, _)) => State::Done,
            Some((Ending::Failed(_), _)) => State::Failed,
            Some((Ending::Cancelled, _)) => State::Cancelled,
        }
    }

    /// Its deadline, stated or implied.
    pub fn due(&self) -> Option<Micros> {
        self.spec.due.moment(self.created_at)
    }

    /// Whether it ended after it was due, or is still unfinished then.
    pub fn is_late(&self, now: Micros) -> bool {
        let until = self.ending.as_ref().map_or(now, |(_, ended_at)| *ended_at);
        self.due().is_some_and(|due| until > due)
    }

    /// How many of its partitions still need a card.
    pub fn unproved(&self) -> usize {
        let proved = self.count(PartitionState::Verifying) + self.count(PartitionState::Done);
        self.partitions.len() - proved
    }

    /// How many of its partitions are in that state.
    pub fn count(&self, state: PartitionState) -> usize {
        self.partitions
            .iter()
            .filter(|partition| partition.stage.state() == state)
            .count()
    }

    /// The partitions' proofs in order, once all are verified.
    pub fn partition_proofs(&self) -> Option<Vec<&[u8]>> {
        self.partitions
            .iter()
            .map(|partition| match &partition.stage {
                Stage::Done { proof } => Some(proof.as_slice()),
                _ => None,
            })
            .collect()
    }

    /// Whether aggregation is all that is left.
    pub fn awaits_aggregation(&self) -> bool {
        self.spec.aggregated && self.ending.is_none() && self.partition_proofs().is_some()
    }

    /// Once it is done.
    pub fn proof(&self) -> Option<Vec<u8>> {
        if self.spec.aggregated {
            return self.aggregate.clone();
        }
        Some(self.partition_proofs()?.concat())
    }
}
