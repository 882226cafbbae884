//! The G1 MSM, the transforms and the quotient by themselves, on data that stays on the card, for
//! timing them beside a peer's or under another tuning.

use blstrs::G1Projective;
use proofyard_groth16::{Assignment, Circuit, Fr, KernelTimes, Result};

use crate::assignment::DeviceAssignment;
use crate::backend::CudaBackend;
use crate::kernels::{Affine, DecodePoints, Fp, Group, Jacobian, Scalar};
use crate::matrices::{Form, Matrices, ValidCircuit};
use crate::memory::{DeviceBuffer, Scratch, StagingBuffer};
use crate::msm::{MAX_WINDOWS, Msm, MsmPlan, combine};
use crate::ntt::{Ntt, upload_scalars};
use crate::point_maker::GeneratorTable;
use crate::quotient::Quotient;
use crate::timeline::Timeline;
pub use crate::tuning::Tuning;
use crate::turn::H_PHASES;

/// What a 32 GiB circuit leaves for its MSMs.
const SCRATCH_BYTES: usize = 4 << 30;

/// A vector of scalars and as many points, on the first card.
pub struct Primitives {
    staging: StagingBuffer,
    timeline: Timeline,
    ntt: Ntt,
    vector: DeviceBuffer<Scalar>,
    points: DeviceBuffer<u8>,
    scratch: DeviceBuffer<u8>,
    windows: DeviceBuffer<Jacobian<Fp>>,
}

impl Primitives {
    /// The points are the generator's multiples by `logs`: a power of two of them, and none zero.
    pub fn new(backend: &CudaBackend, logs: &[Fr]) -> Result<Self> {
        let gpu = &backend.gpu(0)?;
        let count = logs.len();
        let mut staging = StagingBuffer::new(gpu, size_of_val(logs))?;
        let scratch_bytes = MsmPlan::scratch_bytes(count, Group::G1, 0, gpu.tuning());
        let mut primitives = Self {
            timeline: Timeline::new(gpu)?,
            ntt: Ntt::new(&mut staging, count.ilog2(), gpu.tuning().twiddle_bits)?,
            vector: DeviceBuffer::new(gpu, count)?,
            points: DeviceBuffer::new(gpu, count * size_of::<Affine<Fp>>())?,
            scratch: DeviceBuffer::new(gpu, scratch_bytes.max(SCRATCH_BYTES))?,
            windows: DeviceBuffer::new(gpu, MAX_WINDOWS)?,
            staging,
        };
        primitives.set_vector(logs)?;
        primitives.make_points()?;
        Ok(primitives)
    }

    fn make_points(&mut self) -> Result<()> {
        let stream = self.timeline.stream();
        let table = GeneratorTable::<Fp>::new(&mut self.staging)?;
        table.multiply(stream, &self.vector, self.vector.len(), &mut self.points)?;
        stream.scope(|scope| {
            let mut points = scope.write(&mut self.points).cast::<Affine<Fp>>();
            let kernel = DecodePoints {
                points: points.pointer_mut(),
                first_bad: scope.write(&mut self.scratch).cast().pointer_mut(),
            };
            // SAFETY: a thread for each point, and the scratch has room for the report.
            unsafe { stream.launch(points.len(), kernel) }
        })
    }

    /// The device addresses of the points and of the vector.
    pub fn addresses(&self) -> [u64; 2] {
        [
            self.points.pointer().address(),
            self.vector.pointer().address(),
        ]
    }

    /// The MSM takes each value's Montgomery limbs as its scalar.
    pub fn set_vector(&mut self, values: &[Fr]) -> Result<()> {
        upload_scalars(&mut self.staging, &mut self.vector, values)
    }

    pub fn vector_bytes(&mut self) -> Result<Vec<u8>> {
        let mut bytes = vec![0u8; self.vector.bytes()];
        self.staging.download(&self.vector, &mut bytes)?;
        Ok(bytes)
    }

    pub fn msm(&mut self) -> Result<G1Projective> {
        let timeline = &self.timeline;
        timeline.start()?;
        let windows = timeline.stream().scope(|scope| {
            let points = scope.read(&self.points).cast();
            let scalars = scope.read(&self.vector);
            let scratch = Scratch::new(scope.write(&mut self.scratch));
            let msm = Msm::new(timeline, H_PHASES, points, scalars, scratch, 0);
            msm.finish(scope.write(&mut self.windows))
        })?;
        Ok(combine(
            &self.staging.download_new(&self.windows)?[..windows],
        ))
    }

    /// Leaves a witness's scalars in the derivative form in the vector, which must be as long as
    /// the circuit's domain. `in_halves`, it works as on a small card.
    pub fn derivative_form(
        &mut self,
        circuit: &Circuit,
        assignment: &Assignment,
        in_halves: bool,
    ) -> Result<()> {
        assignment.check_fits(circuit)?;
        let valid = ValidCircuit::new(circuit)?;
        let matrices = Matrices::new(&mut self.staging, valid, Form::Derivative)?;
        let variables = circuit.shape.variables();
        let scalars = circuit.max_scalars;
        let mut on_card = DeviceAssignment::new(self.staging.gpu(), variables, scalars, scalars)?;
        on_card.upload(assignment)?;

        let timeline = &self.timeline;
        timeline.start()?;
        timeline.stream().scope(|scope| {
            let mut vector = scope.write(&mut self.vector);
            let mut scratch = Scratch::new(scope.write(&mut self.scratch));
            let mut spare = scratch.take(vector.len() >> u32::from(in_halves));
            let mut quotient = Quotient {
                scope,
                timeline,
                ntt: &self.ntt,
                matrices: &matrices,
                on_card: &mut on_card,
                assignment,
            };
            quotient.compute(&mut vector, &mut spare)
        })
    }

    /// Those of the last MSM or quotient.
    pub fn phases(&self) -> Result<KernelTimes> {
        self.timeline.finish()
    }

    /// Transforms the vector `times` times: from coefficients to values in bit-reversed order, or
    /// with `inverse` back but for a factor n.
    pub fn transform(&mut self, inverse: bool, times: usize) -> Result<()> {
        self.timeline.stream().scope(|scope| {
            let mut vector = scope.write(&mut self.vector);
            for _ in 0..times {
                if inverse {
                    self.ntt.inverse(scope, &mut vector, 0)?;
                } else {
                    self.ntt.forward(scope, &mut vector, 0)?;
                }
            }
            Ok(())
        })
    }
}
