//! Works out a benchmark's figures, and prints them.

use std::fmt;
use std::time::Duration;

use bytesize::ByteSize;
use proofyard_types::Timing;
use serde::Serialize;

use super::figures::{
    Breakdown, devices_for, peak_device_bytes, peak_host_bytes, repeated_attempts,
};
use super::measure::Measurements;

/// The figures, under the names that `--json` gives them.
#[derive(Serialize)]
pub struct Report {
    circuit: String,
    #[serde(skip)]
    is_circom: bool,
    devices: Vec<String>,
    jobs: usize,
    seconds_per_proof: f64,
    seconds_alone: f64,
    seconds_to_first_proof: f64,
    /// Each from its first byte to its proof, during the sustained run.
    winning_seconds: Vec<f64>,
    /// Kernel time over the sustained run's time, for each device.
    gpu_busy_share: f64,
    repeated_attempts: u32,
    /// Summed over the processes that run synth and GPU nodes.
    peak_host_bytes: u64,
    peak_device_bytes: u64,
    #[serde(flatten)]
    breakdown: Breakdown,
}

impl Report {
    pub fn new(measured: &Measurements) -> Self {
        let jobs = &measured.jobs;
        let circuit = jobs[0].circuit.clone();
        let partitions: Vec<_> = jobs.iter().flat_map(|job| &job.partitions).collect();
        let breakdown = Breakdown::of(&partitions);
        let devices = devices_for(&measured.nodes, &circuit);

        let seconds = measured.sustained.as_secs_f64();
        let kernel_seconds = breakdown.millis(Timing::Kernel) * partitions.len() as f64 / 1e3;
        Self {
            circuit,
            is_circom: jobs[0].kind == proofyard_circom_jobs::KIND,
            devices: devices.iter().map(|device| device.name.clone()).collect(),
            jobs: jobs.len(),
            seconds_per_proof: seconds / jobs.len() as f64,
            seconds_alone: measured.alone.as_secs_f64(),
            seconds_to_first_proof: measured.first.as_secs_f64(),
            winning_seconds: measured.winning.iter().map(Duration::as_secs_f64).collect(),
            gpu_busy_share: kernel_seconds / seconds / devices.len().max(1) as f64,
            repeated_attempts: repeated_attempts(&partitions),
            peak_host_bytes: peak_host_bytes(&measured.nodes),
            peak_device_bytes: peak_device_bytes(&devices),
            breakdown,
        }
    }

    fn write_totals(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut row = |name: &str, value: String| writeln!(f, "{name:<26}{value:>12}");
        let seconds = |value: f64| match value {
            ..1.0 => format!("{:.1} ms", 1e3 * value),
            _ => format!("{value:.2} s"),
        };
        let bytes = |value: u64| ByteSize(value).to_string();

        let per_proof = format!("per proof, over {} jobs", self.jobs);
        row(&per_proof, seconds(self.seconds_per_proof))?;
        row("one proof alone", seconds(self.seconds_alone))?;
        row("start to first proof", seconds(self.seconds_to_first_proof))?;
        let busy_percent = 100.0 * self.gpu_busy_share;
        row("devices busy", format!("{busy_percent:.1} %"))?;
        row("repeated attempts", self.repeated_attempts.to_string())?;
        row("peak host memory", bytes(self.peak_host_bytes))?;
        row("peak device memory", bytes(self.peak_device_bytes))?;
        if let Some(slowest) = self.winning_seconds.iter().copied().reduce(f64::max) {
            let name = format!("slowest of {} WinningPoSts", self.winning_seconds.len());
            row(&name, seconds(slowest))?;
        }
        Ok(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let circuit = &self.circuit;
        let devices = self.devices.join(", ");
        let verdict = if self.is_circom {
            "every proof was verified again here"
        } else {
            "the stock verifier accepted every proof"
        };
        writeln!(f, "{circuit} on {devices}; {verdict}\n")?;
        self.write_totals(f)?;
        write!(f, "\nmean for a partition{}", self.breakdown)
    }
}
