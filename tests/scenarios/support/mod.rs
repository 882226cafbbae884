//! What the scenarios share: servers, clients, sample jobs and waits.

#![cfg_attr(
    not(feature = "fault-tests"),
    allow(dead_code, unused_imports, reason = "the other tests use the rest")
)]

mod api;
#[cfg(feature = "redis-tests")]
pub mod cluster;
mod command;
mod connection;
pub mod curio;
mod jobs;
mod params;
#[cfg(feature = "redis-tests")]
pub mod proxy;
#[cfg(feature = "redis-tests")]
#[path = "../../../shared/queue/tests/support/redis_server.rs"]
pub mod redis_server;
mod server;
pub mod stock;
mod wait;

pub use command::{
    PROGRAM, command_of, fails_saying, proofyard, signal, succeeds, text, write_certificate,
};
pub use connection::Connection;
pub use jobs::{
    assert_done_partitions_kept, each, items, last_errors, partitions, sample, window_post,
};
pub use params::{
    file_name, generate, link, other_params, params, params_with_porep, params_with_snap,
    params_with_winning, with_stand_in, write_derived,
};
pub use server::Server;
pub use wait::{wait_for, wait_until, wait_until_eq};
