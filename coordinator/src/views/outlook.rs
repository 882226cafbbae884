//! Whether the proofs will be on time, and if not, why and what to do.

use std::cmp::Reverse;

use proofyard_api::{JobView, Outlook, PostView, Risk};
use proofyard_membership::Node;
use proofyard_queue::{Ending, Error, Filter, Job, Result};
use proofyard_store::Micros;
use proofyard_types::Priority;

use super::bottleneck::bottleneck;
use super::scene::Scene;
use crate::caller::{Caller, Right};
use crate::forecast::Estimate;
use crate::refusals::Refusals;

const RISKS_SHOWN: usize = 5;
const POSTS_OF_EACH_KIND: usize = 300;
const POSTS_SHOWN_FOR: Micros = 86_400_000_000;

pub fn outlook(
    scene: &Scene,
    caller: &Caller,
    post_kinds: &[&str],
    refusals: &Refusals,
) -> Result<Outlook> {
    let unfinished = scene.unfinished(caller)?;
    let mut at_risk = Vec::from_iter(
        unfinished
            .iter()
            .filter(|(_, estimate)| estimate.is_at_risk),
    );
    at_risk.sort_by_key(|(job, _)| {
        let due = job.due.unwrap_or(Micros::MAX);
        (job.is_late(scene.now), Reverse(job.priority), due)
    });
    let mut risks = Vec::new();
    for (outstanding, estimate) in at_risk.iter().take(RISKS_SHOWN) {
        // It may have ended since the forecast was made.
        match scene.queue.job(outstanding.id) {
            Ok(job) if job.ending.is_none() => risks.push(risk(scene, caller, job, *estimate)?),
            Ok(_) | Err(Error::NoSuchJob(_)) => {}
            Err(error) => return Err(error),
        }
    }
    let etas = unfinished.iter().filter_map(|(_, estimate)| estimate.eta);
    Ok(Outlook {
        now_ms: scene.now / 1000,
        unfinished: unfinished.len(),
        at_risk: at_risk.len(),
        risks,
        backlog_ends_ms: etas.max().map(|at| at / 1000),
        spare_share: spare_share(&scene.nodes).filter(|_| caller.has(Right::Watch)),
        posts: posts(scene, caller, post_kinds)?,
        refusals: refusals.seen_by(caller, scene.now),
    })
}

fn risk(scene: &Scene, caller: &Caller, job: Job, estimate: Estimate) -> Result<Risk> {
    let job = super::job(scene, job)?;
    let why = match &job.waiting_for {
        Some(what) if estimate.is_unprovable => {
            format!("Nothing can prove it: it waits for {what}.")
        }
        None if estimate.is_unprovable => {
            "No node that takes work can prove the rest of it.".into()
        }
        _ if job.late => "It is past its time, and so goes behind the jobs that are not.".into(),
        _ => "Its work, and the work ahead of it, take longer than it has left.".into(),
    };
    let remedy = remedy(scene, caller, &job, estimate)?;
    Ok(Risk { job, why, remedy })
}

fn remedy(scene: &Scene, caller: &Caller, job: &JobView, estimate: Estimate) -> Result<String> {
    let is_operator = caller.has(Right::Watch);
    let remedy = if estimate.is_unprovable && is_operator {
        "Start, resume or mend that node. The job then goes on by itself."
    } else if estimate.is_unprovable {
        "Tell the cluster's operator. The job goes on by itself once a node can take it."
    } else if job.late {
        "Cancel it if its proof is no longer of use."
    } else if !is_operator {
        "Cancel those of your jobs that can wait, or ask the cluster's operator for a larger share."
    } else {
        let found = bottleneck(scene.queue, &scene.queue.counters()?, &scene.nodes)?;
        let advice = found.map_or("Add GPUs.".into(), |found| found.advice);
        return Ok(match job.priority {
            Priority::Critical => advice,
            _ => format!("{advice} Or submit it again at a higher priority."),
        });
    };
    Ok(remedy.into())
}

fn spare_share(nodes: &[Node]) -> Option<f64> {
    let working = nodes.iter().filter(|node| !node.draining);
    let mut devices = Vec::from_iter(working.flat_map(|node| &node.status.devices));
    devices.retain(|device| device.set_aside.is_none());
    let idle: f64 = devices.iter().map(|device| 1.0 - device.busy_share).sum();
    (!devices.is_empty()).then(|| idle / devices.len() as f64)
}

fn posts(scene: &Scene, caller: &Caller, kinds: &[&str]) -> Result<Vec<PostView>> {
    let mut jobs = Vec::new();
    for kind in kinds {
        let filter = Filter {
            tenant: caller.scope().cloned(),
            kind: Some(kind.to_string()),
            ..Filter::default()
        };
        jobs.extend(scene.queue.list(&filter, "", POSTS_OF_EACH_KIND)?.jobs);
    }
    jobs.retain(|job| job.created_at + POSTS_SHOWN_FOR > scene.now);
    jobs.sort_by_key(|job| Reverse(job.created_at));
    Ok(jobs.into_iter().map(|job| post(job, scene.now)).collect())
}

fn post(job: Job, now: Micros) -> PostView {
    let margin_ms = match (job.due(), &job.ending) {
        (Some(due), Some((Ending::Done, at))) => Some((due as i64 - *at as i64) / 1000),
        _ => None,
    };
    PostView {
        id: job.id,
        state: job.state(),
        late: job.is_late(now),
        margin_ms,
        created_at_ms: job.created_at / 1000,
        tenant: job.spec.tenant,
        miner_id: job.spec.miner_id,
        kind: job.spec.kind,
    }
}
