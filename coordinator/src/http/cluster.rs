//! The routes about the cluster as a whole.

use actix_web::web::{Data, Json, Path};
use actix_web::{HttpRequest, HttpResponse};
use proofyard_api::{CircuitView, NodeView, Outlook, Overview, TurnsView};
use proofyard_membership::Roster;
use proofyard_queue::Queue;
use proofyard_types::Class;

use super::query::Parameters;
use crate::caller::Caller;
use crate::problem::{Answer, ProblemCode};
use crate::service::{Service, off_thread};
use crate::views::{self, Scene};

/// Show whether the proofs will be on time
#[utoipa::path(
    get, path = "/v1/outlook", tag = "cluster",
    responses((status = 200, body = Outlook, description = "As things stand")),
)]
pub async fn outlook(service: Data<Service>, caller: Caller) -> Answer<Json<Outlook>> {
    let workload = &service.workload;
    let mut post_kinds = workload.kinds().to_vec();
    post_kinds.retain(|kind| workload.time_allowed(kind).is_some());
    let refusals = service.refusals.clone();
    let view = move |scene: &Scene| views::outlook(scene, &caller, &post_kinds, &refusals);
    service.with_scene(Class::Normal, view).await.map(Json)
}

/// Show throughput, the queue's depth and its bottleneck
#[utoipa::path(
    get, path = "/v1/overview", tag = "cluster",
    responses((status = 200, body = Overview, description = "The cluster now")),
)]
pub async fn overview(service: Data<Service>, caller: Caller) -> Answer<Json<Overview>> {
    let refusals = service.refusals.clone();
    let view = move |scene: &Scene| views::overview(scene, &caller, &refusals);
    service.with_scene(Class::Normal, view).await.map(Json)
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
    params(("gone" = Option<bool>, Query, description = "Also those that were lost in the last day")),
    responses((status = 200, body = [NodeView], description = "By name, and the lost ones last"), (status = 400, description = "`gone` is malformed")),
)]
pub async fn nodes(service: Data<Service>, request: HttpRequest) -> Answer<Json<Vec<NodeView>>> {
    let wants_gone = Parameters::of(&request)?.flag("gone")? == Some(true);
    let list = move |queue: &Queue| {
        let roster = Roster::of(queue);
        let live = roster.nodes()?;
        let mut nodes = Vec::from_iter(live.iter().map(|node| views::node(node.clone(), &live)));
        if wants_gone {
            nodes.extend(roster.lost()?.into_iter().map(views::lost_node));
        }
        Ok(nodes)
    };
    service.with_queue(list).await.map(Json)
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

/// Stop showing a lost node
#[utoipa::path(
    post, path = "/v1/nodes/{name}/forget", tag = "cluster", params(("name" = String, Path)),
    responses((status = 200, body = NodeView, description = "The node")),
)]
pub async fn forget(service: Data<Service>, name: Path<String>) -> Answer<Json<NodeView>> {
    let name = name.into_inner();
    let unknown = ProblemCode::NoSuchNode.because(format!("there is no lost node {name:?}"));
    let forget = move |queue: &Queue| {
        let roster = Roster::of(queue);
        let Some(node) = roster.lost_node(&name)? else {
            return Ok(None);
        };
        roster.remove(&node.name)?;
        Ok(Some(views::lost_node(node)))
    };
    service.with_queue(forget).await?.map(Json).ok_or(unknown)
}

/// List the circuits that have a key here or parameters on some node
#[utoipa::path(
    get, path = "/v1/circuits", tag = "cluster",
    responses((status = 200, body = [CircuitView], description = "By name")),
)]
pub async fn circuits(service: Data<Service>, caller: Caller) -> Answer<Json<Vec<CircuitView>>> {
    let workload = service.workload.clone();
    let keys = off_thread(move || workload.circuits()).await?;
    let view = move |scene: &Scene| views::circuits(scene, &caller, &keys);
    service.with_scene(Class::Normal, view).await.map(Json)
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
