//! A client of the HTTP API.

use std::time::{Duration, Instant};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use ureq::http::Method;
use uuid::Uuid;

use crate::error::{Error, Result};
use crate::job::{JobPage, JobView};
use crate::node::NodeView;
use crate::transport::{Call, Transport};

/// Where a coordinator listens unless it is told otherwise.
pub const DEFAULT_URL: &str = "http://127.0.0.1:8080";
const PROBE_LIMIT: Duration = Duration::from_secs(60);
const GLANCE_LIMIT: Duration = Duration::from_secs(2);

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

    /// `job` is the JSON body of `POST /v1/jobs`.
    pub fn submit(&self, job: &[u8]) -> Result<JobView> {
        self.submit_to("/v1/jobs", job)
    }

    /// The same, for a non-interactive PoRep whose proof is to be its partitions' proofs.
    pub fn submit_unaggregated(&self, job: &[u8]) -> Result<JobView> {
        self.submit_to("/v1/jobs?aggregate=false", job)
    }

    fn submit_to(&self, path: &str, job: &[u8]) -> Result<JobView> {
        // A refusal in the middle of a large upload would show only as a broken connection.
        self.nodes()?;
        self.json(Method::POST, path, job)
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

    /// `query` has the parameters of `GET /v1/jobs`. Those with no value are left out.
    pub fn jobs(
        &self,
        query: impl IntoIterator<Item = (&'static str, Option<String>)>,
    ) -> Result<JobPage> {
        let pairs: Vec<_> = query
            .into_iter()
            .filter_map(|(name, value)| Some(format!("{name}={}", escaped(&value?))))
            .collect();
        self.json(Method::GET, &format!("/v1/jobs?{}", pairs.join("&")), &[])
    }

    pub fn nodes(&self) -> Result<Vec<NodeView>> {
        self.json(Method::GET, "/v1/nodes", &[])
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

    fn json<T: DeserializeOwned>(&self, method: Method, path: &str, body: &[u8]) -> Result<T> {
        self.transport
            .call(&Call { method, path, body }, |_, answer| {
                serde_json::from_slice(&answer).map_err(|cause| cause.to_string())
            })
    }

    /// A proxy's page must not pass for a proof.
    fn download(&self, path: &str) -> Result<Vec<u8>> {
        self.transport.call(&get(path), |media_type, answer| {
            if !media_type.starts_with("application/octet-stream") {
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

fn escaped(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}
