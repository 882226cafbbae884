//! The service's eight calls, each passed on to the module that answers it.

use std::sync::Arc;

use actix_web::http::StatusCode;
use proofyard_types::Class;
use proofyard_workload::Code as RefusalCode;
use tonic::{Code, Request, Response, Status};

use super::proto::proving_engine_server::ProvingEngine;
use super::proto::*;
use super::{load_orders, proving, status};
use crate::admission::Sender;
use crate::caller::{Caller, Right};
use crate::problem::{Answer, Problem, ProblemCode};
use crate::seats::Seats;
use crate::service::Service;

/// Implements `cuzk.v1.ProvingEngine`.
#[derive(Clone)]
pub struct Engine {
    pub service: Arc<Service>,
    pub seats: Seats,
}

type Reply<T> = Result<Response<T>, Status>;

impl From<Problem> for Status {
    fn from(problem: Problem) -> Self {
        let is_about_parameters = matches!(
            problem.code,
            ProblemCode::Workload(RefusalCode::MissingParameters | RefusalCode::BadParameters)
        );
        let code = match problem.status {
            _ if is_about_parameters => Code::FailedPrecondition,
            StatusCode::NOT_FOUND => Code::NotFound,
            StatusCode::FORBIDDEN => Code::PermissionDenied,
            StatusCode::PAYLOAD_TOO_LARGE | StatusCode::TOO_MANY_REQUESTS => {
                Code::ResourceExhausted
            }
            StatusCode::SERVICE_UNAVAILABLE => Code::Unavailable,
            StatusCode::INTERNAL_SERVER_ERROR => Code::Internal,
            _ => Code::InvalidArgument,
        };
        Self::new(code, problem.to_string())
    }
}

/// Whom the gate has found to be calling.
pub fn caller<T>(request: &Request<T>) -> Answer<Caller> {
    let sender: &Sender = request.extensions().get().ok_or_else(Problem::cut_short)?;
    Ok(sender.caller.clone())
}

/// Calls that may wait long take their message with `into_inner`.
/// That drops the rest of the request, and so frees its room among the uploads.
#[tonic::async_trait]
impl ProvingEngine for Engine {
    async fn prove(&self, request: Request<ProveRequest>) -> Reply<ProveResponse> {
        let submission = request.map(|call| call.submit.unwrap_or_default());
        let result = proving::prove(self, submission).await;
        Ok(Response::new(ProveResponse {
            result: Some(result),
        }))
    }

    async fn submit_proof(
        &self,
        request: Request<SubmitProofRequest>,
    ) -> Reply<SubmitProofResponse> {
        Ok(Response::new(proving::submit(self, request).await?))
    }

    async fn await_proof(&self, request: Request<AwaitProofRequest>) -> Reply<AwaitProofResponse> {
        let caller = caller(&request)?;
        let call = request.into_inner();
        Ok(Response::new(proving::wait(self, &caller, call).await?))
    }

    async fn cancel_proof(
        &self,
        request: Request<CancelProofRequest>,
    ) -> Reply<CancelProofResponse> {
        let caller = caller(&request)?;
        let id = request.into_inner().job_id;
        Ok(Response::new(
            proving::cancel(&self.service, caller, &id).await?,
        ))
    }

    async fn get_status(&self, request: Request<GetStatusRequest>) -> Reply<GetStatusResponse> {
        let caller = caller(&request)?;
        let uptime = self.service.uptime();
        let status = self
            .service
            .with_scene(Class::Normal, move |scene| {
                status::of(scene, &caller, uptime)
            })
            .await?;
        Ok(Response::new(status))
    }

    async fn get_metrics(&self, request: Request<GetMetricsRequest>) -> Reply<GetMetricsResponse> {
        caller(&request)?.require(Right::Watch)?;
        let prometheus_text = self.service.metrics().await?;
        Ok(Response::new(GetMetricsResponse { prometheus_text }))
    }

    async fn preload_srs(&self, request: Request<PreloadSrsRequest>) -> Reply<PreloadSrsResponse> {
        caller(&request)?.require(Right::Administer)?;
        let circuit = request.into_inner().circuit_id;
        Ok(Response::new(
            load_orders::preload(&self.service, &circuit).await?,
        ))
    }

    async fn evict_srs(&self, request: Request<EvictSrsRequest>) -> Reply<EvictSrsResponse> {
        caller(&request)?.require(Right::Administer)?;
        let circuit = request.into_inner().circuit_id;
        Ok(Response::new(
            load_orders::evict(&self.service, &circuit).await?,
        ))
    }
}
