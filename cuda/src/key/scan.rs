//! Chooses which segments to stream in a partition's turn, and in what order: arithmetic only.
//!
//! A segment of l, a or b_g2 needs only an assignment, so while it is on the card it serves every
//! staged partition that lacks it, as in a database's shared scan. A turn streams what its own
//! partition still lacks. If that is less than its share of one pass, it streams more for the
//! others, so that the link is as busy in every turn. A segment of h needs the quotient, so it
//! serves only its own turn.

use std::collections::VecDeque;

use proofyard_groth16::Query;

use super::segment::Segment;

/// What the other staged partitions want.
pub struct Demand {
    pub partitions: usize,
    /// For each segment, how many of them lack it.
    pub lacking: Vec<usize>,
}

/// One turn's progress through the streamed segments.
pub struct Scan {
    /// Those of h that are left.
    private: VecDeque<usize>,
    private_total: usize,
    /// The others that are left, and that this turn's partition lacks.
    needed: VecDeque<usize>,
    needed_total: usize,
    /// The others that are left, and that it has.
    optional: Vec<usize>,
    shared_total: usize,
}

impl Scan {
    pub fn new(
        segments: &[Segment],
        streamed: impl Iterator<Item = usize>,
        lacks: impl Fn(usize) -> bool,
    ) -> Self {
        let (mut private, shared): (Vec<_>, Vec<_>) =
            streamed.partition(|&nth| segments[nth].query == Query::H);
        private.retain(|&nth| lacks(nth));
        let (needed, optional): (Vec<_>, Vec<_>) = shared.iter().partition(|&&nth| lacks(nth));
        Self {
            private_total: private.len(),
            private: private.into(),
            needed_total: needed.len(),
            needed: needed.into(),
            optional,
            shared_total: shared.len(),
        }
    }

    /// How many segments of h it streams.
    pub fn h_segments(&self) -> usize {
        self.private_total
    }

    /// `None` may give way to a segment once more partitions are staged.
    pub fn next(&mut self, demand: &Demand) -> Option<usize> {
        let share = self.shared_total.div_ceil(1 + demand.partitions);
        let quota = share.max(self.needed_total);
        let shared_done = self.shared_total - self.needed.len() - self.optional.len();
        let private_done = self.private_total - self.private.len();
        // A segment of h takes longest to work on, so they are spread among the others, which
        // arrive meanwhile.
        let h_is_due = private_done * quota <= shared_done * self.private_total;
        if h_is_due && !self.private.is_empty() {
            return self.private.pop_front();
        }
        let shared = match self.needed.pop_front() {
            None if shared_done < quota => self.most_wanted(demand),
            needed => needed,
        };
        shared.or_else(|| self.private.pop_front())
    }

    fn most_wanted(&mut self, demand: &Demand) -> Option<usize> {
        let wanted_by = |place: usize| demand.lacking[self.optional[place]];
        let place = (0..self.optional.len()).max_by_key(|&place| wanted_by(place))?;
        (wanted_by(place) > 0).then(|| self.optional.remove(place))
    }
}

#[cfg(test)]
mod tests {
    use std::iter::from_fn;

    use super::*;

    const H: usize = 4;
    const ALL: usize = H + 24;

    fn segments() -> Vec<Segment> {
        let segment = |nth| Segment {
            query: if nth < H { Query::H } else { Query::L },
            points: 0..1,
            words: 0..1,
        };
        (0..ALL).map(segment).collect()
    }

    /// Workers take turns, and each stages another partition after its own. Returns what each turn
    /// streams.
    fn take_turns(workers: usize, turns: usize) -> Vec<Vec<usize>> {
        let mut lacking = VecDeque::from(vec![[true; ALL]; workers]);
        let mut take_turn = || {
            let own = lacking.pop_front().unwrap();
            let demand = Demand {
                partitions: lacking.len(),
                lacking: (0..ALL)
                    .map(|nth| lacking.iter().filter(|other| other[nth]).count())
                    .collect(),
            };
            let mut scan = Scan::new(&segments(), 0..ALL, |nth| own[nth]);
            let streamed: Vec<_> = from_fn(|| scan.next(&demand)).collect();
            assert!((0..ALL).all(|nth| !own[nth] || streamed.contains(&nth)));
            for &nth in streamed.iter().filter(|&&nth| nth >= H) {
                lacking.iter_mut().for_each(|other| other[nth] = false);
            }
            lacking.push_back([true; ALL]);
            streamed
        };
        (0..turns).map(|_| take_turn()).collect()
    }

    #[test]
    fn after_the_first_each_turn_streams_its_share_of_one_pass() {
        for workers in [1, 2, 3, 8] {
            let turns = take_turns(workers, 30);
            assert_eq!(turns[0].len(), ALL);
            for streamed in &turns[1..] {
                assert_eq!(streamed.len(), H + (ALL - H) / workers, "{workers} workers");
            }
        }
    }

    #[test]
    fn h_is_spread_evenly_among_the_other_segments() {
        let streamed = &take_turns(1, 1)[0];
        let places: Vec<_> = (0..ALL).filter(|&place| streamed[place] < H).collect();
        assert_eq!(places, [0, 7, 14, 21]);
    }
}
