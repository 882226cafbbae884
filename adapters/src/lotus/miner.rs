//! Our calls to the miner, and to the hosts that store its sectors.

use std::collections::BTreeMap;
use std::net::{IpAddr, ToSocketAddrs, UdpSocket};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use proofyard_filecoin::SectorSize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use ureq::http::Response;
use uuid::Uuid;

use super::address::ApiInfo;
use super::types::SectorId;

/// 1.5, without its patch number.
const MINER_API_VERSION: u32 = 0x01_05;
/// Within a `WorkerConnect` the miner makes several calls back.
const CALL_LIMIT: Duration = Duration::from_secs(30);
const CONNECT_LIMIT: Duration = Duration::from_secs(5);
/// The list of all sectors, which only `doctor` asks for.
const MAX_ANSWER_BYTES: u64 = 1 << 30;
/// Lotus's bits for a sector's files: its replica and its cache, before and after an update.
const SEALED_FILES: u32 = 2 | 4;
const UPDATED_FILES: u32 = 8 | 16;

/// A lotus-miner. Each call blocks, and is tried once.
pub struct Miner {
    info: ApiInfo,
    agent: ureq::Agent,
}

/// Who a miner is.
#[derive(Clone, Debug)]
pub struct Actor {
    pub id: u64,
    pub sector_size: SectorSize,
}

/// The miner has answered, with an error.
#[derive(Debug, Deserialize, thiserror::Error)]
#[error("the miner says: {}", message.escape_debug())]
pub struct Denial {
    pub message: String,
}

#[derive(Deserialize)]
struct Answer {
    #[serde(default)]
    result: Value,
    error: Option<Denial>,
}

#[derive(Deserialize)]
struct Version {
    #[serde(rename = "APIVersion")]
    api: u32,
}

/// One storage path.
#[derive(Deserialize)]
struct Storage {
    #[serde(rename = "BaseURLs")]
    base_urls: Option<Vec<String>>,
    #[serde(rename = "URLs")]
    urls: Option<Vec<String>>,
}

impl Miner {
    pub fn new(info: ApiInfo) -> Self {
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            // As its own workers are, we are on its network.
            .proxy(None)
            .tls_config(proofyard_api::network::tls())
            .max_idle_connections(0)
            .timeout_connect(Some(CONNECT_LIMIT));
        Self {
            info,
            agent: config.build().into(),
        }
    }

    pub fn url(&self) -> String {
        self.info.url.to_string()
    }

    /// To the miner or one of its storage hosts, which take the same token.
    pub(super) fn post(
        &self,
        url: &str,
        body: &Value,
        limit: Duration,
    ) -> Result<Response<ureq::Body>, ureq::Error> {
        let request = self
            .agent
            .post(url)
            .config()
            .timeout_global(Some(limit))
            .build();
        request
            .header("Authorization", format!("Bearer {}", self.info.token))
            .content_type("application/json")
            .send(body.to_string())
    }

    /// `params` is a tuple or an array. The error is a [`Denial`] if the method itself failed.
    pub(super) fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        params: impl Serialize,
    ) -> Result<T> {
        let url = self.url();
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": format!("Filecoin.{method}"), "params": params});
        let no_answer = |cause| anyhow!("no answer from the miner at {url} ({cause})");
        let mut response = self.post(&url, &request, CALL_LIMIT).map_err(no_answer)?;
        let status = response.status();
        ensure!(
            status != 401,
            "the miner at {url} refuses the token of --miner-api"
        );
        let body = response.body_mut().with_config().limit(MAX_ANSWER_BYTES);
        let Ok(answer) = serde_json::from_slice::<Answer>(&body.read_to_vec().map_err(no_answer)?)
        else {
            bail!("{url} answered {status}, and not as a lotus-miner does");
        };
        if let Some(denial) = answer.error {
            return Err(denial.into());
        }
        serde_json::from_value(answer.result)
            .with_context(|| format!("the miner's answer to {method} is malformed"))
    }

    /// Also checks that it speaks our version.
    pub fn actor(&self) -> Result<Actor> {
        let Version { api } = self.call("Version", json!([]))?;
        ensure!(
            api >> 8 == MINER_API_VERSION,
            "{} has API version {}.{}, where a lotus-miner has 1.5",
            self.url(),
            api >> 16,
            (api >> 8) & 0xff
        );
        let address: String = self.call("ActorAddress", json!([]))?;
        let bytes: u64 = self.call("ActorSectorSize", [&address])?;
        let size = SectorSize::ALL
            .into_iter()
            .find(|size| size.bytes() == bytes);
        Ok(Actor {
            id: proofyard_workload::miner_number(&address)
                .context("the miner has no ID address")?,
            sector_size: size.with_context(|| format!("there are no sectors of {bytes} bytes"))?,
        })
    }

    /// New each time that it starts.
    pub(super) fn session(&self) -> Result<Uuid> {
        self.call("Session", json!([]))
    }

    /// Whether the token is one of the miner's, with the permission `admin`.
    pub(super) fn vouches_for(&self, token: &str) -> Result<bool> {
        match self.call::<Option<Vec<String>>>("AuthVerify", [token]) {
            Ok(permissions) => Ok(permissions
                .unwrap_or_default()
                .iter()
                .any(|name| name == "admin")),
            Err(error) if error.is::<Denial>() => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Whether our own token would let us join.
    pub fn has_admin_token(&self) -> Result<bool> {
        self.vouches_for(&self.info.token)
    }

    /// Where a sector's vanilla proofs can be asked for.
    pub(super) fn hosts_of(&self, sector: SectorId, is_updated: bool) -> Result<Vec<String>> {
        let files = if is_updated {
            UPDATED_FILES
        } else {
            SEALED_FILES
        };
        let found: Option<Vec<Storage>> =
            self.call("StorageFindSector", (sector, files, 0, false))?;
        let urls = found
            .into_iter()
            .flatten()
            .filter_map(|storage| storage.base_urls);
        Ok(urls.flatten().collect())
    }

    /// The URLs of all its storage, each with the cause if this host gets no answer there.
    pub fn try_storage(&self) -> Result<BTreeMap<String, Option<String>>> {
        let paths: BTreeMap<String, IgnoredAny> = self.call("StorageList", json!([]))?;
        let mut tried = BTreeMap::new();
        for id in paths.keys() {
            let storage: Storage = self.call("StorageInfo", [id])?;
            for url in storage.urls.unwrap_or_default() {
                tried.entry(url).or_insert_with_key(|url| {
                    let request = self
                        .agent
                        .get(url)
                        .config()
                        .timeout_global(Some(CONNECT_LIMIT));
                    request.build().call().err().map(|cause| cause.to_string())
                });
            }
        }
        Ok(tried)
    }

    /// This host's address on the way to it. No packet is sent.
    pub(super) fn local_address(&self) -> Result<IpAddr> {
        let host = self
            .info
            .url
            .host()
            .unwrap_or_default()
            .trim_matches(['[', ']']);
        let addresses = (host, 1).to_socket_addrs()?;
        // A listener on 0.0.0.0 has only IPv4.
        let miner = addresses
            .min_by_key(|address| address.is_ipv6())
            .context("its name has no address")?;
        let socket = UdpSocket::bind(if miner.is_ipv4() {
            "0.0.0.0:0"
        } else {
            "[::]:0"
        })?;
        socket.connect(miner)?;
        Ok(socket.local_addr()?.ip())
    }
}
