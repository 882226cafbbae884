//! One request for the rest of a file. Whatever comes back, what is there already stays.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::time::Duration;

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use proofyard_api::network::{may_pass, retry_after, tls};
use ureq::http::{HeaderMap, Response, StatusCode, header};
use ureq::{Agent, Body};

/// The client has no limit on silence, only on a whole body. So the file comes in turns, each
/// resuming the last.
const TURN: Duration = Duration::from_secs(120);
/// For a server that cannot resume.
const WHOLE_FILE: Duration = Duration::from_secs(6 * 3600);
/// The largest official file has 57 GiB.
const MAX_BYTES: u64 = 128 << 30;
const PIECE_BYTES: usize = 1 << 20;

/// How a request ended. Each text finishes a sentence that starts with the address.
pub enum Ending {
    /// The gateway has no more.
    Whole,
    /// Asking again will not help.
    Refused(String),
    Silent(String),
    /// It answered, and may have said how long to stay away.
    Fruitless(String, Option<Duration>),
}

fn fruitless(cause: impl ToString) -> Ending {
    Ending::Fruitless(cause.to_string(), None)
}

/// Which bytes of the file an answer holds.
struct Span {
    start: u64,
    /// The size of the whole file, if the answer tells.
    total: Option<u64>,
}

/// From `bytes 100-199/1000`.
fn content_range(headers: &HeaderMap) -> Option<Span> {
    let text = headers.get(header::CONTENT_RANGE)?.to_str().ok()?;
    let (range, total) = text.strip_prefix("bytes ")?.split_once('/')?;
    let (start, _) = range.split_once('-')?;
    Some(Span {
        start: start.trim().parse().ok()?,
        total: total.trim().parse().ok(),
    })
}

/// Makes the requests to one gateway.
pub struct Requester {
    agent: Agent,
    is_resumable: bool,
}

impl Requester {
    pub fn new() -> Self {
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .tls_config(tls())
            .timeout_connect(Some(TURN / 4))
            .timeout_recv_response(Some(TURN));
        Self {
            agent: config.build().into(),
            is_resumable: true,
        }
    }

    fn ask_from(&self, url: &str, offset: u64) -> Result<Response<Body>, ureq::Error> {
        let body_limit = if self.is_resumable { TURN } else { WHOLE_FILE };
        let request = self
            .agent
            .get(url)
            .header("Range", format!("bytes={offset}-"));
        request
            .config()
            .timeout_recv_body(Some(body_limit))
            .build()
            .call()
    }

    /// The error is this host's, such as a full disk.
    pub fn append(&mut self, url: &str, file: &File, bar: &ProgressBar) -> Result<Ending> {
        let have = file.metadata()?.len();
        let (head, body) = match self.ask_from(url, have) {
            Ok(response) => response.into_parts(),
            Err(cause) => return Ok(Ending::Silent(format!("did not answer ({cause})"))),
        };
        let answered = format!("answered {}", head.status);
        let span = match head.status {
            StatusCode::RANGE_NOT_SATISFIABLE if have > 0 => return Ok(Ending::Whole),
            status if may_pass(status) => {
                return Ok(Ending::Fruitless(answered, retry_after(&head.headers)));
            }
            status if !status.is_success() => return Ok(Ending::Refused(answered)),
            _ if body.mime_type() == Some("text/html") => return Ok(fruitless("sent a web page")),
            StatusCode::PARTIAL_CONTENT => match content_range(&head.headers) {
                Some(span) if span.start <= have => span,
                Some(_) => return Ok(fruitless("sent other bytes than were asked for")),
                None => Span {
                    start: have,
                    total: body.content_length().map(|rest| have.saturating_add(rest)),
                },
            },
            _ => Span {
                start: 0,
                total: body.content_length(),
            },
        };
        if span.total.is_some_and(|total| total > MAX_BYTES) {
            return Ok(too_large());
        }
        self.is_resumable = head.status == StatusCode::PARTIAL_CONTENT;
        bar.set_length(span.total.unwrap_or(have));
        copy(body.into_reader(), span, file, bar)
    }
}

fn too_large() -> Ending {
    Ending::Refused("sends more than any parameter file has".into())
}

/// Bytes that the file has already must be the same, which tells the file from an error message.
fn copy(mut body: impl Read, span: Span, file: &File, bar: &ProgressBar) -> Result<Ending> {
    let have = file.metadata()?.len();
    let mut at = span.start;
    let mut buffer = vec![0; PIECE_BYTES];
    while at <= MAX_BYTES {
        bar.set_position(at);
        let piece = match body.read(&mut buffer) {
            Ok(0) => return Ok(ending_at(at, have, span.total)),
            Ok(length) => &buffer[..length],
            Err(cause) => return Ok(fruitless(format!("broke off ({cause})"))),
        };
        let known = have.saturating_sub(at).min(piece.len() as u64);
        let (old, new) = piece.split_at(known as usize);
        if !has_at(file, old, at)? {
            // If it is as long as what is here, it is no message, and the digest will tell which
            // of the two is right.
            let is_a_file = span.total.is_some_and(|total| total >= have);
            return Ok(if is_a_file {
                Ending::Whole
            } else {
                fruitless("sent something else")
            });
        }
        (&*file).write_all(new).context("cannot write")?;
        at += piece.len() as u64;
    }
    Ok(too_large())
}

fn has_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<bool> {
    let mut found = vec![0; bytes.len()];
    file.read_exact_at(&mut found, offset)?;
    Ok(found == bytes)
}

/// For a body that ended in good order at `at`, when the file had `have` bytes before it.
fn ending_at(at: u64, have: u64, total: Option<u64>) -> Ending {
    // With no size given, it may have been cut. It is whole once asking again brings no more.
    let is_whole = at >= have && at == total.unwrap_or(have);
    if is_whole && at > 0 {
        Ending::Whole
    } else {
        fruitless("sent only part of it")
    }
}
