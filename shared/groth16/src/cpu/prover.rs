//! One circuit in host memory, and the steps of a proof: the R1CS products, the QAP's quotient, and
//! five MSMs.

use std::sync::Arc;
use std::time::Instant;

use blstrs::{G1Projective, G2Projective};
use ff::Field;
use rayon::ThreadPool;
use rayon::prelude::*;

use super::curve::Curve;
use super::{msm, ntt};
use crate::Fr;
use crate::assignment::{Assignment, IndexWord};
use crate::backend::{Arena, KernelTimes, Progress, Prover, Staged};
use crate::bits::Bits;
use crate::circuit::{Circuit, Term};
use crate::derived::{DerivedFile, differentiate, is_shifted};
use crate::domain::{bit_reverse, quotient_factors, twiddles};
use crate::error::Result;
use crate::params::ParamFile;
use crate::proof::Sums;
use crate::query::Query;
use crate::scalar::ScalarBytes;

const POINTS_PER_READ: usize = 1 << 14;

/// The threads that do the heavy work, and three vectors of the domain's length.
pub struct Scratch {
    pub pool: Arc<ThreadPool>,
    pub vectors: Vec<Fr>,
}

/// A circuit with its whole proving key.
pub struct CpuProver {
    ordinal: u32,
    circuit: Arc<Circuit>,
    twiddles: Vec<Fr>,
    /// With one, `h` and `l` are its points.
    derived: Option<DerivedFile>,
    h: Vec<blst::blst_p1_affine>,
    l: SparseQuery<G1Projective>,
    a: SparseQuery<G1Projective>,
    b_g1: SparseQuery<G1Projective>,
    b_g2: SparseQuery<G2Projective>,
}

/// A query's points, and the variables that they belong to.
struct SparseQuery<G: Curve> {
    points: Vec<G::Point>,
    density: Bits,
}

impl<G: Curve> SparseQuery<G> {
    fn read(
        circuit: &Circuit,
        params: &ParamFile,
        query: Query,
        progress: Progress,
    ) -> Result<Self> {
        Ok(Self {
            points: read_query::<G>(params, query, progress)?,
            density: circuit.density(query),
        })
    }
}

impl CpuProver {
    pub fn load(
        ordinal: u32,
        circuit: Arc<Circuit>,
        params: &ParamFile,
        progress: Progress,
    ) -> Result<Self> {
        Ok(Self {
            ordinal,
            twiddles: twiddles(circuit.shape.domain_bits(), 0),
            derived: params.derived().cloned(),
            h: read_query::<G1Projective>(params, Query::H, progress)?,
            l: SparseQuery::read(&circuit, params, Query::L, progress)?,
            a: SparseQuery::read(&circuit, params, Query::A, progress)?,
            b_g1: SparseQuery::read(&circuit, params, Query::BG1, progress)?,
            b_g2: SparseQuery::read(&circuit, params, Query::BG2, progress)?,
            circuit,
        })
    }

    fn vector_len(&self) -> usize {
        1 << self.circuit.shape.domain_bits()
    }
}

fn read_query<G: Curve>(
    params: &ParamFile,
    query: Query,
    progress: Progress,
) -> Result<Vec<G::Point>> {
    let read_piece = |(piece, points): (usize, &mut [G::Point])| -> Result<()> {
        let first = piece * POINTS_PER_READ;
        let mut bytes = vec![0; points.len() * G::ENCODED_BYTES];
        params.read(query, first * G::ENCODED_BYTES, &mut bytes)?;
        for (offset, encoded) in bytes.chunks(G::ENCODED_BYTES).enumerate() {
            let bad_point = || params.bad_point(query, first + offset);
            points[offset] = G::decode(encoded).ok_or_else(bad_point)?;
        }
        progress(bytes.len() as u64);
        Ok(())
    };
    let mut points = vec![G::Point::default(); params.points(query)];
    let pieces = points.par_chunks_mut(POINTS_PER_READ).enumerate();
    pieces.try_for_each(read_piece)?;
    Ok(points)
}

impl Prover for CpuProver {
    fn reserve(&self, arena: &mut Arena) -> Result<()> {
        let vectors = &mut arena.scratch::<Scratch>(self.ordinal)?.vectors;
        vectors.resize(vectors.len().max(3 * self.vector_len()), Fr::ZERO);
        Ok(())
    }

    fn stage<'a>(&'a self, assignment: &'a Assignment) -> Result<Box<dyn Staged + 'a>> {
        assignment.check_fits(&self.circuit)?;
        let mut index = vec![IndexWord::default(); assignment.ones().words().len()];
        assignment.write_index(&mut index);
        Ok(Box::new(CpuStaged {
            prover: self,
            index,
            values: assignment.field_scalars(),
            assignment,
            sums: None,
        }))
    }
}

struct CpuStaged<'a> {
    prover: &'a CpuProver,
    assignment: &'a Assignment,
    index: Vec<IndexWord>,
    /// The assignment's full scalars, ready for arithmetic.
    values: Vec<Fr>,
    sums: Option<Sums>,
}

impl CpuStaged<'_> {
    fn row(&self, matrix: usize, row: usize) -> Fr {
        let circuit = &self.prover.circuit;
        let add_term = |sum: Fr, (variable, coefficient): (usize, u32)| {
            let word = &self.index[variable / 32];
            let bit = variable % 32;
            match (word.scalar_position(bit), coefficient) {
                (None, _) if word.ones >> bit & 1 == 0 => sum,
                (None, _) => sum + circuit.coefficients[coefficient as usize],
                (Some(at), Term::PLUS_ONE) => sum + self.values[at],
                (Some(at), _) => sum + self.values[at] * circuit.coefficients[coefficient as usize],
            }
        };
        match row.checked_sub(circuit.shape.constraints()) {
            None => circuit.terms(matrix, row).fold(Fr::ZERO, add_term),
            Some(input) if matrix == Circuit::A && row < circuit.shape.rows() => {
                add_term(Fr::ZERO, (input, Term::PLUS_ONE))
            }
            Some(_) => Fr::ZERO,
        }
    }

    /// Leaves A·w and B·w in `a` and `b`, in bit-reversed order.
    fn evaluate(&self, a: &mut [Fr], b: &mut [Fr], spare: &mut [Fr]) {
        let bits = self.prover.circuit.shape.domain_bits();
        for (matrix, out) in [(Circuit::A, a), (Circuit::B, b)] {
            spare
                .par_iter_mut()
                .enumerate()
                .for_each(|(row, value)| *value = self.row(matrix, row));
            out.par_iter_mut()
                .enumerate()
                .for_each(|(at, value)| *value = spare[bit_reverse(at, bits)]);
        }
    }

    fn quotient(&self, a: &mut [Fr], b: &mut [Fr], c: &mut [Fr]) -> Vec<ScalarBytes> {
        let twiddles = &self.prover.twiddles;
        c.par_iter_mut()
            .zip(&*a)
            .zip(&*b)
            .for_each(|((c, a), b)| *c = a * b);
        ntt::inverse(c, 0, twiddles);
        for vector in [&mut *a, &mut *b] {
            ntt::inverse(vector, 0, twiddles);
            ntt::forward(vector, 1, twiddles);
        }
        a.par_iter_mut().zip(&*b).for_each(|(a, b)| *a *= b);
        ntt::inverse(a, 1, twiddles);
        let [of_domain, of_coset] = quotient_factors(self.prover.circuit.shape.domain_bits());
        let h = c
            .par_iter()
            .zip(&*a)
            .map(|(domain, coset)| (domain * of_domain - coset * of_coset).to_bytes_le());
        h.take(c.len() - 1).collect()
    }

    /// The scalars of U, in row order. See [`crate::derived`].
    fn derivative_form(&self, a: &mut [Fr], b: &mut [Fr], s: &mut [Fr]) -> Vec<ScalarBytes> {
        let CpuProver {
            circuit, twiddles, ..
        } = self.prover;
        let bits = circuit.shape.domain_bits();
        let places = a.par_iter_mut().enumerate();
        let shifted = places.filter(|&(place, _)| is_shifted(circuit, bit_reverse(place, bits)));
        shifted.for_each(|(_, a)| *a -= Fr::ONE);

        s.copy_from_slice(a);
        differentiate(s, twiddles);
        s.par_iter_mut().zip(&*b).for_each(|(s, b)| *s *= b);
        differentiate(b, twiddles);
        let in_row = |row| {
            let place = bit_reverse(row, bits);
            (s[place] + a[place] * b[place]).to_bytes_le()
        };
        let rows = (0..circuit.shape.rows()).into_par_iter();
        rows.map(in_row).collect()
    }

    fn query_sum<G: Curve>(&self, query: &SparseQuery<G>) -> G {
        let scalars = self.assignment.scalars();
        msm::packed(&query.points, &query.density, &self.index, scalars)
    }

    fn sums(&self, vectors: &mut [Fr], times: &mut KernelTimes) -> Sums {
        let mut since = Instant::now();
        let mut lap = |phase| {
            times.add(phase, since.elapsed());
            since = Instant::now();
        };
        let len = self.prover.vector_len();
        let [first, second, third] = vectors
            .get_disjoint_mut([0..len, len..2 * len, 2 * len..3 * len])
            .expect("reserved");

        self.evaluate(first, second, third);
        lap("matrices");
        let quotient = match self.prover.derived {
            Some(_) => self.derivative_form(first, second, third),
            None => self.quotient(first, second, third),
        };
        lap("ntt");
        let h = msm::dense(&self.prover.h, &quotient);
        lap("msm_h");
        let l = self.query_sum(&self.prover.l);
        let a = self.query_sum(&self.prover.a);
        let b_g1 = self.query_sum(&self.prover.b_g1);
        lap("msm_g1");
        let b_g2 = self.query_sum(&self.prover.b_g2);
        lap("msm_g2");
        Sums {
            h,
            l,
            a,
            b_g1,
            b_g2,
        }
    }
}

impl Staged for CpuStaged<'_> {
    fn run(&mut self, arena: &mut Arena) -> Result<KernelTimes> {
        let Scratch { pool, vectors } = arena.scratch(self.prover.ordinal)?;
        let mut times = KernelTimes::default();
        self.sums = Some(pool.install(|| self.sums(vectors, &mut times)));
        Ok(times)
    }

    fn finish(self: Box<Self>) -> Result<Sums> {
        let mut sums = self.sums.expect("run comes before finish");
        if let Some(derived) = &self.prover.derived {
            sums.l += derived.input_sum(&self.prover.circuit, self.assignment)?;
        }
        Ok(sums)
    }
}
