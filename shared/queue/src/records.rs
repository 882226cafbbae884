//! The keys and values that a job has in the store.

use proofyard_store::{Batch, SECRET_PREFIX, encode};
use proofyard_types::State;
use uuid::Uuid;

use crate::counters::Counters;
use crate::indexes::Place;
use crate::job::{Job, Spec};
use crate::{indexes, tenants, topics, usage};

pub fn job_key(id: Uuid) -> String {
    format!("job:{id}")
}

/// Holds the id of the tenant's latest job with this content.
pub fn content_key(spec: &Spec) -> String {
    if spec.tenant.is_default() {
        return format!("content:{}", spec.content);
    }
    format!("content:{}:{}", spec.content, tenants::in_key(&spec.tenant))
}

pub fn input_key(job: &Job, partition: usize) -> String {
    let id = job.id;
    if job.spec.has_users_witness {
        return format!("{SECRET_PREFIX}{id}-{partition}");
    }
    format!("input:{id}:{partition}")
}

pub fn statement_key(id: Uuid, partition: usize) -> String {
    format!("statement:{id}:{partition}")
}

/// Everything that must change in the store when a job changes, appears or goes.
pub fn changes(before: Option<&Job>, after: Option<&Job>) -> Batch {
    let job = after.or(before).expect("one of them is given");
    let mut write = vec![(job_key(job.id), after.map(encode))];
    let had_inputs = before.is_some_and(|job| job.input_bytes > 0);
    let drops_inputs = had_inputs && job.input_bytes == 0;
    if drops_inputs || after.is_none_or(|job| job.state() == State::Done) {
        for partition in 0..job.partitions.len() {
            write.push((input_key(job, partition), None));
            write.push((statement_key(job.id, partition), None));
        }
    }
    let old_places = before.map(indexes::places).unwrap_or_default();
    let new_places = after.map(indexes::places).unwrap_or_default();
    let left = difference(&old_places, &new_places);
    let entered = difference(&new_places, &old_places);
    let mut old_entries: Vec<_> = left.flat_map(Place::entries).collect();
    let mut new_entries: Vec<_> = entered.flat_map(Place::entries).collect();
    // These outlive the job. A retry takes its charge back, so that it counts once.
    if let Some(job) = after {
        old_entries.extend(before.and_then(usage::entry));
        new_entries.extend(usage::entry(job));
    }
    if before.is_none() {
        new_entries.push(tenants::entry(&job.spec.tenant));
    }
    Batch {
        write,
        unlist: difference(&old_entries, &new_entries).cloned().collect(),
        list: difference(&new_entries, &old_entries).cloned().collect(),
        count: Counters::between(before, after),
        wake: after
            .map(|job| topics::between(before, job))
            .unwrap_or_default(),
    }
}

fn difference<'a, T: PartialEq>(items: &'a [T], without: &'a [T]) -> impl Iterator<Item = &'a T> {
    items.iter().filter(|item| !without.contains(item))
}
