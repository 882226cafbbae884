//! A job as the API shows it.

use proofyard_api::{JobView, PartitionView};
use proofyard_queue::{Ending, Job, Outstanding, Partition, Result};
use proofyard_types::Priority;

use super::scene::Scene;
use super::waiting::waiting_for;

pub fn job(scene: &Scene, job: Job) -> Result<JobView> {
    let mut estimate = None;
    if let Some(outstanding) = Outstanding::of(&job) {
        let forecast = scene.forecast(job.spec.circuit.class())?;
        estimate = Some(forecast.estimate(&outstanding, scene.now));
    }
    let error = match &job.ending {
        Some((Ending::Failed(fault), _)) => Some(fault.clone()),
        _ => None,
    };
    let priority = Priority::ALL.get(usize::from(job.spec.priority));
    Ok(JobView {
        id: job.id,
        state: job.state(),
        error,
        waiting_for: waiting_for(&job, &scene.nodes, scene.now),
        deadline_ms: job.spec.due.deadline.map(|at| at / 1000),
        due_ms: job.due().map(|at| at / 1000),
        late: job.is_late(scene.now),
        eta_ms: estimate
            .and_then(|estimate| estimate.eta)
            .map(|at| at / 1000),
        at_risk: estimate.is_some_and(|estimate| estimate.is_at_risk),
        created_at_ms: job.created_at / 1000,
        ended_at_ms: job.ending.map(|(_, at)| at / 1000),
        kind: job.spec.kind,
        circuit: job.spec.circuit.circuit,
        priority: priority.copied().unwrap_or(Priority::Critical),
        tenant: job.spec.tenant,
        miner_id: job.spec.miner_id,
        sector_number: job.spec.sector_number,
        label: job.spec.label,
        partitions: job.partitions.into_iter().map(partition).collect(),
        warnings: Vec::new(),
    })
}

fn partition(partition: Partition) -> PartitionView {
    PartitionView {
        state: partition.stage.state().to_string(),
        since_ms: partition.stage_since / 1000,
        attempts: partition.attempts,
        synth_node: partition.synth_node,
        node: partition.gpu_node,
        device: partition.device,
        timings: partition.report.timings,
        kernel_phases: partition.report.kernel_phases,
        last_error: partition.last_fault,
    }
}
