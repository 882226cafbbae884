//! A redis-server of a test's own.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

pub struct RedisServer {
    pub url: String,
    command: Command,
    port: u16,
    process: Child,
    _folder: tempfile::TempDir,
}

impl RedisServer {
    pub fn start(settings: &[&str]) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let (folder, mut command) = (tempfile::tempdir().unwrap(), Command::new("redis-server"));
        command.args([
            "--bind",
            "127.0.0.1",
            "--port",
            &port.to_string(),
            "--appendonly",
            "yes",
            "--appendfsync",
            "always",
        ]);
        command.args(settings).current_dir(folder.path()).stdout(Stdio::null());
        Self {
            url: format!("redis://127.0.0.1:{port}"),
            process: launch(&mut command, port),
            command,
            port,
            _folder: folder,
        }
    }

    /// Kills it, and starts it again on what it had written.
    pub fn crash(&mut self) {
        self.kill();
        self.process = launch(&mut self.command, self.port);
    }

    fn kill(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}

fn launch(command: &mut Command, port: u16) -> Child {
    let mut process = command.spawn().expect("redis-server must be on PATH; scripts/test.sh installs it");
    while TcpStream::connect(("127.0.0.1", port)).is_err() {
        assert!(process.try_wait().unwrap().is_none(), "redis-server did not start");
        std::thread::sleep(Duration::from_millis(20));
    }
    process
}

impl Drop for RedisServer {
    fn drop(&mut self) {
        self.kill();
    }
}
