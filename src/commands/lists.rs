//! The client verbs about the whole cluster.

use std::time::Duration;

use anyhow::{Context, Result};
use bytesize::ByteSize;
use clap::Args;
use proofyard_api::{Client, JobPage, JobView, NodeView};

use crate::commands::jobs::Connection;
use crate::commands::selection::Filters;
use crate::flags::times;
use crate::terminal::{or_dash, partitions_done, table};

const DRAIN_POLL: Duration = Duration::from_millis(200);

/// The flags of `jobs`: its filters, and which page.
#[derive(Args)]
pub struct Jobs {
    #[command(flatten)]
    filters: Filters,
    /// Jobs on a page, up to 500
    #[arg(long, value_name = "N", default_value_t = 50)]
    limit: u64,
    /// Where an earlier page ended
    #[arg(long, value_name = "CURSOR")]
    after: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

impl Jobs {
    pub fn run(self) -> Result<()> {
        let client = self.connection.client()?;
        let page = self.filters.page(&client, self.limit, self.after)?;
        self.connection.print(&page, describe_page)
    }
}

pub fn describe_page(page: &JobPage) -> String {
    let heading = [
        "id", "circuit", "state", "done", "miner", "sector", "label", "note",
    ];
    let mut text = table(heading, page.jobs.iter().map(job_row));
    if let Some(next) = &page.next {
        text += &format!("\nfor older jobs, add --after {next}");
    }
    text
}

fn job_row(job: &JobView) -> [String; 8] {
    let label = job.label.as_ref().map(|label| format!("{label:?}"));
    let note = if let Some(fault) = &job.error {
        fault.detail.clone()
    } else if let Some(what) = &job.waiting_for {
        format!("waiting for {what}")
    } else {
        String::new()
    };
    let note = match (job.late, job.at_risk) {
        (true, _) => format!("LATE {note}"),
        (_, true) => format!("AT RISK {note}"),
        _ => note,
    };
    [
        job.id.to_string(),
        job.circuit.clone(),
        job.state.name().into(),
        format!("{}/{}", partitions_done(job), job.partitions.len()),
        or_dash(job.miner_id),
        or_dash(job.sector_number),
        or_dash(label),
        note,
    ]
}

/// The flags of `nodes`.
#[derive(Args)]
pub struct Nodes {
    /// Also those that were lost in the last day
    #[arg(long)]
    gone: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Nodes {
    pub fn run(self) -> Result<()> {
        let client = self.connection.client()?;
        let nodes = if self.gone {
            client.nodes_with_gone()?
        } else {
            client.nodes()?
        };
        self.connection.print(&nodes, |nodes| describe_nodes(nodes))
    }
}

fn describe_nodes(nodes: &[NodeView]) -> String {
    let heading = [
        "name",
        "version",
        "state",
        "partitions",
        "memory",
        "devices [loaded]",
    ];
    let mut text = table(heading, nodes.iter().map(node_row));
    for node in nodes {
        if node.state == "gone" {
            text += &format!(
                "\n{}: last seen at {}",
                node.name,
                times::shown(node.last_seen_ms)
            );
        }
        for problem in &node.problems {
            text += &format!("\n{}: {problem}", node.name);
        }
    }
    text
}

fn node_row(node: &NodeView) -> [String; 6] {
    let mut devices = Vec::new();
    for device in &node.devices {
        let loaded: Vec<_> = device.loaded.iter().map(|copy| &*copy.circuit).collect();
        let note = match &device.set_aside {
            Some(reason) => format!("set aside: {reason}"),
            None => loaded.join(" "),
        };
        devices.push(format!("{}: {} [{note}]", device.ordinal, device.name));
    }
    [
        node.name.clone(),
        node.version.clone(),
        node.state.clone(),
        node.partitions.to_string(),
        or_dash(node.memory.map(ByteSize)),
        devices.join("; "),
    ]
}

/// The flags of `drain`.
#[derive(Args)]
pub struct Drain {
    /// Its name, as `proofyard nodes` shows it
    node: String,
    /// Return once it holds no partition
    #[arg(long)]
    wait: bool,
    /// Let it take work again
    #[arg(long, conflicts_with = "wait")]
    undo: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Drain {
    pub fn run(self) -> Result<()> {
        let client = self.connection.client()?;
        let mut node = if self.undo {
            client.resume(&self.node)?
        } else {
            client.drain(&self.node)?
        };
        // The answer to the order is not yet the node's own word.
        if self.wait && node.state != "gone" {
            node = wait_until_drained(&client, &node.name)?;
        }
        self.connection
            .print(&node, |node| describe_nodes(std::slice::from_ref(node)))
    }
}

fn wait_until_drained(client: &Client, name: &str) -> Result<NodeView> {
    loop {
        std::thread::sleep(DRAIN_POLL);
        let nodes = client.nodes()?;
        let node = nodes.into_iter().find(|node| node.name == name);
        let node = node.context("the node has left")?;
        if node.state == "drained" {
            return Ok(node);
        }
    }
}
