//! Decodes what clients send into a [`proofyard_workload::JobRequest`].

pub mod body;
pub mod bytes;
pub mod file;
mod other_tasks;
pub mod schema;
