//! Logs, on standard error.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::io::{IsTerminal, Write};
use std::panic::PanicHookInfo;
use std::sync::{Arc, OnceLock};

use clap::{Args, ValueEnum};
use tracing_appender::non_blocking::{ErrorCounter, NonBlocking, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::EnvFilter;

use crate::terminal::AboveBars;

/// So many lines may wait for a slow reader. Further ones are dropped.
const WAITING_LINES: usize = 4096;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    /// One object on each line
    Json,
}

/// How a server writes its log.
#[derive(Args, Clone, Copy)]
pub struct LogFlag {
    /// RUST_LOG sets the level
    #[arg(
        long,
        env = "PROOFYARD_LOG_FORMAT",
        value_enum,
        value_name = "FORMAT",
        default_value = "text",
        ignore_case = true
    )]
    log_format: Format,
}

fn is_json(server: Option<LogFlag>) -> bool {
    server.is_some_and(|flag| flag.log_format == Format::Json)
}

/// Commands other than servers log only warnings.
fn filter(is_server: bool) -> EnvFilter {
    match std::env::var(EnvFilter::DEFAULT_ENV) {
        Ok(levels) if !levels.is_empty() => EnvFilter::new(levels),
        _ if is_server => EnvFilter::new("warn,proofyard=info"),
        _ => EnvFilter::new("warn"),
    }
}

/// Standard error, as the log's thread writes to it. Once it works again, it says what was lost.
struct Sink<W> {
    output: W,
    dropped: Arc<OnceLock<ErrorCounter>>,
    failed: usize,
    reported: usize,
}

impl<W: Write> Write for Sink<W> {
    fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
        let is_written = self.output.write_all(line).is_ok();
        self.failed += usize::from(!is_written);
        let lost = self.failed + self.dropped.get().map_or(0, ErrorCounter::dropped_lines);
        if is_written && lost > self.reported {
            let lines = lost - self.reported;
            self.reported = lost;
            tracing::warn!(lines, "the log could not be written for a while");
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// The log. No work waits for it, and dropping it gives its last lines a second to be written.
pub struct Log {
    writer: NonBlocking,
    is_json: bool,
    _thread: WorkerGuard,
}

impl Log {
    /// `server` is `None` for a command that is not a server.
    pub fn start(server: Option<LogFlag>) -> Self {
        let dropped = Arc::new(OnceLock::new());
        let sink = Sink {
            output: AboveBars,
            dropped: dropped.clone(),
            failed: 0,
            reported: 0,
        };
        let (writer, _thread) = NonBlockingBuilder::default()
            .buffered_lines_limit(WAITING_LINES)
            .finish(sink);
        dropped.get_or_init(|| writer.error_counter());
        let logs = tracing_subscriber::fmt()
            .with_env_filter(filter(server.is_some()))
            .with_target(false)
            .with_writer(writer.clone());
        let is_json = is_json(server);
        if is_json {
            logs.json().flatten_event(true).with_span_list(false).init();
        } else {
            logs.with_ansi(std::io::stderr().is_terminal()).init();
        }
        if server.is_some() {
            std::panic::set_hook(Box::new(log_panic));
        }
        Self {
            writer,
            is_json,
            _thread,
        }
    }

    /// The last words of a command that failed.
    pub fn report(mut self, error: &anyhow::Error) {
        if self.is_json {
            tracing::error!("{error:#}")
        } else {
            let _ = self.writer.write(format!("error: {error:#}\n").as_bytes());
        }
    }
}

/// Workers survive a panic, and its line should name the partition like any other.
fn log_panic(panic: &PanicHookInfo) {
    let at = panic.location().map(ToString::to_string);
    let trace = Backtrace::capture();
    let backtrace = match trace.status() {
        BacktraceStatus::Captured => Some(trace.to_string()),
        _ => None,
    };
    tracing::error!(cause = panic.payload_as_str(), at, backtrace, "panicked");
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn once_the_log_works_again_it_says_how_many_lines_were_lost() {
        let mut room = [0; 8];
        let mut sink = Sink {
            output: &mut [][..],
            dropped: Arc::default(),
            failed: 0,
            reported: 0,
        };
        let said = tempfile::NamedTempFile::new().unwrap();
        let logs = tracing_subscriber::fmt().with_ansi(false);
        let logs = logs.with_writer(said.reopen().unwrap()).finish();
        tracing::subscriber::with_default(logs, || {
            sink.write_all(b"lost").unwrap();
            sink.write_all(b"lost").unwrap();
            sink.output = &mut room;
            sink.write_all(b"kept").unwrap();
            sink.write_all(b"kept").unwrap();
        });
        let said = std::fs::read_to_string(said).unwrap();
        assert!(
            said.ends_with("could not be written for a while lines=2\n"),
            "{said}"
        );
        assert_eq!(said.lines().count(), 1);
    }
}
