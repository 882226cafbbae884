//! The HTTP API.

mod access;
mod jobs;
mod upload;

use std::net::TcpListener;

use actix::Addr;
use actix_web::dev::Server;
use actix_web::http::StatusCode;
use actix_web::middleware::from_fn;
use actix_web::web::{self, Data, Json};
use actix_web::{App, HttpRequest, HttpResponse, HttpServer, Resource};
use proofyard_queue::Queue;
use upload::Uploads;

use crate::Config;
use crate::actor::Coordinator;
use crate::problem::Problem;
use crate::view::NodeView;

/// Handlers only wait; the work is on the blocking pool.
const HTTP_THREADS: usize = 2;

struct Api {
    coordinator: Addr<Coordinator>,
    queue: Queue,
    config: Config,
    uploads: Uploads,
}

type Answer<T> = Result<T, Problem>;

impl Api {
    async fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&Queue) -> proofyard_queue::Result<T> + Send + 'static,
    ) -> Answer<T> {
        let queue = self.queue.clone();
        Ok(web::block(move || question(&queue)).await??)
    }
}

pub fn serve(
    listener: TcpListener,
    coordinator: Addr<Coordinator>,
    queue: Queue,
    config: Config,
) -> std::io::Result<Server> {
    let api = Data::new(Api { coordinator, queue, config, uploads: Uploads::default() });
    let app = move || {
        App::new()
            .app_data(api.clone())
            .wrap(from_fn(access::guard))
            .service(resource("/v1/jobs").post(jobs::submit))
            .service(resource("/v1/jobs/{id}").get(jobs::show))
            .service(resource("/v1/jobs/{id}/proof").get(jobs::proof))
            .service(resource("/v1/jobs/{id}/cancel").post(jobs::cancel))
            .service(resource("/v1/jobs/{id}/retry").post(jobs::retry))
            .service(resource("/v1/nodes").get(nodes))
            .service(resource("/healthz").get(async || "ok\n"))
            .service(resource("/readyz").get(ready))
            .default_service(web::to(async |request| no_route(StatusCode::NOT_FOUND, request)))
    };
    // Without half-closed connections, a client that hangs up also ends its wait.
    Ok(HttpServer::new(app).workers(HTTP_THREADS).h1_allow_half_closed(false).disable_signals().listen(listener)?.run())
}

fn resource(path: &str) -> Resource {
    web::resource(path).default_service(web::to(async |request| no_route(StatusCode::METHOD_NOT_ALLOWED, request)))
}

fn no_route(status: StatusCode, request: HttpRequest) -> Answer<HttpResponse> {
    Err(Problem::new(status, "no_such_route", format!("there is no {} {}", request.method(), request.path())))
}

async fn nodes(api: Data<Api>) -> Answer<Json<Vec<NodeView>>> {
    Ok(Json(api.ask(Queue::nodes).await?.into_iter().map(NodeView::from).collect()))
}

async fn ready(api: Data<Api>) -> Answer<&'static str> {
    api.ask(Queue::check_writable).await.map(|_| "ok\n")
}
