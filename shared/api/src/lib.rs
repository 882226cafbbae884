//! The HTTP API's JSON, and a [`Client`] for it. It imports no service, so any tool can.
//!
//! Times are in milliseconds, and moments count from 1970.
//! Doc comments on these types are part of `/openapi.json`.

mod client;
mod error;
mod job;
pub mod network;
mod node;
mod overview;
mod problem;
mod transport;
mod turns;

pub use client::{Client, DEFAULT_URL};
pub use error::{Error, Result};
pub use job::{JobPage, JobView, PartitionView};
pub use node::{CircuitView, NodeView};
pub use overview::{Bottleneck, BottleneckStage, LastRefusal, Minute, Overview};
pub use problem::ProblemBody;
pub use turns::{TurnView, TurnsView};
