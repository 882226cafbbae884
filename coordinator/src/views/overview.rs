//! The cluster at a glance, or one tenant's part of it.

use std::collections::BTreeMap;

use proofyard_api::{Minute, Overview};
use proofyard_queue::{Queue, Result};
use proofyard_store::Micros;
use proofyard_types::{PartitionState, State, Tenant};

use super::bottleneck::bottleneck;
use super::scene::Scene;
use crate::caller::Caller;
use crate::refusals::Refusals;

const MINUTE: Micros = 60_000_000;
const MINUTES_SHOWN: u64 = 60;

pub fn overview(scene: &Scene, caller: &Caller, refusals: &Refusals) -> Result<Overview> {
    let mut overview = Overview {
        version: env!("CARGO_PKG_VERSION").into(),
        now_ms: scene.now / 1000,
        jobs: BTreeMap::new(),
        partitions: BTreeMap::new(),
        throughput: Vec::new(),
        bottleneck: None,
        last_refusal: refusals.seen_by(caller, scene.now).into_iter().next(),
    };
    match caller.scope() {
        None => count_all(scene, &mut overview)?,
        Some(tenant) => {
            for state in State::ALL {
                let count = scene.queue.count_jobs(tenant, state)?;
                overview.jobs.insert(state.to_string(), count);
            }
            overview.partitions = tenants_partitions(scene, caller)?;
            overview.throughput = tenants_throughput(scene.queue, tenant, scene.now)?;
        }
    }
    Ok(overview)
}

fn count_all(scene: &Scene, overview: &mut Overview) -> Result<()> {
    let counters = scene.queue.counters()?;
    for state in State::ALL {
        let count = counters.jobs(state).map(|(_, count)| count).sum();
        overview.jobs.insert(state.to_string(), count);
    }
    for &state in PartitionState::ALL {
        overview
            .partitions
            .insert(state.to_string(), counters.partitions(state));
    }
    let starts = minute_starts(scene.now);
    for (endings, start) in scene
        .queue
        .endings_between(&starts)?
        .into_iter()
        .zip(starts)
    {
        overview.throughput.push(Minute {
            from_ms: start / 1000,
            done: endings.done,
            stopped: endings.stopped,
        });
    }
    overview.bottleneck = bottleneck(scene.queue, &counters, &scene.nodes)?;
    Ok(())
}

/// Of each minute that is shown, and of the next.
fn minute_starts(now: Micros) -> Vec<Micros> {
    let first = (now / MINUTE + 1).saturating_sub(MINUTES_SHOWN);
    (first..=first + MINUTES_SHOWN)
        .map(|minute| minute * MINUTE)
        .collect()
}

/// Only jobs that a node is working on are read, so proved partitions of others are left out.
fn tenants_partitions(scene: &Scene, caller: &Caller) -> Result<BTreeMap<String, u64>> {
    let mut leased = scene.queue.leased()?;
    leased.retain(|job| caller.sees(&job.spec.tenant));
    let mut waiting = scene.unfinished(caller)?;
    waiting.retain(|(job, _)| leased.iter().all(|other| other.id != job.id));
    let count = |state: PartitionState| {
        let mut count: usize = leased.iter().map(|job| job.count(state)).sum();
        if state == PartitionState::Queued {
            count += waiting.iter().map(|(job, _)| job.unproved).sum::<usize>();
        }
        (state.to_string(), count as u64)
    };
    Ok(PartitionState::ALL.iter().copied().map(count).collect())
}

fn tenants_throughput(queue: &Queue, tenant: &Tenant, now: Micros) -> Result<Vec<Minute>> {
    let starts = minute_starts(now);
    let (&end, starts) = starts.split_last().expect("there are some");
    let minute = |start: &Micros| Minute {
        from_ms: start / 1000,
        done: 0,
        stopped: 0,
    };
    let mut minutes: Vec<_> = starts.iter().map(minute).collect();
    // Such recent charges are each for one job.
    queue.charges(tenant, starts[0]..end, |charge| {
        let minute = &mut minutes[((charge.at - starts[0]) / MINUTE) as usize];
        minute.done += charge.usage.done;
        minute.stopped += u64::from(charge.usage.done == 0);
    })?;
    Ok(minutes)
}
