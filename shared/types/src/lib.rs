//! The plain values that the store, the services and the API have in common.
//!
//! Most are both stored and shown, so their serde names are released.

mod circuit;
mod fault;
mod job;
mod node;
mod tenant;
mod timings;

pub use circuit::{CircuitSpec, Class, PerClass};
pub use fault::{Fault, FaultCode};
pub use job::{PartitionState, Priority, State};
pub use node::{DeviceInfo, LoadedCircuit, Role};
pub use tenant::{BadTenantName, Tenant, TokenRole};
pub use timings::{Timing, Timings};
