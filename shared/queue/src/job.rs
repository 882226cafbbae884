//! A job as it is stored.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// Microseconds since 1970, by the store's clock, which is the only one that leases depend on.
pub type Micros = u64;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    /// A hash of what is to be proved. Equal content is one job.
    pub content: String,
    pub kind: String,
    pub circuit: String,
    pub miner_id: Option<u64>,
    pub sector_number: Option<u64>,
    pub label: Option<String>,
    /// Higher goes first.
    pub priority: u8,
    /// Memory to set aside for one partition's assignment.
    pub assignment_bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub id: Uuid,
    pub spec: Spec,
    pub created_at: Micros,
    pub ending: Option<(Ending, Micros)>,
    pub partitions: Vec<Partition>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Ending {
    Done,
    Failed(Fault),
    Cancelled,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fault {
    pub code: String,
    pub detail: String,
}

impl Fault {
    pub fn new(code: &str, detail: impl ToString) -> Self {
        Self { code: code.into(), detail: detail.to_string() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Partition {
    pub stage: Stage,
    pub stage_since: Micros,
    /// Changes with every attempt, so that a worker which lost its claim can change nothing.
    pub token: u64,
    pub attempts: u32,
    pub synth_node: Option<String>,
    pub gpu_node: Option<String>,
    pub device: Option<u32>,
    pub report: Report,
    /// Why the attempt before this one ended.
    pub last_fault: Option<Fault>,
}

/// Each `until` is the end of a lease.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    #[default]
    Queued,
    Synthesizing {
        until: Micros,
    },
    /// The assignment waits in its synth node's outbox.
    Ready {
        until: Micros,
    },
    Fetching {
        synth_until: Micros,
        gpu_until: Micros,
        ticket: Ticket,
    },
    Proving {
        until: Micros,
    },
    /// Not yet verified.
    Proved {
        proof: Vec<u8>,
    },
    Done {
        proof: Vec<u8>,
    },
}

/// Where a synth node sends an assignment, and what lets it in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ticket {
    pub address: String,
    pub secret: [u8; 16],
}

/// Measurements of one attempt, in milliseconds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub timings: BTreeMap<String, f64>,
    pub kernel_phases: BTreeMap<String, f64>,
}

/// The ordered lists that a job appears in while it has work of each sort.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    Synthesis,
    Tickets,
    Verification,
    Unfinished,
    Ended,
}

impl Lane {
    pub(crate) fn name(self) -> &'static str {
        ["synthesis", "tickets", "verification", "unfinished", "ended"][self as usize]
    }

    pub fn holds(self, stage: &Stage) -> bool {
        match self {
            Self::Synthesis => matches!(stage, Stage::Queued),
            Self::Tickets => matches!(stage, Stage::Ready { .. }),
            Self::Verification => matches!(stage, Stage::Proved { .. }),
            Self::Unfinished | Self::Ended => true,
        }
    }
}

impl Job {
    pub fn new(spec: Spec, partitions: usize, now: Micros) -> Self {
        let partitions = vec![Partition { stage_since: now, ..Partition::default() }; partitions];
        Self { id: Uuid::new_v4(), spec, created_at: now, ending: None, partitions }
    }

    /// The partitions' proofs in order, once all are verified.
    pub fn proof(&self) -> Option<Vec<u8>> {
        let verified =
            self.partitions.iter().map(|p| if let Stage::Done { proof } = &p.stage { Some(&proof[..]) } else { None });
        verified.collect::<Option<Vec<_>>>().map(|proofs| proofs.concat())
    }

    /// Its lanes, with text that sorts by priority and then by age, and ends with the id.
    pub(crate) fn places(&self) -> Vec<(&'static str, String)> {
        if let Some((_, ended_at)) = self.ending {
            return vec![(Lane::Ended.name(), format!("{ended_at:020} {}", self.id))];
        }
        let place = format!("{:03} {:020} {}", u8::MAX - self.spec.priority, self.created_at, self.id);
        let lanes = [Lane::Synthesis, Lane::Tickets, Lane::Verification, Lane::Unfinished].into_iter();
        lanes
            .filter(|lane| self.partitions.iter().any(|p| lane.holds(&p.stage)))
            .map(|lane| (lane.name(), place.clone()))
            .collect()
    }
}
