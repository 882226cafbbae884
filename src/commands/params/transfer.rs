//! As many requests as it takes to get the rest of a file: which gateway to ask, and when.

use std::fs::File;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use indicatif::ProgressBar;

use super::request::{Ending, Requester};
use crate::terminal::note;

/// For a gateway that has never answered, whose address may be wrong.
const TRIES_IF_SILENT: u32 = 6;
/// For one that has, how long it may give nothing new.
const PATIENCE: Duration = Duration::from_secs(60);
/// The same, while it says when to come back.
const PATIENCE_IF_ASKED: Duration = Duration::from_secs(6 * 3600);
const PAUSES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(25))
    .with_max_delay(Duration::from_secs(4))
    .with_jitter()
    .without_max_times();

/// Appends to one file from several gateways.
pub struct Transfer<'a> {
    file: &'a File,
    bar: ProgressBar,
    /// Those that may still have something, in order of preference.
    gateways: Vec<Gateway<'a>>,
    /// Why each of the others was given up.
    failures: Vec<String>,
}

struct Gateway<'a> {
    url: &'a str,
    requester: Requester,
    not_before: Instant,
    pauses: ExponentialBackoff,
    /// Since when it has given nothing new, not counting the waits that it asked for.
    fruitless_since: Option<Instant>,
    asked_to_wait: Duration,
    /// How many tries it has left to answer at all. `None` once it has.
    silent_tries: Option<u32>,
}

impl Gateway<'_> {
    fn note_progress(&mut self) {
        self.pauses = PAUSES.build();
        self.fruitless_since = None;
        self.asked_to_wait = Duration::ZERO;
        self.silent_tries = None;
    }

    /// Sets the time of its next try. Returns false if it should have none.
    fn put_off(&mut self, asked: Option<Duration>) -> bool {
        let now = Instant::now();
        let asked = asked.unwrap_or_default().min(PATIENCE_IF_ASKED);
        self.asked_to_wait += asked;
        self.not_before = now + asked.max(self.pauses.next().expect("they never run out"));
        let fruitless = now - *self.fruitless_since.get_or_insert(now);
        self.silent_tries != Some(0)
            && self.asked_to_wait < PATIENCE_IF_ASKED
            && fruitless < PATIENCE + self.asked_to_wait
    }
}

impl<'a> Transfer<'a> {
    pub fn new(urls: &'a [String], file: &'a File, bar: ProgressBar) -> Self {
        let now = Instant::now();
        let gateway = |url: &'a String| Gateway {
            url,
            requester: Requester::new(),
            not_before: now,
            pauses: PAUSES.build(),
            fruitless_since: None,
            asked_to_wait: Duration::ZERO,
            silent_tries: Some(TRIES_IF_SILENT),
        };
        Self {
            file,
            bar,
            gateways: urls.iter().map(gateway).collect(),
            failures: Vec::new(),
        }
    }

    /// Returns the address of a gateway that has given all that it has. It is not asked again.
    pub fn until_one_has_no_more(&mut self) -> Result<&'a str> {
        while let Some(nth) = self.next_gateway() {
            let gateway = &mut self.gateways[nth];
            std::thread::sleep(gateway.not_before.saturating_duration_since(Instant::now()));
            let before = self.file.metadata()?.len();
            let ending = gateway
                .requester
                .append(gateway.url, self.file, &self.bar)?;
            let has_grown = self.file.metadata()?.len() > before;
            let (cause, is_worth_more) = match ending {
                Ending::Whole => return Ok(self.gateways.remove(nth).url),
                _ if has_grown => {
                    gateway.note_progress();
                    continue;
                }
                Ending::Refused(cause) => (cause, false),
                Ending::Silent(cause) => {
                    gateway.silent_tries = gateway.silent_tries.map(|tries| tries - 1);
                    (cause, gateway.put_off(None))
                }
                Ending::Fruitless(cause, asked) => {
                    gateway.silent_tries = None;
                    if let Some(wait) = asked {
                        note(format!("{} asks to wait {wait:.0?}", gateway.url));
                    }
                    (cause, gateway.put_off(asked))
                }
            };
            if !is_worth_more {
                let url = self.gateways.remove(nth).url;
                self.failures.push(format!("{url} {cause}"));
            }
        }
        bail!(
            "cannot fetch it: {}; run this again to resume",
            self.failures.join("; ")
        )
    }

    /// One that is giving bytes stays the first.
    fn next_gateway(&self) -> Option<usize> {
        let due = |&nth: &usize| self.gateways[nth].not_before;
        (0..self.gateways.len()).min_by_key(due)
    }
}
