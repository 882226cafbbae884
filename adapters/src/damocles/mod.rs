//! An external processor for damocles-worker or damocles-manager.
//!
//! The parent waits for ever for a request that is not answered, so each one whose id can be read
//! is. Only answers go to standard output.

mod lines;
mod tasks;

use std::io::{BufRead, Write};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use lines::{Line, MAX_LINE_BYTES};
use proofyard_workload::catching_panics;
use serde_json::{Value, json};
pub use tasks::{Processor, Stage};

/// Once the input has closed the parent is gone, but a person may have piped a line in.
const LAST_ANSWERS: Duration = Duration::from_secs(2);

/// Returns when the input closes. Each request has a thread of its own.
pub fn serve(processor: Processor, mut input: impl BufRead) -> Result<()> {
    write_line(&format!("{} processor ready", processor.stage));
    let processor = Arc::new(processor);
    // Nothing is sent: it closes when the last request has been answered.
    let (in_flight, all_answered) = mpsc::channel::<()>();
    while let Some(line) = Line::read(&mut input, MAX_LINE_BYTES)? {
        let (processor, in_flight) = (processor.clone(), in_flight.clone());
        let arrived = Instant::now();
        std::thread::spawn(move || {
            answer(&processor, &line, arrived);
            drop(in_flight);
        });
    }
    drop(in_flight);
    let _ = all_answered.recv_timeout(LAST_ANSWERS);
    Ok(())
}

fn answer(processor: &Processor, line: &Line, arrived: Instant) {
    let (id, task) = line.request();
    let Some(id) = id else {
        if !line.is_blank() {
            tracing::error!("a line has no id that can be read, and so gets no answer");
        }
        return;
    };
    let _in_span = tracing::error_span!("request", id).entered();
    let run = || Ok(task.and_then(|task| processor.run(task, arrived)));
    let outcome = catching_panics(run).unwrap_or_else(|panic| Err(anyhow!(panic)));
    let (error, output) = match outcome {
        Ok(output) => (None, output),
        Err(error) => {
            tracing::error!(cause = ?format!("{error:#}"), "failed");
            (Some(format!("{error:#}")), Value::Null)
        }
    };
    write_line(&json!({"id": id, "err_msg": error, "output": output}).to_string());
}

/// Whole, under the lock. If the parent has gone, the input is about to close too.
fn write_line(line: &str) {
    let _ = writeln!(std::io::stdout().lock(), "{line}");
}
