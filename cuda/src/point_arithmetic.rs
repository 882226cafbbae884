//! A derivation's arithmetic on points, on the card. `multiples.hpp` has the method.

use std::sync::Arc;

use blstrs::{G1Affine, G1Projective};
use bytemuck::Zeroable;
use ff::Field;
use group::prime::PrimeCurveAffine;
use parking_lot::Mutex;
use proofyard_groth16::derived::PointArithmetic;
use proofyard_groth16::domain::{root_of_unity, twiddles};
use proofyard_groth16::{Fr, Result};
use rayon::prelude::*;

use crate::kernels::{
    Affine, BlstCoordinate, Fp, Group, HalvePoints, Jacobian, MultiplyPoints, QuarterPoints,
    Scalar, to_u32,
};
use crate::memory::{DeviceBuffer, Gpu, Scratch, StagingBuffer};
use crate::msm::{MAX_WINDOWS, Msm, MsmPlan, Phases, combine};
use crate::ntt::upload_scalars;
use crate::timeline::Timeline;

/// Works on one tile at a time, for any number of threads.
pub struct CudaPointArithmetic {
    tile_len: usize,
    tile: Mutex<Tile>,
}

/// Room on the card for a tile's points and as many scalars.
struct Tile {
    timeline: Timeline,
    staging: StagingBuffer,
    points: DeviceBuffer<Affine<Fp>>,
    scalars: DeviceBuffer<Scalar>,
    scratch: DeviceBuffer<u8>,
    windows: DeviceBuffer<Jacobian<Fp>>,
}

impl CudaPointArithmetic {
    pub fn new(gpu: &Arc<Gpu>, tile_len: usize) -> Result<Self> {
        let mut staging = StagingBuffer::new(gpu, tile_len * size_of::<Affine<Fp>>())?;
        let scratch_bytes = MsmPlan::scratch_bytes(tile_len, Group::G1, 0, gpu.tuning());
        let tile = Tile {
            timeline: Timeline::new(gpu)?,
            points: DeviceBuffer::new(gpu, tile_len)?,
            scalars: DeviceBuffer::new(gpu, tile_len)?,
            scratch: DeviceBuffer::new(gpu, scratch_bytes)?,
            windows: staging.upload_new(&[Jacobian::zeroed(); MAX_WINDOWS])?,
            staging,
        };
        Ok(Self {
            tile_len,
            tile: Mutex::new(tile),
        })
    }

    /// Lets `launch` change up to a tile of points on the card. They are converted outside the
    /// lock, so that the card can work for another thread meanwhile.
    fn change(
        &self,
        points: &mut [G1Affine],
        launch: impl FnOnce(&mut Tile) -> Result<()>,
    ) -> Result<()> {
        let mut converted = for_card(points);
        let mut guard = self.tile.lock();
        let tile = &mut *guard;
        tile.staging.upload(&mut tile.points, 0, &converted)?;
        launch(tile)?;
        tile.staging.download(&tile.points, &mut converted)?;
        drop(guard);
        let pairs = points.par_iter_mut().zip(converted);
        pairs.for_each(|(point, changed)| *point = changed.into());
        Ok(())
    }
}

fn for_card(points: &[G1Affine]) -> Vec<Affine<Fp>> {
    let points = points.par_iter();
    points.map(|point| Fp::from_host(point.as_ref())).collect()
}

impl Tile {
    fn multiply(&mut self, scalars: &[Fr]) -> Result<()> {
        upload_scalars(&mut self.staging, &mut self.scalars, scalars)?;
        let stream = self.timeline.stream();
        stream.scope(|scope| {
            let kernel = MultiplyPoints {
                points: scope.write(&mut self.points).pointer_mut(),
                scalars: scope.read(&self.scalars).pointer(),
            };
            // SAFETY: the scalars fit their buffer, and that of the points is as long.
            unsafe { stream.launch(scalars.len(), kernel) }
        })
    }

    /// Of the first `count` points, in runs of `2^bits`.
    fn transform(&mut self, count: usize, bits: u32) -> Result<()> {
        assert!(count <= self.points.len() && count.is_multiple_of(1 << bits));
        let lower_twiddles = twiddles(bits.saturating_sub(2), 1).into_iter();
        let powers: Vec<_> = lower_twiddles
            .flat_map(|t| [t, t.square(), t.cube()])
            .collect();
        if bits >= 2 {
            upload_scalars(&mut self.staging, &mut self.scalars, &powers)?;
        }
        let stream = self.timeline.stream();
        stream.scope(|scope| {
            let points = scope.write(&mut self.points).pointer_mut();
            // An odd level goes first, where it needs no multiplication.
            if bits % 2 == 1 {
                let half_bits = bits - 1;
                // SAFETY: a thread for each two points of whole runs.
                unsafe { stream.launch(count / 2, HalvePoints { points, half_bits }) }?;
            }
            for block_bits in (bits % 2..bits).step_by(2) {
                let kernel = QuarterPoints {
                    points,
                    runs: to_u32(count >> bits),
                    quarter_bits: bits - block_bits - 2,
                    block_bits,
                    twiddles: scope.read(&self.scalars).pointer(),
                    i: Scalar::montgomery(root_of_unity(2)),
                };
                // SAFETY: a thread for each four points of whole runs, and the twiddles are those
                // of the most blocks that a run has.
                unsafe { stream.launch(count / 4, kernel) }?;
            }
            Ok(())
        })
    }

    fn weighted_sum(&mut self, points: &[Affine<Fp>], scalars: &[Scalar]) -> Result<G1Projective> {
        self.staging.upload(&mut self.points, 0, points)?;
        self.staging.upload(&mut self.scalars, 0, scalars)?;
        let timeline = &self.timeline;
        timeline.start()?;
        let windows = timeline.stream().scope(|scope| {
            let points = scope.read(&self.points).slice(0..points.len());
            let scalars = scope.read(&self.scalars).slice(0..scalars.len());
            let scratch = Scratch::new(scope.write(&mut self.scratch));
            let msm = Msm::new(timeline, Phases::all("msm"), points, scalars, scratch, 0);
            msm.finish(scope.write(&mut self.windows))
        })?;
        Ok(combine(
            &self.staging.download_new(&self.windows)?[..windows],
        ))
    }
}

impl PointArithmetic for CudaPointArithmetic {
    fn multiply(&self, points: &mut [G1Affine], scalars: &[Fr]) -> Result<()> {
        assert_eq!(points.len(), scalars.len());
        let mut tiles = points
            .chunks_mut(self.tile_len)
            .zip(scalars.chunks(self.tile_len));
        tiles.try_for_each(|(points, scalars)| self.change(points, |tile| tile.multiply(scalars)))
    }

    fn transform(&self, points: &mut [G1Affine], len: usize) -> Result<()> {
        points.chunks_mut(self.tile_len).try_for_each(|points| {
            let count = points.len();
            self.change(points, |tile| tile.transform(count, len.ilog2()))
        })
    }

    fn weighted_sum(&self, points: &[G1Affine], scalars: &[Fr]) -> Result<G1Projective> {
        // The MSM's kernels do not know the identity, but they never read a point whose scalar is zero.
        let scalar_of = |(point, &scalar): (&G1Affine, &Fr)| match point.is_identity().into() {
            true => Scalar::zeroed(),
            false => Scalar::canonical(scalar),
        };
        let scalars: Vec<_> = points.par_iter().zip_eq(scalars).map(scalar_of).collect();
        let points = for_card(points);
        let tiles = points
            .chunks(self.tile_len)
            .zip(scalars.chunks(self.tile_len));
        tiles
            .map(|(points, scalars)| self.tile.lock().weighted_sum(points, scalars))
            .sum()
    }
}
