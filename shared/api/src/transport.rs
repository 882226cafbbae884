//! Gets one call to the coordinator and its answer back, through whatever lies between.
//!
//! Every call is safe to repeat: the same content is one job, a spare token is known to
//! nobody, and the other changes name a state.

use std::net::IpAddr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBuilder};
use ureq::Proxy;
use ureq::http::{Method, Request, StatusCode, Uri, header};

use crate::error::{Error, Result};
use crate::network::{may_pass, retry_after, tls};
use crate::problem::ProblemBody;

/// Jobs outlive a restart of the coordinator or of its store, so a client should too.
const OUTAGE_PATIENCE: Duration = Duration::from_secs(60);
const PAUSES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(250))
    .with_max_delay(Duration::from_secs(2))
    .without_max_times();
const CALL_LIMIT: Duration = Duration::from_secs(600);
/// A full page of the largest jobs.
const MAX_ANSWER_BYTES: u64 = 256 << 20;

/// The way to one coordinator.
pub struct Transport {
    agent: ureq::Agent,
    url: String,
    token: Option<String>,
    /// Until it has answered, silence more likely means a wrong address than an outage.
    has_answered: AtomicBool,
    /// For how long a call is tried again, and how long one try may take.
    pub patience: Duration,
    pub call_limit: Duration,
}

/// One request.
pub struct Call<'a> {
    pub method: Method,
    pub path: &'a str,
    pub body: &'a [u8],
}

/// Why one try failed, and whether another may not.
struct Failure {
    error: Error,
    outlook: Outlook,
}

#[derive(Clone, Copy)]
enum Outlook {
    Final,
    /// It passes, if the address is right.
    Doubtful,
    /// A proxy has said that it passes, and perhaps when.
    Passing(Option<Duration>),
}

/// The environment's proxy for the URL's scheme. It never serves this host.
fn proxy_for(url: &str) -> Option<Proxy> {
    let uri: Uri = url.parse().ok()?;
    let host = uri.host()?.trim_matches(['[', ']']);
    let is_local = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    if is_local || Proxy::try_from_env()?.is_no_proxy(&uri) {
        return None;
    }
    let names = [uri.scheme_str()?, "all"].map(|scheme| format!("{scheme}_proxy"));
    let mut names = names
        .iter()
        .flat_map(|name| [name.clone(), name.to_uppercase()]);
    names.find_map(|name| Proxy::new(&std::env::var(name).ok()?).ok())
}

impl Transport {
    /// A URL with no scheme is taken as `http`.
    pub fn new(url: &str, token: Option<&str>) -> Result<Self> {
        let url = url.trim().trim_end_matches('/');
        let url = match url.split_once("://") {
            Some(("http" | "https", _)) => url.to_owned(),
            Some(_) => return Err(Error::UnknownScheme),
            None => format!("http://{url}"),
        };
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .proxy(proxy_for(&url))
            .tls_config(tls())
            .max_idle_connections(0)
            .timeout_connect(Some(Duration::from_secs(10)));
        Ok(Self {
            agent: config.build().into(),
            url,
            token: token.map(|token| token.trim().into()),
            has_answered: AtomicBool::new(false),
            patience: OUTAGE_PATIENCE,
            call_limit: CALL_LIMIT,
        })
    }

    /// Tries until an outage has passed. `read` takes an answer's media type and body, and says
    /// why if that is not Proofyard's.
    pub fn call<T>(
        &self,
        call: &Call,
        read: impl Fn(&str, Vec<u8>) -> std::result::Result<T, String>,
    ) -> Result<T> {
        let mut failing_since = None;
        let mut pauses = PAUSES.build();
        loop {
            let Failure { error, outlook } = match self.try_once(call, self.call_limit, &read) {
                Ok(value) => return Ok(value),
                Err(failure) => failure,
            };
            let asked = match outlook {
                _ if self.patience.is_zero() => return Err(error),
                Outlook::Passing(asked) => asked.unwrap_or_default().min(self.patience),
                Outlook::Doubtful if self.has_answered.load(Relaxed) => Duration::ZERO,
                Outlook::Doubtful | Outlook::Final => return Err(error),
            };
            let since = failing_since.get_or_insert_with(|| {
                tracing::warn!("{error}; trying again for {:?}", self.patience);
                Instant::now()
            });
            if since.elapsed() >= self.patience {
                return Err(error);
            }
            std::thread::sleep(asked.max(pauses.next().expect("they never run out")));
        }
    }

    /// For a probe, whose point is to tell how things stand now.
    pub fn call_once(&self, call: &Call, limit: Duration) -> Result<()> {
        let outcome = self.try_once(call, limit, &|_, _| Ok(()));
        outcome.map_err(|failure| failure.error)
    }

    fn try_once<T>(
        &self,
        call: &Call,
        limit: Duration,
        read: &impl Fn(&str, Vec<u8>) -> std::result::Result<T, String>,
    ) -> std::result::Result<T, Failure> {
        let request = self.request(call).map_err(|error| Failure {
            error,
            outlook: Outlook::Final,
        })?;
        let request = self.agent.configure_request(request);
        let response = self.agent.run(request.timeout_global(Some(limit)).build());
        let (head, mut body) = response
            .map_err(|cause| self.no_answer(&cause, Outlook::Doubtful))?
            .into_parts();
        let answer = body.with_config().limit(MAX_ANSWER_BYTES).read_to_vec();
        let answer = answer.map_err(|cause| self.no_answer(&cause, Outlook::Passing(None)))?;
        if !head.status.is_success() {
            return Err(self.refusal(head.status, retry_after(&head.headers), &answer));
        }
        let media_type = head.headers.get(header::CONTENT_TYPE);
        let media_type = media_type.and_then(|value| value.to_str().ok());
        let value = read(media_type.unwrap_or_default(), answer).map_err(|cause| Failure {
            error: Error::ForeignAnswer {
                url: self.url.clone(),
                cause,
            },
            outlook: Outlook::Doubtful,
        })?;
        self.has_answered.store(true, Relaxed);
        Ok(value)
    }

    fn request<'a>(&self, call: &Call<'a>) -> Result<Request<&'a [u8]>> {
        let mut request = Request::builder()
            .method(&call.method)
            .uri(format!("{}{}", self.url, call.path))
            .header("Content-Type", "application/json");
        if let Some(token) = &self.token {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        request
            .body(call.body)
            .map_err(|cause| Error::Malformed(cause.to_string()))
    }

    fn refusal(&self, status: StatusCode, retry_after: Option<Duration>, answer: &[u8]) -> Failure {
        let url = self.url.clone();
        let (error, outlook) = match serde_json::from_slice::<ProblemBody>(answer) {
            Ok(problem) if status == StatusCode::SERVICE_UNAVAILABLE => {
                (Error::Unavailable(problem.detail), Outlook::Doubtful)
            }
            Ok(ProblemBody { code, detail, .. }) => {
                (Error::Refused { code, detail }, Outlook::Final)
            }
            Err(_) if may_pass(status) => (
                Error::ForeignError { url, status },
                Outlook::Passing(retry_after),
            ),
            Err(_) => (Error::ForeignError { url, status }, Outlook::Doubtful),
        };
        Failure { error, outlook }
    }

    fn no_answer(&self, cause: &ureq::Error, outlook: Outlook) -> Failure {
        let url = &self.url;
        let error = Error::Unavailable(format!(
            "no answer from {url} ({cause}); is `proofyard up` running there?"
        ));
        Failure { error, outlook }
    }
}
