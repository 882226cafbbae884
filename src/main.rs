//! The `proofyard` command: parsing and wiring.

mod cli;
mod cluster;
mod commands;
#[cfg(feature = "fault-tests")]
mod faults;
mod flags;
mod host;
mod listeners;
mod logging;
mod node_names;
mod signals;
#[cfg(feature = "fault-tests")]
mod stand_in;
mod stock_verifier;
mod terminal;

use std::process::ExitCode;

fn main() -> ExitCode {
    let command = cli::parse();
    let server_logs = command.server_logs();
    let log = logging::Log::start(server_logs);
    if server_logs.is_some() {
        host::outlive_the_terminal();
    }
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but builds with any C compiler"
    )]
    let _already_installed = rustls::crypto::ring::default_provider().install_default();
    match command.run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            log.report(&error);
            ExitCode::FAILURE
        }
    }
}
