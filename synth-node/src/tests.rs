//! The synth-node actor alone: the test plays the coordinator and the GPU node.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use proofyard_groth16::Assignment;
use proofyard_membership::{Member, Parting, Status};
use proofyard_queue::{ClaimingDevice, Destination, Event};
use proofyard_supervision::{Fatal, Supervisor, blocking, root};
use proofyard_test_cluster::{PATIENCE, TestCluster, circuit, eventually};
use proofyard_types::{CircuitSpec, Class, FaultCode, PartitionState, Role};
use proofyard_wire::Exchange;
use proofyard_workload::Synthesizer;

use crate::Config;

/// Does what a partition's input says.
#[derive(Default)]
struct Scripted {
    has_panicked: AtomicBool,
}

impl Synthesizer for Scripted {
    fn synthesize(&self, input: &[u8]) -> proofyard_workload::Result<Assignment> {
        match input {
            b"panic once" if !self.has_panicked.swap(true, Relaxed) => panic!("as scripted"),
            b"hang" => loop {
                std::thread::park();
            },
            _ => Ok(Assignment::default()),
        }
    }

    fn compact_bytes(&self) -> BTreeMap<String, u64> {
        [(huge_but_compact().circuit, 1 << 20)].into()
    }

    fn self_test(&self) -> proofyard_workload::Result<()> {
        Ok(())
    }
}

/// In its packed form, one assignment is more than the node's memory.
fn huge_but_compact() -> CircuitSpec {
    CircuitSpec {
        circuit: "compact".into(),
        assignment_bytes: 1 << 40,
        ..circuit(Class::Normal)
    }
}

struct Fixture {
    cluster: TestCluster,
    exchange: Exchange,
    synth: Member,
    gpu: Member,
}

impl Fixture {
    /// One worker, so the outbox has two places.
    fn new(step_limit: Duration, supervisor: Supervisor) -> Self {
        let cluster = TestCluster::new();
        let exchange = Exchange::default();
        let mut offers = Vec::from(Class::ALL.map(circuit));
        offers.push(huge_but_compact());
        let status = Status {
            offers,
            ..Status::default()
        };
        let gpu = Member::node(
            cluster.queue.clone(),
            "gpu".into(),
            Role::Gpu,
            status,
            supervisor.clone(),
        )
        .unwrap();
        let config = Config {
            workers: 1,
            outbox_bytes: 1 << 30,
            memory_bytes: 1 << 34,
            step_limit,
        };
        let synthesizer = Arc::new(Scripted::default());
        let synth = crate::start(
            "synth".into(),
            config,
            cluster.queue.clone(),
            synthesizer,
            exchange.clone(),
            supervisor,
        )
        .unwrap();
        Self {
            cluster,
            exchange,
            synth,
            gpu,
        }
    }
}

#[actix::test]
async fn a_full_outbox_stops_the_node_until_a_gpu_takes_from_it() {
    let fixture = Fixture::new(PATIENCE, root().0);
    let job = fixture
        .cluster
        .submit(circuit(Class::Normal), &["a", "b", "c"]);
    let ready = || fixture.cluster.job(job).count(PartitionState::Ready);
    eventually("two partitions are ready", || ready() == 2).await;

    // Express work goes past it. By then the node has also had every chance to claim the third.
    let express = fixture.cluster.submit(circuit(Class::Express), &["d"]);
    fixture
        .cluster
        .await_state(express, PartitionState::Ready)
        .await;
    assert_eq!(fixture.cluster.job(job).count(PartitionState::Queued), 1);

    let expected = fixture.exchange.expect();
    let destination = Destination {
        address: String::new(),
        secret: expected.secret,
        encrypts: true,
    };
    let circuits = [circuit(Class::Normal)];
    let held = fixture
        .gpu
        .claim(|claimer| {
            claimer.proving(
                Class::Normal,
                &ClaimingDevice::alone(0, &circuits),
                destination,
            )
        })
        .unwrap();
    blocking(move || expected.receive(0, PATIENCE))
        .await
        .unwrap()
        .unwrap();
    assert!(held.report(&Event::Received));
    eventually("the third is ready", || ready() == 2).await;
    assert_eq!(fixture.cluster.job(job).count(PartitionState::Proving), 1);
}

#[actix::test]
async fn a_compact_assignment_counts_at_its_own_size() {
    let fixture = Fixture::new(PATIENCE, root().0);
    let job = fixture.cluster.submit(huge_but_compact(), &["a", "b"]);
    let ready = || fixture.cluster.job(job).count(PartitionState::Ready);
    eventually("both partitions are in the outbox", || ready() == 2).await;
}

#[actix::test]
async fn assignments_are_handed_back_when_the_last_gpu_node_goes_or_the_node_drains() {
    for is_drain in [false, true] {
        let fixture = Fixture::new(PATIENCE, root().0);
        let job = fixture.cluster.submit(circuit(Class::Normal), &["a"]);
        fixture
            .cluster
            .await_state(job, PartitionState::Ready)
            .await;
        if is_drain {
            fixture.synth.drain().await;
        } else {
            fixture.gpu.leave(Parting::Planned).await;
        }
        let partition = fixture
            .cluster
            .await_state(job, PartitionState::Queued)
            .await;
        assert_eq!(partition.attempts, 0);
    }
}

#[actix::test]
async fn a_worker_that_panics_is_replaced_at_the_cost_of_one_attempt() {
    let fixture = Fixture::new(PATIENCE, root().0);
    let job = fixture
        .cluster
        .submit(circuit(Class::Normal), &["panic once"]);
    let partition = fixture
        .cluster
        .await_state(job, PartitionState::Ready)
        .await;
    assert_eq!(partition.attempts, 2);
    let fault = partition.last_fault.unwrap();
    assert_eq!(fault.code, FaultCode::Internal);
    assert!(fault.detail.ends_with("as scripted"), "{fault:?}");
}

#[actix::test]
async fn a_hung_synthesis_is_fatal_and_costs_an_attempt() {
    let (supervisor, fatal) = root();
    let fixture = Fixture::new(Duration::from_millis(1), supervisor);
    let job = fixture.cluster.submit(circuit(Class::Normal), &["hang"]);
    assert!(matches!(fatal.await, Fatal::StepHung(_)));
    let partition = fixture
        .cluster
        .await_state(job, PartitionState::Queued)
        .await;
    assert_eq!(partition.attempts, 1);
    assert_eq!(partition.last_fault.unwrap().code, FaultCode::TimedOut);
}
