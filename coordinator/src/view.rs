//! Jobs and nodes as the API shows them. Times are in milliseconds; moments count from 1970.

use std::collections::BTreeMap;

use proofyard_queue::{DeviceInfo, Ending, Fault, Job, Micros, Node, Partition, Role, Stage};
use proofyard_workload::Priority;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// Verifying takes milliseconds.
const VERIFICATION_OVERDUE: Micros = 5_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Queued,
    Running,
    Done,
    Failed,
    Cancelled,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobView {
    pub id: Uuid,
    pub state: State,
    pub kind: String,
    pub circuit: String,
    pub priority: Priority,
    pub miner_id: Option<u64>,
    pub sector_number: Option<u64>,
    pub label: Option<String>,
    pub created_at_ms: u64,
    pub ended_at_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Fault>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting_for: Option<String>,
    pub partitions: Vec<PartitionView>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PartitionView {
    pub state: String,
    pub attempts: u32,
    pub synth_node: Option<String>,
    /// The GPU node.
    pub node: Option<String>,
    pub device: Option<u32>,
    pub timings: BTreeMap<String, f64>,
    pub kernel_phases: BTreeMap<String, f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_error: Option<Fault>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NodeView {
    pub name: String,
    pub role: Role,
    pub process: String,
    pub peak_memory: Option<u64>,
    pub circuits: Vec<String>,
    pub devices: Vec<DeviceInfo>,
}

impl JobView {
    pub(crate) fn new(job: Job, nodes: &[Node], now: Micros) -> Self {
        let started = job.partitions.iter().any(|partition| partition.stage != Stage::Queued);
        let (state, error) = match job.ending.clone() {
            None => (if started { State::Running } else { State::Queued }, None),
            Some((Ending::Done, _)) => (State::Done, None),
            Some((Ending::Failed(fault), _)) => (State::Failed, Some(fault)),
            Some((Ending::Cancelled, _)) => (State::Cancelled, None),
        };
        Self {
            id: job.id,
            state,
            error,
            waiting_for: waiting_for(&job, nodes, now),
            created_at_ms: job.created_at / 1000,
            ended_at_ms: job.ending.map(|(_, at)| at / 1000),
            kind: job.spec.kind,
            circuit: job.spec.circuit,
            priority: Priority::ALL.get(usize::from(job.spec.priority)).copied().unwrap_or(Priority::Critical),
            miner_id: job.spec.miner_id,
            sector_number: job.spec.sector_number,
            label: job.spec.label,
            partitions: job.partitions.into_iter().map(PartitionView::new).collect(),
        }
    }

    pub fn has_ended(&self) -> bool {
        self.ended_at_ms.is_some()
    }
}

/// Only while the job is stuck, or nothing is being done for it.
fn waiting_for(job: &Job, nodes: &[Node], now: Micros) -> Option<String> {
    let overdue = |p: &Partition| matches!(p.stage, Stage::Proved { .. }) && now > p.stage_since + VERIFICATION_OVERDUE;
    if job.partitions.iter().any(overdue) {
        return Some(format!("a coordinator with the .vk file of {}; see the coordinator's log", job.spec.circuit));
    }
    let stages = || job.partitions.iter().map(|partition| &partition.stage);
    if job.ending.is_some()
        || !stages().all(|stage| matches!(stage, Stage::Queued | Stage::Ready { .. } | Stage::Done { .. }))
    {
        return None;
    }
    let (circuit, present) = (&job.spec.circuit, |role| nodes.iter().any(|node| node.role == role));
    Some(if !present(Role::Gpu) {
        "a GPU node: none is running; start `proofyard gpu-node`".into()
    } else if !nodes.iter().any(|node| node.proves(circuit)) {
        format!(
            "a GPU node that can load {circuit}: put its .params file, from `lotus fetch-params`, in one's --params folder"
        )
    } else if stages().any(|stage| matches!(stage, Stage::Ready { .. })) {
        "a free GPU worker".into()
    } else if !present(Role::Synth) {
        "a synth node: none is running; start `proofyard synth-node`".into()
    } else {
        "its turn on a synth node".into()
    })
}

impl PartitionView {
    fn new(partition: Partition) -> Self {
        let state = match partition.stage {
            Stage::Queued => "queued",
            Stage::Synthesizing { .. } => "synthesizing",
            Stage::Ready { .. } => "ready",
            Stage::Fetching { .. } => "fetching",
            Stage::Proving { .. } => "proving",
            Stage::Proved { .. } => "verifying",
            Stage::Done { .. } => "done",
        };
        Self {
            state: state.into(),
            attempts: partition.attempts,
            synth_node: partition.synth_node,
            node: partition.gpu_node,
            device: partition.device,
            timings: partition.report.timings,
            kernel_phases: partition.report.kernel_phases,
            last_error: partition.last_fault,
        }
    }
}

impl From<Node> for NodeView {
    fn from(Node { name, role, process, peak_memory, status, .. }: Node) -> Self {
        Self { name, role, process, peak_memory, circuits: status.circuits, devices: status.devices }
    }
}
