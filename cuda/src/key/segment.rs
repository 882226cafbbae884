//! Cuts a proving key's queries into segments.

use std::ops::Range;

use proofyard_groth16::{Circuit, Query};

use crate::assignment::WORD_VARIABLES;
use crate::kernels::{Fp2, Jacobian};
use crate::msm::{Density, MAX_WINDOWS};

/// Room for the results of one segment: the sum of its ones, then a point for each window.
pub const RESULT_BYTES: usize = (1 + MAX_WINDOWS) * size_of::<Jacobian<Fp2>>();

/// Consecutive points of one query.
#[derive(Clone, Debug)]
pub struct Segment {
    pub query: Query,
    pub points: Range<usize>,
    /// The 32-variable words that those points belong to. Empty for h.
    pub words: Range<usize>,
}

impl Segment {
    pub fn bytes(&self) -> usize {
        self.points.len() * self.query.point_bytes()
    }

    pub fn variables(&self) -> usize {
        self.words.len() * WORD_VARIABLES
    }
}

/// Something for each query whose points belong to variables.
pub struct Densities<D = Density> {
    pub l: D,
    pub a: D,
    pub b: D,
}

impl<D> Densities<D> {
    /// # Panics
    /// For h, whose points belong to no variable.
    pub fn get(&self, query: Query) -> &D {
        match query {
            Query::L => &self.l,
            Query::A => &self.a,
            Query::BG1 | Query::BG2 => &self.b,
            Query::H => panic!("the h query has no density"),
        }
    }
}

impl Densities {
    pub fn of(circuit: &Circuit) -> Self {
        let density = |query| Density::new(&circuit.density(query));
        let (l, (a, b)) = rayon::join(
            || density(Query::L),
            || rayon::join(|| density(Query::A), || density(Query::BG2)),
        );
        Self { l, a, b }
    }

    pub fn device_bytes(&self) -> usize {
        self.l.device_bytes() + self.a.device_bytes() + self.b.device_bytes()
    }
}

/// Cuts h, l, a and b_g2, in that order, into segments of at most so many bytes and variables.
pub fn cut(
    h_points: usize,
    densities: &Densities,
    most_bytes: usize,
    most_variables: usize,
) -> Vec<Segment> {
    let mut segments = Vec::new();
    let most_points = most_bytes / Query::H.point_bytes();
    for first in (0..h_points).step_by(most_points) {
        segments.push(Segment {
            query: Query::H,
            points: first..h_points.min(first + most_points),
            words: 0..0,
        });
    }

    for query in [Query::L, Query::A, Query::BG2] {
        let density = densities.get(query);
        let most_points = most_bytes / query.point_bytes();
        assert!(most_points.min(most_variables) >= WORD_VARIABLES);
        let mut first_word = 0;
        let mut first_point = 0;
        while first_word < density.words() {
            let by_points = density.words_within(first_point + most_points);
            let words = first_word..by_points.min(first_word + most_variables / WORD_VARIABLES);
            let points = density.points(&words);
            first_word = words.end;
            first_point = points.end;
            if !points.is_empty() {
                segments.push(Segment {
                    query,
                    points,
                    words,
                });
            }
        }
    }
    segments
}

/// Makes one segment of neighbours in one query, since one large MSM is cheaper than several small
/// ones.
pub fn join(neighbours: &[Segment]) -> Segment {
    let first = &neighbours[0];
    let last = &neighbours[neighbours.len() - 1];
    Segment {
        query: first.query,
        points: first.points.start..last.points.end,
        words: first.words.start..last.words.end,
    }
}

/// The size of some segments' points.
pub fn total_bytes(segments: &[Segment]) -> usize {
    segments.iter().map(Segment::bytes).sum()
}
