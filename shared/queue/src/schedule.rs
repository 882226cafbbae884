//! Which of a tenant's jobs a node works on next. Nothing here touches the store.

use proofyard_store::Micros;
use proofyard_types::Role;
use rand::Rng;
use rand::seq::IteratorRandom;

use crate::job::{Job, Partition};
use crate::lane_key::LaneKey;

/// A job whose circuit is loaded goes this much sooner: enough to save reloading, and too little
/// to starve another.
const LOADED_HEAD_START: Micros = 60_000_000;
/// For that, a job that is due gives up at most one part in so many of the time that it has left.
const TIME_LEFT_PARTS: Micros = 10;
const MAX_SPREAD: usize = 32;

/// A job near the head of a lane, for a circuit that the node can take.
#[derive(Clone, Debug, PartialEq)]
pub struct Candidate<'a> {
    /// The index in which it was found.
    pub index: &'a str,
    pub key: LaneKey,
    /// Until it is due, if it is.
    pub time_left: Micros,
    /// Whether the claiming device has its circuit.
    pub is_loaded: bool,
}

impl Candidate<'_> {
    fn rank(&self) -> impl Ord + use<> {
        let delay = if self.is_loaded { 0 } else { LOADED_HEAD_START };
        let due = self.key.due.map_or(Micros::MAX, |due| {
            due + delay.min(self.time_left / TIME_LEFT_PARTS)
        });
        (due, self.key.arrival.moment + delay, self.key.arrival.job)
    }
}

/// The earliest due, then the oldest job.
///
/// Nodes that all go for one job take turns at its record, one write to disk each.
/// So the choice is at random among the first `spread` jobs.
pub fn pick<'a>(
    mut candidates: Vec<Candidate<'a>>,
    spread: usize,
    rng: &mut impl Rng,
) -> Option<Candidate<'a>> {
    candidates.sort_by_key(Candidate::rank);
    candidates.into_iter().take(spread).choose(rng)
}

/// Whether a card holds as many of a job's unproved partitions as it would if `cards` shared them
/// evenly. Without this limit its idle workers would take what other cards could start on at once.
///
/// A card that holds none is never refused, so one that does not take its share only slows the job.
pub fn has_its_share(job: &Job, node: &str, device: u32, cards: usize) -> bool {
    let is_held = |partition: &&Partition| {
        partition.stage.is_leased_to(Role::Gpu)
            && partition.gpu_node.as_deref() == Some(node)
            && partition.device == Some(device)
    };
    job.partitions.iter().filter(is_held).count() >= job.unproved().div_ceil(cards.max(1))
}

/// The spread after one try: it widens quickly while a node loses races, and goes back to 1 as it
/// wins them.
pub fn next_spread(spread: usize, candidates: usize, lost_race: bool) -> usize {
    // Losing a race for the last piece of work says nothing about how crowded the lane is.
    if lost_race && candidates >= spread {
        MAX_SPREAD.min(2 * spread)
    } else {
        (spread - 1).max(1)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use rand::SeedableRng;
    use rand::rngs::StdRng;
    use uuid::Uuid;

    use super::*;
    use crate::job::Stage;
    use crate::lane_key::Flow;
    use crate::sort_key::SortKey;

    const SECOND: Micros = 1_000_000;

    /// The time is zero.
    fn candidate(
        name: &str,
        due: Option<Micros>,
        created_at: Micros,
        is_loaded: bool,
    ) -> Candidate<'_> {
        let flow = Flow {
            priority: 1,
            tenant: Default::default(),
        };
        let arrival = SortKey::at(created_at, Uuid::nil());
        Candidate {
            index: name,
            key: LaneKey { flow, due, arrival },
            time_left: due.unwrap_or(0),
            is_loaded,
        }
    }

    /// All that a hundred tries pick.
    fn picks<'a>(candidates: &[&Candidate<'a>], spread: usize) -> Vec<&'a str> {
        let candidates = Vec::from_iter(candidates.iter().copied().cloned());
        let mut rng = StdRng::seed_from_u64(1);
        let picked: BTreeSet<_> = (0..100)
            .filter_map(|_| Some(pick(candidates.clone(), spread, &mut rng)?.index))
            .collect();
        picked.into_iter().collect()
    }

    #[test]
    fn a_deadline_goes_before_age_and_before_a_loaded_circuit() {
        let old = candidate("old", None, 0, true);
        let new = candidate("new", None, SECOND, true);
        let due = candidate("due", Some(9000 * SECOND), 900 * SECOND, false);
        assert_eq!(picks(&[&new, &old], 1), ["old"]);
        assert_eq!(picks(&[&new, &old, &due], 1), ["due"]);
        assert_eq!(picks(&[&new, &old, &due], 2), ["due", "old"]);
        assert!(picks(&[], 1).is_empty());
    }

    #[test]
    fn a_loaded_circuit_is_ahead_by_a_minute_and_no_more() {
        let cold = candidate("cold", None, 0, false);
        let loaded = |seconds| candidate("loaded", None, seconds * SECOND, true);
        assert_eq!(picks(&[&cold, &loaded(59)], 1), ["loaded"]);
        assert_eq!(picks(&[&cold, &loaded(61)], 1), ["cold"]);
    }

    #[test]
    fn a_job_that_is_soon_due_hardly_yields_to_a_loaded_circuit() {
        let cold = |seconds| candidate("cold", Some(seconds * SECOND), 0, false);
        let loaded = |seconds| candidate("loaded", Some(seconds * SECOND), 0, true);
        assert_eq!(picks(&[&cold(1800), &loaded(1830)], 1), ["loaded"]);
        assert_eq!(picks(&[&cold(20), &loaded(23)], 1), ["cold"]);
    }

    #[test]
    fn a_card_s_share_is_of_the_partitions_that_are_not_yet_proved() {
        let mut job = Job::new(Default::default(), 10, 0);
        for partition in &mut job.partitions[..3] {
            partition.stage = Stage::Proving { until: 1 };
            partition.gpu_node = Some("gpu".into());
            partition.device = Some(1);
        }
        assert!(!has_its_share(&job, "gpu", 1, 0));
        assert!(!has_its_share(&job, "gpu", 1, 3));
        assert!(has_its_share(&job, "gpu", 1, 4));
        assert!(!has_its_share(&job, "gpu", 0, 100));
        assert!(!has_its_share(&job, "another", 1, 100));
        job.partitions[9].stage = Stage::Verifying { proof: Vec::new() };
        assert!(has_its_share(&job, "gpu", 1, 3));
    }

    #[test]
    fn the_spread_widens_only_in_a_crowded_lane() {
        assert_eq!(next_spread(4, 4, true), 8);
        assert_eq!(next_spread(MAX_SPREAD, 100, true), MAX_SPREAD);
        assert_eq!(next_spread(4, 1, true), 3);
        assert_eq!(next_spread(1, 100, false), 1);
    }
}
