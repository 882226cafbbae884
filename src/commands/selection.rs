//! Which jobs a command is about: those that match some filters, or one by the start of its id.

use anyhow::{Result, bail};
use clap::Args;
use proofyard_api::{Client, JobPage, JobView};
use proofyard_filecoin::Kind;
use proofyard_types::Tenant;
use uuid::Uuid;

use crate::terminal::warn;

/// The coordinator searches by no shorter start.
const LEAST_ID_CHARACTERS: usize = 6;
const LARGEST_PAGE: u64 = 500;

/// The filters of `jobs`, `cancel` and `retry`.
#[derive(Args, Clone, Default)]
pub struct Filters {
    #[arg(long, value_parser = ["queued", "running", "done", "failed", "cancelled"])]
    state: Option<String>,
    #[arg(long, value_parser = KindParser)]
    kind: Option<Kind>,
    #[arg(long, value_name = "NAME")]
    tenant: Option<Tenant>,
    /// A number or an ID address
    #[arg(long, value_name = "N", value_parser = miner_number)]
    miner: Option<u64>,
    #[arg(long, value_name = "N")]
    sector: Option<u64>,
    /// The whole label
    #[arg(long, value_name = "TEXT")]
    label: Option<String>,
    /// A miner, a sector, an id's first six or more characters, or a part of a label
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
}

pub fn miner_number(text: &str) -> Result<u64, String> {
    proofyard_workload::miner_number(text)
        .ok_or("give a number such as 1006, or an address such as f01006".into())
}

/// Takes any common spelling, and lists the API's in the help.
#[derive(Clone)]
struct KindParser;

impl clap::builder::TypedValueParser for KindParser {
    type Value = Kind;

    fn parse_ref(
        &self,
        command: &clap::Command,
        flag: Option<&clap::Arg>,
        text: &std::ffi::OsStr,
    ) -> Result<Kind, clap::Error> {
        Kind::from_any_spelling.parse_ref(command, flag, text)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = clap::builder::PossibleValue>>> {
        Some(Box::new(Kind::NAMES.into_iter().map(Into::into)))
    }
}

impl Filters {
    pub fn page(&self, client: &Client, limit: u64, after: Option<String>) -> Result<JobPage> {
        let number = |value: Option<u64>| value.map(|value| value.to_string());
        let page = client.jobs([
            ("tenant", self.tenant.as_ref().map(Tenant::to_string)),
            ("state", self.state.clone()),
            ("kind", self.kind.map(|kind| kind.name().into())),
            ("miner", number(self.miner)),
            ("sector", number(self.sector)),
            ("label", self.label.clone()),
            ("search", self.search.clone()),
            ("limit", number(Some(limit))),
            ("after", after),
        ])?;
        warn(&page.warnings);
        Ok(page)
    }

    /// From every page.
    pub fn all_jobs(&self, client: &Client) -> Result<Vec<JobView>> {
        let mut page = self.page(client, LARGEST_PAGE, None)?;
        let mut jobs = page.jobs;
        while page.next.is_some() {
            page = self.page(client, LARGEST_PAGE, page.next)?;
            jobs.append(&mut page.jobs);
        }
        Ok(jobs)
    }

    /// An empty text, as from a shell variable that is not set, would match every job.
    pub fn has_blank_text(&self) -> bool {
        let mut texts = self.label.iter().chain(&self.search);
        texts.any(|text| text.trim().is_empty())
    }
}

/// A job's id, or its start.
#[derive(Clone)]
pub enum JobName {
    Id(Uuid),
    Start(String),
}

impl std::str::FromStr for JobName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        if let Ok(id) = text.parse() {
            return Ok(Self::Id(id));
        }
        let is_in_id = |letter: char| letter.is_ascii_hexdigit() || letter == '-';
        if text.len() < LEAST_ID_CHARACTERS || !text.chars().all(is_in_id) {
            return Err("give a job's id, or its first six or more characters");
        }
        Ok(Self::Start(text.to_ascii_lowercase()))
    }
}

impl JobName {
    pub fn id(&self, client: &Client) -> Result<Uuid> {
        let start = match self {
            Self::Id(id) => return Ok(*id),
            Self::Start(start) => start,
        };
        let filters = Filters {
            search: Some(start.clone()),
            ..Filters::default()
        };
        // A search also finds labels and numbers.
        let mut jobs = filters.all_jobs(client)?;
        jobs.retain(|job| job.id.to_string().starts_with(start));
        match &jobs[..] {
            [job] => Ok(job.id),
            [] => bail!("no job's id starts with {start}"),
            _ => bail!(
                "the ids of {} jobs start with {start}; give more of it",
                jobs.len()
            ),
        }
    }
}
