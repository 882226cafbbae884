//! Scenarios that run the real binary, with the stock Filecoin crates as the judge, and the
//! workspace's own rules.

mod access;
#[cfg(feature = "fault-tests")]
mod adapters;
mod bad_input;
#[cfg(feature = "fault-tests")]
mod broken_nodes;
mod circom;
mod circom_cluster;
#[cfg(feature = "redis-tests")]
mod cluster;
mod commands;
#[cfg(feature = "redis-tests")]
mod compatibility;
#[cfg(feature = "fault-tests")]
mod crowds;
#[cfg(feature = "fault-tests")]
mod deadlines;
mod derived;
mod doctor;
#[cfg(feature = "fault-tests")]
mod fault_run;
mod fetch;
#[cfg(feature = "redis-tests")]
mod fleet;
mod gpu_mutex;
mod grpc;
mod imports;
#[cfg(feature = "fault-tests")]
mod incidents;
mod logs;
mod mixed_bench;
mod one_host;
mod parameters;
#[cfg(feature = "fault-tests")]
mod promises;
#[cfg(feature = "redis-tests")]
mod proxies;
#[cfg(feature = "fault-tests")]
mod roles;
#[cfg(feature = "fault-tests")]
mod short_host;
#[cfg(feature = "fault-tests")]
mod spreading;
#[cfg(feature = "fault-tests")]
mod stopping;
mod support;
#[cfg(feature = "redis-tests")]
mod tenants;
mod tls;
