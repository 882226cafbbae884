//! Adds up runs of affine points, pair by pair. All the pairs of a round share one inversion, so an
//! addition takes six multiplications, where a projective one takes ten or more.

use ff::Field;

use crate::curve::Point;

/// Runs of points, one after another. None of the points is infinity.
#[derive(Default)]
pub struct Runs<P: Point> {
    points: Vec<P>,
    lengths: Vec<usize>,
    /// Of the round's pairs, in order. The denominators are then inverted in place.
    denominators: Vec<P::Base>,
    products: Vec<P::Base>,
}

impl<P: Point> Runs<P> {
    pub fn push(&mut self, run: impl ExactSizeIterator<Item = P>) {
        self.lengths.push(run.len());
        self.points.extend(run);
    }

    pub fn points(&self) -> usize {
        self.points.len()
    }

    /// Returns each run's sum, and forgets the runs.
    pub fn take_sums(&mut self) -> Vec<P> {
        while self.lengths.iter().any(|&length| length > 1) {
            self.collect_denominators();
            self.invert_denominators();
            self.add_pairs();
        }
        let mut points = self.points.drain(..);
        let sum = |length| match length {
            0 => P::identity(),
            _ => points.next().expect("one is left of each run"),
        };
        self.lengths.drain(..).map(sum).collect()
    }

    fn collect_denominators(&mut self) {
        self.denominators.clear();
        let mut start = 0;
        for &length in &self.lengths {
            let (pairs, _odd) = self.points[start..start + length].as_chunks();
            self.denominators
                .extend(pairs.iter().map(|[p, q]| denominator(p, q)));
            start += length;
        }
    }

    /// Montgomery's trick. Unlike the library's, it spends nothing on allowing zeros.
    fn invert_denominators(&mut self) {
        self.products.clear();
        let mut product = P::Base::ONE;
        for denominator in &self.denominators {
            self.products.push(product);
            product *= denominator;
        }
        let mut inverse = product.invert().expect("no denominator is zero");
        for (denominator, earlier) in self.denominators.iter_mut().zip(&self.products).rev() {
            let own_inverse = inverse * earlier;
            inverse *= *denominator;
            *denominator = own_inverse;
        }
    }

    /// Halves each run, in place.
    fn add_pairs(&mut self) {
        let mut inverses = self.denominators.iter();
        let mut read = 0;
        let mut written = 0;
        for length in &mut self.lengths {
            let start = written;
            for inverse in inverses.by_ref().take(*length / 2) {
                if let Some(sum) = add(&self.points[read], &self.points[read + 1], inverse) {
                    self.points[written] = sum;
                    written += 1;
                }
                read += 2;
            }
            if *length % 2 == 1 {
                self.points[written] = self.points[read];
                written += 1;
                read += 1;
            }
            *length = written - start;
        }
        self.points.truncate(written);
    }
}

/// Of the slope of the line through both. Opposite points have none, and get 1.
#[inline]
fn denominator<P: Point>(p: &P, q: &P) -> P::Base {
    if p.x() != q.x() {
        *q.x() - p.x()
    } else if *p.y() != -*q.y() {
        p.y().double()
    } else {
        P::Base::ONE
    }
}

/// `None` for infinity.
#[inline]
fn add<P: Point>(p: &P, q: &P, inverse_denominator: &P::Base) -> Option<P> {
    let numerator = if p.x() != q.x() {
        *q.y() - p.y()
    } else if *p.y() != -*q.y() {
        let square = p.x().square();
        square.double() + square
    } else {
        return None;
    };
    let slope = numerator * inverse_denominator;
    let x = slope.square() - p.x() - q.x();
    let y = slope * (*p.x() - x) - p.y();
    Some(P::unchecked(x, y))
}
