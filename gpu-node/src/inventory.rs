//! What one device has loaded, what it could load, and so what it offers.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use proofyard_types::{CircuitSpec, Class, Fault, FaultCode};

use crate::error::AttemptError;
use crate::health::Health;
use crate::residency::Residency;
use crate::resident::ResidentCircuit;

/// How long a circuit that would not load is left alone. Its file may be mended or its memory freed
/// at any time, so it is tried again, after twice as long each time.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

struct Suspension {
    fault: Fault,
    since: Instant,
    pause: Duration,
}

/// All that decides which work a device takes.
#[derive(Default)]
pub struct Inventory {
    /// The circuits that its node has parameters for.
    pub catalog: Vec<CircuitSpec>,
    pub residency: Residency<Arc<ResidentCircuit>>,
    pub health: Health,
    /// Those that would not load, by name, until one of their proofs is right.
    suspended: HashMap<String, Suspension>,
}

impl Inventory {
    /// What the device can prove now.
    pub fn offers(&self) -> Vec<CircuitSpec> {
        if self.health.is_set_aside() {
            return Vec::new();
        }
        let mut offers = self.catalog.clone();
        offers.retain(|spec| !self.is_suspended(spec));
        offers
    }

    /// Those of its offers that it claims work for.
    pub fn claimable(&self, class: Class) -> Vec<CircuitSpec> {
        let mut offers = self.offers();
        offers.retain(|spec| spec.class() == class);
        // Express work must not wait for a load here, while another device may have it ready.
        offers.retain(|spec| !spec.express || self.residency.has(spec));
        offers
    }

    /// The express circuits that it offers, and has yet to load.
    pub fn cold_express_circuits(&self) -> Vec<CircuitSpec> {
        let mut offers = self.offers();
        offers.retain(|spec| spec.express && !self.residency.has(spec));
        offers
    }

    pub fn suspend(&mut self, spec: &CircuitSpec, fault: Fault) {
        // Workers that met the fault together count once.
        if self.is_suspended(spec) {
            return;
        }
        let earlier = self.suspended.get(&spec.circuit);
        let suspension = Suspension {
            fault,
            since: Instant::now(),
            pause: earlier.map_or(FIRST_PAUSE, |last| LONGEST_PAUSE.min(2 * last.pause)),
        };
        self.suspended.insert(spec.circuit.clone(), suspension);
    }

    /// Suspends an express circuit that would not load. No job asked for it.
    pub fn withdraw(&mut self, spec: &CircuitSpec, device: u32, error: &AttemptError) {
        let fault = match error {
            AttemptError::Unloadable(fault) => fault.clone(),
            other => Fault::new(FaultCode::Internal, other),
        };
        tracing::error!(
            device,
            circuit = spec.circuit,
            fault = fault.detail,
            "cannot offer a circuit"
        );
        self.suspend(spec, fault);
    }

    /// The circuit has given a right proof.
    pub fn clear(&mut self, spec: &CircuitSpec) {
        self.suspended.remove(&spec.circuit);
    }

    /// A file that has gone gets a fresh start when it comes back.
    pub fn set_catalog(&mut self, catalog: Vec<CircuitSpec>) {
        for old in self.catalog.iter().filter(|old| !catalog.contains(old)) {
            self.suspended.remove(&old.circuit);
        }
        self.catalog = catalog;
    }

    /// Those that failed when they were last tried, and why.
    pub fn unusable(&self) -> Vec<(String, Fault)> {
        let suspensions = self.suspended.iter();
        suspensions
            .map(|(name, suspension)| (name.clone(), suspension.fault.clone()))
            .collect()
    }

    fn is_suspended(&self, spec: &CircuitSpec) -> bool {
        let suspension = self.suspended.get(&spec.circuit);
        suspension.is_some_and(|suspension| suspension.since.elapsed() < suspension.pause)
    }
}
