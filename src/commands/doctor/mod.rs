//! Checks a host before it serves, and says how to mend what it finds.

mod cards;
mod circom;
mod files;
mod finding;
mod lotus;
mod memory;
mod nodes;
mod ports;
mod redis;

use anyhow::{Result, ensure};
use clap::builder::Resettable;
use clap::{Args, ValueEnum};
use finding::{Finding, Verdict};
use proofyard_api::DEFAULT_URL;
use proofyard_groth16::host_memory;

use crate::commands::adapters::MinerFlags;
use crate::commands::servers::Up;
use crate::flags::DEFAULT_LISTEN;
use crate::terminal::print;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Role {
    Up,
    Coordinator,
    SynthNode,
    GpuNode,
    LotusWorker,
}

/// The flags of `doctor`.
#[derive(Args)]
// A Lotus worker has --advertise and no Redis.
#[command(mut_arg("advertise", |flag| flag.requires(Resettable::Reset)))]
pub struct Doctor {
    /// The command that this host is to run. Give the same flags or variables as there
    #[arg(value_enum, default_value = "up")]
    role: Role,
    // `up` has every role's flags.
    #[command(flatten)]
    flags: Up,
    #[command(flatten)]
    miner: MinerFlags,
    /// For lotus-worker: the coordinator
    #[arg(long, env = "PROOFYARD_URL", default_value = DEFAULT_URL)]
    url: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Doctor {
    pub fn run(self) -> Result<()> {
        let findings = self.examine();
        if self.json {
            print(serde_json::to_string_pretty(&findings)?);
        } else {
            for finding in &findings {
                print(finding);
            }
        }
        let problems = findings
            .iter()
            .filter(|finding| finding.verdict == Verdict::Problem)
            .count();
        ensure!(
            problems == 0,
            "{problems} of {} checks found a problem",
            findings.len()
        );
        Ok(())
    }

    fn examine(&self) -> Vec<Finding> {
        let flags = &self.flags;
        if self.role == Role::LotusWorker {
            return lotus::examine(&self.miner, &self.url, flags);
        }
        let proves = matches!(self.role, Role::Up | Role::GpuNode);
        let mut findings = Vec::new();

        let mut free_on_cards = Vec::new();
        if proves {
            free_on_cards = cards::examine(&flags.devices, &mut findings);
        }

        if self.role == Role::SynthNode {
            let total = flags.synth.memory_bytes();
            findings.push(memory::judge(memory::NEEDED_FOR_SYNTHESIS, total));
        } else {
            findings.push(files::data_folder(&flags.state.data));
            let store = flags.params.store(flags.state.data.cache());
            // A host with circom's circuits needs none of Filecoin's.
            let circuits = if flags.circom.is_given() && store.present().is_empty() {
                Vec::new()
            } else {
                files::parameters(&store, proves, &mut findings)
            };
            let needed = memory::needed(&circuits, &free_on_cards);
            findings.push(memory::judge(needed, host_memory::total()));
        }

        let limits = flags.synth.calculator_limits(flags.node.step_limit(false));
        findings.extend(circom::examine(&flags.circom, limits));

        let may_embed = self.role == Role::Up;
        let max_backlog = flags.api.max_backlog.0;
        findings.extend(redis::examine(&flags.store, may_embed, max_backlog));

        if matches!(self.role, Role::Up | Role::Coordinator) {
            findings.extend(ports::examine(&flags.api));
        }
        if self.role == Role::Up && flags.store.redis.is_some() {
            let advertise = flags.advertise.clone();
            let port = ports::examine_assignments("--assignments", &flags.assignments, advertise);
            findings.extend(port);
        }
        if self.role == Role::GpuNode && flags.api.listen != DEFAULT_LISTEN {
            // A GPU node's --listen is for assignments, and has another default.
            let advertise = flags.advertise.clone();
            findings.extend(ports::examine_assignments(
                "--listen",
                &flags.api.listen,
                advertise,
            ));
        }
        let sends = matches!(self.role, Role::Up | Role::SynthNode);
        findings.extend(nodes::examine(&flags.store, sends));
        findings
    }
}
