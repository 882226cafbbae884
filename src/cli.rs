//! The tree of commands, and which code runs each.

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::commands::{
    adapters, bench, changes, demo, doctor, health, jobs, lists, params, prove, sample, servers,
    tenants, usage, verify,
};
use crate::logging::LogFlag;
use crate::terminal::print;

/// A Groth16 proving cluster for Filecoin and circom.
#[derive(Parser)]
#[command(name = "proofyard", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

/// Exits after help, or a message about the arguments.
pub fn parse() -> Command {
    let matches = ignoring_empty_variables(Cli::command()).get_matches();
    match Cli::from_arg_matches(&matches) {
        Ok(cli) => cli.command,
        Err(error) => error.exit(),
    }
}

/// Compose files and unit files set a variable to nothing to mean that it is not set.
fn ignoring_empty_variables(command: clap::Command) -> clap::Command {
    command
        .mut_args(without_empty_variable)
        .mut_subcommands(ignoring_empty_variables)
}

fn without_empty_variable(flag: clap::Arg) -> clap::Arg {
    match flag.get_env().and_then(std::env::var_os) {
        Some(value) if value.is_empty() => flag.env(None),
        _ => flag,
    }
}

fn print_completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "proofyard", &mut script);
    print(String::from_utf8(script)?);
    Ok(())
}

/// What the user asked for. The comment on each variant is its line in the help.
#[derive(Subcommand)]
pub enum Command {
    /// Prove and verify a small WindowPoSt on a throwaway cluster
    Demo(demo::Demo),
    /// Run a coordinator, a synth node and a GPU node in one process
    Up(servers::Up),
    /// Accept jobs over HTTP and gRPC, and verify and assemble their proofs
    Coordinator(servers::Coordinator),
    /// Turn partitions into assignments, and ship them to GPU nodes
    SynthNode(servers::SynthNode),
    /// Prove assignments on this host's devices
    GpuNode(servers::GpuNode),
    /// Join a lotus-miner as a remote worker, and have a cluster make its proofs
    LotusWorker(adapters::LotusWorker),
    /// Be an external processor of damocles, and have a cluster make its proofs
    Damocles(adapters::Damocles),
    /// Send a job, the output of commit phase 1, or a circom witness or input
    Submit(jobs::Submit),
    /// List jobs, newest first
    Jobs(lists::Jobs),
    /// Show a job, or fetch its proof
    Status(jobs::Status),
    /// Stop a job
    Cancel(changes::Targets),
    /// Run a failed or cancelled job again, keeping its finished partitions
    Retry(changes::Targets),
    /// List the live nodes
    Nodes(lists::Nodes),
    /// Have a node finish what it holds, and take no more
    Drain(lists::Drain),
    /// Make, list and revoke tokens
    #[command(subcommand)]
    Token(tenants::Tokens),
    /// Set and list the tenants' weights and quotas
    #[command(subcommand)]
    Tenant(tenants::Tenants),
    /// Sum up the jobs that have ended, by tenant, miner and kind
    Usage(usage::Usage),
    /// Work with parameter files
    #[command(subcommand)]
    Params(params::Params),
    /// Write a valid job, without sealing a sector
    Sample(sample::Sample),
    /// Check a proof with the stock Filecoin verifier
    Verify(verify::Verify),
    /// Prove a circom circuit on this host, with rapidsnark's arguments
    Prove(prove::Prove),
    /// Measure proofs end to end, over HTTP
    Bench(bench::Bench),
    /// Check this host: its driver, cards, memory, parameters and Redis
    Doctor(doctor::Doctor),
    /// Succeed if a server on this host is working, for a container's health check
    #[command(subcommand)]
    Health(health::Health),
    /// Print a script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
}

impl Command {
    /// `None` unless it is a server.
    pub fn server_logs(&self) -> Option<LogFlag> {
        match self {
            Self::Up(servers::Up { logs, .. })
            | Self::Coordinator(servers::Coordinator { logs, .. })
            | Self::SynthNode(servers::SynthNode { logs, .. })
            | Self::GpuNode(servers::GpuNode { logs, .. })
            | Self::LotusWorker(adapters::LotusWorker { logs, .. })
            | Self::Damocles(adapters::Damocles { logs, .. }) => Some(*logs),
            _ => None,
        }
    }

    pub fn run(self) -> Result<()> {
        match self {
            Self::Demo(command) => command.run(),
            Self::Up(command) => command.run(),
            Self::Coordinator(command) => command.run(),
            Self::SynthNode(command) => command.run(),
            Self::GpuNode(command) => command.run(),
            Self::LotusWorker(command) => command.run(),
            Self::Damocles(command) => command.run(),
            Self::Submit(command) => command.run(),
            Self::Jobs(command) => command.run(),
            Self::Nodes(command) => command.run(),
            Self::Drain(command) => command.run(),
            Self::Status(command) => command.run(),
            Self::Cancel(job) => job.cancel(),
            Self::Retry(job) => job.retry(),
            Self::Token(command) => command.run(),
            Self::Tenant(command) => command.run(),
            Self::Usage(command) => command.run(),
            Self::Params(command) => command.run(),
            Self::Sample(command) => command.run(),
            Self::Verify(command) => command.run(),
            Self::Prove(command) => command.run(),
            Self::Bench(command) => command.run(),
            Self::Doctor(command) => command.run(),
            Self::Health(command) => command.run(),
            Self::Completions { shell } => print_completions(shell),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_server_flag_also_reads_the_environment() {
        Cli::command().debug_assert();
        let cli = Cli::command();
        for name in [
            "up",
            "coordinator",
            "synth-node",
            "gpu-node",
            "lotus-worker",
        ] {
            let server = cli.find_subcommand(name).unwrap();
            for flag in server.get_arguments() {
                let suffix = flag.get_long().unwrap().to_uppercase().replace('-', "_");
                let expected = format!("PROOFYARD_{suffix}");
                assert_eq!(flag.get_env(), Some(expected.as_ref()));
            }
        }
    }
}
