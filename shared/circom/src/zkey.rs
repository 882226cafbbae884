//! A proving key. Its header is held in memory, and the rest is read in pieces for each use.

use std::ops::Range;
use std::path::Path;

use ff::PrimeField;
use rayon::prelude::*;

use crate::curve::{Curve, CurveName, Element, Point};
use crate::error::Result;
use crate::sections::{Fields, Sections, ZKEY};

pub(crate) const PROTOCOL: u32 = 1;
pub(crate) const HEADER: u32 = 2;
pub(crate) const TERMS: u32 = 4;
pub(crate) const GROTH16: u32 = 1;

const TERM_BYTES: usize = 44;
const TERMS_AT_ONCE: usize = 1 << 16;
const POINTS_AT_ONCE: usize = 1 << 12;
const POINTS_CHECKED_AT_ONCE: usize = 1 << 18;

/// A list of points, with its section's number.
#[derive(Clone, Copy)]
pub enum Query {
    /// For the verifier: the constant, and each public wire.
    Inputs = 3,
    A = 5,
    B1 = 6,
    /// The only one in G2.
    B2 = 7,
    /// For the private wires.
    L = 8,
    /// For the quotient.
    H = 9,
}

/// A circuit's counts. Its wires are the constant 1, the public ones, and then the private ones.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape {
    pub wires: usize,
    pub public: usize,
    /// The constraints, a row for the constant and for each public wire, and padding to a power of two.
    pub rows: usize,
}

impl Shape {
    pub fn new(wires: usize, public: usize, constraints: usize) -> Self {
        Self {
            wires,
            public,
            rows: (constraints + public + 1).next_power_of_two(),
        }
    }

    pub fn first_private(self) -> usize {
        self.public + 1
    }
}

/// One coefficient of the matrices. A key has none of C.
pub struct Term<F> {
    /// 0 for A, and 1 for B.
    pub matrix: usize,
    pub row: usize,
    pub wire: usize,
    /// Times Montgomery's factor, 2^256.
    pub scaled_coefficient: F,
}

/// A Groth16 key, read only as far as its curve.
pub(crate) struct KeyFile {
    sections: Sections<'static>,
    pub curve: CurveName,
}

impl KeyFile {
    pub fn open(path: &Path) -> Result<Self> {
        let sections = Sections::open(path, ZKEY)?;
        // First, since the other protocols have other headers.
        let other_protocol = match sections.fields(PROTOCOL).count()? as u32 {
            GROTH16 => None,
            2 => Some("a PLONK key"),
            10 => Some("an FFLONK key"),
            _ => Some("a key of an unknown protocol"),
        };
        if let Some(what) = other_protocol {
            return Err(sections.fault(format!(
                "it is {what}; `snarkjs groth16 setup` makes the kind that can be proved"
            )));
        }
        let curve = read_curve(&mut sections.fields(HEADER))?;
        Ok(Self { sections, curve })
    }
}

fn read_curve(header: &mut Fields) -> Result<CurveName> {
    let _of_coordinates = header.prime()?;
    header.curve()
}

/// A key whose sections all have the sizes that its header states.
pub struct Key<C: Curve> {
    sections: Sections<'static>,
    pub shape: Shape,
    terms: usize,
    pub alpha: C::G1,
    pub beta_g1: C::G1,
    pub beta_g2: C::G2,
    pub gamma: C::G2,
    pub delta_g1: C::G1,
    pub delta_g2: C::G2,
    /// For the verifier.
    pub inputs: Vec<C::G1>,
}

impl<C: Curve> Key<C> {
    pub(crate) fn read(KeyFile { sections, .. }: KeyFile) -> Result<Self> {
        let mut header = sections.fields(HEADER);
        read_curve(&mut header)?;
        let shape = Shape {
            wires: header.count()?,
            public: header.count()?,
            rows: header.count()?,
        };
        let mut key = Self {
            shape,
            terms: sections.fields(TERMS).count()?,
            alpha: header_point(&sections, &mut header)?,
            beta_g1: header_point(&sections, &mut header)?,
            beta_g2: header_point(&sections, &mut header)?,
            gamma: header_point(&sections, &mut header)?,
            delta_g1: header_point(&sections, &mut header)?,
            delta_g2: header_point(&sections, &mut header)?,
            inputs: Vec::new(),
            sections,
        };
        key.check_shape()?;
        key.check_sizes()?;
        key.inputs = key.points(Query::Inputs, 0..shape.first_private())?;
        Ok(key)
    }

    /// A hash of its counts and its verifying key.
    pub fn fingerprint(&self) -> String {
        let Shape {
            wires,
            public,
            rows,
        } = self.shape;
        let mut bytes = format!("{} {wires} {public} {rows} ", C::NAME).into_bytes();
        for point in [&self.beta_g2, &self.gamma, &self.delta_g2] {
            point.encode(&mut bytes);
        }
        for point in [&self.alpha].into_iter().chain(&self.inputs) {
            point.encode(&mut bytes);
        }
        blake3::hash(&bytes).to_hex()[..32].into()
    }

    pub fn has_changed(&self) -> bool {
        self.sections.has_changed()
    }

    /// Of the queries that a proof reads: A, L, H, and B in G2.
    pub fn point_bytes(&self) -> u64 {
        let Shape { wires, rows, .. } = self.shape;
        let in_g1 = 2 * wires - self.shape.first_private() + rows;
        (in_g1 * C::G1::BYTES + wires * C::G2::BYTES) as u64
    }

    /// How many [`Self::terms`] gives.
    pub fn term_count(&self) -> usize {
        self.terms
    }

    fn check_shape(&self) -> Result<()> {
        if self.shape.public >= self.shape.wires || !self.shape.rows.is_power_of_two() {
            return Err(self.sections.fault("its header is damaged"));
        }
        // The quotient needs a root of unity of twice that order.
        let most_bits = C::Scalar::S - 1;
        if self.shape.rows.ilog2() > most_bits {
            return Err(self.sections.fault(format!(
                "it has over 2^{most_bits} rows, which is the limit on {}",
                C::NAME
            )));
        }
        Ok(())
    }

    fn check_sizes(&self) -> Result<()> {
        let Shape { wires, rows, .. } = self.shape;
        let first_private = self.shape.first_private();
        let sizes = [
            (Query::Inputs as u32, first_private * C::G1::BYTES),
            (TERMS, 4 + self.terms * TERM_BYTES),
            (Query::A as u32, wires * C::G1::BYTES),
            (Query::B1 as u32, wires * C::G1::BYTES),
            (Query::B2 as u32, wires * C::G2::BYTES),
            (Query::L as u32, (wires - first_private) * C::G1::BYTES),
            (Query::H as u32, rows * C::G1::BYTES),
        ];
        sizes
            .into_iter()
            .try_for_each(|(section, bytes)| self.sections.check_size(section, bytes as u64))
    }

    /// Each is on the curve, or is infinity.
    pub fn points<P: Point>(&self, query: Query, range: Range<usize>) -> Result<Vec<P>> {
        let section = query as u32;
        let mut points = vec![P::identity(); range.len()];
        let pieces = points.par_chunks_mut(POINTS_AT_ONCE).enumerate();
        pieces.try_for_each(|(piece, points)| -> Result<()> {
            let first = range.start + piece * POINTS_AT_ONCE;
            let mut bytes = vec![0; points.len() * P::BYTES];
            self.sections
                .fill(section, (first * P::BYTES) as u64, &mut bytes)?;
            for (index, encoded) in bytes.chunks_exact(P::BYTES).enumerate() {
                points[index] = P::decode(encoded).ok_or_else(|| {
                    let number = first + index;
                    self.sections.fault(format!(
                        "it is damaged: point {number} of section {section} is not on the curve"
                    ))
                })?;
            }
            Ok(())
        })?;
        Ok(points)
    }

    /// Reads all that a proof would.
    pub fn check_contents(&self) -> Result<()> {
        let Shape { wires, rows, .. } = self.shape;
        self.check_points::<C::G1>(Query::A, wires)?;
        self.check_points::<C::G2>(Query::B2, wires)?;
        self.check_points::<C::G1>(Query::L, wires - self.shape.first_private())?;
        self.check_points::<C::G1>(Query::H, rows)?;
        self.terms().try_for_each(|terms| terms.map(drop))
    }

    fn check_points<P: Point>(&self, query: Query, count: usize) -> Result<()> {
        for first in (0..count).step_by(POINTS_CHECKED_AT_ONCE) {
            self.points::<P>(query, first..count.min(first + POINTS_CHECKED_AT_ONCE))?;
        }
        Ok(())
    }

    /// All of them, in pieces. Each lies within the shape.
    pub fn terms(&self) -> impl Iterator<Item = Result<Vec<Term<C::Scalar>>>> {
        (0..self.terms).step_by(TERMS_AT_ONCE).map(|first| {
            let mut bytes = vec![0; TERMS_AT_ONCE.min(self.terms - first) * TERM_BYTES];
            self.sections
                .fill(TERMS, (4 + first * TERM_BYTES) as u64, &mut bytes)?;
            let terms = bytes.chunks_exact(TERM_BYTES);
            let terms: Option<Vec<_>> = terms.map(|bytes| self.term(bytes)).collect();
            terms.ok_or_else(|| {
                self.sections
                    .fault("it is damaged: a term of its matrices is out of range")
            })
        })
    }

    fn term(&self, bytes: &[u8]) -> Option<Term<C::Scalar>> {
        let (numbers, _) = bytes.as_chunks();
        let number = |index: usize| u32::from_le_bytes(numbers[index]) as usize;
        let term = Term {
            matrix: number(0),
            row: number(1),
            wire: number(2),
            scaled_coefficient: C::Scalar::from_montgomery(&bytes[12..])?,
        };
        (term.matrix < 2 && term.row < self.shape.rows && term.wire < self.shape.wires)
            .then_some(term)
    }
}

/// Infinity is refused: with it a proof would not hide its witness, or would prove nothing.
fn header_point<P: Point>(sections: &Sections, header: &mut Fields) -> Result<P> {
    P::decode(header.bytes(P::BYTES)?)
        .filter(|point| !point.is_infinity())
        .ok_or_else(|| {
            sections.fault("it is damaged: a point of its header is infinity, or not on the curve")
        })
}
