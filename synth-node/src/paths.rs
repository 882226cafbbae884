//! Which GPU nodes this synth node can send to.
//!
//! A node that cannot deliver is always idle, so it would win every claim. It therefore counts a
//! GPU node only once that has answered a probe, and no longer after a transfer to it has failed.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// From a failure to the next probe. It doubles until an assignment gets through, since a path
/// may carry a probe and nothing larger.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(16);

/// By the GPU nodes' names.
#[derive(Default)]
pub struct Paths(BTreeMap<String, Path>);

struct Path {
    state: State,
    /// Why it was last closed, until it opens.
    cause: Option<String>,
    next_pause: Duration,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Open,
    Closed { until: Instant },
    Probing,
}

impl Paths {
    /// Forgets all but these nodes. Returns those of them that should be probed now.
    pub fn begin_probes(&mut self, names: &[&str], now: Instant) -> Vec<String> {
        self.0.retain(|name, _| names.contains(&name.as_str()));
        let mut due = Vec::new();
        for &name in names {
            let path = self.0.entry(name.into()).or_insert(Path {
                state: State::Closed { until: now },
                cause: None,
                next_pause: FIRST_PAUSE,
            });
            if matches!(path.state, State::Closed { until } if until <= now) {
                path.state = State::Probing;
                due.push(name.into());
            }
        }
        due
    }

    pub fn note_probe(&mut self, name: &str, outcome: Result<(), String>, now: Instant) {
        let Some(path) = self.0.get_mut(name) else {
            return;
        };
        match outcome {
            Ok(()) => {
                path.state = State::Open;
                path.cause = None;
            }
            Err(cause) => path.close(cause, now),
        }
    }

    pub fn note_transfer(&mut self, name: &str, outcome: Result<(), String>, now: Instant) {
        let Some(path) = self.0.get_mut(name) else {
            return;
        };
        match outcome {
            Ok(()) => path.next_pause = FIRST_PAUSE,
            Err(cause) if path.state == State::Open => path.close(cause, now),
            // Transfers that were under way together count once.
            Err(_) => {}
        }
    }

    pub fn is_open(&self, name: &str) -> bool {
        self.0
            .get(name)
            .is_some_and(|path| path.state == State::Open)
    }

    /// The nodes that it has failed to reach, each with the cause.
    pub fn broken(&self) -> impl Iterator<Item = (String, String)> {
        let paths = self.0.iter();
        paths.filter_map(|(name, path)| Some((name.clone(), path.cause.clone()?)))
    }
}

impl Path {
    fn close(&mut self, cause: String, now: Instant) {
        self.state = State::Closed {
            until: now + self.next_pause,
        };
        self.cause = Some(cause);
        self.next_pause = LONGEST_PAUSE.min(2 * self.next_pause);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_opens_after_a_probe_and_closes_for_longer_after_each_failed_transfer() {
        let mut paths = Paths::default();
        let mut now = Instant::now();
        for pause in [FIRST_PAUSE, 2 * FIRST_PAUSE, 4 * FIRST_PAUSE] {
            assert_eq!(paths.begin_probes(&["gpu"], now), ["gpu"]);
            assert!(!paths.is_open("gpu"));
            paths.note_probe("gpu", Ok(()), now);
            assert!(paths.is_open("gpu"));
            assert_eq!(paths.broken().count(), 0);

            for _ in 0..2 {
                paths.note_transfer("gpu", Err("cut".into()), now);
            }
            assert!(!paths.is_open("gpu"));
            assert_eq!(paths.broken().count(), 1);
            assert!(paths.begin_probes(&["gpu"], now + pause / 2).is_empty());
            now += pause;
        }
        paths.begin_probes(&[], now);
        assert_eq!(paths.broken().count(), 0, "the node has gone");
    }
}
