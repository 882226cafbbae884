//! One open card, and the long calls to it: loading a circuit, and the self-test.

use std::sync::Arc;

use actix::Addr;
use proofyard_groth16::{
    Backend, CheckedProof, CompiledKey, Device, DeviceOptions, Error, SelfTest,
};
use proofyard_types::{CircuitSpec, DeviceInfo, Fault, FaultCode};
use proofyard_workload::ProvingKeyStore;

use crate::config::{Config, LoadProgress};
use crate::error::{AttemptError, DeviceError};
use crate::health::Fitness;
use crate::inventory::Inventory;
use crate::messages::DeviceReport;
use crate::mutex::{Bid, GpuMutex, MutexHome};
use crate::residency::Evictable;
use crate::resident::ResidentCircuit;
use crate::turn_log::Usage;

/// Handles that never change, which a device actor shares with its workers and loaders.
pub struct Card {
    pub ordinal: u32,
    pub mutex: Addr<GpuMutex>,
    uuid: Option<String>,
    device: Arc<dyn Device>,
    workers: usize,
    keys: Arc<dyn ProvingKeyStore>,
    progress: LoadProgress,
    self_test: ResidentCircuit,
}

impl Card {
    /// Opens the device, and starts its mutex.
    pub fn open(
        backend: &dyn Backend,
        ordinal: u32,
        config: &Config,
        keys: Arc<dyn ProvingKeyStore>,
        self_test: &SelfTest,
        mutex_home: MutexHome,
    ) -> proofyard_groth16::Result<Self> {
        let options = DeviceOptions {
            memory_limit: config.memory_limit,
            slots: config.workers_per_device,
        };
        let (device, arena) = backend.open(ordinal, options)?;
        let uuid = backend.uuid(ordinal);
        tracing::info!(
            device = ordinal,
            name = device.status().name,
            uuid,
            "opened"
        );
        let mutex = GpuMutex::spawn(arena, mutex_home);
        let test_key = CompiledKey {
            circuit: self_test.circuit.clone(),
            params: self_test.params.try_clone()?,
        };
        Ok(Self {
            ordinal,
            self_test: ResidentCircuit::load(&*device, &mutex, &test_key, &|_| {})?,
            mutex,
            uuid,
            device,
            workers: config.workers_per_device,
            keys,
            progress: config.load_progress,
        })
    }

    /// Proves a small circuit whose witness is known to be valid.
    pub fn self_test(&self) -> Result<Fitness, DeviceError> {
        self.self_test_with(Bid::default(), || {})
    }

    /// The same, as [`ResidentCircuit::rehearse`] takes its turn.
    pub fn self_test_with(
        &self,
        bid: Bid,
        note_turn: impl FnOnce(),
    ) -> Result<Fitness, DeviceError> {
        let assignment = SelfTest::assignment();
        let fault = match self.self_test.rehearse(&assignment, bid, note_turn) {
            Ok(CheckedProof::Right(_)) => return Ok(Fitness::Fit),
            Ok(CheckedProof::Wrong(_)) => "the proof was wrong".into(),
            Err(AttemptError::Device(error)) => return Err(error),
            Err(error) => error.to_string(),
        };
        let device = self.ordinal;
        tracing::error!(
            device,
            fault,
            "the self-test failed, so the device is set aside"
        );
        Ok(Fitness::Unfit(format!(
            "device {device} failed its self-test: {fault}"
        )))
    }

    /// `evict_one` frees one of those circuits, and returns false if there is none.
    pub fn load(
        &self,
        spec: &CircuitSpec,
        evict_one: impl Fn(Evictable) -> bool,
    ) -> Result<ResidentCircuit, AttemptError> {
        let name = &spec.circuit;
        tracing::info!(device = self.ordinal, circuit = name, "loading");
        let opened = self.keys.proving_key(name);
        let key = opened.map_err(|refusal| AttemptError::Unloadable(refusal.into()))?;
        // Or the new key would be on the card under the old one's name.
        if !self.keys.circuits().iter().any(|now| now.matches(spec)) {
            let detail = format!("the parameter file of {name} has just been replaced");
            return Err(AttemptError::Declined(Fault::new(
                FaultCode::MissingParameters,
                detail,
            )));
        }
        // A copy under an older key, or one that is on its way out.
        evict_one(Evictable::Named(name.clone()));
        while !key.has_room(&*self.device) && evict_one(Evictable::NotExpress) {}

        let progress = (self.progress)(name, key.bytes());
        let loaded = ResidentCircuit::load(&*self.device, &self.mutex, &*key, &*progress);
        let derived = key.derived_file();
        let resident = loaded.map_err(|error| {
            AttemptError::of_derived_file(&error, derived)
                .unwrap_or_else(|| load_error(name, error))
        })?;
        let derived = derived.is_some();
        tracing::info!(device = self.ordinal, circuit = name, derived, "loaded");
        if spec.express {
            self.warm(name, &resident)?;
        }
        Ok(resident)
    }

    /// From its next load on, the circuit is proved without its derived file.
    pub fn distrust_derived(&self, name: &str, reason: &str) {
        self.keys.distrust_derived(name, reason);
    }

    /// Proves once, so that the first real job pays for nothing that happens only the first time.
    fn warm(&self, name: &str, resident: &ResidentCircuit) -> Result<(), AttemptError> {
        let rehearsal = self.keys.rehearsal(name);
        let assignment = rehearsal.map_err(|refusal| AttemptError::Unloadable(refusal.into()))?;
        if let CheckedProof::Right(_) = resident.rehearse(&assignment, Bid::express(None), || {})? {
            return Ok(());
        }
        let fault = Fault::new(FaultCode::InvalidProof, "its first proof was wrong");
        Err(AttemptError::Unloadable(fault))
    }

    /// Its part of the node's status. This call does not block.
    pub fn report(&self, inventory: &Inventory, usage: Usage) -> DeviceReport {
        let status = self.device.status();
        let loaded = inventory
            .residency
            .iter()
            .map(|(spec, resident)| resident.describe(&spec.circuit));
        let info = DeviceInfo {
            ordinal: self.ordinal,
            uuid: self.uuid.clone(),
            name: status.name,
            total_memory: status.total_memory,
            free_memory: status.free_memory,
            peak_memory: status.peak_memory,
            pinned_memory: status.pinned_memory,
            workers: self.workers,
            busy_share: usage.busy_share,
            busy_seconds: usage.busy_time.as_secs_f64(),
            loaded: loaded.collect(),
            set_aside: inventory.health.why_aside(),
        };
        DeviceReport {
            info,
            offers: inventory.offers(),
            unusable: inventory.unusable(),
            failure: inventory.health.failure().cloned(),
            usage,
        }
    }
}

fn load_error(name: &str, error: Error) -> AttemptError {
    let code = match error {
        Error::Device(cause) => return DeviceError(cause).into(),
        Error::OutOfMemory { .. } | Error::Allocation(_) => FaultCode::OutOfMemory,
        _ => FaultCode::BadParameters,
    };
    AttemptError::Unloadable(Fault::new(
        code,
        format!("{name} cannot be loaded: {error}"),
    ))
}
