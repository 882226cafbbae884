//! The heartbeat alone, on an embedded store.

use std::time::Duration;

use futures_util::{FutureExt, StreamExt};
use proofyard_queue::{Backlog, Job, PartitionBlobs, PartitionLease, Spec, Stage, Submission};
use proofyard_store::EmbeddedStore;
use proofyard_types::{CircuitSpec, Class};

use super::*;
use crate::roster::Roster;

struct Fixture {
    member: Member,
    job: Job,
    _folder: tempfile::TempDir,
}

impl Fixture {
    /// A synth node, and a job of one partition.
    fn new(lease_time: Duration, supervisor: Supervisor) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let store = EmbeddedStore::open(&folder.path().join("store")).unwrap();
        let queue = Queue::open(store, lease_time).unwrap();
        let submission = Submission {
            spec: Spec::default(),
            partitions: vec![PartitionBlobs {
                input: vec![],
                statement: vec![],
            }],
        };
        let job = queue
            .submit(&submission, Backlog { jobs: 1, bytes: 1 })
            .unwrap();
        let member = Member::node(
            queue,
            "synth".into(),
            Role::Synth,
            Status::default(),
            supervisor,
        )
        .unwrap();
        Self {
            member,
            job,
            _folder: folder,
        }
    }

    fn claim(&self) -> Held<PartitionLease> {
        let circuits = [CircuitSpec::default()];
        self.member
            .claim(|claimer| claimer.synthesis(Class::Normal, &circuits, &|_, _| true))
            .unwrap()
    }

    fn partition(&self) -> proofyard_queue::Partition {
        self.member
            .queue()
            .job(self.job.id)
            .unwrap()
            .partitions
            .remove(0)
    }

    fn roster(&self) -> Roster {
        Roster::of(self.member.queue())
    }

    fn assert_handed_back(&self) {
        let partition = self.partition();
        assert_eq!(partition.stage, Stage::Queued);
        assert_eq!(partition.attempts, 0);
    }
}

/// So long that no test sees a beat that it did not cause.
const LONG: Duration = Duration::from_secs(600);

#[actix::test]
async fn a_held_lease_is_renewed() {
    let (supervisor, _fatal) = proofyard_supervision::root();
    let fixture = Fixture::new(Duration::from_millis(40), supervisor);
    let held = fixture.claim();
    let first = held.job.partitions[0].stage.clone();
    let renewed = async {
        while fixture.partition().stage == first {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), renewed)
        .await
        .unwrap();
    assert!(matches!(
        fixture.partition().stage,
        Stage::Synthesizing { .. }
    ));
}

#[actix::test]
async fn a_drain_lasts_until_the_last_lease_is_handed_back() {
    let (supervisor, _fatal) = proofyard_supervision::root();
    let fixture = Fixture::new(LONG, supervisor);
    let held = fixture.claim();
    let mut drained = Box::pin(fixture.member.drain());
    assert_eq!(drained.as_mut().now_or_never(), None);
    // Commands are done in order, so the drain has been seen by now.
    fixture.member.set_status(Status::default()).await;
    assert!(fixture.member.is_draining());
    assert!(fixture.roster().nodes().unwrap()[0].draining);
    assert_eq!(drained.as_mut().now_or_never(), None);

    drop(held);
    drained.await;
    fixture.assert_handed_back();
}

#[actix::test]
async fn a_drain_lasts_until_the_last_lease_is_over() {
    let (supervisor, _fatal) = proofyard_supervision::root();
    let fixture = Fixture::new(LONG, supervisor);
    let held = fixture.claim();
    let mut drained = Box::pin(fixture.member.drain());
    assert_eq!(drained.as_mut().now_or_never(), None);
    fixture.member.set_status(Status::default()).await;
    assert_eq!(drained.as_mut().now_or_never(), None);

    held.forget();
    drained.await;
    let stage = fixture.partition().stage;
    assert!(
        matches!(stage, Stage::Synthesizing { .. }),
        "it is not handed back"
    );
}

#[actix::test]
async fn leaving_hands_back_what_is_held_and_what_is_claimed_too_late() {
    let (supervisor, _fatal) = proofyard_supervision::root();
    let fixture = Fixture::new(LONG, supervisor);
    let _held = fixture.claim();
    fixture.member.leave(Parting::Planned).await;
    fixture.assert_handed_back();
    assert!(fixture.roster().nodes().unwrap().is_empty());
    assert!(fixture.roster().lost().unwrap().is_empty());

    let _late = fixture.claim();
    fixture.member.set_status(Status::default()).await;
    fixture.assert_handed_back();
}

#[actix::test]
async fn orders_reach_the_node() {
    let (supervisor, _fatal) = proofyard_supervision::root();
    let fixture = Fixture::new(LONG, supervisor);
    let mut orders = Box::pin(fixture.member.orders());
    for drain in [true, false] {
        let given = fixture
            .roster()
            .order(fixture.member.name(), |orders, _| orders.drain = drain);
        assert!(given.unwrap().is_some());
        assert_eq!(orders.next().await.unwrap().drain, drain);
    }
    assert_eq!(fixture.roster().order("nobody", |_, _| ()).unwrap(), None);
}

#[actix::test]
async fn a_dead_heartbeat_hands_back_its_leases_and_is_fatal() {
    let (supervisor, fatal) = proofyard_supervision::root();
    let fixture = Fixture::new(LONG, supervisor);
    let _held = fixture.claim();
    fixture.member.heartbeat.mailbox.do_send(Command::Panic);
    assert_eq!(fatal.await, Fatal::ActorStopped("heartbeat"));
    fixture.assert_handed_back();
    assert_eq!(fixture.roster().lost().unwrap()[0].name, "synth");
}
