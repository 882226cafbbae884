//! A stand-in for a lotus-miner and its storage, after Lotus's `api_storage.go`, `remoteworker.go`,
//! `manager_calltracker.go` and `http_handler.go`.

use std::collections::BTreeMap;
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use data_encoding::BASE32_NOPAD;
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use uuid::Uuid;

use super::sealed::{MINER, Sector, WINDOW, WINNING};
use crate::support::{Server, proofyard, text, wait_for};

/// The token that a worker is given, and the one that the miner dials with.
const WORKER_TOKEN: &str = "hush-worker";
const OWN_TOKEN: &str = "hush-miner";

#[derive(Default)]
pub struct Memory {
    session: Uuid,
    pub is_down: bool,
    pub index_is_broken: bool,
    pub storage_refuses_token: bool,
    /// Each joining, with the worker's URL and its answers to the miner's first calls.
    pub joinings: Vec<(String, Value)>,
    /// By the call's UUID: the method, and its last two parameters.
    results: BTreeMap<String, (String, Value, Value)>,
    pub sectors: Vec<Arc<Sector>>,
    /// The storage URLs of the sectors that are not only at the miner's own.
    pub elsewhere: BTreeMap<u64, Vec<String>>,
    /// So many reads fail before the next succeeds.
    pub failing_reads: usize,
    /// These sectors' vanilla proofs come with a bit flipped.
    pub rotten: Vec<u64>,
}

#[derive(Clone)]
pub struct Miner {
    port: u16,
    memory: Arc<Mutex<Memory>>,
}

pub fn cid(commitment: &[u8]) -> Value {
    let bytes = [
        &[0x01, 0x82, 0xe2, 0x03, 0x81, 0xe8, 0x02, 0x20],
        commitment,
    ]
    .concat();
    json!({"/": format!("b{}", BASE32_NOPAD.encode(&bytes).to_lowercase())})
}

/// Returns the status, and the answer if it is JSON.
pub fn call_at(
    url: &str,
    token: &str,
    body: &str,
    limit: Duration,
) -> Result<(u16, Value), ureq::Error> {
    let config = ureq::Agent::config_builder()
        .http_status_as_error(false)
        .proxy(None);
    let agent = config.timeout_global(Some(limit)).build().new_agent();
    let request = agent
        .post(url)
        .header("Authorization", format!("Bearer {token}"));
    let mut response = request.send(body)?;
    let answer = serde_json::from_slice(&response.body_mut().read_to_vec()?);
    Ok((response.status().as_u16(), answer.unwrap_or_default()))
}

pub fn request(method: &str, params: &Value) -> String {
    json!({"jsonrpc": "2.0", "id": 9, "method": format!("Filecoin.{method}"), "params": params})
        .to_string()
}

fn call_worker(url: &str, body: &str) -> Result<Value, String> {
    let (_, mut answer) = call_at(url, OWN_TOKEN, body, Duration::from_secs(600))
        .map_err(|error| error.to_string())?;
    match answer["error"]["message"].as_str() {
        Some(message) => Err(message.into()),
        None => {
            assert_eq!(answer["id"], 9, "{answer}");
            Ok(answer["result"].take())
        }
    }
}

impl Miner {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let miner = Self {
            port: listener.local_addr().unwrap().port(),
            memory: Arc::default(),
        };
        miner.restart();
        let routes = axum::Router::new()
            .route(
                "/rpc/v0",
                post(
                    async |State(miner): State<Self>, headers: HeaderMap, body: String| {
                        tokio::task::spawn_blocking(move || miner.answer(&headers, &body))
                            .await
                            .unwrap()
                    },
                ),
            )
            .route(
                "/remote/vanilla/single",
                post(
                    async |State(miner): State<Self>, headers: HeaderMap, body: String| {
                        tokio::task::spawn_blocking(move || miner.read(&headers, &body))
                            .await
                            .unwrap()
                    },
                ),
            )
            .with_state(miner.clone());
        std::thread::spawn(|| {
            let serve =
                async { axum::serve(tokio::net::TcpListener::from_std(listener)?, routes).await };
            actix::System::new().block_on(serve)
        });
        miner
    }

    pub fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock()
    }

    /// It forgets its workers, and keeps its calls.
    pub fn restart(&self) {
        let mut memory = self.memory();
        (memory.session, memory.is_down) = (Uuid::new_v4(), false);
        memory.joinings.clear();
    }

    pub fn api_info(&self, token: &str) -> String {
        format!("{token}:/ip4/127.0.0.1/tcp/{}/http", self.port)
    }

    pub fn storage_url(&self) -> String {
        format!("http://127.0.0.1:{}/remote", self.port)
    }

    /// `lotus-worker` or `doctor lotus-worker`, for this miner.
    pub fn command(&self, arguments: &[&str], cluster: &str, data: &Path) -> Command {
        let mut command = proofyard(arguments);
        command
            .args([
                "--listen",
                "0.0.0.0:0",
                "--url",
                cluster,
                "--data",
                text(data),
            ])
            .env("MINER_API_INFO", self.api_info(WORKER_TOKEN))
            // No test depends on how fast the machine is.
            .env("PROOFYARD_DEADLINE", "1h");
        command
    }

    /// Returns once it has joined.
    pub fn start_worker(&self, flags: &[&str], cluster: &str, data: &Path) -> Server {
        self.memory().joinings.clear();
        let worker = Server::start(self.command(&["lotus-worker"], cluster, data).args(flags));
        self.worker_url();
        worker
    }

    pub fn worker_url(&self) -> String {
        wait_for("a worker to join", || {
            Some(self.memory().joinings.last()?.0.clone())
        })
    }

    pub fn call(&self, method: &str, params: &Value) -> Result<Value, String> {
        self.send(&request(method, params))
    }

    pub fn send(&self, body: &str) -> Result<Value, String> {
        call_worker(&self.worker_url(), body)
    }

    /// Hangs up after that time.
    pub fn call_briefly(&self, method: &str, params: &Value, limit: Duration) {
        assert!(
            call_at(
                &self.worker_url(),
                OWN_TOKEN,
                &request(method, params),
                limit
            )
            .is_err()
        );
    }

    /// The method by which it was returned, its proof and its error.
    pub fn result_of(&self, call: &Value) -> (String, Value, Value) {
        wait_for("the call's result", || {
            self.memory().results.get(&call.to_string()).cloned()
        })
    }

    fn answer(&self, headers: &HeaderMap, body: &str) -> (StatusCode, String) {
        if self.memory().is_down {
            return (StatusCode::BAD_GATEWAY, String::new());
        }
        let call: Value = serde_json::from_str(body).unwrap();
        let method = call["method"]
            .as_str()
            .unwrap()
            .strip_prefix("Filecoin.")
            .unwrap();
        let is_admin = headers["authorization"] == format!("Bearer {WORKER_TOKEN}");
        let answer = match self.run(method, call["params"].as_array().unwrap(), is_admin) {
            Ok(result) => json!({"jsonrpc": "2.0", "id": call["id"], "result": result}),
            Err(message) => {
                json!({"jsonrpc": "2.0", "id": call["id"], "error": {"code": 1, "message": message}})
            }
        };
        (StatusCode::OK, answer.to_string())
    }

    fn run(&self, method: &str, params: &[Value], is_admin: bool) -> Result<Value, String> {
        Ok(match (method, params) {
            ("Version", []) => json!({"Version": "1.36.2", "APIVersion": 66816, "BlockDelay": 30}),
            ("Session", []) => json!(self.memory().session),
            ("ActorAddress", []) => json!(format!("t0{MINER}")),
            ("ActorSectorSize", [_]) => json!(2048),
            ("AuthVerify", [token]) if token == WORKER_TOKEN || token == OWN_TOKEN => {
                json!(["read", "write", "sign", "admin"])
            }
            ("AuthVerify", [token]) if token == "reader" => json!(["read"]),
            ("AuthVerify", [_]) => return Err("JWT Verification failed".into()),
            _ if !is_admin => {
                return Err(format!(
                    "missing permission to invoke '{method}' (need 'admin')"
                ));
            }
            ("WorkerConnect", [url]) => {
                let url = url.as_str().unwrap();
                let mut answers = json!({});
                for method in ["Version", "Session", "Info", "TaskTypes", "Paths"] {
                    answers[method] = call_worker(url, &request(method, &json!([])))?;
                }
                self.memory().joinings.push((url.into(), answers));
                Value::Null
            }
            ("ReturnSealCommit2" | "ReturnProveReplicaUpdate2", [call, proof, error]) => {
                let results = &mut self.memory().results;
                if results.contains_key(&call.to_string()) {
                    return Err(format!("result for call {call} already reported"));
                }
                results.insert(
                    call.to_string(),
                    (method.into(), proof.clone(), error.clone()),
                );
                Value::Null
            }
            ("StorageFindSector", [sector, files, _, _]) => {
                let memory = self.memory();
                if memory.index_is_broken {
                    return Err("the index is locked".into());
                }
                assert!(sector["Miner"] == MINER && files == 6);
                let own = vec![self.storage_url()];
                let urls = memory.elsewhere.get(&sector["Number"].as_u64().unwrap());
                json!([{"ID": "disk", "BaseURLs": urls.unwrap_or(&own)}])
            }
            ("StorageList", []) => json!({"disk": []}),
            ("StorageInfo", [_]) => {
                let elsewhere = self
                    .memory()
                    .elsewhere
                    .values()
                    .flatten()
                    .cloned()
                    .collect::<Vec<_>>();
                json!({"ID": "disk", "URLs": ([vec![self.storage_url()], elsewhere].concat())})
            }
            _ => {
                return Err(format!(
                    "no method {method} with {} parameters",
                    params.len()
                ));
            }
        })
    }

    fn read(&self, headers: &HeaderMap, body: &str) -> (StatusCode, Vec<u8>) {
        let asked: Value = serde_json::from_str(body).unwrap();
        let mut memory = self.memory();
        if memory.storage_refuses_token
            || headers["authorization"] != format!("Bearer {WORKER_TOKEN}")
        {
            return (StatusCode::UNAUTHORIZED, Vec::new());
        }
        let number = asked["Sector"]["SectorNumber"].as_u64().unwrap();
        let sector = memory
            .sectors
            .iter()
            .find(|sector| sector.number == number)
            .cloned();
        let Some(sector) = sector.filter(|_| memory.failing_reads == 0) else {
            memory.failing_reads = memory.failing_reads.saturating_sub(1);
            return (StatusCode::INTERNAL_SERVER_ERROR, "sector not found".into());
        };
        assert_eq!(asked["Sector"]["SealedCID"], cid(&sector.commit1.comm_r));
        let proof = if asked["ProofType"] == 0 {
            WINNING
        } else {
            WINDOW
        };
        let challenges: Vec<u64> =
            serde_json::from_value(asked["Sector"]["Challenge"].clone()).unwrap();
        let mut vanilla_proof = sector.vanilla_proof(proof, &challenges).unwrap();
        if memory.rotten.contains(&number) {
            let in_comm_r_last = vanilla_proof.len() - 20;
            vanilla_proof[in_comm_r_last] ^= 1;
        }
        (StatusCode::OK, vanilla_proof)
    }
}
