//! Parameter generation's multiplications, on the card.

use std::sync::Arc;

use crossbeam_channel::{Receiver, Sender, bounded};
use proofyard_groth16::cpu::Table;
use proofyard_groth16::setup::PointMaker;
use proofyard_groth16::{Fr, Result};

use crate::kernels::{Affine, BlstCoordinate, Fp, Fp2, MakePoints, Scalar};
use crate::memory::{DeviceBuffer, Gpu, StagingBuffer, Stream};
use crate::ntt::upload_scalars;

/// Enough for the card to work on one batch while others are copied.
const LANES: usize = 4;
const MAX_BATCH: usize = 1 << 20;
/// As the kernel expects. The table then stays in the card's cache.
const DIGIT_BITS: usize = 8;

/// A generator's multiples by each digit in each position.
pub struct GeneratorTable<F>(DeviceBuffer<Affine<F>>);

impl<F: BlstCoordinate> GeneratorTable<F> {
    pub fn new(staging: &mut StagingBuffer) -> Result<Self> {
        let table = Table::<F::Host>::new(DIGIT_BITS);
        let points: Vec<_> = table.rows().iter().flatten().map(F::from_host).collect();
        staging.upload_new(&points).map(Self)
    }

    /// Fills the start of `out` with the generator's multiples by the first `count` scalars,
    /// encoded as in a parameter file, and waits for it.
    pub fn multiply(
        &self,
        stream: &Stream,
        scalars: &DeviceBuffer<Scalar>,
        count: usize,
        out: &mut DeviceBuffer<u8>,
    ) -> Result<()> {
        stream.scope(|scope| {
            let mut out = scope.write(out).cast().slice(0..count);
            let kernel = MakePoints {
                scalars: scope.read(scalars).slice(0..count).pointer(),
                table: scope.read(&self.0).pointer(),
                out: out.pointer_mut(),
            };
            // SAFETY: a thread for each place in both arrays, and the table has every digit of 256
            // bits.
            unsafe { stream.launch(count, kernel) }
        })
    }
}

/// What one thread needs for a batch.
struct Lane {
    stream: Stream,
    staging: StagingBuffer,
    scalars: DeviceBuffer<Scalar>,
    points: DeviceBuffer<u8>,
}

impl Lane {
    fn new(gpu: &Arc<Gpu>, batch: usize) -> Result<Self> {
        Ok(Self {
            stream: Stream::new(gpu)?,
            staging: StagingBuffer::new(gpu, batch * size_of::<Scalar>())?,
            scalars: DeviceBuffer::new(gpu, batch)?,
            points: DeviceBuffer::new(gpu, batch * size_of::<Affine<Fp2>>())?,
        })
    }

    fn make<F: BlstCoordinate>(
        &mut self,
        table: &GeneratorTable<F>,
        scalars: &[Fr],
        out: &mut [u8],
    ) -> Result<()> {
        let batch = self.scalars.len();
        let outs = out.chunks_mut(batch * size_of::<Affine<F>>());
        for (scalars, out) in scalars.chunks(batch).zip(outs) {
            upload_scalars(&mut self.staging, &mut self.scalars, scalars)?;
            table.multiply(&self.stream, &self.scalars, scalars.len(), &mut self.points)?;
            self.staging.download(&self.points, out)?;
        }
        Ok(())
    }
}

/// Multiplies generators for several threads at once.
pub struct CudaPointMaker {
    g1: GeneratorTable<Fp>,
    g2: GeneratorTable<Fp2>,
    free_lanes: Receiver<Lane>,
    return_lane: Sender<Lane>,
}

impl CudaPointMaker {
    pub fn new(gpu: &Arc<Gpu>, points: usize) -> Result<Self> {
        let (return_lane, free_lanes) = bounded(LANES);
        for _ in 0..LANES {
            let lane = Lane::new(gpu, points.clamp(1, MAX_BATCH))?;
            return_lane.send(lane).expect("the receiver is at hand");
        }
        let staging = &mut StagingBuffer::new(gpu, gpu.tuning().piece_bytes)?;
        Ok(Self {
            g1: GeneratorTable::new(staging)?,
            g2: GeneratorTable::new(staging)?,
            free_lanes,
            return_lane,
        })
    }

    fn make<F: BlstCoordinate>(
        &self,
        table: &GeneratorTable<F>,
        scalars: &[Fr],
        out: &mut [u8],
    ) -> Result<()> {
        assert_eq!(out.len(), scalars.len() * size_of::<Affine<F>>());
        let mut lane = self.free_lanes.recv().expect("the sender is at hand");
        let outcome = lane.make(table, scalars, out);
        self.return_lane
            .send(lane)
            .expect("the receiver is at hand");
        outcome
    }
}

impl PointMaker for CudaPointMaker {
    fn g1(&self, scalars: &[Fr], out: &mut [u8]) -> Result<()> {
        self.make(&self.g1, scalars, out)
    }

    fn g2(&self, scalars: &[Fr], out: &mut [u8]) -> Result<()> {
        self.make(&self.g2, scalars, out)
    }
}
