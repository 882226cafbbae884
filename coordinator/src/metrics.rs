//! Prometheus metrics. Counts come from the store, so every coordinator gives the same; timings are each one's own.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use proofyard_queue::{Node, Partition, Role, Stage, State, Tallies};

use crate::view::STAGES;

/// Values must need no escaping: the library does none.
type Labels = Vec<(&'static str, String)>;

fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> Labels {
    let plain = |value: &str| value.replace(|letter: char| !letter.is_ascii_graphic() || "\"\\".contains(letter), "_");
    pairs.into_iter().map(|(name, value)| (name, plain(value))).collect()
}

#[derive(Clone)]
pub struct Metrics {
    stage_seconds: Family<Labels, Histogram>,
}

impl Default for Metrics {
    fn default() -> Self {
        Self { stage_seconds: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.01, 3.0, 12))) }
    }
}

impl Metrics {
    pub fn note_verified(&self, circuit: &str, partition: &Partition) {
        for stage in STAGES {
            if let Some(millis) = partition.report.timings.get(&format!("{stage}_ms")) {
                self.stage_seconds
                    .get_or_create(&labels([("circuit", circuit), ("stage", stage)]))
                    .observe(millis / 1e3);
            }
        }
    }

    pub fn render(&self, tallies: &Tallies, nodes: &[Node]) -> String {
        let mut registry = Registry::with_prefix("proofyard");
        let mut gauge = |name, help, values: Vec<(Labels, u64)>| {
            let family = Family::<Labels, Gauge>::default();
            values.into_iter().for_each(|(labels, value)| _ = family.get_or_create(&labels).inc_by(value as i64));
            registry.register(name, help, family);
        };
        let by_kind =
            |state: State, (kind, count): (&str, u64)| (labels([("kind", kind), ("state", state.name())]), count);
        let jobs = State::ALL.into_iter().flat_map(|state| tallies.jobs(state).map(move |count| by_kind(state, count)));
        gauge("jobs", "Jobs that are kept", jobs.collect());
        let partitions = Stage::NAMES.map(|stage| (labels([("stage", stage)]), tallies.partitions(stage)));
        gauge("partitions", "Partitions of unfinished jobs", partitions.into());
        let inputs = [("unfinished", tallies.unfinished_bytes()), ("stopped", tallies.stopped_bytes())];
        gauge(
            "input_bytes",
            "Inputs in the store",
            inputs.map(|(jobs, bytes)| (labels([("jobs", jobs)]), bytes)).into(),
        );
        let working = |role| nodes.iter().filter(|node| node.role == role && !node.draining).count() as u64;
        let roles =
            [("synth", Role::Synth), ("gpu", Role::Gpu)].map(|(name, role)| (labels([("role", name)]), working(role)));
        gauge("nodes", "Nodes that take work", roles.into());
        let devices = || {
            nodes.iter().flat_map(|node| {
                let named = |ordinal: u32| labels([("node", &node.name), ("device", &ordinal.to_string())]);
                node.status.devices.iter().map(move |device| (named(device.ordinal), device))
            })
        };
        let aside = devices().map(|(labels, device)| (labels, device.set_aside.is_some().into()));
        gauge("device_set_aside", "Whether a device is out of use for making wrong proofs", aside.collect());
        let used = devices().map(|(labels, device)| (labels, device.total_memory - device.free_memory));
        gauge("device_memory_bytes", "Device memory in use", used.collect());

        let ended = Family::<Labels, Counter>::default();
        for (labels, count) in
            State::ALL.into_iter().flat_map(|state| tallies.ever(state).map(move |count| by_kind(state, count)))
        {
            ended.get_or_create(&labels).inc_by(count);
        }
        registry.register("jobs_ended", "Jobs that have ended", ended);
        registry.register(
            "stage_seconds",
            "Time that a verified partition spent in each stage",
            self.stage_seconds.clone(),
        );
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry).expect("a string takes any text");
        text
    }
}
