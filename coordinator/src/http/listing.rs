use std::collections::HashMap;

use actix_web::HttpRequest;
use actix_web::web::{Json, Query};
use proofyard_queue::{Filter, State};
use proofyard_workload::Code;

use super::Api;
use crate::problem::Problem;
use crate::service::Answer;
use crate::view::{JobPage, JobView};

const DEFAULT_PAGE: u64 = 50;
const MAX_PAGE: u64 = 500;

fn invalid(detail: String) -> Problem {
    Code::InvalidField.because(detail).into()
}

pub async fn jobs(api: Api, request: HttpRequest) -> Answer<Json<JobPage>> {
    let query = Query::<HashMap<String, String>>::from_query(request.query_string());
    let query = query.map_err(|cause| invalid(cause.to_string()))?;
    // A form sends the fields that were left blank too.
    let text = |name: &str| query.get(name).filter(|value| !value.is_empty()).cloned();
    let number = |name: &str, prefixes: &[char]| {
        let parse = |value: String| value.trim().trim_start_matches(prefixes).parse::<u64>();
        text(name).map(parse).transpose().map_err(|_| invalid(format!("{name} must be a whole number")))
    };
    let known_state = |name: String| {
        let unknown = || invalid(format!("state must be one of {}", State::ALL.map(State::name).join(", ")));
        State::ALL.into_iter().find(|state| state.name() == name).ok_or_else(unknown)
    };
    let filter = Filter {
        state: text("state").map(known_state).transpose()?,
        kind: text("kind"),
        miner_id: number("miner", &['f', 't'])?,
        sector_number: number("sector", &[])?,
        label: text("label"),
    };
    let (limit, after) = (number("limit", &[])?.unwrap_or(DEFAULT_PAGE), text("after").unwrap_or_default());
    if !(1..=MAX_PAGE).contains(&limit) {
        return Err(invalid(format!("limit must be from 1 to {MAX_PAGE}")));
    }
    api.ask(move |queue| {
        let (page, nodes, now) = (queue.list(&filter, &after, limit as usize)?, queue.nodes()?, queue.now()?);
        Ok(Json(JobPage {
            jobs: page.jobs.into_iter().map(|job| JobView::new(job, &nodes, now)).collect(),
            next: page.next,
        }))
    })
    .await
}
