//! A client of the HTTP API.

use std::time::{Duration, Instant};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use proofyard_types::{Priority, Tenant, TokenRole};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::http::Method;
use uuid::Uuid;

use crate::error::{Error, Result};
use crate::job::{JobPage, JobView};
use crate::node::{CircuitView, NodeView};
use crate::tenants::{CallerView, NewToken, TenantView, TermsChange, TokenView, UsageReport};
use crate::transport::{Call, Transport};

/// Where a coordinator listens unless it is told otherwise.
pub const DEFAULT_URL: &str = "http://127.0.0.1:8080";
const PROBE_LIMIT: Duration = Duration::from_secs(60);
const GLANCE_LIMIT: Duration = Duration::from_secs(2);
/// It fits the system's buffers, and so is sent whole before any answer.
const SMALL_BODY_BYTES: usize = 64 << 10;

/// What wins over a job's own body.
#[derive(Clone, Copy, Debug, Default)]
pub struct JobOptions {
    pub priority: Option<Priority>,
    pub deadline_ms: Option<u64>,
    /// False makes a non-interactive PoRep's proof its partitions' proofs.
    pub aggregate: Option<bool>,
}

/// Calls one coordinator. Each call blocks until that has answered, and waits out a short outage.
pub struct Client {
    transport: Transport,
}

impl Client {
    /// A URL with no scheme is taken as `http`.
    pub fn new(url: &str, token: Option<&str>) -> Result<Self> {
        let transport = Transport::new(url, token)?;
        Ok(Self { transport })
    }

    /// The same client, but each call is tried once and for at most `limit`.
    pub fn trying_once(mut self, limit: Duration) -> Self {
        self.transport.patience = Duration::ZERO;
        self.transport.call_limit = limit;
        self
    }

    /// `job` is the JSON body of `POST /v1/jobs`.
    pub fn submit(&self, job: &[u8]) -> Result<JobView> {
        self.submit_with(job, JobOptions::default())
    }

    pub fn submit_with(&self, job: &[u8], options: JobOptions) -> Result<JobView> {
        self.upload("/v1/jobs", [], job, options)
    }

    /// For `POST /v1/job-files`. With a circuit, `file` is its witness or its input.
    pub fn submit_file(
        &self,
        file: &[u8],
        circuit: Option<&str>,
        label: Option<&str>,
        options: JobOptions,
    ) -> Result<JobView> {
        let parameters = [("circuit", text(circuit)), ("label", text(label))];
        self.upload("/v1/job-files", parameters, file, options)
    }

    fn upload(
        &self,
        route: &str,
        parameters: impl IntoIterator<Item = (&'static str, Option<String>)>,
        job: &[u8],
        options: JobOptions,
    ) -> Result<JobView> {
        let query = query(parameters.into_iter().chain([
            ("priority", text(options.priority)),
            ("deadline_ms", text(options.deadline_ms)),
            ("aggregate", text(options.aggregate)),
        ]));
        // A refusal in the middle of a large upload would show only as a broken connection.
        let is_in_vain = job.len() > SMALL_BODY_BYTES && !self.may_submit()?;
        let body = if is_in_vain { &[] } else { job };
        self.json(Method::POST, &format!("{route}?{query}"), body)
    }

    fn may_submit(&self) -> Result<bool> {
        match self.caller() {
            Ok(caller) => Ok(caller.role != TokenRole::Read),
            // A coordinator from before roles has taken the token.
            Err(Error::Refused { code, .. }) if code == "no_such_route" => Ok(true),
            Err(error) => Err(error),
        }
    }

    /// What the token allows.
    pub fn caller(&self) -> Result<CallerView> {
        self.json(Method::GET, "/v1/me", &[])
    }

    /// The job, once it has ended or the time has passed.
    pub fn job(&self, id: Uuid, wait_seconds: u32) -> Result<JobView> {
        self.json(
            Method::GET,
            &format!("/v1/jobs/{id}?wait={wait_seconds}"),
            &[],
        )
    }

    /// Shows `watch` the job about once a second, until it has ended.
    pub fn follow(&self, id: Uuid, watch: impl Fn(&JobView)) -> Result<JobView> {
        loop {
            let asked = Instant::now();
            let job = self.job(id, 1).inspect(&watch)?;
            if job.has_ended() {
                return Ok(job);
            }
            // A crowded coordinator answers at once.
            std::thread::sleep(Duration::from_secs(1).saturating_sub(asked.elapsed()));
        }
    }

    pub fn cancel(&self, id: Uuid) -> Result<JobView> {
        self.json(Method::POST, &format!("/v1/jobs/{id}/cancel"), &[])
    }

    pub fn retry(&self, id: Uuid) -> Result<JobView> {
        self.json(Method::POST, &format!("/v1/jobs/{id}/retry"), &[])
    }

    pub fn proof(&self, id: Uuid) -> Result<Vec<u8>> {
        self.download(&format!("/v1/jobs/{id}/proof"))
    }

    /// `filters` has the parameters of `GET /v1/jobs`. Those with no value are left out.
    pub fn jobs(
        &self,
        filters: impl IntoIterator<Item = (&'static str, Option<String>)>,
    ) -> Result<JobPage> {
        self.json(Method::GET, &format!("/v1/jobs?{}", query(filters)), &[])
    }

    /// The live ones.
    pub fn nodes(&self) -> Result<Vec<NodeView>> {
        self.json(Method::GET, "/v1/nodes", &[])
    }

    /// Those, and the ones that were lost in the last day.
    pub fn nodes_with_gone(&self) -> Result<Vec<NodeView>> {
        self.json(Method::GET, "/v1/nodes?gone=true", &[])
    }

    pub fn circuits(&self) -> Result<Vec<CircuitView>> {
        self.json(Method::GET, "/v1/circuits", &[])
    }

    pub fn create_token(&self, token: &NewToken) -> Result<TokenView> {
        self.post("/v1/tokens", token)
    }

    pub fn tokens(&self) -> Result<Vec<TokenView>> {
        self.json(Method::GET, "/v1/tokens", &[])
    }

    pub fn revoke_token(&self, id: Uuid) -> Result<TokenView> {
        self.json(Method::POST, &format!("/v1/tokens/{id}/revoke"), &[])
    }

    pub fn set_terms(&self, tenant: &Tenant, change: &TermsChange) -> Result<TenantView> {
        self.post(&format!("/v1/tenants/{}", escaped(tenant.name())), change)
    }

    pub fn tenants(&self) -> Result<Vec<TenantView>> {
        self.json(Method::GET, "/v1/tenants", &[])
    }

    pub fn usage(&self, from_ms: Option<u64>, to_ms: Option<u64>) -> Result<UsageReport> {
        let query = query([("from_ms", text(from_ms)), ("to_ms", text(to_ms))]);
        self.json(Method::GET, &format!("/v1/usage?{query}"), &[])
    }

    pub fn drain(&self, node: &str) -> Result<NodeView> {
        self.json(
            Method::POST,
            &format!("/v1/nodes/{}/drain", escaped(node.trim())),
            &[],
        )
    }

    pub fn resume(&self, node: &str) -> Result<NodeView> {
        self.json(
            Method::POST,
            &format!("/v1/nodes/{}/resume", escaped(node.trim())),
            &[],
        )
    }

    /// An error unless the coordinator can accept jobs.
    pub fn check_ready(&self) -> Result<()> {
        self.transport.call_once(&get("/readyz"), PROBE_LIMIT)
    }

    /// Whether a coordinator is what answers there, with or without the right token.
    pub fn is_proofyard(&self) -> bool {
        let outcome = self.transport.call_once(&get("/v1/jobs/-"), GLANCE_LIMIT);
        matches!(outcome, Err(Error::Refused { .. }))
    }

    fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        let body = serde_json::to_vec(body).expect("plain data serialises");
        self.json(Method::POST, path, &body)
    }

    fn json<T: DeserializeOwned>(&self, method: Method, path: &str, body: &[u8]) -> Result<T> {
        self.transport
            .call(&Call { method, path, body }, |_, answer| {
                serde_json::from_slice(&answer).map_err(|cause| cause.to_string())
            })
    }

    /// A proxy's page must not pass for a proof.
    fn download(&self, path: &str) -> Result<Vec<u8>> {
        self.transport.call(&get(path), |media_type, answer| {
            let is_raw = media_type.starts_with("application/octet-stream");
            let is_circoms = || {
                serde_json::from_slice::<Value>(&answer).is_ok_and(|json| json["proof"].is_object())
            };
            if !is_raw && !is_circoms() {
                return Err(format!("it sent {media_type:?} for a proof"));
            }
            Ok(answer)
        })
    }
}

fn get(path: &str) -> Call<'_> {
    Call {
        method: Method::GET,
        path,
        body: &[],
    }
}

/// Leaves out the parameters that have no value.
fn query(parameters: impl IntoIterator<Item = (&'static str, Option<String>)>) -> String {
    let pair = |(name, value): (_, Option<String>)| Some(format!("{name}={}", escaped(&value?)));
    Vec::from_iter(parameters.into_iter().filter_map(pair)).join("&")
}

fn text(value: Option<impl ToString>) -> Option<String> {
    value.map(|value| value.to_string())
}

fn escaped(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}
