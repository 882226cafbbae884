//! The backend for machines without a GPU, and the reference for every kernel.

mod arithmetic;
mod curve;
mod fixed_base;
pub mod msm;
pub mod ntt;
mod prover;

use std::any::Any;
use std::sync::Arc;

pub use arithmetic::Arithmetic;
pub(crate) use arithmetic::{identities, to_affine};
pub use curve::Curve;
pub use fixed_base::Table;

use crate::Fr;
use crate::backend::{Arena, Backend, Device, DeviceOptions, DeviceStatus, Progress, Prover};
use crate::circuit::Circuit;
use crate::error::{Error, Result};
use crate::host_memory;
use crate::params::ParamFile;
use crate::point_maker::PointMaker;

/// Any ordinal names a device, and all of them share the host's cores.
pub struct CpuBackend;

impl Backend for CpuBackend {
    fn default_devices(&self) -> Result<Vec<u32>> {
        Ok(vec![0])
    }

    fn open(&self, ordinal: u32, _: DeviceOptions) -> Result<(Arc<dyn Device>, Arena)> {
        // A pool of its own, so that checking and synthesis never queue behind a long proof.
        let pool = rayon::ThreadPoolBuilder::new()
            .thread_name(move |thread| format!("cpu{ordinal}-{thread}"))
            .build();
        let pool = pool.map_err(|cause| Error::Device(format!("cannot start threads: {cause}")))?;
        let pool = Arc::new(pool);
        let device = CpuDevice {
            ordinal,
            pool: pool.clone(),
        };
        let scratch = prover::Scratch {
            pool,
            vectors: Vec::new(),
        };
        Ok((Arc::new(device), Arena::new(ordinal, scratch)))
    }

    fn point_maker(&self, points: usize) -> Result<Box<dyn PointMaker>> {
        Ok(Box::new(fixed_base::Tables::for_points(points)))
    }
}

/// The host's cores, as one device. It is its own [extension](Device::extension).
#[derive(Clone)]
pub struct CpuDevice {
    pub ordinal: u32,
    pub pool: Arc<rayon::ThreadPool>,
}

impl Device for CpuDevice {
    fn status(&self) -> DeviceStatus {
        DeviceStatus {
            name: format!("CPU, {} threads", self.pool.current_num_threads()),
            ..DeviceStatus::default()
        }
    }

    fn has_room(&self, circuit: &Circuit, params: &ParamFile) -> bool {
        host_memory::check(memory_needed(circuit, params)).is_ok()
    }

    fn load(
        &self,
        circuit: Arc<Circuit>,
        params: &ParamFile,
        progress: Progress,
    ) -> Result<Arc<dyn Prover>> {
        circuit.validate()?;
        params.check_fits(&circuit)?;
        let _reserved = host_memory::reserve(memory_needed(&circuit, params))?;
        let prover = prover::CpuProver::load(self.ordinal, circuit, params, progress)?;
        Ok(Arc::new(prover))
    }

    fn extension(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

fn memory_needed(circuit: &Circuit, params: &ParamFile) -> u64 {
    let vector = (size_of::<Fr>() as u64) << circuit.shape.domain_bits();
    // Three vectors, the twiddles and the quotient.
    params.query_bytes() + 5 * vector
}
