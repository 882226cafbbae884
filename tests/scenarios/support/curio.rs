//! Calls gRPC as Curio does. Each call has a connection of its own.

use proofyard_coordinator::grpc::proto::await_proof_response::Status as Outcome;
use proofyard_coordinator::grpc::proto::proving_engine_client::ProvingEngineClient;
use proofyard_coordinator::grpc::proto::*;
use prost::Message;
use prost_types::FileDescriptorProto;
use serde_json::{Value, json};
use tonic::transport::{Channel, Endpoint};
use tonic::{Response, Status};
use tonic_reflection::pb::v1::ServerReflectionRequest;
use tonic_reflection::pb::v1::server_reflection_client::ServerReflectionClient;
use tonic_reflection::pb::v1::server_reflection_request::MessageRequest;
use tonic_reflection::pb::v1::server_reflection_response::MessageResponse;

use super::jobs::items;
use super::stock;
use super::wait::PATIENCE;

pub type Client = ProvingEngineClient<Channel>;

/// The work has a limit, or a test that failed on another thread would wait for it for ever.
pub fn connected<T>(address: &str, work: impl AsyncFnOnce(Channel) -> T) -> T {
    let url = if address.starts_with("unix:") {
        address.into()
    } else {
        format!("http://{address}")
    };
    actix::System::new().block_on(async {
        let endpoint = Endpoint::from_shared(url).unwrap();
        let channel = endpoint.connect().await.unwrap();
        let outcome = tokio::time::timeout(2 * PATIENCE, work(channel)).await;
        outcome.expect("waited in vain for a gRPC call")
    })
}

pub fn call<T>(
    address: &str,
    call: impl AsyncFnOnce(&mut Client) -> Result<Response<T>, Status>,
) -> Result<T, Status> {
    connected(address, async |channel| {
        let response = call(&mut Client::new(channel)).await?;
        Ok(response.into_inner())
    })
}

/// For the 2 KiB samples. Every one has the same `request_id`, as a deadline's partitions do.
pub fn request(job: &Value) -> SubmitProofRequest {
    let (proof_kind, registered_proof) = match job["kind"].as_str().unwrap() {
        "porep" => (1, 5),
        "snap_deals" => (2, 0),
        "window_post" => (3, 10),
        _ => (4, 0),
    };
    let bytes = |field: &str| job.get(field).map(stock::bytes).unwrap_or_default().into();
    let mut request = SubmitProofRequest {
        request_id: "deadline-7".into(),
        proof_kind,
        registered_proof,
        sector_number: job["sector_number"].as_u64().unwrap_or(0),
        miner_id: job["miner_id"].as_u64().unwrap(),
        randomness: bytes("randomness"),
        comm_r_old: bytes("comm_r_old"),
        comm_r_new: bytes("comm_r_new"),
        comm_d_new: bytes("comm_d_new"),
        ..Default::default()
    };
    if let Some(output) = job.get("vanilla_proof") {
        let wrapped = json!({
            "SectorNum": job["sector_number"],
            "Phase1Out": output,
            "SectorSize": 2048,
        });
        request.vanilla_proof = wrapped.to_string().into();
    }
    if let Some(proofs) = job.get("vanilla_proofs") {
        let proofs = items(proofs).iter().map(stock::bytes);
        request.vanilla_proofs = proofs.map(Into::into).collect();
    }
    request
}

/// The call `Prove`.
pub fn send(address: &str, submit: SubmitProofRequest) -> Result<AwaitProofResponse, Status> {
    let submit = Some(submit);
    let request = ProveRequest { submit };
    let response = call(address, async |client| client.prove(request).await)?;
    Ok(response.result.unwrap())
}

/// Has the stock verifier judge the proof.
#[track_caller]
pub fn prove(address: &str, job: &Value) -> AwaitProofResponse {
    let result = send(address, request(job)).unwrap();
    assert_eq!(result.status(), Outcome::Completed, "{result:?}");
    assert!(stock::verify(job, &result.proof));
    result
}

pub fn submit(address: &str, request: SubmitProofRequest) -> Result<SubmitProofResponse, Status> {
    call(address, async |client| client.submit_proof(request).await)
}

/// A `timeout_ms` of 0 is no limit.
pub fn wait(address: &str, job_id: &str, timeout_ms: u64) -> Result<Outcome, Status> {
    let job_id = job_id.into();
    let request = AwaitProofRequest { job_id, timeout_ms };
    let response = call(address, async |client| client.await_proof(request).await)?;
    Ok(response.status())
}

pub fn cancel(address: &str, job_id: &str) -> Result<CancelProofResponse, Status> {
    let job_id = job_id.into();
    let request = CancelProofRequest { job_id };
    call(address, async |client| client.cancel_proof(request).await)
}

pub fn status(address: &str) -> Result<GetStatusResponse, Status> {
    let request = GetStatusRequest {};
    call(address, async |client| client.get_status(request).await)
}

pub fn metrics(address: &str) -> Result<String, Status> {
    let request = GetMetricsRequest {};
    let response = call(address, async |client| client.get_metrics(request).await)?;
    Ok(response.prometheus_text)
}

pub fn preload(address: &str, circuit: &str) -> Result<PreloadSrsResponse, Status> {
    let circuit_id = circuit.into();
    let request = PreloadSrsRequest { circuit_id };
    call(address, async |client| client.preload_srs(request).await)
}

pub fn evict(address: &str, circuit: &str) -> Result<EvictSrsResponse, Status> {
    let circuit_id = circuit.into();
    let request = EvictSrsRequest { circuit_id };
    call(address, async |client| client.evict_srs(request).await)
}

/// The service's `.proto` file, as reflection gives it.
pub fn reflect(address: &str) -> FileDescriptorProto {
    let symbol = "cuzk.v1.ProvingEngine".into();
    let question = ServerReflectionRequest {
        host: String::new(),
        message_request: Some(MessageRequest::FileContainingSymbol(symbol)),
    };
    let answer = connected(address, async |channel| {
        let mut client = ServerReflectionClient::new(channel);
        let questions = tokio_stream::once(question);
        let mut answers = client.server_reflection_info(questions).await.unwrap();
        answers.get_mut().message().await.unwrap().unwrap()
    });
    let Some(MessageResponse::FileDescriptorResponse(files)) = answer.message_response else {
        panic!("{answer:?}");
    };
    FileDescriptorProto::decode(&*files.file_descriptor_proto[0]).unwrap()
}
