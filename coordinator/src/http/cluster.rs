//! The routes about the cluster as a whole.

use actix_web::HttpResponse;
use actix_web::web::{Data, Json, Path};
use proofyard_api::{CircuitView, NodeView, Overview, TurnsView};
use proofyard_queue::Queue;

use crate::problem::Answer;
use crate::service::{Service, off_thread};
use crate::views;

/// Show throughput, the queue's depth and its bottleneck
#[utoipa::path(
    get, path = "/v1/overview", tag = "cluster",
    responses((status = 200, body = Overview, description = "The cluster now")),
)]
pub async fn overview(service: Data<Service>) -> Answer<Json<Overview>> {
    service.overview().await.map(Json)
}

/// Show the turns at each device's mutex
#[utoipa::path(
    get, path = "/v1/turns", tag = "cluster",
    responses((status = 200, body = [TurnsView], description = "One entry for each device")),
)]
pub async fn turns(service: Data<Service>) -> Answer<Json<Vec<TurnsView>>> {
    service.with_queue(views::turns).await.map(Json)
}

/// List the live nodes
#[utoipa::path(
    get, path = "/v1/nodes", tag = "cluster",
    responses((status = 200, body = [NodeView], description = "By name")),
)]
pub async fn nodes(service: Data<Service>) -> Answer<Json<Vec<NodeView>>> {
    let nodes = service.nodes().await?;
    let view = |node| views::node(node, &nodes);
    Ok(Json(nodes.iter().cloned().map(view).collect()))
}

/// Have a node finish what it holds, and take no more
#[utoipa::path(
    post, path = "/v1/nodes/{name}/drain", tag = "cluster", params(("name" = String, Path)),
    responses((status = 200, body = NodeView, description = "The node")),
)]
pub async fn drain(service: Data<Service>, name: Path<String>) -> Answer<Json<NodeView>> {
    let node = service.set_draining(name.into_inner(), true).await?;
    Ok(Json(node))
}

/// Let a drained node take work again
#[utoipa::path(
    post, path = "/v1/nodes/{name}/resume", tag = "cluster", params(("name" = String, Path)),
    responses((status = 200, body = NodeView, description = "The node")),
)]
pub async fn resume(service: Data<Service>, name: Path<String>) -> Answer<Json<NodeView>> {
    let node = service.set_draining(name.into_inner(), false).await?;
    Ok(Json(node))
}

/// List the circuits that have a key here or parameters on some node
#[utoipa::path(
    get, path = "/v1/circuits", tag = "cluster",
    responses((status = 200, body = [CircuitView], description = "By name")),
)]
pub async fn circuits(service: Data<Service>) -> Answer<Json<Vec<CircuitView>>> {
    let workload = service.workload.clone();
    let keys = off_thread(move || workload.circuits()).await?;
    let nodes = service.nodes().await?;
    Ok(Json(views::circuits(&keys, &nodes)))
}

/// Scrape the metrics
#[utoipa::path(
    get, path = "/metrics", tag = "service",
    responses((status = 200, body = String, content_type = "text/plain", description = "Prometheus text")),
)]
pub async fn metrics(service: Data<Service>) -> Answer<HttpResponse> {
    Ok(HttpResponse::Ok()
        .content_type("text/plain; version=0.0.4; charset=utf-8")
        .body(service.metrics().await?))
}

/// Ask whether the process runs
#[utoipa::path(
    get, path = "/healthz", tag = "service",
    responses((status = 200, body = String, content_type = "text/plain", description = "It does")),
)]
pub async fn alive() -> &'static str {
    "ok\n"
}

/// Ask whether jobs can be accepted
#[utoipa::path(
    get, path = "/readyz", tag = "service",
    responses((status = 200, body = String, content_type = "text/plain", description = "They can")),
)]
pub async fn ready(service: Data<Service>) -> Answer<&'static str> {
    service.stopping.check()?;
    service
        .with_queue(Queue::check_writable)
        .await
        .map(|_| "ok\n")
}
