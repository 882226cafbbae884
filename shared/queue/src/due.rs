//! When a job's proof is needed.

use proofyard_store::Micros;
use serde::{Deserialize, Serialize};

/// A stated deadline, and what implies one. Only the first can fail a job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Due {
    pub deadline: Option<Micros>,
    /// How long after its arrival a job of its kind is worthless. The PoSts have this.
    pub time_allowed: Option<Micros>,
    /// When the call that waits for it times out.
    pub caller_leaves: Option<Micros>,
}

impl Due {
    pub fn is_never(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn moment(&self, created_at: Micros) -> Option<Micros> {
        let worthless = self.time_allowed.map(|time| created_at + time);
        let implied = worthless.into_iter().chain(self.caller_leaves).min();
        self.deadline.or(implied)
    }

    /// For one job that two callers want: it lasts as long as either does.
    pub(crate) fn later(self, other: Self) -> Self {
        let later = |one: Option<Micros>, other: Option<Micros>| Some(one?.max(other?));
        Self {
            deadline: later(self.deadline, other.deadline),
            time_allowed: self.time_allowed.or(other.time_allowed),
            caller_leaves: later(self.caller_leaves, other.caller_leaves),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn due(deadline: Option<Micros>, time_allowed: Option<Micros>, leaves: Option<Micros>) -> Due {
        Due {
            deadline,
            time_allowed,
            caller_leaves: leaves,
        }
    }

    #[test]
    fn a_stated_deadline_wins_and_otherwise_the_earlier_implied_one() {
        assert_eq!(Due::default().moment(100), None);
        assert_eq!(due(None, Some(30), None).moment(100), Some(130));
        assert_eq!(due(None, Some(30), Some(999)).moment(100), Some(130));
        assert_eq!(due(None, Some(30), Some(110)).moment(100), Some(110));
        assert_eq!(due(Some(500), Some(30), Some(110)).moment(100), Some(500));
    }

    #[test]
    fn of_two_deadlines_the_later_stands_and_none_is_the_latest() {
        let first = due(Some(5), None, Some(9));
        assert_eq!(
            first.later(due(Some(7), None, Some(1))),
            due(Some(7), None, Some(9))
        );
        assert_eq!(first.later(Due::default()), Due::default());
        assert_eq!(Due::default().later(first), Due::default());
    }
}
