//! All that a GPU node does before it joins the cluster, so that it joins ready to work.

use std::sync::Arc;

use proofyard_groth16::{Backend, Error};
use proofyard_membership::Member;
use proofyard_queue::Queue;
use proofyard_supervision::Supervisor;
use proofyard_types::CircuitSpec;
use proofyard_workload::ProvingKeyStore;

use crate::config::Config;
use crate::device::OpenDevice;
use crate::node::GpuNode;
use crate::opener::{Opener, Unopened};

/// Why a GPU node did not join.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("cannot prepare the self-test: {0}")]
    SelfTest(Error),
    /// With each one's reason.
    #[error("no device can be used: {0}")]
    NoDevice(String),
    #[error(transparent)]
    Join(#[from] proofyard_membership::JoinError),
}

/// A node whose devices are tested, and whose express circuits are warm.
pub struct Startup {
    opener: Opener,
    catalog: Vec<CircuitSpec>,
    pub devices: Vec<OpenDevice>,
    unopened: Vec<Unopened>,
}

impl Startup {
    /// A device that cannot be opened or fails its self-test is set aside, unless all are.
    pub async fn open_devices(
        config: Config,
        backend: Arc<dyn Backend>,
        keys: Arc<dyn ProvingKeyStore>,
    ) -> Result<Self, StartError> {
        let ordinals = config.devices.clone();
        let mut startup = Self {
            catalog: config.circuits(&*keys),
            opener: Opener::new(config, backend, keys).map_err(StartError::SelfTest)?,
            devices: Vec::new(),
            unopened: Vec::new(),
        };
        // One at a time, so that each sees the host memory that those before it have taken.
        for ordinal in ordinals {
            let opener = startup.opener.clone();
            match opener.open(ordinal, startup.catalog.clone()).await {
                Ok(device) => startup.devices.push(device),
                Err(unopened) => startup.unopened.push(*unopened),
            }
        }
        match startup.why_all_are_aside() {
            Some(reasons) => Err(StartError::NoDevice(reasons.join("; "))),
            None => Ok(startup),
        }
    }

    fn why_all_are_aside(&self) -> Option<Vec<String>> {
        let open = self.devices.iter();
        let unopened = self.unopened.iter();
        open.map(|device| device.inventory.health.why_aside())
            .chain(unopened.map(|device| device.info.set_aside.clone()))
            .collect()
    }

    pub fn join(self, queue: Queue, supervisor: Supervisor) -> Result<Member, StartError> {
        Ok(GpuNode::spawn(
            self.opener,
            queue,
            self.catalog,
            self.devices,
            self.unopened,
            supervisor,
        )?)
    }
}
