//! What a GPU node's actors say to their parents.
//! What a parent says to a child is in the child's file.

use std::ops::Deref;
use std::sync::Arc;

use actix::{Message, Recipient};
use proofyard_queue::PartitionLease;
use proofyard_supervision::{ExitGuard, Fatal, Reply};
use proofyard_types::{CircuitSpec, Class, DeviceInfo, Fault};

use crate::error::{AttemptError, DeviceError};
use crate::health::Fitness;
use crate::residency::Evictable;
use crate::resident::ResidentCircuit;
use crate::turn_log::Usage;

/// Which of a device's workers.
#[derive(Clone, Copy, Debug)]
pub struct WorkerId {
    pub class: Class,
    pub number: usize,
}

/// From a worker to its device.
/// Where a change has a reply, that comes once the node's record shows the change.
#[derive(Message)]
#[rtype(result = "()")]
pub enum WorkerEvent {
    Pin(Pin),
    /// From here to `StepEnded` it has a time limit.
    StepBegan(PartitionLease),
    /// It has the mutex.
    TurnBegan(PartitionLease),
    StepEnded(PartitionLease),
    IsSetAside(Reply<bool>),
    GoodProof(CircuitSpec),
    /// Of a valid witness, with the self-test that followed.
    /// The reply says why the device is set aside, if it is.
    WrongProof(Fitness, Reply<Option<String>>),
    /// Offer this circuit no more for a while.
    Suspend(CircuitSpec, Fault, Reply<()>),
    /// The copy on the device may have gone bad.
    Unload(CircuitSpec),
    DeviceFailed(PartitionLease, DeviceError, Reply<()>),
    /// It is idle again.
    Finished(WorkerId),
    /// It has panicked.
    Stopped(WorkerId),
}

/// Asks a device for a circuit, which it loads if it must.
pub struct Pin {
    pub spec: CircuitSpec,
    /// The attempt that pays if the device fails in the load. A preload has none.
    pub lease: Option<PartitionLease>,
    pub reply: Reply<Result<Pinned, AttemptError>>,
}

/// A circuit that stays on its device while this lives.
pub struct Pinned {
    /// First, so that it is let go before the device hears of it, and the loader's drop is what
    /// frees the memory.
    circuit: Arc<ResidentCircuit>,
    _unpin: ExitGuard<Unpin>,
}

impl Pinned {
    pub fn new(spec: CircuitSpec, circuit: Arc<ResidentCircuit>, device: Recipient<Unpin>) -> Self {
        Self {
            circuit,
            _unpin: ExitGuard::new(device, Unpin(spec)),
        }
    }
}

impl Deref for Pinned {
    type Target = ResidentCircuit;

    fn deref(&self) -> &ResidentCircuit {
        &self.circuit
    }
}

/// From a [`Pinned`] that is dropped.
#[derive(Message)]
#[rtype(result = "()")]
pub struct Unpin(pub CircuitSpec);

/// From a loader to its device.
#[derive(Message)]
#[rtype(result = "()")]
pub enum LoaderEvent {
    /// These two bracket each task, which has a time limit.
    TaskBegan(Class),
    TaskEnded(Class),
    /// Asks for one of those circuits, to free it. The reply waits until nothing has it pinned.
    Evict(Class, Evictable, Reply<Eviction>),
    Loaded(CircuitSpec, Result<Arc<ResidentCircuit>, AttemptError>),
    Retested(Result<Fitness, DeviceError>),
}

/// The answer to [`LoaderEvent::Evict`].
pub enum Eviction {
    NoneLeft,
    /// The loader drops it, since freeing device memory blocks.
    Free(Arc<ResidentCircuit>),
    /// The other loader wanted it gone too, and has it.
    Taken,
}

/// From a device to the node. The reply comes once any news in it is published.
#[derive(Message)]
#[rtype(result = "()")]
pub struct Report(pub Box<DeviceReport>, pub Reply<()>);

/// One device's part of its node's status.
pub struct DeviceReport {
    pub info: DeviceInfo,
    pub offers: Vec<CircuitSpec>,
    /// The circuits that it has failed to load, and why.
    pub unusable: Vec<(String, Fault)>,
    /// Present while it is set aside for a driver's error or a hang.
    pub failure: Option<Fatal>,
    pub usage: Usage,
}
