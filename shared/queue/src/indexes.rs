//! The ordered indexes that a job appears in, worked out from the job alone.
//! They keep a look-up as quick with many jobs as with few.

use proofyard_store::Micros;
use proofyard_types::{Role, State};
use strum::VariantArray;

use crate::filter::Filter;
use crate::job::Job;
use crate::lane::{Lane, Step};
use crate::lane_key::LaneKey;
use crate::outstanding;
use crate::sort_key::SortKey;

/// Jobs of which a node has leased a partition, by the earliest lease to run out.
pub const LEASES: &str = "leases";
/// Jobs by when they ended.
pub const ENDED: &str = "ended";
/// The same, for failed and cancelled ones, which still have their inputs.
pub const STOPPED: &str = "stopped";
/// Unfinished jobs by their stated deadlines.
pub const DEADLINES: &str = "deadlines";

/// Each index that the job is in, with its member there.
pub fn entries(job: &Job) -> Vec<(String, String)> {
    let mut entries = Vec::from_iter(outstanding::entry(job));
    let mut add = |index: &str, moment: Micros| {
        entries.push((index.to_owned(), SortKey::at(moment, job.id).to_string()))
    };

    let newest_first = Micros::MAX - job.created_at;
    for index in Filter::matching(job).indexes() {
        add(&index, newest_first);
    }
    if let Some((_, ended_at)) = job.ending {
        add(ENDED, ended_at);
        if job.state() != State::Done {
            add(STOPPED, ended_at);
        }
    } else if let Some(deadline) = job.spec.due.deadline {
        add(DEADLINES, deadline);
    }
    if let Some(until) = earliest_lease_end(job) {
        add(LEASES, until);
    }
    for &step in Step::VARIANTS {
        if step.work_in(job) > 0 {
            let lane = Lane::new(step, job.spec.circuit.class());
            let member = LaneKey::of(job, step).to_string();
            let index = match (&job.spec.program, step) {
                (Some(digest), Step::Synthesis) => {
                    lane.index_for(&job.spec.circuit.with_program(digest))
                }
                _ => lane.index_for(&job.spec.circuit),
            };
            entries.push((index, member));
        }
    }
    entries
}

fn earliest_lease_end(job: &Job) -> Option<Micros> {
    job.partitions
        .iter()
        .flat_map(|partition| Role::ALL.map(|role| partition.stage.lease_end(role)))
        .flatten()
        .min()
}
