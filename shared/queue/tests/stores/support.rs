//! Jobs to submit, and the means to play a node.

use std::time::Duration;

use proofyard_queue::{
    Backlog, Claim, Claimer, ClaimingDevice, Destination, Event, Filter, Job, PartitionBlobs,
    PartitionLease, Queue, Report, Spec, Stage, Submission,
};
use proofyard_store::Store;
use proofyard_types::{CircuitSpec, Class, PartitionState, State, Timing};

/// No lease lapses by itself in a test.
pub const LEASE: Duration = Duration::from_secs(600);
pub const ROOMY: Backlog = Backlog {
    jobs: 10_000,
    bytes: u64::MAX,
};

pub fn queue_on(store: impl Store + 'static) -> Queue {
    Queue::open(store, LEASE).unwrap()
}

pub fn circuit(name: &str) -> CircuitSpec {
    CircuitSpec {
        circuit: name.into(),
        express: name == "express",
        ..CircuitSpec::default()
    }
}

/// What the tests' nodes can take.
pub fn offered() -> [CircuitSpec; 3] {
    ["usual", "other", "express"].map(circuit)
}

/// Some contents name a circuit of their own. Each partition's input is its number.
pub fn submission(content: &str, priority: u8, partitions: u8) -> Submission {
    let has_own_circuit = ["other", "unwanted", "express"].contains(&content);
    let spec = Spec {
        content: content.into(),
        circuit: circuit(if has_own_circuit { content } else { "usual" }),
        priority,
        ..Spec::default()
    };
    let blobs = |partition: u8| PartitionBlobs {
        input: vec![partition],
        statement: vec![!partition],
    };
    Submission {
        spec,
        partitions: (0..partitions).map(blobs).collect(),
    }
}

pub fn submit(queue: &Queue, content: &str, priority: u8, partitions: u8) -> Job {
    queue
        .submit(&submission(content, priority, partitions), ROOMY)
        .unwrap()
}

pub fn claimer(queue: &Queue) -> Claimer {
    Claimer::new(queue.clone(), "a node".into())
}

pub fn destination() -> Destination {
    Destination {
        address: "there".into(),
        secret: [1; 16],
        encrypts: false,
    }
}

pub fn claim_synthesis(queue: &Queue) -> Option<Claim<PartitionLease>> {
    claimer(queue)
        .synthesis(Class::Normal, &offered(), &|_, _| true)
        .unwrap()
}

pub fn claim_proving(queue: &Queue, loaded: &[CircuitSpec]) -> Option<Claim<PartitionLease>> {
    claimer(queue)
        .proving(
            Class::Normal,
            &ClaimingDevice {
                loaded,
                ..ClaimingDevice::alone(0, &offered())
            },
            destination(),
        )
        .unwrap()
}

/// Whether the lease was still held.
pub fn report(queue: &Queue, lease: PartitionLease, event: Event) -> bool {
    queue.report(lease, &event).unwrap().is_some()
}

pub fn prove_next_of(queue: &Queue, class: Class) -> PartitionLease {
    prove_next_in(queue, class, 1.0)
}

/// Its proof is its input, and it has had its card for so many milliseconds.
pub fn prove_next_in(queue: &Queue, class: Class, card_millis: f64) -> PartitionLease {
    let synth = claimer(queue).synthesis(class, &offered(), &|_, _| true);
    let synth = synth.unwrap().unwrap().lease;
    assert!(report(
        queue,
        synth,
        Event::Synthesized { takers: Vec::new() }
    ));
    let gpu = claimer(queue).proving(class, &ClaimingDevice::alone(0, &offered()), destination());
    let gpu = gpu.unwrap().unwrap().lease;
    let Some(Stage::Fetching {
        destination: seen, ..
    }) = queue
        .partition(synth)
        .unwrap()
        .map(|partition| partition.stage)
    else {
        panic!("the synth node is not told where to send it");
    };
    assert_eq!(seen, destination());
    assert!(report(queue, gpu, Event::Received));
    assert_eq!(queue.partition(synth).unwrap(), None);
    let proof = queue
        .input(&queue.job(gpu.job).unwrap(), gpu.partition)
        .unwrap()
        .unwrap();
    let mut measured = Report::default();
    measured.timings.set(Timing::LockHold, card_millis);
    measured.timings.set(Timing::Kernel, card_millis);
    let proved = Event::Proved {
        proof,
        report: measured,
    };
    assert!(report(queue, gpu, proved));
    gpu
}

pub fn finish_next_partition(queue: &Queue) {
    let lease = prove_next_of(queue, Class::Normal);
    assert!(report(queue, lease, Event::Verified));
}

pub fn in_parallel<T: Send>(threads: usize, work: impl Fn() -> T + Sync) -> Vec<T> {
    std::thread::scope(|scope| {
        let running: Vec<_> = (0..threads).map(|_| scope.spawn(&work)).collect();
        running
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    })
}

/// Once every job that has ended is purged.
pub fn assert_nothing_is_left(queue: &Queue) {
    queue.purge(u64::MAX, u64::MAX).unwrap();
    let counters = queue.counters().unwrap();
    for state in State::ALL {
        assert!(
            counters.jobs(state).all(|(_, count)| count == 0),
            "{counters:?}"
        );
    }
    for &state in PartitionState::ALL {
        assert_eq!(counters.partitions(state), 0, "{state}");
    }
    assert_eq!(counters.unfinished_from(0), 0);
    assert_eq!(counters.unfinished_bytes(), 0);
    assert_eq!(counters.stopped_bytes(), 0);
    assert!(
        queue
            .list(&Filter::default(), "", 1)
            .unwrap()
            .jobs
            .is_empty()
    );
    assert!(queue.leased().unwrap().is_empty());
    for class in Class::ALL {
        assert_eq!(queue.outstanding(class).unwrap(), []);
    }
}
