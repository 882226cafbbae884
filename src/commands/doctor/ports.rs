//! Checks a coordinator's flags, and that its ports are free.

use std::os::unix::net::UnixStream;
use std::path::Path;

use anyhow::{Result, ensure};
use proofyard_api::Client;
use proofyard_wire::Exchange;

use super::finding::{Check, Finding};
use crate::flags::ApiFlags;
use crate::{host, listeners};

pub fn examine(api: &ApiFlags) -> Vec<Finding> {
    let config = match api.config() {
        Ok(config) => config,
        Err(error) => {
            return vec![Check::Api.problem(format!("{error:#}"), "correct what this names")];
        }
    };
    let mut findings = vec![examine_ports(api)];
    if config.connections < host::MOST_CONNECTIONS {
        let connections = config.connections;
        findings.push(Check::Api.warning(
            format!("the limit on open files allows {connections} connections to each server"),
            format!(
                "raise it to {}, with `ulimit -n` or LimitNOFILE",
                host::WANTED_FILES
            ),
        ));
    }
    findings
}

fn examine_ports(api: &ApiFlags) -> Finding {
    let Err(error) = try_listening(api) else {
        return Check::Api.ok(format!("HTTP at {}, gRPC at {}", api.listen, api.grpc));
    };
    if is_served_by_proofyard(&api.listen) {
        let detail = format!("a coordinator is running at {} already", api.listen);
        return Check::Api.warning(detail, "to start another, give it other ports");
    }
    let remedy = "stop the program that has the port, or choose another";
    Check::Api.problem(format!("{error:#}"), remedy)
}

/// It holds the first while it tries the second, since the two may be the same.
fn try_listening(api: &ApiFlags) -> Result<()> {
    let _http = listeners::tcp("--listen", &api.listen)?;
    let Some(address) = api.grpc_address() else {
        return Ok(());
    };
    let Some(path) = listeners::socket_path(address) else {
        return listeners::tcp("--grpc", address).map(drop);
    };
    ensure!(
        UnixStream::connect(path).is_err(),
        "another process listens on --grpc {address:?}"
    );
    let folder = Path::new(path).with_file_name(".");
    ensure!(
        folder.is_dir(),
        "the folder of --grpc {address:?} does not exist"
    );
    Ok(())
}

fn is_served_by_proofyard(address: &str) -> bool {
    Client::new(address, None).is_ok_and(|client| client.is_proofyard())
}

/// Where a GPU node takes assignments.
pub fn examine_assignments(
    flag: &str,
    address: &str,
    advertise: Option<String>,
) -> Option<Finding> {
    let error = listeners::assignments(flag, address, advertise).err()?;
    if error.is::<std::io::Error>() && Exchange::probe(address).is_ok() {
        let detail = format!("a GPU node is running at {address} already");
        return Some(Check::Api.warning(detail, "to start another, give it another port"));
    }
    let remedy = "correct that flag, or stop the program that has the port";
    Some(Check::Api.problem(format!("{error:#}"), remedy))
}
