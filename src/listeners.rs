//! Opens the ports and sockets that flags name.

use std::net::{TcpListener, ToSocketAddrs};
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::{UnixListener, UnixStream};

use anyhow::{Context, Result, ensure};
use proofyard_coordinator::grpc;

pub fn tcp(flag: &str, address: &str) -> Result<TcpListener> {
    TcpListener::bind(address.trim())
        .with_context(|| format!("cannot listen on {flag} {address:?}"))
}

/// Whether other hosts could reach it.
pub fn is_open(flag: &str, address: &str) -> Result<bool> {
    let mut found = address
        .trim()
        .to_socket_addrs()
        .with_context(|| format!("cannot listen on {flag} {address:?}"))?;
    Ok(found.any(|address| !address.ip().is_loopback()))
}

/// `None` for a TCP address.
pub fn socket_path(address: &str) -> Option<&str> {
    address
        .strip_prefix("unix://")
        .or(address.strip_prefix("unix:"))
}

/// Also returns the address as a client would give it.
pub fn grpc(address: &str) -> Result<(grpc::Listener, String)> {
    let Some(path) = socket_path(address) else {
        let listener = tcp("--grpc", address)?;
        let bound = listener.local_addr()?.to_string();
        return Ok((grpc::Listener::Tcp(listener), bound));
    };
    remove_stale_socket(path, address)?;
    let listener =
        UnixListener::bind(path).with_context(|| format!("cannot listen on --grpc {address:?}"))?;
    Ok((grpc::Listener::Unix(listener), address.into()))
}

/// A process that was killed leaves its socket behind.
fn remove_stale_socket(path: &str, address: &str) -> Result<()> {
    let is_socket = std::fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket());
    if !is_socket {
        return Ok(());
    }
    ensure!(
        UnixStream::connect(path).is_err(),
        "another process listens on --grpc {address:?}"
    );
    std::fs::remove_file(path).with_context(|| format!("cannot replace the old socket {path:?}"))
}

/// For an address that others are to dial.
pub fn host_and_port(text: &str) -> Result<String, &'static str> {
    match text.trim().rsplit_once(':') {
        Some((host, port)) if !host.contains('/') && port.parse::<u16>().is_ok() => {
            Ok(text.trim().into())
        }
        _ => Err("give HOST:PORT, such as 10.0.0.5:3456"),
    }
}

/// Also returns the address that synth nodes are told.
pub fn assignments(
    flag: &str,
    address: &str,
    advertise: Option<String>,
) -> Result<(TcpListener, String)> {
    let listener = tcp(flag, address)?;
    let bound = listener.local_addr()?;
    ensure!(
        advertise.is_some() || !bound.ip().is_unspecified(),
        "other hosts cannot dial {bound}; pass --advertise HOST:{}",
        bound.port()
    );
    let advertised = advertise.unwrap_or(bound.to_string());
    ensure!(
        host_and_port(&advertised).is_ok(),
        "--advertise needs a port, as in {advertised}:{}",
        bound.port()
    );
    Ok((listener, advertised))
}
