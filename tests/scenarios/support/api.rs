//! Calls a coordinator over HTTP. A job is known by its path.

use std::time::Duration;

use serde_json::{Value, json};

use super::jobs::{each, items, partitions};
use super::server::Server;
use super::stock;
use super::wait::{PATIENCE, wait_for, wait_until, wait_until_eq};

/// An answer of any status.
pub struct Reply {
    pub status: u16,
    pub headers: ureq::http::HeaderMap,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    pub fn location(&self) -> String {
        self.headers["location"].to_str().unwrap().into()
    }

    #[track_caller]
    pub fn assert_problem(&self, status: u16, code: &str, words: &str) {
        let problem = self.json();
        assert_eq!(self.status, status, "{problem}");
        assert_eq!(problem["code"], code, "{problem}");
        assert_eq!(self.headers["content-type"], "application/problem+json");
        let detail = problem["detail"].as_str().unwrap();
        assert!(detail.contains(words), "{problem}");
    }
}

impl Server {
    pub fn try_call(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
        patience: Duration,
    ) -> Result<Reply, ureq::Error> {
        let agent = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .timeout_global(Some(patience))
            .build()
            .new_agent();
        let mut request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.url));
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        if let Some(token) = self.token.as_ref().filter(|_| headers.is_empty()) {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        let (head, mut body) = agent.run(request.body(body).unwrap())?.into_parts();
        Ok(Reply {
            status: head.status.as_u16(),
            headers: head.headers,
            body: body.read_to_vec()?,
        })
    }

    pub fn call(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Reply {
        self.try_call(method, path, headers, body, 2 * PATIENCE)
            .unwrap()
    }

    pub fn get(&self, path: &str) -> Reply {
        self.call("GET", path, &[], "")
    }

    pub fn post(&self, path: &str, body: impl ToString) -> Reply {
        self.call("POST", path, &[], &body.to_string())
    }

    pub fn call_as(&self, token: &str, method: &str, path: &str, body: impl ToString) -> Reply {
        let credential = format!("Bearer {token}");
        self.call(
            method,
            path,
            &[("Authorization", &credential)],
            &body.to_string(),
        )
    }

    /// Returns its secret.
    #[track_caller]
    pub fn create_token(&self, tenant: Option<&str>, role: &str) -> String {
        let reply = self.post("/v1/tokens", json!({"tenant": tenant, "role": role}));
        assert_eq!(reply.status, 201, "{}", reply.json());
        reply.json()["token"].as_str().unwrap().into()
    }

    /// Returns the job's path.
    #[track_caller]
    pub fn submit(&self, request: &Value) -> String {
        let reply = self.post("/v1/jobs", request);
        assert_eq!(reply.status, 202, "{}", reply.json());
        reply.location()
    }

    pub fn job(&self, path: &str) -> Value {
        self.get(path).json()
    }

    /// Those that a query such as `state=done` finds.
    pub fn jobs(&self, query: &str) -> Vec<Value> {
        let page = self.get(&format!("/v1/jobs?{query}")).json();
        items(&page["jobs"]).into()
    }

    pub fn proof(&self, path: &str) -> Reply {
        self.get(&format!("{path}/proof"))
    }

    #[track_caller]
    pub fn cancel(&self, path: &str) {
        let job = self.post(&format!("{path}/cancel"), "").json();
        assert_eq!(job["state"], "cancelled", "{job:#}");
    }

    #[track_caller]
    pub fn retry(&self, path: &str) {
        let reply = self.post(&format!("{path}/retry"), "");
        assert_eq!(reply.status, 200, "{}", reply.json());
    }

    pub fn nodes(&self) -> Vec<Value> {
        items(&self.get("/v1/nodes").json()).into()
    }

    /// Null if it is not listed.
    pub fn node(&self, name: &str) -> Value {
        let mut nodes = self.nodes().into_iter();
        nodes.find(|node| node["name"] == name).unwrap_or_default()
    }

    /// Returns once the node has obeyed.
    #[track_caller]
    pub fn drain(&self, name: &str) {
        self.post(&format!("/v1/nodes/{name}/drain"), "");
        self.wait_for_node_state(name, "drained");
    }

    pub fn metrics(&self) -> String {
        String::from_utf8(self.get("/metrics").body).unwrap()
    }

    /// Returns the job once it has ended.
    pub fn wait(&self, path: &str) -> Value {
        self.job(&format!("{path}?wait={}", PATIENCE.as_secs()))
    }

    #[track_caller]
    pub fn wait_for_states(&self, path: &str, states: &[&str]) {
        wait_until_eq("the partitions' states", json!(states), || {
            each(&self.job(path), "state")
        });
    }

    #[track_caller]
    pub fn wait_until_waiting_for(&self, path: &str, words: &str) {
        wait_until(&format!("{words:?} in the job's waiting_for"), || {
            let job = self.job(path);
            job["waiting_for"]
                .as_str()
                .is_some_and(|what| what.contains(words))
        });
    }

    /// Returns the job once one partition is done and another is on a device.
    #[track_caller]
    pub fn wait_until_midway(&self, path: &str) -> Value {
        wait_for("one partition done and another proving", || {
            let job = self.job(path);
            let has = |state| items(&each(&job, "state")).contains(&json!(state));
            (has("done") && has("proving")).then_some(job)
        })
    }

    #[track_caller]
    pub fn wait_for_node_state(&self, name: &str, state: &str) {
        wait_until_eq("the node's state", state, || {
            self.node(name)["state"].take()
        });
    }

    /// Until this many nodes are listed, and none holds a lease.
    #[track_caller]
    pub fn wait_for_idle_nodes(&self, count: usize) {
        wait_until_eq("each node's partitions", json!(vec![0; count]), || {
            // While the store is away, the answer is not a list.
            let answer = self.get("/v1/nodes").json();
            let nodes = answer.as_array().into_iter().flatten();
            Value::from_iter(nodes.map(|node| node["partitions"].clone()))
        });
    }

    /// Waits for the job, and has the stock verifier judge its proof.
    #[track_caller]
    pub fn assert_proved(&self, path: &str, request: &Value) -> Value {
        let job = self.wait(path);
        assert_eq!(job["state"], "done", "{job:#}");
        let proof = self.proof(path).body;
        assert_eq!(proof.len(), 192 * partitions(&job).len());
        assert!(stock::verify(request, &proof));
        job
    }

    #[track_caller]
    pub fn prove(&self, request: &Value) -> Value {
        self.assert_proved(&self.submit(request), request)
    }
}
