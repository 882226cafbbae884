//! A GPU node on emulated cards, some of which fail.
//! The test plays the coordinator and the synth node.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, join};
use proofyard_cuda::CudaBackend;
use proofyard_cuda::driver::{Condition, Emulator};
use proofyard_groth16::{Assignment, Circuit, ParamFile, SelfTest};
use proofyard_membership::{LoadOrder, Member, Roster, Status};
use proofyard_queue::Stage;
use proofyard_supervision::{Fatal, root};
use proofyard_test_cluster::{PATIENCE, TestCluster, circuit, eventually};
use proofyard_types::{CircuitSpec, Class, FaultCode, PartitionState};
use proofyard_wire::{Exchange, Privacy};
use proofyard_workload::ProvingKeyStore;
use uuid::Uuid;

use crate::opener::OPEN_LIMIT;
use crate::{Config, StartError};

/// One circuit of each class, both of which are the self-test's.
struct Keys(SelfTest);

impl ProvingKeyStore for Keys {
    fn circuits(&self) -> Vec<CircuitSpec> {
        Class::ALL.map(circuit).into()
    }

    fn open(&self, _: &str) -> proofyard_workload::Result<(Arc<Circuit>, ParamFile)> {
        Ok((self.0.circuit.clone(), self.0.params.try_clone().unwrap()))
    }

    fn rehearsal(&self, _: &str) -> proofyard_workload::Result<Assignment> {
        Ok(SelfTest::assignment())
    }
}

/// The emulated cards. Dropping it mends them, since a runtime waits for its blocked threads.
struct Host {
    emulator: Emulator,
    cards: u32,
}

impl Host {
    fn new(cards: u32) -> Self {
        Self {
            emulator: Emulator::with_cards(cards),
            cards,
        }
    }

    fn set(&self, card: u32, condition: Condition) {
        self.emulator.set_condition(card, condition);
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        for card in 0..self.cards {
            self.set(card, Condition::Sound);
        }
    }
}

/// Lets that much time pass for the node's timers, in steps that its watchdogs count.
async fn skip(time: Duration) {
    let step = Duration::from_millis(250);
    tokio::time::pause();
    for _ in 0..time.div_duration_f64(step) as u32 {
        // A timer rounds its end up, so exactly one step would wake it only every second time.
        tokio::time::advance(step + Duration::from_millis(2)).await;
        tokio::task::yield_now().await;
    }
    tokio::time::resume();
}

struct Node {
    cluster: TestCluster,
    exchange: Exchange,
    member: Member,
    fatal: LocalBoxFuture<'static, Fatal>,
}

/// A partition that a card has claimed, and whose assignment it waits for.
struct Claimed {
    job: Uuid,
    card: u32,
    secret: [u8; 16],
}

impl Node {
    /// A card that is set aside is tested again at once.
    async fn start(host: &Host, workers_per_device: usize) -> Result<Self, StartError> {
        let cluster = TestCluster::new();
        let exchange = Exchange::default();
        let config = Config {
            name: "gpu".into(),
            devices: (0..host.cards).collect(),
            workers_per_device,
            memory_limit: None,
            only: None,
            address: String::new(),
            exchange: exchange.clone(),
            load_progress: |_, _| Box::new(|_| {}),
            step_limit: PATIENCE,
            retest_interval: Duration::from_millis(200),
        };
        let backend = Arc::new(CudaBackend::new(host.emulator.clone()));
        let keys = Arc::new(Keys(SelfTest::generate().unwrap()));
        let (supervisor, fatal) = root();
        let queue = cluster.queue.clone();
        Ok(Self {
            member: crate::start(config, queue, backend, keys, supervisor).await?,
            cluster,
            exchange,
            fatal: fatal.boxed_local(),
        })
    }

    async fn submit(&self, class: Class) -> Claimed {
        let job = self.cluster.submit(circuit(class), &["input"]);
        self.synthesize(job).await
    }

    /// It must be the oldest job that is queued.
    async fn synthesize(&self, job: Uuid) -> Claimed {
        let cluster = &self.cluster;
        cluster.pretend_to_synthesize(&cluster.job(job).spec.circuit);
        let partition = cluster.await_state(job, PartitionState::Fetching).await;
        let Stage::Fetching { destination, .. } = partition.stage else {
            unreachable!();
        };
        Claimed {
            job,
            card: partition.device.unwrap(),
            secret: destination.secret,
        }
    }

    fn deliver(&self, claimed: &Claimed) {
        let assignment = SelfTest::assignment();
        let delivered = self
            .exchange
            .deliver("", claimed.secret, Privacy::Encrypted, assignment);
        delivered.unwrap();
    }

    /// A node reports only a proof that it has verified. Returns the card that made it.
    async fn prove(&self, claimed: Claimed) -> u32 {
        self.deliver(&claimed);
        let proved = PartitionState::Verifying;
        self.cluster.await_state(claimed.job, proved).await;
        claimed.card
    }

    /// For two cards with one worker each.
    async fn assert_both_cards_prove(&self) {
        let first = self.submit(Class::Normal).await;
        let second = self.submit(Class::Normal).await;
        assert_ne!(self.prove(first).await, self.prove(second).await);
    }

    /// Returns the attempts that it has cost, and its fault.
    async fn await_requeued(&self, job: Uuid) -> (u32, Option<FaultCode>) {
        let partition = self.cluster.await_state(job, PartitionState::Queued).await;
        let code = partition.last_fault.map(|fault| fault.code);
        (partition.attempts, code)
    }

    fn status(&self) -> Status {
        let record = Roster::of(&self.cluster.queue).node(self.member.name());
        record.unwrap().unwrap().status
    }

    fn why_aside(&self, card: u32) -> Option<String> {
        self.status().devices.remove(card as usize).set_aside
    }

    async fn await_aside(&self, card: u32, words: &str) {
        eventually("it is set aside", || self.why_aside(card).is_some()).await;
        let reason = self.why_aside(card).unwrap();
        assert!(reason.contains(words), "{reason}");
    }

    fn assert_runs(self) {
        assert!(!self.member.is_draining());
        assert_eq!(self.fatal.now_or_never(), None);
    }
}

#[actix::test]
async fn a_card_that_fails_leaves_the_other_proving_and_comes_back_once_it_is_sound() {
    let host = Host::new(2);
    let node = Node::start(&host, 1).await.unwrap();
    node.assert_both_cards_prove().await;

    let claimed = node.submit(Class::Normal).await;
    let Claimed { job, card, .. } = claimed;
    host.set(card, Condition::Broken);
    node.deliver(&claimed);
    let charged = (1, Some(FaultCode::DeviceFailed));
    assert_eq!(node.await_requeued(job).await, charged);
    node.await_aside(card, &format!("device {card} failed"))
        .await;
    assert_eq!(node.prove(node.synthesize(job).await).await, 1 - card);
    let express = node.submit(Class::Express).await;
    assert_eq!(node.prove(express).await, 1 - card);

    host.set(card, Condition::Sound);
    eventually("it is back", || node.why_aside(card).is_none()).await;
    node.assert_both_cards_prove().await;
    node.assert_runs();
}

#[actix::test]
async fn a_card_that_does_not_open_is_listed_as_set_aside_and_joins_once_it_does() {
    let host = Host::new(2);
    host.set(0, Condition::Broken);
    let node = Node::start(&host, 1).await.unwrap();
    node.await_aside(0, "device 0 did not start").await;
    let listed = node.status().devices;
    assert!(listed.iter().all(|device| device.uuid.is_some()));
    assert_eq!(node.prove(node.submit(Class::Normal).await).await, 1);

    host.set(0, Condition::Sound);
    eventually("it has joined", || node.why_aside(0).is_none()).await;
    assert_eq!(node.status().devices.len(), 2);
    node.assert_both_cards_prove().await;
    node.assert_runs();
}

#[actix::test]
async fn a_node_none_of_whose_cards_opens_gives_each_reason() {
    let host = Host::new(2);
    host.set(0, Condition::Broken);
    host.set(1, Condition::Broken);
    let refusal = Node::start(&host, 1).await.err().unwrap().to_string();
    for words in ["device 0 did not start", "device 1 did not start"] {
        assert!(refusal.contains(words), "{refusal}");
    }
}

#[actix::test]
async fn a_fault_that_breaks_every_card_ends_the_node_and_costs_one_attempt() {
    let host = Host::new(3);
    let mut node = Node::start(&host, 1).await.unwrap();
    let claimed = node.submit(Class::Express).await;
    for card in 0..3 {
        host.set(card, Condition::Broken);
    }
    node.deliver(&claimed);
    assert!(matches!((&mut node.fatal).await, Fatal::DeviceFailed(_)));
    let charged = (1, Some(FaultCode::DeviceFailed));
    assert_eq!(node.await_requeued(claimed.job).await, charged);
}

#[actix::test]
async fn a_preload_goes_on_past_a_card_that_fails_in_it() {
    let host = Host::new(2);
    let node = Node::start(&host, 1).await.unwrap();
    host.set(0, Condition::Broken);
    let roster = Roster::of(&node.cluster.queue);
    let given = roster.order(node.member.name(), |orders, given_at| {
        let order = LoadOrder {
            given_at,
            load: true,
        };
        orders.circuits.insert("normal".into(), order);
    });
    given.unwrap().unwrap();

    eventually("it has obeyed", || !node.status().outcomes.is_empty()).await;
    let status = node.status();
    assert_eq!(status.outcomes["normal"].error, None);
    assert!(status.devices[0].set_aside.is_some());
    let loaded = &status.devices[1].loaded;
    assert!(loaded.iter().any(|copy| copy.circuit == "normal"));
    node.assert_runs();
}

#[actix::test]
async fn a_card_that_hangs_gives_up_all_its_partitions_and_only_one_pays() {
    let host = Host::new(2);
    let node = Node::start(&host, 2).await.unwrap();
    let mut on_first = Vec::new();
    let mut on_second = Vec::new();
    for _ in 0..4 {
        let claimed = node.submit(Class::Express).await;
        match claimed.card {
            0 => on_first.push(claimed),
            _ => on_second.push(claimed),
        }
    }
    for claimed in on_second {
        node.prove(claimed).await;
    }
    host.set(0, Condition::Hung);
    for claimed in &on_first {
        node.deliver(claimed);
    }
    eventually("both workers hang", || host.emulator.hung_calls(0) >= 2).await;
    // They hang as they stage, before their turns, and that wait has twice the limit.
    skip(2 * PATIENCE + PATIENCE / 10).await;

    node.await_aside(0, "is taken to have hung").await;
    let mut costs = Vec::new();
    for claimed in &on_first {
        costs.push(node.await_requeued(claimed.job).await);
    }
    costs.sort_by_key(|(attempts, _)| *attempts);
    assert_eq!(costs, [(0, None), (1, Some(FaultCode::TimedOut))]);
    for claimed in on_first {
        assert_eq!(node.prove(node.synthesize(claimed.job).await).await, 1);
    }
    node.assert_runs();
}

#[actix::test]
async fn a_card_that_hangs_as_it_opens_does_not_hold_up_the_node() {
    let host = Host::new(2);
    host.set(1, Condition::Hung);
    let time_passes = async {
        eventually("the opening hangs", || host.emulator.hung_calls(1) > 0).await;
        tokio::time::pause();
        tokio::time::advance(OPEN_LIMIT).await;
        tokio::time::resume();
    };
    let (node, ()) = join(Node::start(&host, 1), time_passes).await;
    let node = node.unwrap();
    node.await_aside(1, "is taken to have hung").await;
    assert_eq!(node.prove(node.submit(Class::Normal).await).await, 0);
    node.assert_runs();
}
