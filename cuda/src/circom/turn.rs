//! One circom proof's turn on the card: the order of its kernels.

use ff::{Field, PrimeField};
use proofyard_circom::Sums;
use proofyard_circom::curve::root_of_unity;
use proofyard_circom::zkey::Key;
use proofyard_groth16::Result;

use super::matrices::{Matrices, SortedTerms};
use super::points::{DevicePoints, DeviceQuery, HostPoints};
use crate::assignment::{DeviceAssignment, WORD_VARIABLES};
use crate::kernels::{Coordinate, OnCard, Scalar};
use crate::matrices::Wanted;
use crate::memory::{DeviceBuffer, DeviceSliceMut, Scratch, StagingBuffer, Stream};
use crate::msm::{Msm, QuerySum};
use crate::ntt::{Ntt, mix, multiply};
use crate::slot::Results;
use crate::timeline::Timeline;
use crate::turn::H_PHASES;

/// Each query's place among a slot's results.
const H: usize = 0;
const L: usize = 1;
const A: usize = 2;
const B: usize = 3;
pub const QUERIES: usize = 4;

/// The blocks that transforms start from.
const DOMAIN: usize = 0;
const COSET: usize = 1;

/// All that one key keeps on a card, but for its slots.
pub struct DeviceKey<C: OnCard> {
    matrices: Matrices,
    ntt: Ntt,
    points: DevicePoints<C>,
}

/// Where a worker stages its witness, and where that one's sums collect.
pub struct Slot {
    pub witness: DeviceAssignment,
    results: Results,
}

impl<C: OnCard> DeviceKey<C> {
    pub fn new(
        staging: &mut StagingBuffer,
        key: &Key<C>,
        terms: &SortedTerms,
        points: &HostPoints<C>,
    ) -> Result<Self> {
        let bits = key.shape.rows.ilog2();
        let table_bits = staging.gpu().tuning().twiddle_bits;
        Ok(Self {
            matrices: Matrices::new(staging, terms)?,
            ntt: Ntt::with_roots(staging, bits, table_bits, root_of_unity::<C::Scalar>)?,
            points: DevicePoints::new(staging, points)?,
        })
    }

    pub fn take_turn(
        &self,
        timeline: &Timeline,
        arena: &mut DeviceBuffer<u8>,
        slot: &mut Slot,
    ) -> Result<()> {
        timeline.stream().scope(|scope| {
            let mut scratch = Scratch::new(scope.write(arena));
            self.add_h(timeline, slot, scratch.reborrow())?;
            add_query(timeline, &self.points.l, L, slot, scratch.reborrow())?;
            add_query(timeline, &self.points.a, A, slot, scratch.reborrow())?;
            add_query(timeline, &self.points.b, B, slot, scratch)
        })
    }

    fn add_h(&self, timeline: &Timeline, slot: &mut Slot, mut scratch: Scratch) -> Result<()> {
        let rows = self.points.h.len();
        let mut quotient = scratch.take(rows);
        self.compute_quotient(
            timeline,
            &slot.witness,
            &mut quotient,
            &mut scratch.reborrow().take(rows),
        )?;
        slot.results.fill(timeline.stream(), H, |scope, places| {
            let points = scope.read(&self.points.h);
            Msm::new(timeline, H_PHASES, points, quotient.as_slice(), scratch, 0)
                .finish(places.windows)
        })
    }

    /// Leaves `a·b − c` on the coset in `out`, in canonical form. The key's points do the division.
    fn compute_quotient(
        &self,
        timeline: &Timeline,
        witness: &DeviceAssignment,
        out: &mut DeviceSliceMut<Scalar>,
        spare: &mut DeviceSliceMut<Scalar>,
    ) -> Result<()> {
        let stream = timeline.stream();
        let on_coset = |wanted, vector: &mut DeviceSliceMut<Scalar>| {
            self.matrices.evaluate(timeline, witness, wanted, vector)?;
            stream.scope(|scope| {
                self.ntt.inverse(scope, vector, DOMAIN)?;
                self.ntt.forward(scope, vector, COSET)?;
                timeline.end("ntt")
            })
        };
        on_coset(Wanted::A, out)?;
        on_coset(Wanted::B, spare)?;
        multiply(stream, out, spare.as_slice(), None::<C::Scalar>)?;
        timeline.end("ntt")?;
        on_coset(Wanted::Product, spare)?;

        // Each inverse transform left a factor n.
        let over_n = C::Scalar::TWO_INV.pow_vartime([u64::from(out.len().ilog2())]);
        let of_product = Scalar::canonical(over_n.square());
        let of_c = Scalar::canonical(-over_n);
        mix(stream, C::NAME, out, of_product, spare.as_slice(), of_c)?;
        timeline.end("ntt")
    }
}

fn add_query<F: Coordinate>(
    timeline: &Timeline,
    query: &DeviceQuery<F>,
    place: usize,
    Slot { witness, results }: &mut Slot,
    mut scratch: Scratch,
) -> Result<()> {
    let words = 0..witness.variables().div_ceil(WORD_VARIABLES);
    let witness = &*witness;
    results.fill(timeline.stream(), place, |scope, places| {
        let points = scope.read(&query.points);
        let sum = QuerySum::new(
            scope,
            timeline,
            points,
            &query.density,
            witness.slice(scope, words),
        );
        sum.add_ones(scratch.reborrow(), places.ones)?;
        sum.multiply_scalars(scratch, places.windows)
    })
}

impl Slot {
    pub fn new(stream: &Stream, wires: usize) -> Result<Self> {
        Ok(Self {
            witness: DeviceAssignment::new(stream.gpu(), wires, 0, wires)?,
            results: Results::new(stream, QUERIES)?,
        })
    }

    /// After its turn.
    pub fn sums<C: OnCard>(&mut self) -> Result<Sums<C>> {
        let fetched = self.results.fetch()?;
        Ok(Sums {
            h: fetched.sum::<C::Fp>(H),
            l: fetched.sum::<C::Fp>(L),
            a: fetched.sum::<C::Fp>(A),
            b: fetched.sum::<C::Fp2>(B),
        })
    }
}
