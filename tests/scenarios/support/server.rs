//! A server's process: its log, its faults and its end. `api` has its HTTP calls.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};

use tempfile::{NamedTempFile, TempDir, tempdir};

use super::command::{proofyard, signal, text};
use super::wait::{wait_for, wait_until, wait_until_eq};

/// It is killed when dropped, and its log is shown if the test failed.
pub struct Server {
    process: Child,
    log: NamedTempFile,
    faults: TempDir,
    own_data: Option<TempDir>,
    /// Empty for a node.
    pub url: String,
    pub grpc: String,
    /// What its calls show, unless they bring their own.
    pub token: Option<String>,
}

/// What a process holds of the system's.
#[derive(Debug)]
pub struct Resources {
    pub resident_kib: usize,
    pub peak_kib: usize,
    pub threads: usize,
    pub descriptors: usize,
}

impl Server {
    /// Returns once it says that it is ready.
    pub fn start(command: &mut Command) -> Self {
        Self::start_with_faults(command, &[])
    }

    /// These are on before it takes any work.
    pub fn start_with_faults(command: &mut Command, names: &[&str]) -> Self {
        let log = NamedTempFile::new().unwrap();
        let faults = tempdir().unwrap();
        for name in names {
            fs::write(faults.path().join(name), "").unwrap();
        }
        let process = command
            .env("PROOFYARD_FAULTS", faults.path())
            .stderr(File::create(&log).unwrap())
            .spawn()
            .unwrap();
        let mut server = Self {
            process,
            log,
            faults,
            own_data: None,
            url: String::new(),
            grpc: String::new(),
            token: None,
        };
        wait_until("the server to be ready", || {
            let status = server.process.try_wait().unwrap();
            assert_eq!(status, None, "the server stopped");
            let log = server.log();
            log.contains(" ready\n") || log.contains("\"ready\"")
        });
        server.url = server.said_after("listening on ");
        server.grpc = server.said_after("gRPC is at ");
        server
    }

    /// `proofyard up`, on a free port.
    pub fn up_command(params: &Path, data: &Path) -> Command {
        let mut command = proofyard(&["up", "--params", text(params), "--data", text(data)]);
        command
            .env("PROOFYARD_LISTEN", "127.0.0.1:0")
            .env("PROOFYARD_INSECURE_PARAMS", "1");
        command
    }

    /// On an empty store of its own.
    pub fn up(params: &Path, flags: &[&str]) -> Self {
        let data = tempdir().unwrap();
        let mut server = Self::up_in(params, data.path(), flags);
        server.own_data = Some(data);
        server
    }

    /// On a store that outlasts it.
    pub fn up_in(params: &Path, data: &Path, flags: &[&str]) -> Self {
        Self::start(Self::up_command(params, data).args(flags))
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    #[track_caller]
    pub fn wait_for_log(&self, words: &str) {
        wait_until(&format!("{words:?} in the log"), || {
            self.log().contains(words)
        });
    }

    fn said_after(&self, words: &str) -> String {
        let log = self.log();
        let Some((_, rest)) = log.lines().find_map(|line| line.split_once(words)) else {
            return String::new();
        };
        rest.trim_matches(['"', '}']).into()
    }

    /// Its first node's.
    pub fn name(&self) -> String {
        self.said_after("joined node=")
    }

    /// src/faults/mod.rs lists the faults.
    pub fn start_fault(&self, name: &str) {
        fs::write(self.faults.path().join(name), "").unwrap();
    }

    pub fn end_fault(&self, name: &str) {
        fs::remove_file(self.faults.path().join(name)).unwrap();
    }

    /// Lets one partition past a stall.
    #[track_caller]
    pub fn let_one_pass(&self, stall: &str) {
        let pass = format!("{stall}-pass");
        self.start_fault(&pass);
        wait_until(&format!("a partition to pass {stall}"), || {
            !self.faults.path().join(&pass).exists()
        });
    }

    /// Counts from the server's start. A partition is `proving` while its circuit still loads, so
    /// only this shows that it holds the mutex.
    #[track_caller]
    pub fn wait_for_stalled_kernels(&self, count: usize) {
        wait_until_eq("the number of stalled kernels", count, || {
            self.log().matches("fault=\"stall-kernels\"").count()
        });
    }

    /// A worker takes a slot for its assignment, and then asks for the mutex.
    #[track_caller]
    pub fn wait_for_slots(&self, count: usize) {
        let is_slot = |name: &str| name.starts_with("slot-");
        wait_until_eq("the number of slots in use", count, || {
            let files = self.faults.path().read_dir().unwrap().flatten();
            files
                .filter(|file| file.file_name().to_str().is_some_and(is_slot))
                .count()
        });
    }

    /// Those that were made under the fault `mark-assignments`, and are still alive.
    pub fn marked_assignments(&self) -> usize {
        let maps = fs::read_to_string(self.proc_file("maps")).unwrap();
        let address = |hex: &str| usize::from_str_radix(hex, 16).unwrap();
        let mut count = 0;
        for line in maps.lines().filter(|line| line.contains(" rw-p ")) {
            let (range, _) = line.split_once(' ').unwrap();
            let (start, end) = range.split_once('-').unwrap();
            // Each has 1 GiB, and neighbours are listed as one.
            count += (address(end) - address(start)) >> 30;
        }
        count
    }

    pub fn resources(&self) -> Resources {
        let status = fs::read_to_string(self.proc_file("status")).unwrap();
        let field = |name: &str| {
            let (_, rest) = status.split_once(name).unwrap();
            rest.split_whitespace().next().unwrap().parse().unwrap()
        };
        Resources {
            resident_kib: field("VmRSS:"),
            peak_kib: field("VmHWM:"),
            threads: field("Threads:"),
            descriptors: self.proc_file("fd").read_dir().unwrap().count(),
        }
    }

    fn proc_file(&self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.process.id()).into()
    }

    /// Its writes past so many bytes of any file fail, as on a full disk.
    pub fn limit_file_size(&self, bytes: Option<u64>) {
        let limits = (bytes.unwrap_or(rlimit::INFINITY), rlimit::INFINITY);
        let process = self.process.id() as i32;
        rlimit::prlimit(process, rlimit::Resource::FSIZE, Some(limits), None).unwrap();
    }

    pub fn signal(&self, name: &str) {
        signal(&self.process, name);
    }

    pub fn kill(&mut self) {
        // It may have ended already.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }

    #[track_caller]
    pub fn terminate(mut self) -> ExitStatus {
        self.signal("TERM");
        self.exit_status()
    }

    /// Waits for it to end.
    #[track_caller]
    pub fn ended(mut self) -> ExitStatus {
        self.exit_status()
    }

    /// Waits for it to end by itself, with an error.
    #[track_caller]
    pub fn assert_exits_saying(&mut self, words: &str) {
        let status = self.exit_status();
        assert!(status.code().is_some_and(|code| code != 0), "{status}");
        assert!(self.log().contains(words));
    }

    #[track_caller]
    fn exit_status(&mut self) -> ExitStatus {
        wait_for("the server to exit", || self.process.try_wait().unwrap())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("--- server log\n{}", self.log());
        }
    }
}
