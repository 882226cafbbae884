//! What a check found, and what to do about it.

use std::fmt;

use serde::Serialize;

/// How a finding bears on running here.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    #[strum(to_string = "ok")]
    Ok,
    /// It will run, but slowly or at some risk.
    #[strum(to_string = "WARNING")]
    Warning,
    #[strum(to_string = "PROBLEM")]
    Problem,
}

/// One entry of the report. All but those that are `Ok` have a remedy.
#[derive(Debug, Serialize)]
pub struct Finding {
    check: Check,
    pub verdict: Verdict,
    pub detail: String,
    remedy: Option<String>,
}

/// The part of the host that a finding is about.
#[derive(Clone, Copy, Debug, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Check {
    Driver,
    Card,
    Data,
    Parameters,
    Circom,
    Memory,
    Redis,
    Api,
    Nodes,
    Miner,
    Storage,
    Cluster,
}

impl Check {
    pub fn ok(self, detail: impl ToString) -> Finding {
        Finding {
            check: self,
            verdict: Verdict::Ok,
            detail: detail.to_string(),
            remedy: None,
        }
    }

    pub fn warning(self, detail: impl ToString, remedy: impl ToString) -> Finding {
        Finding {
            verdict: Verdict::Warning,
            remedy: Some(remedy.to_string()),
            ..self.ok(detail)
        }
    }

    pub fn problem(self, detail: impl ToString, remedy: impl ToString) -> Finding {
        Finding {
            verdict: Verdict::Problem,
            ..self.warning(detail, remedy)
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:<9}{:<12}{}", self.verdict, self.check, self.detail)?;
        if let Some(remedy) = &self.remedy {
            write!(f, "\n{:21}-> {remedy}", "")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn findings_line_up_in_columns() {
        assert_eq!(
            Check::Api.ok("fine").to_string(),
            "ok       api         fine"
        );
        assert_eq!(
            Check::Parameters.warning("few", "fetch").to_string(),
            "WARNING  parameters  few\n                     -> fetch"
        );
    }
}
