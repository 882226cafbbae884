//! Lanes: the jobs that have work for one step and one class of worker.

use proofyard_types::{CircuitSpec, Class, PartitionState};
use strum::{Display, VariantArray};

use crate::job::Job;

/// What a worker claims.
/// The names are part of the store's keys, and the order gives the wake-ups their numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Step {
    Synthesis,
    #[strum(serialize = "tickets")]
    Proving,
    Verification,
    Aggregation,
}

impl Step {
    /// The state in which a partition waits for this step. Aggregation takes whole jobs.
    pub(crate) fn takes(self) -> Option<PartitionState> {
        match self {
            Self::Synthesis => Some(PartitionState::Queued),
            Self::Proving => Some(PartitionState::Ready),
            Self::Verification => Some(PartitionState::Verifying),
            Self::Aggregation => None,
        }
    }

    /// How many pieces of work the job has for this step.
    pub(crate) fn work_in(self, job: &Job) -> usize {
        if job.ending.is_some() {
            return 0;
        }
        match self.takes() {
            Some(state) => job.count(state),
            None => job.awaits_aggregation().into(),
        }
    }
}

/// Jobs that have work for one step, in the order of `lane_key.rs`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lane {
    pub step: Step,
    pub class: Class,
}

impl Lane {
    pub fn new(step: Step, class: Class) -> Self {
        Self { step, class }
    }

    pub(crate) fn index(self) -> String {
        match self.class {
            Class::Normal => self.step.to_string(),
            Class::Express => format!("express-{}", self.step),
        }
    }

    /// Nodes have an index for each circuit, so that work which nobody can do is in nobody's way.
    pub(crate) fn index_for(self, spec: &CircuitSpec) -> String {
        match self.step {
            // A node of format 1 must not find these jobs: it would rewrite them without their terms.
            Step::Synthesis | Step::Proving if spec.key_names_its_format() => {
                format!("{}:{}:{}", self.index(), spec.key, spec.circuit)
            }
            Step::Synthesis | Step::Proving => {
                format!("{}:{}:{}", self.index(), spec.circuit, spec.key)
            }
            Step::Verification | Step::Aggregation => self.index(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_bellpersons_keys_are_listed_where_format_1_looks() {
        let index = |key: &str| {
            Lane::new(Step::Synthesis, Class::Normal).index_for(&CircuitSpec {
                circuit: "name".into(),
                key: key.into(),
                ..CircuitSpec::default()
            })
        };
        assert_eq!(index("0f"), "synthesis:name:0f");
        assert_eq!(index("zkey:0f"), "synthesis:zkey:0f:name");
    }
}
