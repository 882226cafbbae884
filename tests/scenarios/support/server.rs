use std::fs::File;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};

use serde_json::Value;
use tempfile::NamedTempFile;

use super::{PATIENCE, eventually, partitions, proofyard, stock, text};

/// A server process. It is killed when dropped, and its log is shown if the test failed.
pub struct Server {
    process: Child,
    log: NamedTempFile,
    /// Empty for a node.
    pub url: String,
}

pub struct Reply {
    pub status: u16,
    pub headers: ureq::http::HeaderMap,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    #[track_caller]
    pub fn assert_problem(&self, status: u16, code: &str, words: &str) {
        let problem = self.json();
        assert_eq!((self.status, &problem["code"]), (status, &code.into()), "{problem}");
        assert_eq!(self.headers["content-type"], "application/problem+json");
        assert!(problem["detail"].as_str().unwrap().contains(words), "{problem}");
    }
}

impl Server {
    /// Returns once it has logged `ready`.
    pub fn start(command: &mut Command, ready: &str) -> Self {
        let log = NamedTempFile::new().unwrap();
        let process = command.stderr(File::create(&log).unwrap()).spawn().unwrap();
        let mut server = Self { process, log, url: String::new() };
        let line = eventually(|| {
            assert!(server.process.try_wait().unwrap().is_none(), "the server stopped");
            server
                .log()
                .split_inclusive('\n')
                .find(|line| line.contains(ready) && line.ends_with('\n'))
                .map(str::to_owned)
        });
        server.url = line.find("http://").map_or("", |at| line[at..].trim()).into();
        server
    }

    /// `up` or `coordinator`, on a free port.
    pub fn with_api(role: &str, params: &Path, more: &[&str]) -> Self {
        Self::start(
            proofyard(&[role, "--listen", "127.0.0.1:0", "--insecure-params", "--params", text(params)]).args(more),
            "listening on",
        )
    }

    pub fn up(params: &Path, data: &Path, more: &[&str]) -> Self {
        Self::with_api("up", params, &[&["--data", text(data)], more].concat())
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    pub fn signal(&self, name: &str) {
        assert!(
            Command::new("sh").args(["-c", &format!("kill -{name} {}", self.process.id())]).status().unwrap().success()
        );
    }

    pub fn terminate(mut self) -> ExitStatus {
        self.signal("TERM");
        eventually(|| self.process.try_wait().unwrap())
    }

    pub fn call(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Reply {
        let config =
            ureq::Agent::config_builder().http_status_as_error(false).proxy(None).timeout_global(Some(2 * PATIENCE));
        let request = ureq::http::Request::builder().method(method).uri(format!("{}{path}", self.url));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let (head, mut body) = config.build().new_agent().run(request.body(body).unwrap()).unwrap().into_parts();
        Reply { status: head.status.as_u16(), headers: head.headers, body: body.read_to_vec().unwrap() }
    }

    pub fn get(&self, path: &str) -> Reply {
        self.call("GET", path, &[], "")
    }

    pub fn post(&self, path: &str, body: impl ToString) -> Reply {
        self.call("POST", path, &[], &body.to_string())
    }

    /// Returns the job's path.
    #[track_caller]
    pub fn submit(&self, job: &Value) -> String {
        let reply = self.post("/v1/jobs", job);
        assert_eq!(reply.status, 202, "{}", reply.json());
        reply.headers["location"].to_str().unwrap().into()
    }

    pub fn wait(&self, path: &str) -> Value {
        self.get(&format!("{path}?wait={}", PATIENCE.as_secs())).json()
    }

    /// Returns the job once one partition is done and another is on a device.
    pub fn wait_until_midway(&self, path: &str) -> Value {
        let some_are = |job: &Value, state: &str| partitions(job).iter().any(|partition| partition["state"] == state);
        eventually(|| Some(self.get(path).json()).filter(|job| some_are(job, "done") && some_are(job, "proving")))
    }

    /// Waits for the job, and has the stock verifier judge its proof.
    #[track_caller]
    pub fn assert_proved(&self, path: &str, request: &Value) -> Value {
        let job = self.wait(path);
        assert_eq!(job["state"], "done", "{job:#}");
        let proof = self.get(&format!("{path}/proof")).body;
        assert_eq!(proof.len(), 192 * partitions(&job).len());
        assert!(stock::verify(request, &proof));
        job
    }

    #[track_caller]
    pub fn prove(&self, request: &Value) -> Value {
        self.assert_proved(&self.submit(request), request)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
        if std::thread::panicking() {
            eprintln!("--- server log\n{}", self.log());
        }
    }
}
