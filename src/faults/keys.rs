//! The fault that reaches keys of every form.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use proofyard_groth16::{
    Assignment, CheckedProof, Circuit, Device, LoadedKey, ParamFile, Progress, ProvingKey, checking,
};
use proofyard_workload::{CircuitSpec, DerivedStatus, Fault, ProvingKeyStore, Result};

use super::is_on_once;

pub fn wrap_keys(keys: Arc<dyn ProvingKeyStore>) -> Arc<dyn ProvingKeyStore> {
    Arc::new(FaultyKeys(keys))
}

struct FaultyKeys(Arc<dyn ProvingKeyStore>);

impl ProvingKeyStore for FaultyKeys {
    fn circuits(&self) -> Vec<CircuitSpec> {
        self.0.circuits()
    }

    fn unfinished(&self) -> BTreeMap<String, Fault> {
        self.0.unfinished()
    }

    fn open(&self, circuit: &str) -> Result<(Arc<Circuit>, ParamFile)> {
        self.0.open(circuit)
    }

    fn proving_key(&self, circuit: &str) -> Result<Box<dyn ProvingKey>> {
        Ok(Box::new(FaultyKey(self.0.proving_key(circuit)?)))
    }

    fn derived_status(&self, circuit: &str) -> DerivedStatus {
        self.0.derived_status(circuit)
    }

    fn distrust_derived(&self, circuit: &str, reason: &str) {
        self.0.distrust_derived(circuit, reason);
    }

    fn rehearsal(&self, circuit: &str) -> Result<Assignment> {
        self.0.rehearsal(circuit)
    }
}

struct FaultyKey(Box<dyn ProvingKey>);

impl ProvingKey for FaultyKey {
    fn bytes(&self) -> u64 {
        self.0.bytes()
    }

    fn derived_file(&self) -> Option<&Path> {
        self.0.derived_file()
    }

    fn has_room(&self, device: &dyn Device) -> bool {
        self.0.has_room(device)
    }

    fn load(
        &self,
        device: &dyn Device,
        progress: Progress,
    ) -> proofyard_groth16::Result<LoadedKey> {
        let loaded = self.0.load(device, progress)?;
        let spoil = |proof, _: &Assignment| {
            if is_on_once("unsteady-once") {
                return CheckedProof::Wrong(Vec::new());
            }
            proof
        };
        Ok(LoadedKey {
            prover: checking(loaded.prover, spoil),
            ..loaded
        })
    }
}
