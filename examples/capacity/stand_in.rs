//! A workload and a GPU node that compute nothing.

use std::sync::Arc;
use std::time::Duration;

use proofyard_groth16::{Assignment, ProofBytes};
use proofyard_membership::{Held, Member};
use proofyard_queue::{ClaimingDevice, Destination, Event, Lane, PartitionLease, Report, Step};
use proofyard_supervision::blocking;
use proofyard_types::{CircuitSpec, Class, Priority};
use proofyard_wire::{Exchange, Expected};
use proofyard_workload::{
    JobOverrides, JobRequest, Result, Schema, Shard, Sharded, Synthesizer, Workload,
};
use tokio::sync::Semaphore;

const CIRCUIT: &str = "stand-in";
pub const PARTITIONS: usize = 2;
const WORKERS_PER_DEVICE: usize = 2;

/// Checks and shards a real job as the product does, and takes any other body as a small job.
/// It accepts every proof.
pub struct StandIn;

pub fn circuit() -> CircuitSpec {
    CircuitSpec {
        circuit: CIRCUIT.into(),
        ..CircuitSpec::default()
    }
}

impl Workload for StandIn {
    fn kinds(&self) -> &'static [&'static str] {
        &[CIRCUIT]
    }

    fn request_schema(&self) -> Schema {
        unreachable!("nothing here asks for the API's description")
    }

    fn decode_json(&self, body: &[u8]) -> Result<JobRequest> {
        Ok(JobRequest {
            vanilla_proof: Some(body.into()),
            ..JobRequest::default()
        })
    }

    fn decode_file(&self, _: &[u8], _: &JobOverrides) -> Result<JobRequest> {
        unreachable!("no file is submitted here")
    }

    fn shard(&self, request: JobRequest) -> Result<Sharded> {
        let body = request.vanilla_proof.unwrap_or_default();
        // This form of it needs no verifying key.
        if body.starts_with(b"{") {
            return proofyard_filecoin::shard(&body);
        }
        let shard = |_| Shard {
            input: body.repeat(100),
            statement: body.clone(),
        };
        Ok(Sharded {
            kind: CIRCUIT,
            listing: circuit(),
            aggregated: false,
            miner_id: Some(1000),
            sector_number: None,
            priority: Priority::Normal,
            label: None,
            partitions: (0..PARTITIONS).map(shard).collect(),
        })
    }

    fn circuits(&self) -> Vec<CircuitSpec> {
        Vec::new()
    }

    fn verify(&self, _: &str, _: &str, _: &[u8], _: &[u8]) -> Result<bool> {
        Ok(true)
    }

    fn aggregate(&self, _: &str, _: &str, _: &[(Vec<u8>, ProofBytes)]) -> Result<Vec<u8>> {
        unreachable!("no job here is aggregated")
    }
}

impl Synthesizer for StandIn {
    fn synthesize(&self, _: &[u8]) -> Result<Assignment> {
        Ok(Assignment::default())
    }

    fn self_test(&self) -> Result<()> {
        Ok(())
    }
}

/// Claims as a device actor does: one partition at a time, whenever a worker is idle.
pub async fn pretend_to_be_a_device(member: Member, exchange: Exchange) {
    let mut news = member
        .queue()
        .watch_lane(Lane::new(Step::Proving, Class::Normal));
    let idle_workers = Arc::new(Semaphore::new(WORKERS_PER_DEVICE));
    while let Ok(worker) = idle_workers.clone().acquire_owned().await {
        let expected = exchange.expect();
        let destination = Destination {
            address: String::new(),
            secret: expected.secret,
            encrypts: true,
        };
        let member = member.clone();
        let claim = move || {
            member.claim(|claimer| {
                claimer.proving(
                    Class::Normal,
                    &ClaimingDevice::alone(0, &[circuit()]),
                    destination,
                )
            })
        };
        let Some(held) = blocking(claim).await else {
            news.next().await;
            continue;
        };
        tokio::task::spawn_blocking(move || {
            pretend_to_prove(&held, &expected);
            drop(worker);
        });
    }
}

/// Makes the same calls to the store as a GPU worker.
fn pretend_to_prove(held: &Held<PartitionLease>, expected: &Expected) {
    let has_arrived = matches!(expected.receive(0, Duration::from_secs(10)), Some(Ok(_)));
    let proved = Event::Proved {
        proof: vec![0; 192],
        report: Report::default(),
    };
    if has_arrived && held.report(&Event::Received) && !held.is_lost() {
        held.report(&proved);
    }
}
