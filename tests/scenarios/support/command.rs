//! Runs programs, and judges how they end.

use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::LazyLock;

/// The binary under test.
pub const PROGRAM: &str = env!("CARGO_BIN_EXE_proofyard");

pub fn proofyard(arguments: &[&str]) -> Command {
    command_of(PROGRAM, arguments)
}

/// Some build of Proofyard, with none of the caller's settings.
pub fn command_of(program: &str, arguments: &[&str]) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os() {
        if name.to_string_lossy().starts_with("PROOFYARD_") || name == "RUST_LOG" {
            command.env_remove(name);
        }
    }
    command
        .args(arguments)
        .env("PROOFYARD_BACKEND", "cpu")
        .env("PROOFYARD_GRPC", "127.0.0.1:0")
        .env("XDG_DATA_HOME", scratch().join("data"))
        .env("NO_PROXY", "*");
    command
}

/// Returns its standard output.
#[track_caller]
pub fn succeeds(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{said}");
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
pub fn fails_saying(command: &mut Command, words: &str) {
    let output = command.output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success(), "{said}");
    assert!(said.contains(words), "{said}");
    assert!(!said.contains("panicked"), "{said}");
}

pub fn signal(process: &Child, name: &str) {
    let kill = format!("kill -{name} {}", process.id());
    succeeds(Command::new("sh").args(["-c", &kill]));
}

/// A path as an argument.
pub fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

/// Emptied at the start of each run.
pub fn scratch() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("scenarios");
        let _ = std::fs::remove_dir_all(&folder);
        folder
    });
    &FOLDER
}

/// Writes a self-signed one for 127.0.0.1. Returns the file of its key.
pub fn write_certificate(certificate: &Path) -> PathBuf {
    let key = certificate.with_extension("key");
    succeeds(
        Command::new("openssl")
            .args(["req", "-x509", "-newkey", "rsa:2048", "-nodes"])
            .args(["-subj", "/CN=test"])
            .args(["-addext", "subjectAltName=IP:127.0.0.1"])
            .args(["-addext", "basicConstraints=CA:FALSE"])
            .args(["-keyout", text(&key)])
            .args(["-out", text(certificate)]),
    );
    key
}
