//! `cancel` and `retry`, of one job or of many.

use anyhow::{Result, ensure};
use clap::Args;
use proofyard_api::{Client, JobPage, JobView};
use uuid::Uuid;

use crate::commands::jobs::Connection;
use crate::commands::lists::describe_page;
use crate::commands::selection::{Filters, JobName};

/// The jobs that `cancel` or `retry` is about.
#[derive(Args)]
#[command(mut_group("Filters", |filters| filters.conflicts_with("id")))]
pub struct Targets {
    /// The job's id, or its first six or more characters. Without one, every job that the filters match
    #[arg(required_unless_present = "Filters")]
    id: Option<JobName>,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    connection: Connection,
}

impl Targets {
    pub fn cancel(self) -> Result<()> {
        self.change(Client::cancel, |job| !job.has_ended())
    }

    pub fn retry(self) -> Result<()> {
        self.change(Client::retry, |job| {
            // A circom job has lost its witness.
            job.has_ended()
                && job.require_done().is_err()
                && job.kind != proofyard_circom_jobs::KIND
        })
    }

    /// Of the jobs that the filters match, it takes those to which the change `applies`.
    fn change(
        self,
        change: fn(&Client, Uuid) -> proofyard_api::Result<JobView>,
        applies: fn(&JobView) -> bool,
    ) -> Result<()> {
        let client = self.connection.client()?;
        if let Some(name) = &self.id {
            return self.connection.show(&change(&client, name.id(&client)?)?);
        }
        ensure!(
            !self.filters.has_blank_text(),
            "an empty --label or --search would match every job"
        );
        let mut matching = self.filters.all_jobs(&client)?;
        matching.retain(applies);
        let mut jobs = Vec::new();
        // Oldest first, and what was done is shown even if one is refused.
        let outcome = matching
            .iter()
            .rev()
            .try_for_each(|job| change(&client, job.id).map(|changed| jobs.push(changed)));
        self.connection.print(
            &JobPage {
                jobs,
                ..JobPage::default()
            },
            describe_page,
        )?;
        Ok(outcome?)
    }
}
