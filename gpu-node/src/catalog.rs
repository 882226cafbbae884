use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use proofyard_workload::Library;

const SUSPENSION: Duration = Duration::from_secs(300);

/// The circuits that this node offers: those it has parameters for, less any that it lately failed to load.
pub struct Catalog {
    pub library: Arc<dyn Library>,
    failed_at: Mutex<HashMap<String, Instant>>,
}

impl Catalog {
    pub fn new(library: Arc<dyn Library>) -> Self {
        Self { library, failed_at: Mutex::default() }
    }

    pub fn circuits(&self) -> Vec<String> {
        let mut circuits = self.library.circuits();
        circuits.retain(|circuit| self.failed_at.lock().get(circuit).is_none_or(|at| at.elapsed() > SUSPENSION));
        circuits
    }

    /// Leaves a circuit to other nodes for a while.
    pub fn suspend(&self, circuit: &str) {
        self.failed_at.lock().insert(circuit.into(), Instant::now());
    }
}
