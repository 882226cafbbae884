//! Which job a node works on next. Nothing here touches the store.

use std::cmp::Reverse;

use proofyard_store::Micros;
use proofyard_types::{PartitionState, Role};
use rand::Rng;
use rand::seq::IteratorRandom;

use crate::job::{Job, Partition};
use crate::sort_key::SortKey;

/// A job whose circuit is loaded counts as this much older: enough to save reloading, and too
/// little to starve another.
const LOADED_HEAD_START: Micros = 60_000_000;
const MAX_SPREAD: usize = 32;

/// A job near the head of a lane, for a circuit that the node can take.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Candidate<'a> {
    /// The index in which it was found.
    pub index: &'a str,
    pub key: SortKey,
    /// Whether the claiming device has its circuit.
    pub is_loaded: bool,
}

impl Candidate<'_> {
    fn rank(&self) -> impl Ord + use<> {
        let delay = if self.is_loaded { 0 } else { LOADED_HEAD_START };
        (
            Reverse(self.key.priority),
            self.key.moment + delay,
            self.key.job,
        )
    }
}

/// The highest priority, then the oldest job.
///
/// Nodes that all go for one job take turns at its record, one write to disk each.
/// So the choice is at random among the first `spread` jobs of that priority.
pub fn pick<'a>(
    candidates: &[Candidate<'a>],
    spread: usize,
    rng: &mut impl Rng,
) -> Option<Candidate<'a>> {
    let mut ranked = candidates.to_vec();
    ranked.sort_by_key(Candidate::rank);
    let highest = ranked.first()?.key.priority;
    ranked
        .into_iter()
        .take(spread)
        .take_while(|candidate| candidate.key.priority == highest)
        .choose(rng)
}

/// Whether a card holds as many of a job's unproved partitions as it would if `cards` shared them
/// evenly. Without this limit its idle workers would take what other cards could start on at once.
///
/// A card that holds none is never refused, so one that does not take its share only slows the job.
pub fn has_its_share(job: &Job, node: &str, device: u32, cards: usize) -> bool {
    let proved = job.count(PartitionState::Verifying) + job.count(PartitionState::Done);
    let unproved = job.partitions.len() - proved;
    let is_held = |partition: &&Partition| {
        partition.stage.is_leased_to(Role::Gpu)
            && partition.gpu_node.as_deref() == Some(node)
            && partition.device == Some(device)
    };
    job.partitions.iter().filter(is_held).count() >= unproved.div_ceil(cards.max(1))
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

    const SECOND: Micros = 1_000_000;

    fn candidate(name: &str, priority: u8, created_at: Micros, is_loaded: bool) -> Candidate<'_> {
        let key = SortKey {
            priority: Some(priority),
            moment: created_at,
            job: Uuid::nil(),
        };
        Candidate {
            index: name,
            key,
            is_loaded,
        }
    }

    /// All that a hundred tries pick.
    fn picks<'a>(candidates: &[Candidate<'a>], spread: usize) -> Vec<&'a str> {
        let mut rng = StdRng::seed_from_u64(1);
        let picked: BTreeSet<_> = (0..100)
            .filter_map(|_| Some(pick(candidates, spread, &mut rng)?.index))
            .collect();
        picked.into_iter().collect()
    }

    #[test]
    fn priority_goes_before_age_and_before_a_loaded_circuit() {
        let old = candidate("old", 1, 0, true);
        let new = candidate("new", 1, SECOND, true);
        let urgent = candidate("urgent", 2, 900 * SECOND, false);
        assert_eq!(picks(&[new, old], 1), ["old"]);
        assert_eq!(picks(&[new, old, urgent], 1), ["urgent"]);
        assert!(picks(&[], 1).is_empty());
    }

    #[test]
    fn a_loaded_circuit_is_ahead_by_a_minute_and_no_more() {
        let cold = candidate("cold", 1, 0, false);
        assert_eq!(
            picks(&[cold, candidate("loaded", 1, 59 * SECOND, true)], 1),
            ["loaded"]
        );
        assert_eq!(
            picks(&[cold, candidate("loaded", 1, 61 * SECOND, true)], 1),
            ["cold"]
        );
    }

    #[test]
    fn a_spread_never_reaches_a_lower_priority() {
        let candidates = [
            candidate("a", 2, 1, true),
            candidate("b", 2, 2, true),
            candidate("c", 2, 3, true),
            candidate("low", 1, 0, true),
        ];
        assert_eq!(picks(&candidates, 2), ["a", "b"]);
        assert_eq!(picks(&candidates, 4), ["a", "b", "c"]);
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
