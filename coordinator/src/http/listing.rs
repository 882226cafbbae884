//! The route that lists jobs.

use actix_web::HttpRequest;
use actix_web::web::{Data, Json};
use proofyard_api::JobPage;
use proofyard_queue::Filter;
use proofyard_types::{Class, State};

use super::query::Parameters;
use super::schemas::MinerAndSector;
use crate::caller::Caller;
use crate::problem::Answer;
use crate::service::{Service, shortened};
use crate::views::{self, Scene};

const DEFAULT_PAGE: usize = 50;
const MAX_PAGE: usize = 500;

/// List jobs, newest first
///
/// A job must pass every filter that is given.
/// With `search` or several filters a page may be short, or empty, before the last.
#[utoipa::path(
    get, path = "/v1/jobs", tag = "jobs",
    params(
        ("tenant" = Option<String>, Query),
        ("state" = Option<State>, Query),
        ("kind" = Option<String>, Query),
        MinerAndSector,
        ("label" = Option<String>, Query, description = "The whole label"),
        ("search" = Option<String>, Query, description = "A miner, a sector, six or more characters from the start of an id, or a part of a label"),
        ("limit" = Option<u64>, Query, minimum = 1, maximum = 500, description = "50 by default"),
        ("after" = Option<String>, Query, description = "The `next` of an earlier page"),
    ),
    responses((status = 200, body = JobPage, description = "A page"), (status = 400, description = "A filter is malformed")),
)]
pub async fn list_jobs(
    service: Data<Service>,
    caller: Caller,
    request: HttpRequest,
) -> Answer<Json<JobPage>> {
    let query = Parameters::of(&request)?;
    let states = format!("one of {}", State::ALL.map(State::name).join(", "));
    let mut warnings = Vec::new();
    let kind = query
        .text("kind")?
        .map(|text| match service.workload.kind_spelt(&text) {
            Some(kind) => kind.into(),
            None => {
                let (shown, kinds) = (shortened(&text), service.workload.kinds().join(", "));
                warnings.push(format!("no job has the kind {shown:?}; there are {kinds}"));
                text
            }
        });
    let tenant = query.text("tenant")?.map(|name| name.parse());
    // Neither a name that no tenant can have, nor another's, matches any job.
    let is_futile = tenant
        .as_ref()
        .is_some_and(|tenant| !tenant.as_ref().is_ok_and(|tenant| caller.sees(tenant)));
    let filter = Filter {
        tenant: caller.scope().cloned().or(tenant.and_then(Result::ok)),
        state: query.parsed("state", &states, |name| name.parse().ok())?,
        kind,
        miner_id: query.miner()?,
        sector_number: query.number("sector")?,
        label: query.text("label")?,
        search: query.text("search")?,
    };
    let parse_limit = |text: &str| {
        text.parse()
            .ok()
            .filter(|limit| (1..=MAX_PAGE).contains(limit))
    };
    let limit = query.parsed("limit", &format!("from 1 to {MAX_PAGE}"), parse_limit)?;
    let limit = limit.unwrap_or(DEFAULT_PAGE);
    let after = query.text("after")?.unwrap_or_default();
    warnings.extend(query.warnings());
    let mut page = JobPage::default();
    if !is_futile {
        let read = move |scene: &Scene| read_page(scene, &filter, &after, limit);
        page = service.with_scene(Class::Normal, read).await?;
    }
    Ok(Json(JobPage { warnings, ..page }))
}

fn read_page(
    scene: &Scene,
    filter: &Filter,
    after: &str,
    limit: usize,
) -> proofyard_queue::Result<JobPage> {
    let page = scene.queue.list(filter, after, limit)?;
    let jobs = page.jobs.into_iter().map(|job| views::job(scene, job));
    Ok(JobPage {
        jobs: jobs.collect::<Result<_, _>>()?,
        next: page.next,
        warnings: Vec::new(),
    })
}
