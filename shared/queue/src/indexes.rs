//! The ordered indexes that a job appears in, worked out from the job alone.
//! They keep a look-up as quick with many jobs as with few.

use proofyard_store::Micros;
use proofyard_types::{Role, State};
use strum::VariantArray;

use crate::filter::Filter;
use crate::job::{Job, Spec};
use crate::lane::{Lane, Step};
use crate::lane_key::LaneKey;
use crate::outstanding::Outstanding;
use crate::sort_key::SortKey;

/// Jobs of which a node has leased a partition, by the earliest lease to run out.
pub const LEASES: &str = "leases";
/// Jobs by when they ended.
pub const ENDED: &str = "ended";
/// The same, for failed and cancelled ones, which still have their inputs.
pub const STOPPED: &str = "stopped";
/// Unfinished jobs by their stated deadlines.
pub const DEADLINES: &str = "deadlines";

/// Where a job is listed, with all that the text of its entries depends on. A change moves a job
/// in few places, and comparing these is far cheaper than spelling them all out.
#[derive(PartialEq)]
pub enum Place<'a> {
    /// One for each value that a listing can filter by.
    Listings(&'a Spec, State, SortKey),
    Outstanding(&'a Spec, Outstanding),
    ByTime(&'static str, SortKey),
    Lane(&'a Spec, Step, LaneKey),
}

impl Place<'_> {
    /// Each index, with the job's member there.
    pub fn entries(&self) -> Vec<(String, String)> {
        match self {
            Self::Listings(spec, state, key) => {
                let indexes = Filter::matching(spec, *state).indexes().into_iter();
                let member = key.to_string();
                indexes.map(|index| (index, member.clone())).collect()
            }
            Self::Outstanding(spec, brief) => vec![brief.entry(spec)],
            Self::ByTime(index, key) => vec![(index.to_string(), key.to_string())],
            Self::Lane(spec, step, key) => vec![(lane_index(spec, *step), key.to_string())],
        }
    }
}

/// All those of a job.
pub fn places(job: &Job) -> Vec<Place<'_>> {
    let spec = &job.spec;
    let state = job.state();
    let at = |moment| SortKey::at(moment, job.id);

    let newest_first = at(Micros::MAX - job.created_at);
    let mut places = vec![Place::Listings(spec, state, newest_first)];
    if let Some(brief) = Outstanding::of(job) {
        places.push(Place::Outstanding(spec, brief));
    }
    if let Some((_, ended_at)) = job.ending {
        places.push(Place::ByTime(ENDED, at(ended_at)));
        if state != State::Done {
            places.push(Place::ByTime(STOPPED, at(ended_at)));
        }
    } else if let Some(deadline) = spec.due.deadline {
        places.push(Place::ByTime(DEADLINES, at(deadline)));
    }
    if let Some(until) = earliest_lease_end(job) {
        places.push(Place::ByTime(LEASES, at(until)));
    }
    for &step in Step::VARIANTS {
        if step.work_in(job) > 0 {
            places.push(Place::Lane(spec, step, LaneKey::of(job, step)));
        }
    }
    places
}

/// Each index that the job is in, with its member there.
pub fn entries(job: &Job) -> Vec<(String, String)> {
    places(job).iter().flat_map(Place::entries).collect()
}

fn lane_index(spec: &Spec, step: Step) -> String {
    let lane = Lane::new(step, spec.circuit.class());
    match (&spec.program, step) {
        (Some(digest), Step::Synthesis) => lane.index_for(&spec.circuit.with_program(digest)),
        _ => lane.index_for(&spec.circuit),
    }
}

fn earliest_lease_end(job: &Job) -> Option<Micros> {
    job.partitions
        .iter()
        .flat_map(|partition| Role::ALL.map(|role| partition.stage.lease_end(role)))
        .flatten()
        .min()
}
