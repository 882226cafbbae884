//! The coordinator's actors alone, on a made-up workload. The test plays the servers and the nodes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use actix::Addr;
use actix_web::web::Bytes;
use futures_util::stream;
use proofyard_groth16::ProofBytes;
use proofyard_membership::Member;
use proofyard_queue::{Backlog, Claimer, Job, Lane, Spec, Step};
use proofyard_supervision::{ask, root};
use proofyard_test_cluster::{PATIENCE, TestCluster, circuit, eventually};
use proofyard_types::{CircuitSpec, Class, FaultCode, PartitionState, Priority, State};
use proofyard_workload::{
    Code, JobOverrides, JobRequest, Result, Schema, Shard, Sharded, Workload,
};
use tokio::sync::oneshot;
use uuid::Uuid;

use super::coordinator::GetWaitingBytes;
use super::{Coordinator, Submit, WhenFull};
use crate::admission::{self, Sender};
use crate::caller::Caller;
use crate::config::Config;
use crate::metrics::Metrics;
use crate::problem::{Answer, ProblemCode};
use crate::seats::Seats;
use crate::uploads::Uploads;

/// Takes a proof for valid if its statement says so, and counts its calls.
#[derive(Default)]
struct Scripted {
    lacks_key: bool,
    verifications: AtomicUsize,
    aggregations: AtomicUsize,
    /// An aggregation does not return while this is set.
    holds_aggregation: AtomicBool,
}

impl Workload for Scripted {
    fn kinds(&self) -> &'static [&'static str] {
        &["test"]
    }

    fn request_schema(&self) -> Schema {
        unreachable!("only a server asks")
    }

    fn decode_json(&self, _: &[u8]) -> Result<JobRequest> {
        unreachable!("only a server asks")
    }

    fn decode_file(&self, _: &[u8], _: &JobOverrides) -> Result<JobRequest> {
        unreachable!("only a server asks")
    }

    fn shard(&self, request: JobRequest) -> Result<Sharded> {
        let input = request
            .vanilla_proof
            .expect("a request with none makes it panic");
        Ok(Sharded {
            kind: "test",
            listing: circuit(Class::Normal),
            aggregated: input.starts_with(b"aggregated"),
            miner_id: None,
            sector_number: None,
            priority: Priority::Normal,
            label: None,
            partitions: vec![Shard {
                input,
                statement: Vec::new(),
            }],
        })
    }

    fn circuits(&self) -> Vec<CircuitSpec> {
        vec![circuit(Class::Normal)]
    }

    fn verify(&self, _: &str, _: &str, statement: &[u8], _: &[u8]) -> Result<bool> {
        self.verifications.fetch_add(1, SeqCst);
        if self.lacks_key {
            return Err(Code::MissingParameters.because("no key"));
        }
        Ok(statement == b"valid")
    }

    fn aggregate(&self, _: &str, _: &str, partitions: &[(Vec<u8>, ProofBytes)]) -> Result<Vec<u8>> {
        self.aggregations.fetch_add(1, SeqCst);
        while self.holds_aggregation.load(SeqCst) {
            std::thread::sleep(Duration::from_millis(5));
        }
        Ok(vec![partitions.len() as u8])
    }
}

/// Its backlog has room for one job.
fn start(cluster: &TestCluster, workload: &Arc<Scripted>) -> Addr<Coordinator> {
    let backlog = Backlog {
        jobs: 1,
        bytes: u64::MAX,
    };
    let config = Config::open(backlog, 16);
    let supervisor = root().0;
    let member = Member::coordinator(cluster.queue.clone(), supervisor.clone());
    Coordinator::spawn(
        Arc::new(config),
        member,
        workload.clone(),
        Metrics::new(workload.kinds()),
        supervisor,
    )
}

fn administrator() -> Sender {
    Sender {
        caller: Caller::administrator(),
        leaves_at: None,
    }
}

async fn submit(
    coordinator: &Addr<Coordinator>,
    input: Option<&str>,
    when_full: WhenFull,
) -> oneshot::Receiver<Answer<Job>> {
    let nothing = stream::empty::<std::result::Result<Bytes, String>>();
    let upload = Uploads::default()
        .read(None, nothing, &Seats::new(1, 0), PATIENCE)
        .await
        .unwrap();
    let request = JobRequest {
        vanilla_proof: input.map(Vec::from),
        ..JobRequest::default()
    };
    ask(&coordinator.clone().recipient(), |reply| Submit {
        request,
        sender: administrator(),
        permit: upload.permit,
        when_full,
        reply,
    })
}

async fn await_waiting_bytes(coordinator: &Addr<Coordinator>, bytes: u64) {
    let reached = async {
        while coordinator.send(GetWaitingBytes).await.unwrap() != bytes {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(PATIENCE, reached)
        .await
        .expect("so many bytes wait for room");
}

/// A job whose proofs all wait to be verified.
fn proved(cluster: &TestCluster, aggregated: bool, statements: &[&str]) -> Uuid {
    let spec = Spec {
        circuit: circuit(Class::Normal),
        aggregated,
        ..Spec::default()
    };
    let job = cluster.submit_spec(spec, statements);
    for _ in statements {
        cluster.pretend_to_prove(&circuit(Class::Normal));
    }
    job
}

#[actix::test]
async fn a_full_queue_refuses_one_caller_and_lets_another_wait_until_there_is_room() {
    let cluster = TestCluster::new();
    let coordinator = start(&cluster, &Arc::default());
    let first = submit(&coordinator, Some("a"), WhenFull::Refuse)
        .await
        .await
        .unwrap()
        .unwrap();
    let refused = submit(&coordinator, Some("b"), WhenFull::Refuse)
        .await
        .await
        .unwrap();
    assert_eq!(refused.unwrap_err().code, ProblemCode::QueueFull);

    let hung_up = submit(&coordinator, Some("c"), WhenFull::Wait).await;
    let patient = submit(&coordinator, Some("d"), WhenFull::Wait).await;
    await_waiting_bytes(&coordinator, 256 << 10).await;
    drop(hung_up);
    await_waiting_bytes(&coordinator, 128 << 10).await;

    cluster.queue.cancel(first.id).unwrap();
    let job = patient.await.unwrap().unwrap();
    assert_eq!(cluster.queue.input(&job, 0).unwrap().unwrap(), b"d");
    await_waiting_bytes(&coordinator, 0).await;
}

#[actix::test]
async fn a_request_that_panics_the_workload_is_refused_and_the_next_is_served() {
    let cluster = TestCluster::new();
    let coordinator = start(&cluster, &Arc::default());
    let refused = submit(&coordinator, None, WhenFull::Wait)
        .await
        .await
        .unwrap();
    assert_eq!(
        refused.unwrap_err().code,
        ProblemCode::Workload(Code::Internal)
    );
    assert!(
        submit(&coordinator, Some("a"), WhenFull::Wait)
            .await
            .await
            .unwrap()
            .is_ok()
    );
}

#[actix::test]
async fn a_wrong_proof_costs_an_attempt_and_a_right_one_beside_it_is_kept() {
    let cluster = TestCluster::new();
    let job = proved(&cluster, false, &["wrong", "valid"]);
    let _coordinator = start(&cluster, &Arc::default());
    let rejected = cluster.await_state(job, PartitionState::Queued).await;
    assert_eq!(rejected.last_fault.unwrap().code, FaultCode::InvalidProof);
    assert_eq!(cluster.job(job).count(PartitionState::Done), 1);
}

#[actix::test]
async fn two_coordinators_verify_and_aggregate_a_job_once() {
    let cluster = TestCluster::new();
    let workload = Arc::new(Scripted::default());
    workload.holds_aggregation.store(true, SeqCst);
    let _coordinators = [start(&cluster, &workload), start(&cluster, &workload)];
    let first = proved(&cluster, true, &["valid"; 3]);
    eventually("one aggregates", || workload.aggregations.load(SeqCst) == 1).await;

    // The other is idle, and to reach the second job it must pass over the first.
    let second = proved(&cluster, true, &["valid"; 2]);
    eventually("both aggregate", || workload.aggregations.load(SeqCst) == 2).await;
    let third_coordinator = Claimer::new(cluster.queue.clone(), "third".into());
    let lane = Lane::new(Step::Aggregation, Class::Normal);
    assert!(third_coordinator.jobs(lane, &[], 1).unwrap().is_empty());

    workload.holds_aggregation.store(false, SeqCst);
    for (job, partitions) in [(first, 3), (second, 2)] {
        eventually("the job is done", || {
            cluster.job(job).state() == State::Done
        })
        .await;
        assert_eq!(cluster.job(job).proof().unwrap(), [partitions]);
    }
    assert_eq!(workload.aggregations.load(SeqCst), 2);
    assert_eq!(workload.verifications.load(SeqCst), 5);
}

#[actix::test]
async fn a_coordinator_without_the_key_leaves_the_job_to_one_that_has_it() {
    let cluster = TestCluster::new();
    let job = proved(&cluster, false, &["valid"]);
    let keyless = Arc::new(Scripted {
        lacks_key: true,
        ..Scripted::default()
    });
    let _first = start(&cluster, &keyless);
    eventually("it has tried", || keyless.verifications.load(SeqCst) > 0).await;
    let _second = start(&cluster, &Arc::default());
    let partition = cluster.await_state(job, PartitionState::Done).await;
    assert_eq!(partition.attempts, 1);
}

#[test]
fn a_job_that_skips_aggregation_is_a_job_of_its_own_only_if_it_had_any() {
    let spec = |input: &str, aggregate| {
        let request = JobRequest {
            vanilla_proof: Some(input.into()),
            aggregate,
            ..JobRequest::default()
        };
        admission::shard(&Scripted::default(), request, administrator())
            .unwrap()
            .spec
    };
    let whole = spec("aggregated", None);
    let skipping = spec("aggregated", Some(false));
    assert!(whole.aggregated && !skipping.aggregated);
    assert_ne!(whole.content, skipping.content);
    assert_eq!(spec("aggregated", Some(true)), whole);
    assert_eq!(spec("plain", Some(false)), spec("plain", None));
}
