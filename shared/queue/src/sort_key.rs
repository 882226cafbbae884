//! A job's member in an index that is ordered by time: text that sorts so, and ends with its id.

use std::fmt;

use proofyard_store::Micros;
use uuid::Uuid;

/// Where a job stands in an index. Its text sorts as it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SortKey {
    /// Earlier goes first.
    pub moment: Micros,
    pub job: Uuid,
}

impl SortKey {
    pub fn at(moment: Micros, job: Uuid) -> Self {
        Self { moment, job }
    }

    /// Sorts before every key [`Self::at`] that moment, and after every earlier one.
    pub fn bound(moment: Micros) -> String {
        format!("{moment:020}_")
    }

    /// From the end of a member, so that of a lane will do too.
    pub fn parse(member: &str) -> Option<Self> {
        let mut parts = member.rsplit('_');
        let job = parts.next()?.parse().ok()?;
        let moment = parts.next()?.parse().ok()?;
        Some(Self { moment, job })
    }
}

impl fmt::Display for SortKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", Self::bound(self.moment), self.job)
    }
}
