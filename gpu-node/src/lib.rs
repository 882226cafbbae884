//! A GPU node. Each device has worker actors and one mutex actor, which brackets only the kernels:
//!
//! ```text
//! worker A | fetch, upload | acquire  kernels  release | finish, commit |
//! worker B        | finish, commit | fetch, upload     | acquire  kernels  release |
//! ```

mod backoff;
mod catalog;
mod gpu_mutex;
mod shelf;
mod stopwatch;
mod worker;

use std::sync::Arc;

use actix::{Actor, Arbiter};
use catalog::Catalog;
use gpu_mutex::GpuMutex;
use proofyard_groth16::{Backend, DeviceOptions};
use proofyard_queue::{DeviceInfo, Member, Queue, Role, Status};
use proofyard_wire::Exchange;
use proofyard_workload::Library;
use shelf::Shelf;
use tokio::sync::mpsc::UnboundedSender;
use worker::GpuWorker;

/// Given a circuit's name and its bytes to load, returns what to tell as they go by.
pub type LoadProgress = fn(&str, u64) -> Box<dyn Fn(u64) + Sync>;

pub struct Config {
    pub devices: Vec<u32>,
    pub workers_per_device: usize,
    /// For each device, in bytes.
    pub memory_limit: Option<u64>,
    /// Where synth nodes in other processes reach `exchange`.
    pub address: String,
    pub exchange: Exchange,
    pub load_progress: LoadProgress,
    /// Told when a device fails. The node has then left the cluster, and only a new process can use the device.
    pub device_failures: UnboundedSender<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Device(#[from] proofyard_groth16::Error),
    #[error(transparent)]
    Queue(#[from] proofyard_queue::Error),
}

/// Call it inside an actix system. The node works until its member leaves.
pub fn start(
    config: Config,
    queue: Queue,
    backend: &dyn Backend,
    library: Arc<dyn Library>,
) -> Result<Arc<Member>, StartError> {
    let options = DeviceOptions { memory_limit: config.memory_limit, slots: config.workers_per_device };
    let catalog = Arc::new(Catalog::new(library));
    let mut shelves = Vec::new();
    for &ordinal in &config.devices {
        let (device, arena) = backend.open(ordinal, options)?;
        tracing::info!(device = ordinal, name = device.status().name, "opened");
        // A thread of its own, so that nothing else delays a handover.
        let mutex = GpuMutex::start_in_arbiter(&Arbiter::new().handle(), |_| GpuMutex::new(arena));
        shelves.push(Arc::new(Shelf::new(ordinal, device, mutex, catalog.clone(), config.load_progress)));
    }
    let (described, listed) = (shelves.clone(), catalog.clone());
    let status = move || Status {
        circuits: listed.circuits(),
        devices: described.iter().map(|shelf| describe(shelf)).collect(),
    };
    let (member, config) = (Member::join(queue, Role::Gpu, status)?, Arc::new(config));
    let backoff = Arc::new(backoff::Backoff::default());
    for shelf in shelves {
        let (member, catalog, backoff) = (member.clone(), catalog.clone(), backoff.clone());
        GpuWorker { member, config: config.clone(), catalog, backoff, shelf }.start_pool(config.workers_per_device);
    }
    Ok(member)
}

fn describe(shelf: &Shelf) -> DeviceInfo {
    let status = shelf.device.status();
    DeviceInfo { ordinal: shelf.ordinal, name: status.name, peak_memory: status.peak_memory }
}
