//! The number-theoretic transforms (NTT) of [`proofyard_groth16::domain`], and pointwise arithmetic
//! on their vectors.

use std::iter::once;
use std::ops::Range;

use bytemuck::{Zeroable, bytes_of};
use proofyard_circom::CurveName;
use proofyard_groth16::domain::{root_of_unity, twiddles_from};
use proofyard_groth16::{Fr, Result};

use crate::driver::BLOCK_THREADS;
use crate::kernels::{
    DifferentiatingPass, ForwardPass, InversePass, MixVectors, MultiplyVectors, Pass, ReverseOrder,
    Scalar, ScalarField, StoredFactor, Twiddles, WeighCoefficients, to_u32,
};
use crate::memory::{DeviceBuffer, DeviceSlice, DeviceSliceMut, Scope, StagingBuffer, Stream};
use crate::tuning::Tuning;

/// As in the kernels.
const TILE_BITS: u32 = 10;
/// A change of order moves runs of 2^this values.
const RUN_BITS: u32 = 3;

/// The twiddles for a domain and its coset, as two tables whose entries are multiplied.
pub struct Ntt {
    curve: CurveName,
    bits: u32,
    low_bits: u32,
    /// The first of them again, in the form that is cheapest to multiply by.
    stored: DeviceBuffer<StoredFactor>,
    low: DeviceBuffer<Scalar>,
    high: DeviceBuffer<Scalar>,
}

/// Uploads scalars in Montgomery form.
pub fn upload_scalars(
    staging: &mut StagingBuffer,
    buffer: &mut DeviceBuffer<Scalar>,
    values: &[impl ScalarField],
) -> Result<()> {
    const BYTES: usize = size_of::<Scalar>();
    staging.fill(buffer, 0..values.len() * BYTES, |offset, piece| {
        for (out, &value) in piece.chunks_mut(BYTES).zip(&values[offset / BYTES..]) {
            out.copy_from_slice(bytes_of(&Scalar::montgomery(value)));
        }
        Ok(())
    })
}

/// Each pass's levels, counted from the bottom of the block tree. The lowest has tiles of
/// neighbours; up to 2^27, the tiles of the others keep a bit for neighbouring columns.
fn pass_levels(bits: u32) -> impl DoubleEndedIterator<Item = Range<u32>> {
    let lowest = bits.min(TILE_BITS);
    let rest = bits - lowest;
    let upper = rest.div_ceil(TILE_BITS - 1);
    // Cuts at even levels fill the kernel's rounds.
    let cut = move |nth| {
        if nth == upper {
            bits
        } else {
            lowest + rest * nth / upper / 2 * 2
        }
    };
    once(0..lowest).chain((0..upper).map(move |nth| cut(nth)..cut(nth + 1)))
}

/// A block of threads for each tile.
fn pass_threads(len: usize) -> usize {
    BLOCK_THREADS * len.div_ceil(1usize << TILE_BITS)
}

/// How many twiddles are stored with their multiples, beside a first table of 2^`low_bits`.
fn stored_blocks(low_bits: u32, tuning: &Tuning) -> usize {
    (1 << low_bits) >> tuning.unstored_levels
}

impl Ntt {
    pub fn device_bytes(bits: u32, table_bits: u32, tuning: &Tuning) -> usize {
        let low_bits = bits.min(table_bits);
        size_of::<Scalar>() * ((1 << low_bits) + (1 << (bits - low_bits)))
            + size_of::<StoredFactor>() * stored_blocks(low_bits, tuning)
    }

    /// For a domain of 2^`bits` points. The first table has at most 2^`table_bits` entries.
    pub fn new(staging: &mut StagingBuffer, bits: u32, table_bits: u32) -> Result<Self> {
        Self::with_roots(staging, bits, table_bits, root_of_unity)
    }

    /// The same in either curve's field, and for any choice of roots.
    pub fn with_roots<S: ScalarField>(
        staging: &mut StagingBuffer,
        bits: u32,
        table_bits: u32,
        root_of_unity: fn(u32) -> S,
    ) -> Result<Self> {
        let low_bits = bits.min(table_bits);
        let low = twiddles_from(low_bits, 0, root_of_unity);
        let stored = &low[..stored_blocks(low_bits, staging.gpu().tuning())];
        let stored = staging.upload_new(&StoredFactor::table(stored))?;
        let mut upload = |table: &[S]| {
            let mut buffer = DeviceBuffer::new(staging.gpu(), table.len())?;
            upload_scalars(staging, &mut buffer, table).map(|()| buffer)
        };
        Ok(Self {
            curve: S::CURVE,
            bits,
            low_bits,
            stored,
            low: upload(&low)?,
            high: upload(&twiddles_from(bits - low_bits, low_bits, root_of_unity))?,
        })
    }

    fn twiddles<'env>(&'env self, scope: &Scope<'env>) -> Twiddles {
        Twiddles {
            stored: scope.read(&self.stored).pointer(),
            low: scope.read(&self.low).pointer(),
            high: scope.read(&self.high).pointer(),
            stored_blocks: to_u32(self.stored.len()),
            low_bits: self.low_bits,
        }
    }

    /// The passes of a transform of `len` values, from the bottom up.
    fn passes(&self, len: usize, block: usize) -> impl DoubleEndedIterator<Item = Pass> + use<> {
        assert!(len.is_power_of_two());
        assert!(
            block < (2usize << self.bits) / len,
            "the twiddles do not reach block {block}"
        );
        let root = to_u32(block * len);
        let bits = len.ilog2();
        pass_levels(bits).map(move |levels| Pass {
            tile_bits: bits.min(TILE_BITS),
            levels: levels.end - levels.start,
            stride_bits: levels.start,
            root,
        })
    }

    /// From coefficients to the values on a block, in bit-reversed order. At full length, block 0
    /// is the domain and block 1 the coset.
    pub fn forward<'env>(
        &'env self,
        scope: &Scope<'env>,
        vector: &mut DeviceSliceMut<Scalar>,
        block: usize,
    ) -> Result<()> {
        for pass in self.passes(vector.len(), block).rev() {
            let kernel = ForwardPass {
                vector: vector.pointer_mut(),
                pass,
                twiddles: self.twiddles(scope),
            };
            // SAFETY: the tiles cover exactly the vector, and `passes` has checked that the tables
            // have its twiddles.
            unsafe {
                scope
                    .stream()
                    .launch_on(self.curve, pass_threads(vector.len()), kernel)
            }?;
        }
        Ok(())
    }

    /// Undoes [`Self::forward`], but for a factor of the vector's length.
    pub fn inverse<'env>(
        &'env self,
        scope: &Scope<'env>,
        vector: &mut DeviceSliceMut<Scalar>,
        block: usize,
    ) -> Result<()> {
        let passes = self.passes(vector.len(), block);
        self.inverse_passes(scope, vector, passes)
    }

    /// From a polynomial's values on the domain to those of `n·x·d/dx` of it, both in row order,
    /// and out of Montgomery form.
    ///
    /// Each transform is the other's mirror image, so they can swap places. Then it is the
    /// coefficients that are in bit-reversed order, and not the values.
    pub fn differentiate<'env>(
        &'env self,
        scope: &Scope<'env>,
        vector: &mut DeviceSliceMut<Scalar>,
    ) -> Result<()> {
        assert!(self.curve == Fr::CURVE && vector.len() > 1);
        self.forward(scope, vector, 0)?;
        let mut passes = self.passes(vector.len(), 0);
        let kernel = DifferentiatingPass {
            vector: vector.pointer_mut(),
            pass: passes.next().expect("a transform has a pass"),
            twiddles: self.twiddles(scope),
            bits: vector.len().ilog2(),
        };
        // SAFETY: as in `forward`.
        unsafe { scope.stream().launch(pass_threads(vector.len()), kernel) }?;
        self.inverse_passes(scope, vector, passes)
    }

    /// `passes` are what [`Self::passes`] gives for this vector, or the later ones of those.
    fn inverse_passes<'env>(
        &'env self,
        scope: &Scope<'env>,
        vector: &mut DeviceSliceMut<Scalar>,
        passes: impl Iterator<Item = Pass>,
    ) -> Result<()> {
        for pass in passes {
            let kernel = InversePass {
                vector: vector.pointer_mut(),
                pass,
                twiddles: self.twiddles(scope),
            };
            // SAFETY: as in `forward`.
            unsafe {
                scope
                    .stream()
                    .launch_on(self.curve, pass_threads(vector.len()), kernel)
            }?;
        }
        Ok(())
    }
}

/// Multiplies each value of `target` by that of `source`, and by `factor` if there is one.
pub fn multiply<S: ScalarField>(
    stream: &Stream,
    target: &mut DeviceSliceMut<Scalar>,
    source: DeviceSlice<Scalar>,
    factor: Option<S>,
) -> Result<()> {
    assert_eq!(target.len(), source.len());
    let kernel = MultiplyVectors {
        target: target.pointer_mut(),
        source: source.pointer(),
        has_factor: factor.is_some(),
        factor: factor.map_or(Scalar::zeroed(), Scalar::montgomery),
    };
    // SAFETY: a thread for each place in both.
    unsafe { stream.launch_on(S::CURVE, source.len(), kernel) }
}

/// Sets `target` to `target·target_factor + source·source_factor`. A canonical factor takes its
/// vector out of Montgomery form.
pub fn mix(
    stream: &Stream,
    curve: CurveName,
    target: &mut DeviceSliceMut<Scalar>,
    target_factor: Scalar,
    source: DeviceSlice<Scalar>,
    source_factor: Scalar,
) -> Result<()> {
    assert_eq!(target.len(), source.len());
    let kernel = MixVectors {
        target: target.pointer_mut(),
        source: source.pointer(),
        target_factor,
        source_factor,
    };
    // SAFETY: a thread for each place in both.
    unsafe { stream.launch_on(curve, source.len(), kernel) }
}

/// Multiplies value i by `first + i·step`, and takes it out of Montgomery form.
pub fn weigh(
    stream: &Stream,
    vector: &mut DeviceSliceMut<Scalar>,
    first: Fr,
    step: u32,
) -> Result<()> {
    let kernel = WeighCoefficients {
        vector: vector.pointer_mut(),
        first: Scalar::canonical(first),
        step,
    };
    // SAFETY: a thread for each place.
    unsafe { stream.launch(vector.len(), kernel) }
}

/// Between natural and bit-reversed order.
pub fn reverse_order(stream: &Stream, vector: &mut DeviceSliceMut<Scalar>) -> Result<()> {
    assert!(vector.len().is_power_of_two());
    let bits = vector.len().ilog2();
    let kernel = ReverseOrder {
        vector: vector.pointer_mut(),
        bits,
        run_bits: RUN_BITS.min(bits / 3),
    };
    // SAFETY: a thread for each place, and it only reorders the bits of that.
    unsafe { stream.launch(vector.len(), kernel) }
}
