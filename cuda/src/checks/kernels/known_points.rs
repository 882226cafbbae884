//! Points whose sums a check can work out without adding points.

use group::{Curve as _, Group as _};
use rand::Rng;

use super::Rig;
use crate::kernels::{
    Affine, BlstCoordinate, Bn254Fp, Bn254Fp2, CircomCoordinate, Coordinate, Fp, Fp2, ScalarField,
};
use crate::memory::DeviceBuffer;

/// A group whose points a check can upload.
pub trait Checked: Coordinate<Host: group::Group<Scalar: ScalarField>> {
    fn affine(point: &Self::Host) -> Affine<Self>;
}

pub type ScalarOf<F> = <<F as Coordinate>::Host as group::Group>::Scalar;

impl Checked for Fp {
    fn affine(point: &Self::Host) -> Affine<Self> {
        Self::from_host(point.to_affine().as_ref())
    }
}

impl Checked for Fp2 {
    fn affine(point: &Self::Host) -> Affine<Self> {
        Self::from_host(point.to_affine().as_ref())
    }
}

impl Checked for Bn254Fp {
    fn affine(point: &Self::Host) -> Affine<Self> {
        Self::from_host(&point.to_affine())
    }
}

impl Checked for Bn254Fp2 {
    fn affine(point: &Self::Host) -> Affine<Self> {
        Self::from_host(&point.to_affine())
    }
}

/// Points as known multiples of one, so that any sum of them can be worked out in the scalar field.
pub struct KnownPoints<F: Checked> {
    logs: Vec<ScalarOf<F>>,
    pub on_card: DeviceBuffer<Affine<F>>,
}

impl<F: Checked> KnownPoints<F> {
    /// With `few`, a bucket keeps meeting its own sum, that sum's negation, and the identity.
    pub fn new(rig: &mut Rig, count: usize, few: bool) -> Self {
        let [one, two] = [1, 2].map(ScalarOf::<F>::from);
        let small = [one, -one, two, -two];
        let log = |_| {
            if few {
                small[rig.rng.gen_range(0..4)]
            } else {
                rig.rng.r#gen::<u64>().into()
            }
        };
        let logs: Vec<_> = (0..count).map(log).collect();
        let points: Vec<_> = logs.iter().map(|log| F::Host::generator() * log).collect();
        let affine: Vec<_> = points.iter().map(F::affine).collect();
        Self {
            on_card: rig.staging.upload_new(&affine).unwrap(),
            logs,
        }
    }

    pub fn weighted_sum(&self, scalars: &[ScalarOf<F>]) -> F::Host {
        let log: ScalarOf<F> = scalars
            .iter()
            .zip(&self.logs)
            .map(|(scalar, log)| *scalar * log)
            .sum();
        F::Host::generator() * log
    }
}
