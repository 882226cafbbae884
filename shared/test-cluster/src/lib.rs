//! A queue on a temporary store, for testing one service's actors alone. Only tests import it.

use std::time::Duration;

use proofyard_queue::{
    Backlog, Claimer, ClaimingDevice, Destination, Event, Job, Partition, PartitionBlobs,
    PartitionLease, Queue, Report, Spec, Submission,
};
use proofyard_store::EmbeddedStore;
use proofyard_types::{CircuitSpec, Class, PartitionState};
use uuid::Uuid;

/// Only a test that is failing waits this long. No lease lapses sooner.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// A made-up circuit of that class.
pub fn circuit(class: Class) -> CircuitSpec {
    CircuitSpec {
        circuit: format!("{class:?}").to_lowercase(),
        key: "key".into(),
        express: class == Class::Express,
        assignment_bytes: 1 << 20,
    }
}

/// Waits until `holds`, and names the state if it never does.
pub async fn eventually(state: &str, mut holds: impl FnMut() -> bool) {
    let reached = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    if tokio::time::timeout(PATIENCE, reached).await.is_err() {
        panic!("waited in vain until {state}");
    }
}

/// An empty queue, and the means to play any role but the one under test.
pub struct TestCluster {
    pub queue: Queue,
    claimer: Claimer,
    _folder: tempfile::TempDir,
}

impl TestCluster {
    #[expect(clippy::new_without_default, reason = "it creates files")]
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let store = EmbeddedStore::open(&folder.path().join("store")).unwrap();
        let queue = Queue::open(store, PATIENCE).unwrap();
        Self {
            claimer: Claimer::new(queue.clone(), "the test".into()),
            queue,
            _folder: folder,
        }
    }

    /// A job with one partition for each text, which is both its input and its statement.
    pub fn submit(&self, circuit: CircuitSpec, inputs: &[&str]) -> Uuid {
        self.submit_spec(
            Spec {
                circuit,
                ..Spec::default()
            },
            inputs,
        )
    }

    pub fn submit_spec(&self, mut spec: Spec, inputs: &[&str]) -> Uuid {
        spec.content = Uuid::new_v4().to_string();
        let blobs = |&input: &&str| PartitionBlobs {
            input: input.into(),
            statement: input.into(),
        };
        let submission = Submission {
            spec,
            partitions: inputs.iter().map(blobs).collect(),
        };
        let unlimited = Backlog {
            jobs: u64::MAX,
            bytes: u64::MAX,
        };
        self.queue.submit(&submission, unlimited).unwrap().id
    }

    pub fn job(&self, id: Uuid) -> Job {
        self.queue.job(id).unwrap()
    }

    /// Returns the job's first partition, once that is in `state`.
    pub async fn await_state(&self, id: Uuid, state: PartitionState) -> Partition {
        let mut partition = Partition::default();
        eventually(&format!("the partition is {state}"), || {
            partition = self.job(id).partitions.remove(0);
            partition.stage.state() == state
        })
        .await;
        partition
    }

    /// Makes the next queued partition ready, as a synth node would.
    pub fn pretend_to_synthesize(&self, circuit: &CircuitSpec) -> PartitionLease {
        let circuits = std::slice::from_ref(circuit);
        let claim = self
            .claimer
            .synthesis(circuit.class(), circuits, &|_, _| true)
            .unwrap()
            .unwrap();
        self.queue
            .report(claim.lease, &Event::Synthesized { takers: Vec::new() })
            .unwrap()
            .unwrap();
        claim.lease
    }

    /// Takes the next queued partition as far as a proof of 192 zeros, as two nodes would.
    pub fn pretend_to_prove(&self, circuit: &CircuitSpec) {
        self.pretend_to_synthesize(circuit);
        let circuits = std::slice::from_ref(circuit);
        let destination = Destination {
            address: String::new(),
            secret: [0; 16],
            encrypts: true,
        };
        let claim = self
            .claimer
            .proving(
                circuit.class(),
                &ClaimingDevice::alone(0, circuits),
                destination,
            )
            .unwrap()
            .unwrap();
        let proved = Event::Proved {
            proof: vec![0; 192],
            report: Report::default(),
        };
        for event in [Event::Received, proved] {
            self.queue.report(claim.lease, &event).unwrap().unwrap();
        }
    }
}
