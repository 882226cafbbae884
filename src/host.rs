//! What a server arranges with its host.

use std::sync::Arc;

use anyhow::{Result, ensure};
use signal_hook::consts::{SIGHUP, SIGXFSZ};

/// The most connections of each of a coordinator's two servers.
pub const MOST_CONNECTIONS: usize = 8192;
const LEAST_CONNECTIONS: usize = 16;
/// For Redis, parameter files, transfers and the runtimes.
const OTHER_FILES: usize = 256;
/// The limit on open files that allows all of those.
pub const WANTED_FILES: usize = 2 * MOST_CONNECTIONS + OTHER_FILES;

/// Neither a closed terminal nor a log at its size limit ends a server.
pub fn outlive_the_terminal() {
    for signal in [SIGHUP, SIGXFSZ] {
        let caught = signal_hook::flag::register(signal, Arc::default());
        caught.expect("these signals can be caught");
    }
}

/// As far as it may. Returns the new limit.
pub fn raise_file_limit() -> Result<usize> {
    Ok(rlimit::increase_nofile_limit(u64::MAX)? as usize)
}

/// How many connections each server can have, so that clients never take the files that proving
/// needs.
pub fn connections_allowed() -> Result<usize> {
    let files = raise_file_limit()?;
    let connections = MOST_CONNECTIONS.min(files.saturating_sub(OTHER_FILES) / 2);
    ensure!(
        connections >= LEAST_CONNECTIONS,
        "the limit of {files} open files is too low; raise it to {WANTED_FILES}, with `ulimit -n` or LimitNOFILE"
    );
    Ok(connections)
}
