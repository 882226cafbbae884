//! The whole cluster, in the terms of a daemon on one host.

use std::collections::BTreeSet;
use std::time::Duration;

use proofyard_membership::Node;
use proofyard_queue::{Counters, Job, Outstanding, Partition, Result};
use proofyard_types::{DeviceInfo, PartitionState, Role, State};

use super::kinds::{KINDS, Kind};
use super::proto::srs_status::Tier;
use super::proto::{GetStatusResponse, GpuStatus, QueueStatus, SrsStatus};
use crate::caller::{Caller, Right};
use crate::views::Scene;

/// A partition that a GPU worker has.
struct Proving<'a> {
    job: &'a Job,
    partition: &'a Partition,
}

pub fn of(scene: &Scene, caller: &Caller, uptime: Duration) -> Result<GetStatusResponse> {
    let mut leased = scene.queue.leased()?;
    leased.retain(|job| caller.sees(&job.spec.tenant));
    let proving = being_proved(&leased);
    let mut nodes = scene.nodes.clone();
    nodes.retain(|node| node.role == Role::Gpu);

    let mut gpus = Vec::new();
    for node in &nodes {
        gpus.extend(
            node.status
                .devices
                .iter()
                .map(|device| gpu_status(node, device, &proving)),
        );
    }
    let devices: Vec<_> = nodes.iter().flat_map(|node| &node.status.devices).collect();
    let offers = nodes.iter().flat_map(|node| &node.status.offers);
    let circuits: BTreeSet<_> = offers.map(|offer| &offer.circuit).collect();
    let counts = if caller.has(Right::Watch) {
        Counts::of_all(&scene.queue.counters()?)
    } else {
        Counts::of_tenant(scene, caller, &leased)?
    };
    Ok(GetStatusResponse {
        gpus,
        loaded_srs: circuits
            .into_iter()
            .map(|circuit| srs_status(circuit, &devices, &proving))
            .collect(),
        queues: counts.queues,
        total_proofs_completed: counts.done,
        total_proofs_failed: counts.failed,
        uptime_seconds: uptime.as_secs(),
        pinned_memory_bytes: devices.iter().map(|device| device.pinned_memory).sum(),
        pinned_memory_limit_bytes: nodes.iter().map(|node| node.status.host_memory).sum(),
    })
}

/// Of the jobs that the caller is told of.
struct Counts {
    queues: Vec<QueueStatus>,
    done: u64,
    failed: u64,
}

impl Counts {
    fn of_all(counters: &Counters) -> Self {
        let ever = |state| counters.ever(state).map(|(_, count)| count).sum();
        Self {
            queues: KINDS
                .iter()
                .map(|kind| queue_status(kind, counters))
                .collect(),
            done: ever(State::Done),
            failed: ever(State::Failed),
        }
    }

    /// Its totals are of the jobs that are kept.
    fn of_tenant(scene: &Scene, caller: &Caller, leased: &[Job]) -> Result<Self> {
        let unfinished = scene.unfinished(caller)?;
        let is_leased = |job: &Outstanding| leased.iter().any(|other| other.id == job.id);
        let queue_status = |kind: &Kind| {
            let own = unfinished
                .iter()
                .map(|(job, _)| *job)
                .filter(|job| job.kind == kind.name);
            let (in_progress, pending): (Vec<_>, Vec<_>) = own.partition(|job| is_leased(job));
            QueueStatus {
                proof_kind: kind.status_name.into(),
                pending: pending.len() as u32,
                in_progress: in_progress.len() as u32,
            }
        };
        Ok(Self {
            queues: KINDS.iter().map(queue_status).collect(),
            done: scene.queue.count_jobs(&caller.tenant, State::Done)?,
            failed: scene.queue.count_jobs(&caller.tenant, State::Failed)?,
        })
    }
}

fn being_proved(jobs: &[Job]) -> Vec<Proving<'_>> {
    let mut proving = Vec::new();
    for job in jobs {
        for partition in &job.partitions {
            if partition.stage.state() == PartitionState::Proving {
                proving.push(Proving { job, partition });
            }
        }
    }
    proving
}

fn queue_status(kind: &Kind, counters: &Counters) -> QueueStatus {
    let count = |state| {
        let found = counters.jobs(state).find(|(name, _)| *name == kind.name);
        found.map_or(0, |(_, count)| count as u32)
    };
    QueueStatus {
        proof_kind: kind.status_name.into(),
        pending: count(State::Queued),
        in_progress: count(State::Running),
    }
}

/// Of the device's two workers, it shows the job of the one that began first.
fn gpu_status(node: &Node, device: &DeviceInfo, proving: &[Proving]) -> GpuStatus {
    let is_here = |work: &&Proving| {
        work.partition.gpu_node.as_ref() == Some(&node.name)
            && work.partition.device == Some(device.ordinal)
    };
    let first = proving
        .iter()
        .filter(is_here)
        .min_by_key(|work| work.partition.stage_since);
    let job = first.map(|work| work.job);
    let kind = job.and_then(|job| KINDS.iter().find(|kind| kind.name == job.spec.kind));
    GpuStatus {
        ordinal: device.ordinal,
        name: format!("{} on {}", device.name, node.name),
        vram_total_bytes: device.total_memory,
        vram_free_bytes: device.free_memory,
        current_job_id: job.map(|job| job.id.to_string()).unwrap_or_default(),
        current_proof_kind: kind.map(|kind| kind.status_name.into()).unwrap_or_default(),
    }
}

/// It shows the best copy that any device has.
fn srs_status(circuit: &str, devices: &[&DeviceInfo], proving: &[Proving]) -> SrsStatus {
    let copies = devices.iter().flat_map(|device| &device.loaded);
    let best = copies
        .filter(|copy| copy.circuit == circuit)
        .min_by_key(|copy| copy.streamed);
    let tier = match best {
        None => Tier::Cold,
        Some(copy) if copy.streamed => Tier::Warm,
        Some(_) => Tier::Hot,
    };
    let users = proving
        .iter()
        .filter(|work| work.job.spec.circuit.circuit == circuit);
    SrsStatus {
        circuit_id: circuit.into(),
        tier: tier.into(),
        size_bytes: best.map_or(0, |copy| copy.bytes),
        ref_count: users.count() as u32,
    }
}
