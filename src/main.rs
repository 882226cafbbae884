//! The `proofyard` command: parsing and wiring.

mod cli;
mod client;
mod cluster;
mod commands;
#[cfg(feature = "fault-tests")]
mod faults;
mod flags;
mod listeners;
mod stock_verifier;
mod terminal;

use std::process::ExitCode;

fn main() -> ExitCode {
    let command = cli::parse();
    terminal::start_logging(command.is_server());
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds with any C compiler")]
    let _already_installed = rustls::crypto::ring::default_provider().install_default();
    match command.run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
