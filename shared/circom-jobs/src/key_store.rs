//! What a GPU node asks: each circuit's key.

use std::collections::BTreeMap;
use std::sync::Arc;

use proofyard_circom::CircuitFiles;
use proofyard_groth16::{Assignment, Circuit, ParamFile, ProvingKey};
use proofyard_workload::{CircuitSpec, DerivedStatus, Fault, ProvingKeyStore, Result};

use crate::folder::Folder;

/// Another [`ProvingKeyStore`], with circom's circuits beside its own.
pub struct CircomKeyStore {
    pub inner: Arc<dyn ProvingKeyStore>,
    pub folder: Arc<Folder>,
}

impl ProvingKeyStore for CircomKeyStore {
    fn circuits(&self) -> Vec<CircuitSpec> {
        [self.inner.circuits(), self.folder.circuits()].concat()
    }

    fn unfinished(&self) -> BTreeMap<String, Fault> {
        let mut unfinished = self.inner.unfinished();
        for name in self.folder.names() {
            if let Err(refusal) = self.folder.key(&name) {
                // A file with a built-in circuit's name must not pass for that one's.
                let shown = if self.folder.owns(&name) {
                    name
                } else {
                    format!("{name}.zkey")
                };
                unfinished.insert(shown, refusal.into());
            }
        }
        unfinished
    }

    fn open(&self, circuit: &str) -> Result<(Arc<Circuit>, ParamFile)> {
        self.inner.open(circuit)
    }

    fn proving_key(&self, circuit: &str) -> Result<Box<dyn ProvingKey>> {
        if !self.folder.owns(circuit) {
            return self.inner.proving_key(circuit);
        }
        let (key, _) = self.folder.key(circuit)?;
        // It is looked for only when a proof is wrong, and so may come later.
        let r1cs = self.folder.r1cs(circuit)?;
        if r1cs.exists()
            && let Err(error) = key.check_r1cs(&r1cs)
        {
            tracing::warn!(%error, "a broken constraint cannot be named");
        }
        Ok(Box::new(CircuitFiles {
            key,
            r1cs: Some(r1cs),
        }))
    }

    fn derived_status(&self, circuit: &str) -> DerivedStatus {
        if self.folder.owns(circuit) {
            return DerivedStatus::default();
        }
        self.inner.derived_status(circuit)
    }

    fn distrust_derived(&self, circuit: &str, reason: &str) {
        self.inner.distrust_derived(circuit, reason);
    }

    fn rehearsal(&self, circuit: &str) -> Result<Assignment> {
        self.inner.rehearsal(circuit)
    }
}
