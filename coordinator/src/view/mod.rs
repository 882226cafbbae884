//! The cluster as the API shows it. Times are in milliseconds; moments count from 1970.

mod bottleneck;
mod job;
mod node;
mod overview;
mod turns;
mod waiting;

pub use bottleneck::{Bottleneck, Limit};
pub use job::{JobPage, JobView, PartitionView, STAGES};
pub use node::{CircuitView, NodeView};
pub use overview::Overview;
pub use proofyard_queue::State;
pub use turns::TurnsView;
