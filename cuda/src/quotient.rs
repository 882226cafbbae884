//! The QAP's quotient polynomial h, from an assignment. [`proofyard_groth16::domain`] gives the
//! method for its coefficients, and [`proofyard_groth16::derived`] that of the derivative form.

use ff::Field;
use proofyard_groth16::domain::{quotient_factors, root_of_unity};
use proofyard_groth16::{Assignment, Fr, Result};

use crate::assignment::DeviceAssignment;
use crate::kernels::{Scalar, ScalarField};
use crate::matrices::{Evaluation, Factors, Form, Matrices, RowSet, Store, Wanted};
use crate::memory::{DeviceSliceMut, Scope};
use crate::ntt::{Ntt, mix, multiply, reverse_order, weigh};
use crate::timeline::Timeline;

/// The blocks that transforms of full length start from.
const DOMAIN: usize = 0;
const COSET: usize = 1;
/// At half the length, the domain is two blocks, and so is the coset.
const EVEN_ROWS: usize = 0;
const ODD_ROWS: usize = 1;
const COSET_HALVES: [usize; 2] = [2, 3];

/// What the quotient is computed from.
pub struct Quotient<'a, 'env> {
    pub scope: &'a Scope<'env>,
    pub timeline: &'a Timeline,
    pub ntt: &'env Ntt,
    pub matrices: &'a Matrices,
    pub on_card: &'a mut DeviceAssignment,
    pub assignment: &'a Assignment,
}

impl Quotient<'_, '_> {
    /// Leaves the first query's scalars in `h`, in canonical form. `spare` is as long as `h`, or
    /// half as long at the cost of two more transforms.
    pub fn compute(
        &mut self,
        h: &mut DeviceSliceMut<Scalar>,
        spare: &mut DeviceSliceMut<Scalar>,
    ) -> Result<()> {
        match self.matrices.form {
            Form::Coefficients => self.coefficients(h, spare)?,
            Form::Derivative if spare.len() == h.len() => self.derivative_form(h, spare)?,
            Form::Derivative => self.derivative_form_in_halves(h, spare)?,
        }
        self.timeline.end("ntt")
    }

    fn coefficients(
        &mut self,
        h: &mut DeviceSliceMut<Scalar>,
        spare: &mut DeviceSliceMut<Scalar>,
    ) -> Result<()> {
        self.values_on_coset(Wanted::A, h)?;
        if spare.len() == h.len() {
            self.finish_whole(h, spare)
        } else {
            self.finish_in_halves(h, spare)
        }
    }

    /// `b·Dã + ã·Db`, in row order. Each derivative is in canonical form, and so is its product.
    fn derivative_form(
        &mut self,
        s: &mut DeviceSliceMut<Scalar>,
        spare: &mut DeviceSliceMut<Scalar>,
    ) -> Result<()> {
        self.factors(Factors::Write, s, spare)?;
        self.ntt.differentiate(self.scope, s)?;
        // Urgent work can have the card between the two.
        self.timeline.end("ntt")?;
        self.ntt.differentiate(self.scope, spare)?;
        self.factors(Factors::Combine, s, spare)
    }

    /// The same, with half a spare vector. It works in bit-reversed order, where the even rows are
    /// one half of a vector and the odd rows the other.
    fn derivative_form_in_halves(
        &mut self,
        s: &mut DeviceSliceMut<Scalar>,
        spare: &mut DeviceSliceMut<Scalar>,
    ) -> Result<()> {
        self.evaluate(Evaluation::of(Wanted::A, RowSet::All), s)?;
        self.ntt.inverse(self.scope, s, DOMAIN)?;
        weigh(self.scope.stream(), s, Fr::ZERO, 1)?;
        self.ntt.forward(self.scope, s, DOMAIN)?;
        let times_b = Evaluation::of(Wanted::B, RowSet::All).stored(Store::Multiply);
        self.evaluate(times_b, s)?;
        self.add_a_times_db_in_halves(s, spare)?;
        reverse_order(self.scope.stream(), s)
    }

    /// Let p be b's remainder on one half of the rows and q that on the other, as `inverse` leaves
    /// them. Db's remainder on the first is `(2i + n/2)·p − n/2·q`. Each term goes by itself.
    fn add_a_times_db_in_halves(
        &mut self,
        s: &mut DeviceSliceMut<Scalar>,
        spare: &mut DeviceSliceMut<Scalar>,
    ) -> Result<()> {
        let halves = [(RowSet::Even, EVEN_ROWS), (RowSet::Odd, ODD_ROWS)];
        let half_n = Fr::from(spare.len() as u64);
        let (lower, upper) = s.reborrow().split_at(spare.len());
        for (mut target, (rows, block)) in [lower, upper].into_iter().zip(halves) {
            for (source_rows, source_block) in halves {
                self.evaluate(Evaluation::of(Wanted::B, source_rows), spare)?;
                self.ntt.inverse(self.scope, spare, source_block)?;
                let (first, step) = if source_block == block {
                    (half_n, 2)
                } else {
                    (-half_n, 0)
                };
                weigh(self.scope.stream(), spare, first, step)?;
                self.ntt.forward(self.scope, spare, block)?;
                let times_term = Store::AddTimes(spare.as_slice());
                self.evaluate(
                    Evaluation::of(Wanted::A, rows).stored(times_term),
                    &mut target,
                )?;
            }
        }
        Ok(())
    }

    fn evaluate(&mut self, evaluation: Evaluation, out: &mut DeviceSliceMut<Scalar>) -> Result<()> {
        // Whatever went before was a transform.
        self.timeline.end("ntt")?;
        self.matrices.evaluate(
            self.timeline,
            self.on_card,
            self.assignment,
            evaluation,
            out,
        )
    }

    fn factors(
        &mut self,
        factors: Factors,
        of_a: &mut DeviceSliceMut<Scalar>,
        of_b: &mut DeviceSliceMut<Scalar>,
    ) -> Result<()> {
        self.timeline.end("ntt")?;
        let (on_card, assignment) = (&mut *self.on_card, self.assignment);
        self.matrices
            .factors(self.timeline, on_card, assignment, factors, of_a, of_b)
    }

    /// Times n.
    fn values_on_coset(&mut self, wanted: Wanted, out: &mut DeviceSliceMut<Scalar>) -> Result<()> {
        self.evaluate(Evaluation::of(wanted, RowSet::All), out)?;
        self.ntt.inverse(self.scope, out, DOMAIN)?;
        self.ntt.forward(self.scope, out, COSET)
    }

    /// From a's values on the coset, in `h`.
    fn finish_whole(
        &mut self,
        h: &mut DeviceSliceMut<Scalar>,
        spare: &mut DeviceSliceMut<Scalar>,
    ) -> Result<()> {
        let stream = self.scope.stream();
        self.values_on_coset(Wanted::B, spare)?;
        multiply(stream, h, spare.as_slice(), None::<Fr>)?;
        self.ntt.inverse(self.scope, h, COSET)?;

        // Evaluating the matrices again for their product is cheap, and saves a third vector.
        self.evaluate(Evaluation::of(Wanted::Product, RowSet::All), spare)?;
        self.ntt.inverse(self.scope, spare, DOMAIN)?;
        let [of_domain, of_coset] = quotient_factors(h.len().ilog2());
        let of_domain = Scalar::canonical(of_domain);
        let of_coset = Scalar::canonical(-of_coset);
        mix(stream, Fr::CURVE, h, of_coset, spare.as_slice(), of_domain)
    }

    /// The same, with half a spare vector.
    fn finish_in_halves(
        &mut self,
        h: &mut DeviceSliceMut<Scalar>,
        spare: &mut DeviceSliceMut<Scalar>,
    ) -> Result<()> {
        let stream = self.scope.stream();
        let half = spare.len();
        let i = root_of_unity(2);

        let (mut lower, mut upper) = h.reborrow().split_at(half);
        for (a, block, t) in [
            (&mut lower, COSET_HALVES[0], i),
            (&mut upper, COSET_HALVES[1], -i),
        ] {
            self.b_on_half_coset(block, t, spare)?;
            multiply(stream, a, spare.as_slice(), Some(Fr::ONE - t))?;
        }
        self.ntt.inverse(self.scope, h, COSET)?;

        // If p and q are the product's remainders on the even and the odd rows, the halves of its
        // remainder on the whole domain are p + q and p − q.
        let [of_domain, of_coset] = quotient_factors(h.len().ilog2());
        let plus = Scalar::canonical(of_domain);
        let minus = Scalar::canonical(-of_domain);
        let of_coset = Scalar::canonical(-of_coset);
        let unchanged = Scalar::montgomery(Fr::ONE);
        let (mut lower, mut upper) = h.reborrow().split_at(half);

        for (rows, block, kept, of_upper) in [
            (RowSet::Even, EVEN_ROWS, of_coset, plus),
            (RowSet::Odd, ODD_ROWS, unchanged, minus),
        ] {
            self.evaluate(Evaluation::of(Wanted::Product, rows), spare)?;
            self.ntt.inverse(self.scope, spare, block)?;
            let remainder = spare.as_slice();
            mix(stream, Fr::CURVE, &mut lower, kept, remainder, plus)?;
            mix(stream, Fr::CURVE, &mut upper, kept, remainder, of_upper)?;
        }
        Ok(())
    }

    /// b's values on the half of the coset where x^(n/2) = t, times n/(1 − t).
    ///
    /// Let p and q be b's remainders on the even and the odd rows, where x^(n/2) is 1 and −1. Since
    /// t² = −1, its remainder on that half is (1 − t)/2 · (t·p + q). The sum is formed among the
    /// values on the odd rows, where q's come straight from the matrix, so it needs no second
    /// vector.
    fn b_on_half_coset(
        &mut self,
        block: usize,
        t: Fr,
        out: &mut DeviceSliceMut<Scalar>,
    ) -> Result<()> {
        self.evaluate(Evaluation::of(Wanted::B, RowSet::Even), out)?;
        self.ntt.inverse(self.scope, out, EVEN_ROWS)?;
        self.ntt.forward(self.scope, out, ODD_ROWS)?;
        let over_len = Fr::from(out.len() as u64).invert().expect("not zero");
        let add_odd_rows =
            Evaluation::of(Wanted::B, RowSet::Odd).stored(Store::AddTo(t * over_len));
        self.evaluate(add_odd_rows, out)?;
        self.ntt.inverse(self.scope, out, ODD_ROWS)?;
        self.ntt.forward(self.scope, out, block)
    }
}
