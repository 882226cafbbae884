//! The Lotus and damocles adapters, between stand-ins for their parents and a real cluster.

mod damocles;
mod lotus_post;
mod lotus_sealing;
mod miner;
mod sealed;

use std::path::Path;

use tempfile::{TempDir, tempdir};

use crate::support::redis_server::free_port;
use crate::support::{Server, with_stand_in};

/// A cluster that can go away, and come back at the same address.
struct Away {
    params: &'static Path,
    data: TempDir,
    address: String,
}

impl Away {
    fn with(params: &'static Path) -> Self {
        Self {
            params,
            data: tempdir().unwrap(),
            address: format!("127.0.0.1:{}", free_port()),
        }
    }

    /// Its proofs are the stand-in's, unless the slow tests are asked for.
    fn start(&self) -> Server {
        let mut command = Server::up_command(self.params, self.data.path());
        if !cfg!(feature = "slow-tests") {
            with_stand_in(&mut command);
        }
        Server::start(command.args(["--listen", &self.address]))
    }
}
