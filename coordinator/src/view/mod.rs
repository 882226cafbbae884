//! Jobs, nodes and circuits as the API shows them. Times are in milliseconds; moments count from 1970.

mod job;
mod node;
mod waiting;

pub use job::{JobPage, JobView, PartitionView, STAGES};
pub use node::{CircuitView, NodeView};
pub use proofyard_queue::State;
