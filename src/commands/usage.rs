//! `usage`: what to bill.

use anyhow::Result;
use clap::Args;
use proofyard_api::{UsageReport, UsageRow};

use crate::commands::jobs::Connection;
use crate::flags::times::Moment;
use crate::terminal::{print, table, warn};

const HEADING: [&str; 6] = [
    "tenant",
    "miner_id",
    "kind",
    "done",
    "failed",
    "gpu_seconds",
];

/// The flags of `usage`.
#[derive(Args)]
pub struct Usage {
    /// Count jobs that ended from then on: a UTC date, an RFC 3339 time, or a time ago such as 30d
    #[arg(long, value_name = "WHEN")]
    from: Option<Moment>,
    /// And before then
    #[arg(long, value_name = "WHEN")]
    to: Option<Moment>,
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Usage {
    pub fn run(self) -> Result<()> {
        let client = self.connection.client()?;
        let report = client.usage(self.from.map(Moment::ago), self.to.map(Moment::ago))?;
        warn(&report.warnings);
        if self.csv {
            print(as_csv(&report)?.trim_end());
            return Ok(());
        }
        self.connection.print(&report, |report| {
            table(HEADING, report.usage.iter().map(cells))
        })
    }
}

fn cells(row: &UsageRow) -> [String; 6] {
    [
        row.tenant.to_string(),
        row.miner_id.map(|id| id.to_string()).unwrap_or_default(),
        row.kind.clone(),
        row.done.to_string(),
        row.failed.to_string(),
        format!("{:.3}", row.gpu_seconds),
    ]
}

fn as_csv(report: &UsageReport) -> Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(HEADING)?;
    for row in &report.usage {
        writer.write_record(cells(row).map(without_formula))?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

/// A spreadsheet would run a cell that starts so. An apostrophe marks it as text.
fn without_formula(cell: String) -> String {
    if cell.starts_with(['=', '+', '-', '@']) {
        return format!("'{cell}");
    }
    cell
}
