//! A coordinator's flags: where it listens, who may call, and how much it keeps.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use clap::builder::{BoolishValueParser, NonEmptyStringValueParser};
use clap::{Args, value_parser};
use ipnet::IpNet;
use proofyard_coordinator::Certificates;
use proofyard_queue::Backlog;
use proofyard_types::Tenant;

use crate::host;
use crate::listeners::{is_open, socket_path};

pub const DEFAULT_LISTEN: &str = "127.0.0.1:8080";
const LOOPBACK: [&str; 2] = ["127.0.0.0/8", "::1/128"];

/// The HTTP and gRPC servers, and the limits on the jobs that they accept.
#[derive(Args)]
pub struct ApiFlags {
    /// Address of the HTTP API
    #[arg(
        long,
        env = "PROOFYARD_LISTEN",
        value_name = "ADDR",
        default_value = DEFAULT_LISTEN
    )]
    pub listen: String,
    /// The administrator's bearer token. Required unless --listen is on loopback
    #[arg(long, env = "PROOFYARD_TOKEN", hide_env_values = true, value_parser = NonEmptyStringValueParser::new())]
    pub token: Option<String>,
    /// Serve HTTP to other hosts without a token
    #[arg(long, env = "PROOFYARD_ALLOW_ANONYMOUS", value_parser = BoolishValueParser::new())]
    allow_anonymous: bool,
    /// Serve HTTP over TLS, with this certificate chain in PEM. A renewed file is picked up
    #[arg(
        long,
        env = "PROOFYARD_TLS_CERT",
        value_name = "FILE",
        requires = "tls_key"
    )]
    tls_cert: Option<PathBuf>,
    /// Its private key, in PEM
    #[arg(
        long,
        env = "PROOFYARD_TLS_KEY",
        value_name = "FILE",
        requires = "tls_cert"
    )]
    tls_key: Option<PathBuf>,
    /// Where Curio calls: HOST:PORT, unix:///PATH or off
    #[arg(
        long,
        env = "PROOFYARD_GRPC",
        value_name = "ADDR",
        default_value = "127.0.0.1:9820"
    )]
    pub grpc: String,
    /// The only addresses and networks that may call gRPC, such as 10.0.0.5,10.1.0.0/16 [default: loopback, and those of --grpc-tenant]
    #[arg(long, env = "PROOFYARD_GRPC_ALLOW", value_name = "LIST", value_delimiter = ',', value_parser = network)]
    grpc_allow: Vec<IpNet>,
    /// The tenant of gRPC calls from an address or a network, such as 10.1.0.0/16=acme. Give it once for each, or as a list
    #[arg(long, env = "PROOFYARD_GRPC_TENANT", value_name = "NETWORK=NAME", value_delimiter = ',', value_parser = network_and_tenant)]
    grpc_tenant: Vec<(IpNet, Tenant)>,
    /// Refuse jobs while this many are unfinished. High and critical ones have twice the room
    #[arg(long, env = "PROOFYARD_MAX_JOBS", value_name = "N", default_value_t = 10_000, value_parser = value_parser!(u64).range(1..))]
    max_jobs: u64,
    /// The same for the size of their inputs. Failed and cancelled jobs may keep as much again
    #[arg(
        long,
        env = "PROOFYARD_MAX_BACKLOG",
        value_name = "SIZE",
        default_value = "4GiB"
    )]
    pub max_backlog: ByteSize,
    /// Hours to keep an ended job and its proof
    #[arg(
        long,
        env = "PROOFYARD_KEEP_HOURS",
        value_name = "HOURS",
        default_value_t = 168.0
    )]
    keep_hours: f64,
}

fn network(text: &str) -> Result<IpNet, String> {
    let text = text.trim();
    if let Ok(network) = text.parse() {
        return Ok(network);
    }
    match text.parse::<IpAddr>() {
        Ok(address) => Ok(address.into()),
        Err(_) => Err("give an address such as 10.0.0.5, or a network such as 10.1.0.0/16".into()),
    }
}

fn network_and_tenant(text: &str) -> Result<(IpNet, Tenant), String> {
    let (address, name) = text
        .split_once('=')
        .ok_or("give NETWORK=NAME, such as 10.1.0.0/16=acme")?;
    let tenant = name.parse::<Tenant>().map_err(|cause| cause.to_string())?;
    Ok((network(address)?, tenant))
}

impl ApiFlags {
    /// `None` if gRPC is off.
    pub fn grpc_address(&self) -> Option<&str> {
        match self.grpc.trim() {
            "off" => None,
            address => Some(address),
        }
    }

    fn check_guarded(&self) -> Result<()> {
        let listen = &self.listen;
        ensure!(
            !is_open("--listen", listen)? || self.token.is_some() || self.allow_anonymous,
            "--listen {listen} is open to other hosts, so it needs --token, or else --allow-anonymous"
        );
        let Some(grpc) = self.grpc_address() else {
            return Ok(());
        };
        // A unix socket has its file's permissions instead.
        if socket_path(grpc).is_some() {
            ensure!(
                self.grpc_tenant.is_empty(),
                "--grpc-tenant goes by address, and callers of a unix socket have none"
            );
            return Ok(());
        }
        ensure!(
            !is_open("--grpc", grpc)?
                || !self.grpc_allow.is_empty()
                || !self.grpc_tenant.is_empty(),
            "--grpc {grpc} is open to other hosts, and Curio sends no credentials: list its hosts in --grpc-allow"
        );
        Ok(())
    }

    fn token(&self) -> Result<Option<String>> {
        let Some(token) = &self.token else {
            return Ok(None);
        };
        // A token read from a file often ends in a line break.
        let token = token.trim();
        ensure!(
            !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()),
            "--token must be printable ASCII, without spaces"
        );
        Ok(Some(token.into()))
    }

    fn grpc_callers(&self) -> Vec<IpNet> {
        if !self.grpc_allow.is_empty() {
            return self.grpc_allow.clone();
        }
        let loopback = LOOPBACK.map(|text| text.parse().expect("a valid network"));
        let tenants = self.grpc_tenant.iter().map(|(network, _)| *network);
        tenants.chain(loopback).collect()
    }

    pub fn config(&self) -> Result<proofyard_coordinator::Config> {
        let token = self.token()?;
        ensure!(
            self.keep_hours > 0.0 && self.keep_hours < 1e6,
            "--keep-hours must be above 0 and below a million"
        );
        ensure!(self.max_backlog.0 > 0, "--max-backlog must be above 0");
        self.check_guarded()?;
        let files = self.tls_cert.clone().zip(self.tls_key.clone());
        let tls = files.map(|(chain, key)| Certificates::watch(chain, key));
        Ok(proofyard_coordinator::Config {
            token,
            tls: tls.transpose()?,
            grpc_tenants: self.grpc_tenant.clone(),
            grpc_allow: self.grpc_callers(),
            backlog: Backlog {
                jobs: self.max_jobs,
                bytes: self.max_backlog.0,
            },
            retention: Duration::from_secs_f64(self.keep_hours * 3600.0),
            connections: host::connections_allowed()?,
        })
    }
}
