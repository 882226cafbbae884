//! Launches the transforms of [`proofyard_groth16::domain`].

use proofyard_groth16::domain::{quotient_factors, twiddles};
use proofyard_groth16::{Fr, Result};

use crate::Tuning;
use crate::gpu::{Buffer, Courier, Span, Stream, scalar_bytes};

/// The block that a transform starts from.
#[derive(Clone, Copy, Debug)]
pub enum Points {
    Domain = 0,
    Coset = 1,
}

pub struct Ntt {
    bits: u32,
    low_bits: u32,
    low: Buffer,
    high: Buffer,
    factors: Buffer,
}

impl Ntt {
    pub fn device_bytes(bits: u32, tuning: &Tuning) -> usize {
        let low_bits = bits.min(tuning.twiddle_bits);
        size_of::<Fr>() * ((1 << low_bits) + (1 << (bits - low_bits)) + 2)
    }

    pub fn new(courier: &mut Courier, bits: u32, tuning: &Tuning) -> Result<Self> {
        let low_bits = bits.min(tuning.twiddle_bits);
        Ok(Self {
            bits,
            low_bits,
            low: courier.upload_new(scalar_bytes(&twiddles(low_bits, 0)))?,
            high: courier.upload_new(scalar_bytes(&twiddles(bits - low_bits, low_bits)))?,
            factors: courier.upload_new(quotient_factors(bits).map(|factor| factor.to_bytes_le()).as_flattened())?,
        })
    }

    /// Each pass's first level and number of levels, from the top of the block tree.
    fn passes(&self) -> impl DoubleEndedIterator<Item = (u32, u32)> {
        let singles = self.bits % 3;
        (0..singles).map(|level| (level, 1)).chain((0..self.bits / 3).map(move |nth| (singles + 3 * nth, 3)))
    }

    fn pass(
        &self,
        stream: &Stream,
        family: &str,
        vector: Span,
        points: Points,
        (level, levels): (u32, u32),
    ) -> Result<()> {
        let vector = vector.part(0, size_of::<Fr>() << self.bits);
        let (stride_bits, first_block) = (self.bits - level - levels, (points as u32) << level);
        stream.launch(
            &format!("{family}_{}", 1 << levels),
            1 << (self.bits - levels),
            &[&vector, &stride_bits, &first_block, &self.low.span(), &self.high.span(), &self.low_bits],
        )
    }

    pub fn forward(&self, stream: &Stream, vector: Span, points: Points) -> Result<()> {
        self.passes().try_for_each(|pass| self.pass(stream, "forward", vector, points, pass))
    }

    pub fn inverse(&self, stream: &Stream, vector: Span, points: Points) -> Result<()> {
        self.passes().rev().try_for_each(|pass| self.pass(stream, "inverse", vector, points, pass))
    }

    /// From the values of two polynomials to their product's remainder on the coset, in `a`.
    pub fn coset_remainder(&self, stream: &Stream, a: Span, b: Span) -> Result<()> {
        for vector in [a, b] {
            self.inverse(stream, vector, Points::Domain)?;
            self.forward(stream, vector, Points::Coset)?;
        }
        stream.launch("multiply", 1 << self.bits, &[&a, &b])?;
        self.inverse(stream, a, Points::Coset)
    }

    /// From that remainder and the product's values to h, in `remainder`, as canonical scalars.
    pub fn quotient(&self, stream: &Stream, remainder: Span, product: Span) -> Result<()> {
        self.inverse(stream, product, Points::Domain)?;
        stream.launch("quotient", 1 << self.bits, &[&remainder, &product, &self.factors.span()])
    }
}
