//! Opens a device, tests it, and warms its express circuits.

use std::sync::Arc;
use std::time::{Duration, Instant};

use actix::{Arbiter, AsyncContext, Context};
use proofyard_groth16::{Backend, Error, SelfTest};
use proofyard_supervision::{StepLimit, blocking};
use proofyard_types::{CircuitSpec, DeviceInfo};
use proofyard_workload::ProvingKeyStore;

use crate::card::Card;
use crate::config::Config;
use crate::device::{GpuDevice, OpenDevice};
use crate::error::AttemptError;
use crate::inventory::Inventory;
use crate::mutex::MutexHome;

/// Or the step limit, if that is longer. A driver may have to compile the kernels first.
pub const OPEN_LIMIT: Duration = Duration::from_secs(600);

/// All that is needed to open a device, at the start or later.
#[derive(Clone)]
pub struct Opener {
    pub config: Config,
    pub keys: Arc<dyn ProvingKeyStore>,
    backend: Arc<dyn Backend>,
    self_test: Arc<SelfTest>,
}

/// A device that is set aside because it could not be opened.
pub struct Unopened {
    /// As the node's status shows it, with the reason.
    pub info: DeviceInfo,
    /// A thread is stuck in it, so it is not tried again.
    pub has_hung: bool,
}

impl Opener {
    pub fn new(
        config: Config,
        backend: Arc<dyn Backend>,
        keys: Arc<dyn ProvingKeyStore>,
    ) -> Result<Self, Error> {
        Ok(Self {
            config,
            keys,
            backend,
            self_test: Arc::new(SelfTest::generate()?),
        })
    }

    /// A device that opens and then fails its self-test is returned, with its health saying so.
    pub async fn open(
        self,
        ordinal: u32,
        catalog: Vec<CircuitSpec>,
    ) -> Result<OpenDevice, Box<Unopened>> {
        // The mutex starts before its parent, and needs only that one's mailbox.
        let context = Context::<GpuDevice>::new();
        let mutex_thread = Arbiter::new();
        let home = MutexHome {
            thread: mutex_thread.handle(),
            device: context.address().recipient(),
        };
        let limit = StepLimit {
            step: "opening",
            limit: OPEN_LIMIT.max(self.config.step_limit),
        };
        let opener = self.clone();
        let opening = blocking(move || opener.open_card(ordinal, home, catalog));
        let unopened = match tokio::time::timeout(limit.limit, opening).await {
            Ok(Ok((card, inventory))) => {
                return Ok(OpenDevice {
                    card: Arc::new(card),
                    inventory,
                    context,
                });
            }
            Ok(Err(error)) => Unopened {
                info: self.set_aside(ordinal, error.to_string()),
                has_hung: false,
            },
            Err(_) => Unopened {
                info: self.set_aside(ordinal, limit.complaint()),
                has_hung: true,
            },
        };
        mutex_thread.stop();
        Err(Box::new(unopened))
    }

    fn open_card(
        self,
        ordinal: u32,
        home: MutexHome,
        catalog: Vec<CircuitSpec>,
    ) -> Result<(Card, Inventory), Error> {
        let Self {
            config,
            keys,
            backend,
            self_test,
        } = self;
        let card = Card::open(&*backend, ordinal, &config, keys, &self_test, home)?;
        let inventory = test_and_warm(&card, catalog)?;
        Ok((card, inventory))
    }

    fn set_aside(&self, ordinal: u32, fault: String) -> DeviceInfo {
        tracing::error!(
            device = ordinal,
            fault,
            "the device did not start, so it is set aside"
        );
        DeviceInfo {
            ordinal,
            uuid: self.backend.uuid(ordinal),
            name: "not open".into(),
            set_aside: Some(format!("device {ordinal} did not start: {fault}")),
            ..DeviceInfo::default()
        }
    }
}

/// Runs the self-test, and loads the express circuits if that passes.
fn test_and_warm(card: &Card, catalog: Vec<CircuitSpec>) -> Result<Inventory, Error> {
    let mut inventory = Inventory::default();
    inventory.catalog = catalog;
    let fitness = card.self_test().map_err(|error| Error::Device(error.0))?;
    inventory.health.note_self_test(fitness, Instant::now());
    for spec in inventory.cold_express_circuits() {
        // Nothing is loaded yet that could make room.
        match card.load(&spec, |_| false) {
            Ok(circuit) => inventory.residency.insert(spec, Arc::new(circuit)),
            Err(AttemptError::Device(error)) => return Err(Error::Device(error.0)),
            Err(error) => inventory.withdraw(&spec, card.ordinal, &error),
        }
    }
    Ok(inventory)
}
