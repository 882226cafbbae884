//! Prometheus metrics. Counts come from the store, so every coordinator gives the same. Timings and
//! refusals are each one's own.

use prometheus::core::{Atomic, Collector, GenericCounterVec};
use prometheus::{
    CounterVec, GaugeVec, HistogramOpts, HistogramVec, IntCounterVec, Opts, Registry, TextEncoder,
    exponential_buckets,
};
use proofyard_api::BottleneckStage;
use proofyard_membership::{Node, Roster};
use proofyard_queue::{Backlog, Counters, Outstanding, Partition, Result};
use proofyard_store::Micros;
use proofyard_types::{PartitionState, Role, State, Timing};
use strum::{IntoStaticStr, VariantArray};

use crate::caller::Caller;
use crate::forecast::Estimate;
use crate::views::{self, Scene};

const VALID: &str = "metrics have fixed, distinct and valid names";
/// A WinningPoSt is due within an epoch of 30 s, and a WindowPoSt within a deadline of 30 minutes.
const JOB_BUCKETS: [f64; 12] = [
    1.0, 2.0, 3.0, 5.0, 10.0, 15.0, 30.0, 60.0, 120.0, 300.0, 900.0, 1800.0,
];

/// The way by which a job came in.
#[derive(Clone, Copy, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Via {
    Http,
    Grpc,
}

impl Via {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// This coordinator's own series. Clones share them.
#[derive(Clone)]
pub struct Metrics {
    stage_seconds: HistogramVec,
    job_seconds: HistogramVec,
    refused: IntCounterVec,
    kinds: &'static [&'static str],
}

impl Metrics {
    /// Each of `kinds` is counted from zero, since Prometheus sees no increase in a series' first
    /// sample.
    pub fn new(kinds: &'static [&'static str]) -> Self {
        let stage_options = HistogramOpts::new(
            "stage_seconds",
            "Time that a verified partition spent in each stage",
        )
        .buckets(exponential_buckets(0.01, 3.0, 12).expect(VALID));
        let job_options =
            HistogramOpts::new("job_seconds", "Time from accepting a job to its proof")
                .buckets(JOB_BUCKETS.into());
        let refused_options = Opts::new("jobs_refused_total", "Jobs that were not accepted");
        let metrics = Self {
            stage_seconds: HistogramVec::new(stage_options, &["circuit", "stage"]).expect(VALID),
            job_seconds: HistogramVec::new(job_options, &["kind"]).expect(VALID),
            refused: IntCounterVec::new(refused_options, &["via"]).expect(VALID),
            kinds,
        };
        for kind in kinds {
            metrics.job_seconds.with_label_values(&[kind]);
        }
        for via in Via::VARIANTS {
            metrics.refused.with_label_values(&[via.name()]);
        }
        metrics
    }

    pub fn note_verified(&self, circuit: &str, partition: &Partition) {
        for stage in Timing::STAGES {
            if let Some(millis) = partition.report.timings.get(stage) {
                let series = self
                    .stage_seconds
                    .with_label_values(&[circuit, stage.name()]);
                series.observe(millis / 1e3);
            }
        }
    }

    pub fn note_done(&self, kind: &str, seconds: f64) {
        self.job_seconds.with_label_values(&[kind]).observe(seconds);
    }

    pub fn note_refused(&self, via: Via) {
        self.refused.with_label_values(&[via.name()]).inc();
    }

    /// These series, and those that it reads from the store now.
    pub fn render(&self, scene: &Scene, limit: Backlog) -> Result<String> {
        let Scene { queue, nodes, .. } = scene;
        let counters = queue.counters()?;
        let bottleneck = views::bottleneck(queue, &counters, nodes)?;
        let unfinished = scene.unfinished(&Caller::administrator())?;

        let scrape = Scrape(Registry::new_custom(Some("proofyard".into()), None).expect(VALID));
        scrape.add(self.stage_seconds.clone());
        scrape.add(self.job_seconds.clone());
        scrape.add(self.refused.clone());
        scrape.jobs(&counters, self.kinds);
        scrape.backlog(&counters, limit);
        scrape.bottleneck(bottleneck.map(|found| found.stage));
        scrape.deadlines(&counters, &unfinished, self.kinds, scene.now);
        scrape.unprovable(&unfinished, nodes);
        scrape.nodes(nodes);
        scrape.lost_nodes(&Roster::of(queue).lost()?);
        scrape.devices(nodes);
        Ok(TextEncoder::new()
            .encode_to_string(&scrape.0.gather())
            .expect(VALID))
    }
}

/// One answer to `/metrics`, as it is put together.
struct Scrape(Registry);

fn set(gauge: &GaugeVec, labels: &[&str], value: f64) {
    gauge.with_label_values(labels).set(value);
}

impl Scrape {
    fn add<T: Collector + Clone + 'static>(&self, family: T) -> T {
        self.0.register(Box::new(family.clone())).expect(VALID);
        family
    }

    fn gauge(&self, name: &str, help: &str, labels: &[&str]) -> GaugeVec {
        self.add(GaugeVec::new(Opts::new(name, help), labels).expect(VALID))
    }

    fn counter<T: Atomic + 'static>(
        &self,
        name: &str,
        help: &str,
        labels: &[&str],
    ) -> GenericCounterVec<T> {
        self.add(GenericCounterVec::new(Opts::new(name, help), labels).expect(VALID))
    }

    fn jobs(&self, counters: &Counters, kinds: &[&str]) {
        let zeros = || kinds.iter().map(|&kind| (kind, 0));
        let kept = self.gauge("jobs", "Jobs that are kept", &["kind", "state"]);
        for state in State::ALL {
            for (kind, count) in zeros().chain(counters.jobs(state)) {
                set(&kept, &[kind, state.name()], count as f64);
            }
        }
        let ended: IntCounterVec = self.counter(
            "jobs_ended_total",
            "Jobs that have ended",
            &["kind", "state"],
        );
        for state in [State::Done, State::Failed, State::Cancelled] {
            for (kind, count) in zeros().chain(counters.ever(state)) {
                ended.with_label_values(&[kind, state.name()]).inc_by(count);
            }
        }
    }

    fn deadlines(
        &self,
        counters: &Counters,
        unfinished: &[(&Outstanding, Estimate)],
        kinds: &[&str],
        now: Micros,
    ) {
        let help = "Unfinished jobs that should end after they are due, or that nothing can prove";
        let at_risk = self.gauge("jobs_at_risk", help, &["kind"]);
        let late = self.gauge(
            "jobs_late",
            "Unfinished jobs that are past their time",
            &["kind"],
        );
        let help = "Jobs that were done, or failed, after they were due";
        let missed: IntCounterVec = self.counter("jobs_ended_late_total", help, &["kind"]);
        for &kind in kinds {
            let own = || unfinished.iter().filter(|(job, _)| job.kind == kind);
            set(
                &at_risk,
                &[kind],
                own().filter(|(_, estimate)| estimate.is_at_risk).count() as f64,
            );
            set(
                &late,
                &[kind],
                own().filter(|(job, _)| job.is_late(now)).count() as f64,
            );
            missed.with_label_values(&[kind]);
        }
        for (kind, count) in counters.ever_late() {
            missed.with_label_values(&[kind]).inc_by(count);
        }
    }

    fn unprovable(&self, unfinished: &[(&Outstanding, Estimate)], nodes: &[Node]) {
        let help = "Unfinished jobs that no node which takes work can prove";
        let gauge = self.gauge("jobs_unprovable", help, &["circuit"]);
        for offer in nodes.iter().flat_map(|node| &node.status.offers) {
            set(&gauge, &[&offer.circuit], 0.0);
        }
        for (job, _) in unfinished
            .iter()
            .filter(|(_, estimate)| estimate.is_unprovable)
        {
            gauge.with_label_values(&[&job.circuit]).inc();
        }
    }

    fn lost_nodes(&self, lost: &[Node]) {
        let help = "Nodes that were lost in the last day, and have not come back";
        let gauge = self.gauge("nodes_gone", help, &["role"]);
        for role in Role::ALL {
            let count = lost.iter().filter(|node| node.role == role).count();
            set(&gauge, &[role.into()], count as f64);
        }
    }

    fn backlog(&self, counters: &Counters, limit: Backlog) {
        let partitions = self.gauge("partitions", "Partitions of unfinished jobs", &["stage"]);
        for &state in PartitionState::ALL {
            set(
                &partitions,
                &[state.name()],
                counters.partitions(state) as f64,
            );
        }
        let unfinished_jobs = counters.unfinished_from(0) as f64;
        let unfinished_bytes = counters.unfinished_bytes() as f64;
        let inputs = self.gauge("input_bytes", "Inputs in the store", &["jobs"]);
        set(&inputs, &["unfinished"], unfinished_bytes);
        set(&inputs, &["stopped"], counters.stopped_bytes() as f64);

        let help = "Unfinished work over the limit at which jobs are refused";
        let ratio = self.gauge("backlog_ratio", help, &["limit"]);
        set(&ratio, &["jobs"], unfinished_jobs / limit.jobs as f64);
        set(&ratio, &["bytes"], unfinished_bytes / limit.bytes as f64);
    }

    fn bottleneck(&self, found: Option<BottleneckStage>) {
        let gauge = self.gauge(
            "bottleneck",
            "1 for the stage that holds the queue up",
            &["stage"],
        );
        for &stage in BottleneckStage::VARIANTS {
            set(&gauge, &[stage.into()], (found == Some(stage)).into());
        }
    }

    fn nodes(&self, nodes: &[Node]) {
        let working = self.gauge("nodes", "Nodes that take work", &["role"]);
        for role in Role::ALL {
            let of_role = nodes
                .iter()
                .filter(|node| node.role == role && !node.draining);
            set(&working, &[role.into()], of_role.count() as f64);
        }
        let memory = self.gauge(
            "node_memory_bytes",
            "Resident memory of the node's process",
            &["node"],
        );
        for node in nodes {
            if let Some(bytes) = node.memory {
                set(&memory, &[&node.name], bytes as f64);
            }
        }
    }

    fn devices(&self, nodes: &[Node]) {
        let labels = ["node", "device"];
        let aside = self.gauge(
            "device_set_aside",
            "1 while a device is out of use because it failed, hung or made wrong proofs",
            &labels,
        );
        let used = self.gauge("device_memory_bytes", "Device memory in use", &labels);
        let busy: CounterVec = self.counter(
            "device_busy_seconds_total",
            "Time for which workers have held the device's mutex",
            &labels,
        );
        for node in nodes {
            for device in &node.status.devices {
                let ordinal = device.ordinal.to_string();
                let values = [node.name.as_str(), &ordinal];
                let used_bytes = device.total_memory.saturating_sub(device.free_memory);
                set(&aside, &values, device.set_aside.is_some().into());
                set(&used, &values, used_bytes as f64);
                busy.with_label_values(&values).inc_by(device.busy_seconds);
            }
        }
    }
}
