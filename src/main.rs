//! The `proofyard` command: parsing and wiring.

mod cli;
mod client;
mod cluster;
mod commands;
mod flags;
mod stock_verifier;
mod terminal;

use std::process::ExitCode;

fn main() -> ExitCode {
    let command = cli::parse();
    terminal::start_logging(command.is_server());
    match command.run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
