//! The routes about the cluster as a whole.

use actix_web::HttpResponse;
use actix_web::web::{Json, Path};
use proofyard_queue::{Error, Node, Queue};

use super::Api;
use crate::admission::need_of;
use crate::service::Answer;
use crate::view::{CircuitView, NodeView};

pub async fn nodes(api: Api) -> Answer<Json<Vec<NodeView>>> {
    Ok(Json(api.ask(Queue::nodes).await?.into_iter().map(NodeView::from).collect()))
}

pub async fn drain(api: Api, name: Path<String>) -> Answer<Json<NodeView>> {
    set_draining(&api, name.into_inner(), true).await
}

pub async fn resume(api: Api, name: Path<String>) -> Answer<Json<NodeView>> {
    set_draining(&api, name.into_inner(), false).await
}

/// Shows the node as it will be once it has read the order.
async fn set_draining(api: &Api, name: String, draining: bool) -> Answer<Json<NodeView>> {
    let order = move |queue: &Queue| {
        queue.order(&name, |orders, _| orders.drain = draining)?;
        queue.nodes()?.into_iter().find(|node| node.name == name).ok_or(Error::NoSuchNode(name))
    };
    Ok(Json(Node { draining, ..api.ask(order).await? }.into()))
}

pub async fn circuits(api: Api) -> Answer<Json<Vec<CircuitView>>> {
    let judge = api.shared.judge.clone();
    let keys = move || judge.circuits().into_iter().map(need_of).collect::<Vec<_>>();
    api.ask(move |queue| Ok(Json(CircuitView::all(&keys(), &queue.nodes()?)))).await
}

pub async fn metrics(api: Api) -> Answer<HttpResponse> {
    Ok(HttpResponse::Ok()
        .content_type("application/openmetrics-text; version=1.0.0; charset=utf-8")
        .body(api.metrics().await?))
}

pub async fn ready(api: Api) -> Answer<&'static str> {
    api.ask(Queue::check_writable).await.map(|_| "ok\n")
}
