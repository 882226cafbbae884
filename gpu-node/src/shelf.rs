use std::sync::Arc;
use std::time::Duration;

use actix::Addr;
use parking_lot::Mutex;
use proofyard_groth16::{Device, Error, Prover, VerifyingKey};
use proofyard_queue::Fault;

use crate::LoadProgress;
use crate::catalog::Catalog;
use crate::gpu_mutex::GpuMutex;
use crate::worker::Setback;

pub struct Loaded {
    circuit: String,
    pub prover: Arc<dyn Prover>,
    pub key: VerifyingKey,
}

/// The circuits loaded on one device. Each is loaded by its first partition, and stays until another needs its room.
pub struct Shelf {
    pub ordinal: u32,
    pub device: Arc<dyn Device>,
    pub mutex: Addr<GpuMutex>,
    catalog: Arc<Catalog>,
    progress: LoadProgress,
    /// Least recently used first.
    loaded: Mutex<Vec<Arc<Loaded>>>,
    /// Apart from `loaded`, so that a long load does not hold up proofs of other circuits.
    loading: Mutex<()>,
}

impl Shelf {
    pub fn new(
        ordinal: u32,
        device: Arc<dyn Device>,
        mutex: Addr<GpuMutex>,
        catalog: Arc<Catalog>,
        progress: LoadProgress,
    ) -> Self {
        Self { ordinal, device, mutex, catalog, progress, loaded: Mutex::default(), loading: Mutex::default() }
    }

    pub fn get(&self, circuit: &str) -> Result<Arc<Loaded>, Setback> {
        self.find(circuit).map(Ok).unwrap_or_else(|| {
            let _only_loader = self.loading.lock();
            self.find(circuit).map_or_else(|| self.load(circuit), Ok)
        })
    }

    fn find(&self, circuit: &str) -> Option<Arc<Loaded>> {
        let mut loaded = self.loaded.lock();
        let position = loaded.iter().position(|entry| entry.circuit == circuit)?;
        loaded[position..].rotate_left(1);
        loaded.last().cloned()
    }

    fn load(&self, name: &str) -> Result<Arc<Loaded>, Setback> {
        tracing::info!(device = self.ordinal, circuit = name, "loading");
        let opened = self.catalog.library.open(name);
        let (circuit, params) =
            opened.map_err(|refusal| Setback::Unloadable(Fault::new(refusal.code.name(), refusal)))?;
        let unloadable = |error: Error| {
            let code = match error {
                Error::Device(_) => return Setback::from(error),
                Error::OutOfMemory { .. } | Error::Allocation(_) => "out_of_memory",
                _ => "bad_parameters",
            };
            Setback::Unloadable(Fault::new(code, format!("{name} cannot be loaded: {error}")))
        };
        while !self.loaded.lock().is_empty() && !self.device.has_room(&circuit, &params) {
            self.evict_oldest();
        }
        let prover =
            self.device.load(circuit, &params, &*(self.progress)(name, params.query_bytes())).map_err(unloadable)?;
        prover
            .reserve(GpuMutex::acquire(&self.mutex, u8::MAX).ok_or(Setback::Abandoned)?.arena())
            .map_err(unloadable)?;
        let entry = Arc::new(Loaded { circuit: name.into(), prover, key: params.key().clone() });
        self.loaded.lock().push(entry.clone());
        tracing::info!(device = self.ordinal, circuit = name, "loaded");
        Ok(entry)
    }

    /// Returns once its memory is free, which is after any partition that is using it.
    fn evict_oldest(&self) {
        let oldest = self.loaded.lock().remove(0);
        tracing::info!(device = self.ordinal, circuit = oldest.circuit, "unloading to make room");
        while Arc::strong_count(&oldest) > 1 {
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}
