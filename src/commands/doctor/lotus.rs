//! Checks all that a Lotus worker must reach: its miner, the miner's storage and the cluster.

use anyhow::{Result, ensure};
use proofyard_adapters::Prover;
use proofyard_adapters::lotus::{Actor, Miner, Role};
use proofyard_filecoin::{CircuitId, Kind};
use proofyard_types::TokenRole;

use super::files;
use super::finding::{Check, Finding};
use crate::commands::adapters::{DEFAULT_WORKER_LISTEN, MinerFlags};
use crate::commands::servers::Up;
use crate::flags::DEFAULT_LISTEN;
use crate::listeners;

pub fn examine(miner_flags: &MinerFlags, url: &str, flags: &Up) -> Vec<Finding> {
    let role = miner_flags.role();
    let mut findings = vec![port(&flags.api.listen, flags.advertise.as_deref())];
    if role == Role::Sealing {
        findings.push(files::data_folder(&flags.state.data));
    }

    let mut circuits = Vec::new();
    match reach_miner(miner_flags) {
        Ok((
            miner,
            Actor {
                id,
                sector_size: size,
            },
        )) => {
            findings.push(Check::Miner.ok(format!("f0{id} at {}", miner.url())));
            circuits.extend(role.kinds().iter().map(|&kind| CircuitId { kind, size }));
            if role != Role::Sealing {
                findings.extend(storage(&miner));
            }
        }
        Err(error) => {
            let remedy =
                "start the miner, and give what `lotus-miner auth api-info --perm admin` prints";
            findings.push(Check::Miner.problem(format!("{error:#}"), remedy));
        }
    }

    match reach_cluster(url, flags.api.token.as_deref()) {
        Ok(prover) => findings.extend(
            circuits
                .into_iter()
                .map(|circuit| provable(&prover, circuit)),
        ),
        Err(error) => {
            findings.push(Check::Cluster.problem(format!("{error:#}"), "correct --url or --token"))
        }
    }
    findings
}

fn port(listen: &str, advertise: Option<&str>) -> Finding {
    // A coordinator's --listen has another default.
    let listen = if listen == DEFAULT_LISTEN {
        DEFAULT_WORKER_LISTEN
    } else {
        listen
    };
    if let Some(Err(expected)) = advertise.map(listeners::host_and_port) {
        return Check::Api.problem("--advertise is malformed", expected);
    }
    match listeners::tcp("--listen", listen) {
        Ok(_) => Check::Api.ok(format!("{listen} is free")),
        Err(error) => Check::Api.problem(
            format!("{error:#}"),
            "stop the worker or program that has the port, or choose another",
        ),
    }
}

fn reach_miner(flags: &MinerFlags) -> Result<(Miner, Actor)> {
    let miner = flags.miner()?;
    let actor = miner.actor()?;
    ensure!(
        miner.has_admin_token()?,
        "the token of --miner-api lacks the permission admin"
    );
    Ok((miner, actor))
}

fn storage(miner: &Miner) -> Vec<Finding> {
    let judge = |(url, cause): (String, Option<String>)| match cause {
        None => Check::Storage.ok(format!("{url:?} answers")),
        Some(cause) => Check::Storage.problem(
            format!("no answer from {url:?} ({cause})"),
            "open the way from this host, or sectors that are only there will be skipped",
        ),
    };
    match miner.try_storage() {
        Ok(tried) => tried.into_iter().map(judge).collect(),
        Err(error) => vec![Check::Storage.warning(
            format!("{error:#}"),
            "see that this host reaches each URL of `lotus-miner storage list`",
        )],
    }
}

fn reach_cluster(url: &str, token: Option<&str>) -> Result<Prover> {
    let prover = Prover::new(url, token, None)?;
    ensure!(
        prover.client().caller()?.role != TokenRole::Read,
        "the token may only read"
    );
    Ok(prover)
}

fn provable(prover: &Prover, circuit: CircuitId) -> Finding {
    let remedy = format!(
        "run `proofyard params fetch {circuit}` on the cluster's hosts, and start its nodes"
    );
    match prover.check_provable(circuit) {
        Ok(()) => Check::Cluster.ok(format!("it can prove {circuit}")),
        // Many miners make no SnapDeals.
        Err(error) if circuit.kind == Kind::SnapDeals => Check::Cluster.warning(error, remedy),
        Err(error) => Check::Cluster.problem(error, remedy),
    }
}
