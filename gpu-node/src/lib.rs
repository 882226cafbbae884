//! A GPU node proves the assignments that synth nodes send it.
//!
//! ```text
//! GpuNode          node.rs    the catalog of circuits, the node's status, its orders, unopened cards
//! └─ GpuDevice     device/    one a card: what is loaded, its health, claims and time limits
//!    ├─ GpuWorker  worker/    a pair, and a standby for each that takes express work only
//!    ├─ KeyLoader  loader.rs  one for express circuits, and one for the rest
//!    └─ GpuMutex   mutex.rs   the arena, which kernels need
//! ```
//!
//! A turn gives way to express work between kernels. The mutex brackets only the kernels, so
//! one worker's transfers overlap the other's kernels:
//!
//! ```text
//! worker A | fetch, upload | acquire  kernels  release | finish, commit |
//! worker B        | finish, commit | fetch, upload     | acquire  kernels  release |
//! ```

mod card;
mod config;
mod device;
mod error;
#[cfg(all(test, feature = "emulator-tests"))]
mod failure_tests;
mod health;
mod inventory;
mod loader;
mod messages;
mod mutex;
mod node;
mod opener;
mod residency;
mod resident;
mod startup;
mod stopwatch;
#[cfg(test)]
mod tests;
mod turn_log;
mod worker;

use std::sync::Arc;

pub use config::{CircuitFilter, Config, LoadProgress};
use proofyard_groth16::Backend;
use proofyard_membership::Member;
use proofyard_queue::Queue;
use proofyard_supervision::Supervisor;
use proofyard_workload::ProvingKeyStore;
pub use startup::StartError;
use startup::Startup;

/// Call it inside an actix system. It returns once the devices are tested and the express circuits
/// are warm. The node then works until its member drains or leaves.
pub async fn start(
    config: Config,
    queue: Queue,
    backend: Arc<dyn Backend>,
    keys: Arc<dyn ProvingKeyStore>,
    supervisor: Supervisor,
) -> Result<Member, StartError> {
    Startup::open_devices(config, backend, keys)
        .await?
        .join(queue, supervisor)
}
