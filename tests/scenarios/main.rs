//! Scenarios that run the real binary, with the stock Filecoin crates as the judge.

mod bad_input;
#[cfg(feature = "redis-tests")]
mod cluster;
mod commands;
mod gpu_mutex;
mod one_host;
mod parameters;
mod support;
