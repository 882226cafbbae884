//! What a call passes before tonic decodes it: the list of addresses, and the limits on uploads.

use std::net::IpAddr;
use std::time::{Duration, SystemTime};

use actix_web::http::StatusCode;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::HeaderMap;
use axum::middleware::Next;
use axum::response::Response;
use futures_util::{StreamExt, stream};
use proofyard_store::Micros;
use proofyard_types::TokenRole;
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};
use tonic::transport::server::TcpConnectInfo;

use super::engine::Engine;
use super::proto::proving_engine_server::SERVICE_NAME;
use crate::admission::Sender;
use crate::caller::Caller;
use crate::config::Config;
use crate::problem::{Answer, Problem, ProblemCode};
use crate::uploads::{STALL_LIMIT, Upload};

/// A flag, then the message's length.
const PREFIX_BYTES: usize = 5;
/// More than the sectors of the largest WindowPoSt.
const MAX_FIELDS: usize = 1 << 20;

pub async fn guard(State(engine): State<Engine>, request: Request, next: Next) -> Response {
    let call = async { Ok(next.run(admit(&engine, request).await?).await) };
    let answer: Answer<Response> = engine.service.stopping.around(call).await.flatten();
    answer.unwrap_or_else(|problem| tonic::Status::from(problem).into_http())
}

async fn admit(engine: &Engine, request: Request) -> Answer<Request> {
    let config = &engine.service.config;
    // A unix socket has its file's permissions instead.
    let connection = request.extensions().get::<TcpConnectInfo>();
    let address = connection.map(|connection| allowed_address(connection, config));
    let caller = caller_at(address.transpose()?, config);
    // Reflection is a stream, with tonic's own small limit on each message.
    let method = request.uri().path().trim_start_matches('/');
    if !method.starts_with(SERVICE_NAME) {
        return Ok(request);
    }
    let is_prove = method.ends_with("/Prove");
    // The other calls do not wait for the proof that they ask for.
    let leaves_at = call_deadline(request.headers()).filter(|_| is_prove);
    let (mut head, body) = request.into_parts();
    let Upload { body, permit } = read_message(engine, body).await?;
    check_field_count(body.get(PREFIX_BYTES..).unwrap_or_default(), is_prove)?;
    head.extensions.insert(permit);
    head.extensions.insert(Sender { caller, leaves_at });
    Ok(Request::from_parts(head, Body::from(body)))
}

fn allowed_address(connection: &TcpConnectInfo, config: &Config) -> Answer<IpAddr> {
    let allowed = &config.grpc_allow;
    let shown = match connection
        .remote_addr()
        .map(|peer| peer.ip().to_canonical())
    {
        Some(peer) if allowed.iter().any(|network| network.contains(&peer)) => return Ok(peer),
        Some(peer) => peer.to_string(),
        None => "this address".into(),
    };
    Err(ProblemCode::AddressNotAllowed.because(format!("{shown} is not in --grpc-allow")))
}

/// One with no tenant of its own runs the cluster, as the daemon's client does, but sees only the
/// default tenant's jobs.
fn caller_at(address: Option<IpAddr>, config: &Config) -> Caller {
    let networks = config.grpc_tenants.iter();
    let own =
        networks.filter(|(network, _)| address.is_some_and(|address| network.contains(&address)));
    match own.max_by_key(|(network, _)| network.prefix_len()) {
        Some((_, tenant)) => Caller::new(TokenRole::Submit, Some(tenant.clone())),
        None => Caller {
            is_confined: true,
            ..Caller::administrator()
        },
    }
}

/// From `grpc-timeout`, which is up to eight digits and a unit.
fn call_deadline(headers: &HeaderMap) -> Option<Micros> {
    let text = headers.get("grpc-timeout")?.to_str().ok()?;
    let (count, unit) = text.split_at_checked(text.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => Duration::from_secs(3600),
        "M" => Duration::from_secs(60),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    let now = SystemTime::UNIX_EPOCH.elapsed().ok()?;
    (now + unit * count.parse().ok()?)
        .as_micros()
        .try_into()
        .ok()
}

/// The first chunk says how long the message is, and so how much room to wait for.
async fn read_message(engine: &Engine, body: Body) -> Answer<Upload> {
    let mut chunks = body.into_data_stream();
    let Ok(first) = tokio::time::timeout(STALL_LIMIT, chunks.next()).await else {
        let problem = ProblemCode::UploadFailed.because("the call sent no message");
        return Err(problem.with_status(StatusCode::REQUEST_TIMEOUT));
    };
    let prefix = match &first {
        Some(Ok(chunk)) => chunk.first_chunk::<PREFIX_BYTES>(),
        _ => None,
    };
    let stated = prefix.map(|&[_, length @ ..]| PREFIX_BYTES + u32::from_be_bytes(length) as usize);
    // Curio has few attempts, so it waits for room for as long as its own deadline allows.
    let chunks = stream::iter(first).chain(chunks);
    engine
        .service
        .uploads
        .read(stated, chunks, &engine.seats, Duration::MAX)
        .await
}

/// Decoding takes 32 bytes for each field, which may have been sent in two.
/// `wrapped` is for a message inside field 1.
fn check_field_count(message: &[u8], wrapped: bool) -> Answer<()> {
    match fields_left(message, wrapped, MAX_FIELDS) {
        Some(_) => Ok(()),
        None => Err(Problem::invalid_field(format!(
            "the message is malformed, or has over {MAX_FIELDS} fields"
        ))),
    }
}

fn fields_left(mut message: &[u8], wrapped: bool, mut allowed: usize) -> Option<usize> {
    while !message.is_empty() {
        let (tag, wire_type) = decode_key(&mut message).ok()?;
        allowed = allowed.checked_sub(1)?;
        if wrapped && (tag, wire_type) == (1, WireType::LengthDelimited) {
            let length = decode_varint(&mut message).ok()?;
            allowed = fields_left(message.split_off(..length as usize)?, false, allowed)?;
        } else {
            skip_field(wire_type, tag, &mut message, DecodeContext::default()).ok()?;
        }
    }
    Some(allowed)
}
