//! The HTTP API's JSON, and a [`Client`] for it. It imports no service, so any tool can.
//!
//! Times are in milliseconds, and moments count from 1970.
//! Doc comments on these types are part of `/openapi.json`.

mod client;
mod error;
mod job;
pub mod network;
mod node;
mod outlook;
mod overview;
mod problem;
mod tenants;
mod transport;
mod turns;

pub use client::{Client, DEFAULT_URL, JobOptions};
pub use error::{Error, Result};
pub use job::{JobPage, JobView, PartitionView};
pub use node::{CircuitView, NodeView};
pub use outlook::{Outlook, PostView, Risk};
pub use overview::{Bottleneck, BottleneckStage, Minute, Overview, RefusalView};
pub use problem::ProblemBody;
pub use tenants::{
    CallerView, NewToken, TenantView, TermsChange, TokenView, UsageReport, UsageRow,
};
pub use turns::{TurnView, TurnsView};
