//! A GPU node alone, on the CPU backend and a tiny circuit.
//! The test plays the coordinator and the synth node.

mod script;

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use proofyard_groth16::SelfTest;
use proofyard_membership::{LoadOrder, Member, Node, Parting, Roster};
use proofyard_queue::Stage;
use proofyard_supervision::{Fatal, Supervisor, root};
use proofyard_test_cluster::{PATIENCE, TestCluster, circuit, eventually};
use proofyard_types::{CircuitSpec, Class, FaultCode, PartitionState};
use proofyard_wire::{Exchange, Privacy};
use uuid::Uuid;

use self::script::{Mishap, Script};
use crate::card::Card;
use crate::config::Config;
use crate::mutex::tests::Panic;
use crate::startup::Startup;

struct Fixture {
    cluster: TestCluster,
    script: Script,
    exchange: Exchange,
    cards: Vec<Arc<Card>>,
    member: Member,
}

fn normal() -> CircuitSpec {
    circuit(Class::Normal)
}

fn other() -> CircuitSpec {
    CircuitSpec {
        circuit: "other".into(),
        ..normal()
    }
}

impl Fixture {
    /// Each device has one worker, so a test notices if it is lost.
    async fn new(devices: u32, step_limit: Duration, supervisor: Supervisor) -> Self {
        let cluster = TestCluster::new();
        let script = Script::default();
        *script.catalog.lock().unwrap() = vec![normal(), other()];
        let exchange = Exchange::default();
        let config = Config {
            name: "gpu".into(),
            devices: (0..devices).collect(),
            workers_per_device: 1,
            memory_limit: None,
            only: None,
            address: String::new(),
            exchange: exchange.clone(),
            load_progress: |_, _| Box::new(|_| {}),
            step_limit,
            retest_interval: PATIENCE,
        };
        let shared = Arc::new(script.clone());
        let startup = Startup::open_devices(config, shared.clone(), shared)
            .await
            .unwrap();
        let cards = startup
            .devices
            .iter()
            .map(|device| device.card.clone())
            .collect();
        let member = startup.join(cluster.queue.clone(), supervisor).unwrap();
        Self {
            cluster,
            script,
            exchange,
            cards,
            member,
        }
    }

    /// Submits a job of one partition, and hands the node its assignment.
    async fn feed(&self, spec: &CircuitSpec) -> Uuid {
        let job = self.cluster.submit(spec.clone(), &["input"]);
        self.attempt(job).await;
        job
    }

    async fn attempt(&self, job: Uuid) {
        self.cluster
            .pretend_to_synthesize(&self.cluster.job(job).spec.circuit);
        let partition = self
            .cluster
            .await_state(job, PartitionState::Fetching)
            .await;
        let Stage::Fetching { destination, .. } = partition.stage else {
            unreachable!();
        };
        self.exchange
            .deliver(
                "",
                destination.secret,
                Privacy::Encrypted,
                SelfTest::assignment(),
            )
            .unwrap();
    }

    fn order_preload(&self, spec: &CircuitSpec) {
        let order = |given_at| LoadOrder {
            given_at,
            load: true,
        };
        let roster = Roster::of(&self.cluster.queue);
        let given = roster.order(self.member.name(), |orders, now| {
            orders.circuits.insert(spec.circuit.clone(), order(now));
        });
        given.unwrap().unwrap();
    }

    fn record(&self) -> Node {
        Roster::of(&self.cluster.queue)
            .node(self.member.name())
            .unwrap()
            .unwrap()
    }

    /// On the first device.
    fn loaded(&self) -> Vec<String> {
        let device = self.record().status.devices.remove(0);
        device
            .loaded
            .into_iter()
            .map(|loaded| loaded.circuit)
            .collect()
    }
}

#[actix::test]
async fn a_circuit_is_loaded_when_it_is_needed_and_makes_room_for_the_next() {
    let node = Fixture::new(1, PATIENCE, root().0).await;
    assert!(node.loaded().is_empty());
    for spec in [normal(), other(), normal()] {
        let job = node.feed(&spec).await;
        let partition = node
            .cluster
            .await_state(job, PartitionState::Verifying)
            .await;
        assert_eq!(partition.attempts, 1);
        assert_eq!(node.loaded(), [spec.circuit]);
    }
}

#[actix::test]
async fn a_worker_that_panics_is_replaced_at_the_cost_of_one_attempt() {
    let node = Fixture::new(1, PATIENCE, root().0).await;
    node.script.arrange(Mishap::StagePanics);
    let job = node.feed(&normal()).await;
    let partition = node.cluster.await_state(job, PartitionState::Queued).await;
    assert_eq!(partition.last_fault.unwrap().code, FaultCode::Internal);

    node.attempt(job).await;
    let partition = node
        .cluster
        .await_state(job, PartitionState::Verifying)
        .await;
    assert_eq!(partition.attempts, 2);
    // Its pin has gone too, or this could not evict the circuit.
    let job = node.feed(&other()).await;
    node.cluster
        .await_state(job, PartitionState::Verifying)
        .await;
}

#[actix::test]
async fn a_dead_mutex_ends_the_node() {
    let (supervisor, fatal) = root();
    let node = Fixture::new(1, PATIENCE, supervisor).await;
    node.cards[0].mutex.do_send(Panic);
    assert_eq!(fatal.await, Fatal::ActorStopped("GPU mutex"));
}

#[actix::test]
async fn a_device_error_during_a_preload_ends_the_node() {
    let (supervisor, fatal) = root();
    let node = Fixture::new(1, PATIENCE, supervisor).await;
    node.script.arrange(Mishap::LoadFailsDevice);
    node.order_preload(&normal());
    let detail = format!(
        "on {}, device 0 failed: it fell off the bus",
        node.member.name()
    );
    assert_eq!(fatal.await, Fatal::DeviceFailed(detail));
}

#[actix::test]
async fn what_is_fatal_for_a_partition_ends_the_node_and_costs_an_attempt() {
    let cases = [
        (Mishap::LoadFailsDevice, PATIENCE, FaultCode::DeviceFailed),
        (Mishap::StageFailsDevice, PATIENCE, FaultCode::DeviceFailed),
        (
            Mishap::StageHangs,
            Duration::from_millis(1),
            FaultCode::TimedOut,
        ),
    ];
    for (mishap, step_limit, code) in cases {
        let (supervisor, fatal) = root();
        let node = Fixture::new(1, step_limit, supervisor).await;
        node.script.arrange(mishap);
        let job = node.feed(&normal()).await;
        let cause = fatal.await.to_string();
        node.member.leave(Parting::Planned).await;
        let partition = node.cluster.await_state(job, PartitionState::Queued).await;
        assert_eq!(partition.attempts, 1);
        let fault = partition.last_fault.unwrap();
        assert_eq!(fault.code, code);
        assert_eq!(fault.detail, cause);
    }
}

#[actix::test]
async fn an_express_circuit_is_warmed_and_proved_while_a_preload_hangs() {
    let node = Fixture::new(1, PATIENCE, root().0).await;
    node.script.has_room.store(true, SeqCst);
    node.script.arrange(Mishap::LoadHangs);
    node.order_preload(&normal());
    eventually("the preload hangs", || node.script.has_happened()).await;

    let express = circuit(Class::Express);
    node.script.catalog.lock().unwrap().push(express.clone());
    eventually("it is warm", || node.loaded() == ["express"]).await;
    let job = node.feed(&express).await;
    node.cluster
        .await_state(job, PartitionState::Verifying)
        .await;
}

#[actix::test]
async fn an_express_circuit_with_no_room_waits_for_a_preload_and_then_evicts_it() {
    let node = Fixture::new(1, PATIENCE, root().0).await;
    node.script.arrange(Mishap::LoadHangs);
    node.order_preload(&normal());
    eventually("the preload hangs", || node.script.has_happened()).await;

    node.script
        .catalog
        .lock()
        .unwrap()
        .push(circuit(Class::Express));
    eventually("it has found no room", || {
        node.script.room_checks.load(SeqCst) == 2
    })
    .await;
    node.script.is_released.store(true, SeqCst);
    let has_obeyed = || !node.record().status.outcomes.is_empty();
    eventually("only it is loaded", || {
        has_obeyed() && node.loaded() == ["express"]
    })
    .await;
}

#[actix::test]
async fn express_work_is_proved_in_the_middle_of_another_turn() {
    let node = Fixture::new(1, PATIENCE, root().0).await;
    let express = circuit(Class::Express);
    node.script.catalog.lock().unwrap().push(express.clone());
    eventually("it is warm", || node.loaded() == ["express"]).await;
    node.script.arrange(Mishap::RunLingers);
    let long = node.feed(&normal()).await;
    eventually("its turn has begun", || node.script.has_happened()).await;

    let job = node.feed(&express).await;
    node.cluster
        .await_state(job, PartitionState::Verifying)
        .await;
    node.script.is_released.store(true, SeqCst);
    let partition = node
        .cluster
        .await_state(long, PartitionState::Verifying)
        .await;
    assert_eq!(partition.attempts, 1);
}

#[actix::test]
async fn a_file_that_fails_a_run_is_blamed_and_opened_afresh_for_the_next_attempt() {
    let node = Fixture::new(1, PATIENCE, root().0).await;
    node.script.arrange(Mishap::RunFindsBadPoint);
    let job = node.feed(&normal()).await;
    let declined = node.cluster.await_state(job, PartitionState::Queued).await;
    assert_eq!(declined.attempts, 0);
    assert_eq!(declined.last_fault.unwrap().code, FaultCode::BadParameters);
    assert!(node.loaded().is_empty());

    node.attempt(job).await;
    node.cluster
        .await_state(job, PartitionState::Verifying)
        .await;
}

#[actix::test]
async fn a_circuit_that_will_not_load_costs_no_attempt() {
    let node = Fixture::new(2, PATIENCE, root().0).await;
    node.script.arrange(Mishap::LoadFindsNoMemory);
    let job = node.feed(&normal()).await;
    let declined = node.cluster.await_state(job, PartitionState::Queued).await;
    assert_eq!(declined.attempts, 0);

    node.attempt(job).await;
    let proved = node
        .cluster
        .await_state(job, PartitionState::Verifying)
        .await;
    assert_eq!(proved.attempts, 1);
}

#[actix::test]
async fn a_circuit_that_would_not_load_is_named_until_it_has_given_a_proof() {
    let node = Fixture::new(1, PATIENCE, root().0).await;
    node.script.arrange(Mishap::LoadFindsNoMemory);
    let job = node.feed(&normal()).await;
    node.cluster.await_state(job, PartitionState::Queued).await;
    let unusable = node.record().status.unusable;
    assert_eq!(unusable[&normal().circuit].code, FaultCode::OutOfMemory);

    node.attempt(job).await;
    eventually("it is cleared", || node.record().status.unusable.is_empty()).await;
}
