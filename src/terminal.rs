//! Tables, and progress bars. Bars share standard error with the logs, and show only on a terminal.

use std::io::Write;
use std::sync::{LazyLock, mpsc};
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use proofyard_api::JobView;

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Standard error, for text that must not be drawn over by a bar.
pub struct AboveBars;

impl Write for AboveBars {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        BARS.suspend(|| std::io::stderr().write_all(bytes))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        std::io::stderr().flush()
    }
}

/// Unlike `println!`, it does not panic when the reader of a pipe has gone.
pub fn print(line: impl std::fmt::Display) {
    let _ = BARS.suspend(|| writeln!(std::io::stdout(), "{line}"));
}

/// The same on standard error.
pub fn note(line: impl std::fmt::Display) {
    let _ = writeln!(AboveBars, "{line}");
}

/// Passes on a reply's `warnings`.
pub fn warn(warnings: &[String]) {
    for warning in warnings {
        note(format!("warning: {warning}"));
    }
}

/// Columns as wide as their longest cell.
pub fn table<const N: usize>(
    heading: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> String {
    let mut all_rows = vec![heading.map(String::from)];
    all_rows.extend(rows);

    let mut widths = [0; N];
    for row in &all_rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.chars().count().max(*width);
        }
    }

    let mut lines = Vec::new();
    for row in &all_rows {
        let mut line = String::new();
        for (cell, width) in row.iter().zip(widths) {
            line += &format!("{cell:width$}  ");
        }
        lines.push(line.trim_end().to_owned());
    }
    lines.join("\n")
}

/// A table's cell for a value that may be absent.
pub fn or_dash(value: Option<impl ToString>) -> String {
    match value {
        Some(value) => value.to_string(),
        None => "-".into(),
    }
}

fn bar(title: String, length: u64, counts: &str) -> ProgressBar {
    let template = format!("{{prefix}} [{{bar:30}}] {counts} {{elapsed}} {{wide_msg}}");
    let style = ProgressStyle::with_template(&template).expect("a valid template");
    let bar = ProgressBar::new(length)
        .with_style(style.progress_chars("=> "))
        .with_prefix(title)
        .with_finish(ProgressFinish::AndClear);
    let bar = BARS.add(bar);
    bar.enable_steady_tick(Duration::from_millis(200));
    bar
}

pub fn count_bar(title: &str, length: usize) -> ProgressBar {
    bar(title.into(), length as u64, "{pos}/{len}")
}

pub fn percent_bar(title: String) -> ProgressBar {
    bar(title, 100, "{percent}%")
}

pub fn byte_bar(title: String, length: u64) -> ProgressBar {
    bar(title, length, "{bytes}/{total_bytes}")
}

/// The bar has a thread of its own, so that a load never waits for whoever reads standard error.
pub fn load_progress(circuit: &str, bytes: u64) -> Box<dyn Fn(u64) + Sync> {
    let title = format!("loading {circuit}");
    let (sender, steps) = mpsc::channel();
    std::thread::spawn(move || {
        let bar = byte_bar(title, bytes);
        steps.into_iter().for_each(|bytes| bar.inc(bytes));
    });
    Box::new(move |bytes| {
        let _ = sender.send(bytes);
    })
}

pub fn partitions_done(job: &JobView) -> usize {
    job.partitions
        .iter()
        .filter(|partition| partition.state == "done")
        .count()
}

/// Follows a job's partitions. Without a terminal it says what the job waits for, once that has lasted.
pub fn job_progress() -> impl Fn(&JobView) {
    let bar = count_bar("proving", 1);
    move |job| {
        bar.set_length(job.partitions.len() as u64);
        bar.set_position(partitions_done(job) as u64);
        let message = match &job.waiting_for {
            Some(what) => format!("waiting for {what}"),
            None => String::new(),
        };
        if bar.is_hidden() && !message.is_empty() && message != bar.message() {
            note(&message);
        }
        bar.set_message(message);
    }
}
