//! `params list`, `check` and `fetch`, against a server of the test's own.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::ops::Range;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::json;
use tempfile::{TempDir, tempdir};

use crate::support::{fails_saying, file_name, proofyard, succeeds, text};

const MIB: usize = 1 << 20;
const PARAMS_BYTES: usize = 3 * MIB;
/// In the manifest, each file's CID is its extension.
const EXTENSIONS: [&str; 2] = ["vk", "params"];

#[derive(Clone, Copy, PartialEq)]
enum Manner {
    Good,
    /// Hangs up after each MiB.
    Flaky,
    IgnoresRanges,
    /// Serves the first MiB, and then has no such file.
    Vanishes,
    Html,
    /// Sends at most a MiB for each request, and says so.
    Rationed,
    /// Its own copy ends after a MiB.
    HasPart,
    /// Breaks off after two MiB, answers the next requests with one mishap each, and is then good.
    Troubled,
}

fn content(extension: &str) -> Vec<u8> {
    let length = match extension {
        "vk" => 1000,
        _ => PARAMS_BYTES,
    };
    (0..length).map(|at| (at % 251) as u8).collect()
}

fn manifest() -> String {
    let mut manifest = json!({});
    for extension in EXTENSIONS {
        let digest = blake2b_simd::blake2b(&content(extension)).to_hex();
        manifest[file_name("wpost-2k", extension)] =
            json!({"cid": extension, "digest": &digest[..32], "sector_size": 2048});
    }
    manifest.to_string()
}

struct State {
    manner: Manner,
    /// Where each request for the `.params` file began.
    starts: Vec<usize>,
}

fn serve(mut connection: TcpStream, state: &Mutex<State>) {
    let head: Vec<_> = BufReader::new(&connection)
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let path = head[0].split(' ').nth(1).unwrap();
    let extension = path.strip_prefix("/ipfs/").unwrap();
    let range = head.iter().find_map(|line| line.split_once("bytes="));
    let start = range.unwrap().1.trim_end_matches('-').parse().unwrap();

    let mut state = state.lock().unwrap();
    if extension == "params" {
        state.starts.push(start);
    }
    let file = content(extension);
    let answer = match state.manner {
        Manner::Troubled if extension == "params" => mishap(state.starts.len(), &file, start),
        manner => answer(manner, &file, start),
    };
    let _ = connection.write_all(&answer);
}

fn partial(file: &[u8], span: Range<usize>) -> Vec<u8> {
    let head = format!(
        "HTTP/1.1 206 X\r\nContent-Range: bytes {}-{}/{}\r\nContent-Length: {}\r\n\r\n",
        span.start,
        span.end - 1,
        file.len(),
        span.len()
    );
    [
        head.replace(" X", " X\r\nConnection: close").as_bytes(),
        &file[span],
    ]
    .concat()
}

/// The answer to that request, counting from one.
fn mishap(request: usize, file: &[u8], start: usize) -> Vec<u8> {
    match request {
        1 => partial(file, 0..2 * MIB),
        2 => b"HTTP/1.1 429 X\r\nRetry-After: 1\r\nConnection: close\r\n\r\n".into(),
        3 => answer(Manner::Html, file, start),
        4 => b"HTTP/1.1 200 X\r\nConnection: close\r\n\r\nBack soon".into(),
        5 => answer(Manner::IgnoresRanges, file, start)[..MIB].into(),
        6 => partial(file, start + 1..file.len()),
        _ => partial(file, start - 1000..file.len()),
    }
}

fn answer(manner: Manner, file: &[u8], start: usize) -> Vec<u8> {
    match manner {
        Manner::Rationed => return partial(file, start..file.len().min(start + MIB)),
        Manner::HasPart if file.len() > MIB => return answer(manner, &file[..MIB], start),
        _ => {}
    }
    let (status, body): (u16, &[u8]) = match manner {
        Manner::Html => (200, b"<html>Try again later</html>"),
        Manner::IgnoresRanges => (200, file),
        Manner::Vanishes if start > 0 => (404, &[]),
        _ if start >= file.len() => (416, &[]),
        _ => (206, &file[start..]),
    };
    let length = body.len();
    let sent = match manner {
        Manner::Flaky | Manner::Vanishes => length.min(MIB),
        _ => length,
    };
    let head =
        format!("HTTP/1.1 {status} X\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n");
    [head.as_bytes(), &body[..sent]].concat()
}

/// A gateway, and a folder to fetch into.
struct Gateway {
    url: String,
    state: Arc<Mutex<State>>,
    home: TempDir,
}

impl Gateway {
    fn start(manner: Manner) -> Self {
        let home = tempdir().unwrap();
        fs::write(home.path().join("manifest"), manifest()).unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let starts = Vec::new();
        let state = Arc::new(Mutex::new(State { manner, starts }));
        let gateway = Self {
            url: format!("http://{}/ipfs", listener.local_addr().unwrap()),
            state: state.clone(),
            home,
        };
        std::thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                serve(connection, &state);
            }
        });
        gateway
    }

    fn set(&self, manner: Manner) {
        self.state.lock().unwrap().manner = manner;
    }

    fn folder(&self) -> PathBuf {
        self.home.path().join("params")
    }

    fn file(&self, extension: &str) -> PathBuf {
        self.folder().join(file_name("wpost-2k", extension))
    }

    fn file_count(&self) -> usize {
        self.folder().read_dir().unwrap().count()
    }

    fn command(&self, words: &[&str]) -> Command {
        let mut command = proofyard(&["params"]);
        command
            .args(words)
            .args(["--params", "params"])
            .args(["--manifest", "manifest"])
            .args(["--data", "data"])
            .current_dir(&self.home)
            .env("IPFS_GATEWAY", &self.url);
        command
    }

    fn fetch(&self) -> Command {
        self.command(&["fetch", "wpost-2k"])
    }

    #[track_caller]
    fn assert_whole(&self, starts: &[usize]) {
        for extension in EXTENSIONS {
            assert!(fs::read(self.file(extension)).unwrap() == content(extension));
        }
        assert_eq!(self.file_count(), 2);
        assert_eq!(self.state.lock().unwrap().starts, starts);
    }
}

#[test]
fn a_fetch_resumes_within_a_run_and_between_runs() {
    let gateway = Gateway::start(Manner::Vanishes);
    fails_saying(&mut gateway.fetch(), "404");
    assert!(!gateway.file("params").exists());

    gateway.set(Manner::Flaky);
    succeeds(&mut gateway.fetch());
    assert!(succeeds(&mut gateway.fetch()).contains("wpost-2k .params: already there"));
    gateway.assert_whole(&[0, MIB, MIB, 2 * MIB]);
}

#[test]
fn no_answer_loses_what_has_been_fetched() {
    let gateway = Gateway::start(Manner::Troubled);
    succeeds(&mut gateway.fetch());
    gateway.assert_whole(&[0, 2, 2, 2, 2, 2, 2].map(|mib| mib * MIB));

    let gateway = Gateway::start(Manner::Rationed);
    succeeds(&mut gateway.fetch());
    gateway.assert_whole(&[0, MIB, 2 * MIB]);
}

#[test]
fn each_gateway_of_a_list_goes_on_where_the_last_left_off() {
    let [first, second, third] =
        [Manner::Vanishes, Manner::HasPart, Manner::Good].map(Gateway::start);
    let list = format!("{}, {},{}", first.url, second.url, third.url);
    succeeds(third.fetch().env("IPFS_GATEWAY", list));
    third.assert_whole(&[MIB]);
}

#[test]
fn a_wrong_leftover_is_fetched_again() {
    for (manner, leftover, starts) in [
        (Manner::Good, 10, &[10, 0][..]),
        (Manner::Good, PARAMS_BYTES + 1, &[PARAMS_BYTES + 1, 0]),
        (Manner::IgnoresRanges, 10, &[10, 0]),
    ] {
        let gateway = Gateway::start(manner);
        succeeds(gateway.fetch().arg("--keys-only"));
        fs::write(gateway.file("params.download"), vec![7; leftover]).unwrap();
        succeeds(&mut gateway.fetch());
        gateway.assert_whole(starts);
    }
}

#[test]
fn html_never_gets_a_parameter_file_s_name_and_two_fetches_leave_one_good_file() {
    let gateway = Gateway::start(Manner::Html);
    fails_saying(&mut gateway.fetch(), "try another --gateway");
    assert_eq!(gateway.file_count(), 0);

    gateway.set(Manner::Flaky);
    std::thread::scope(|scope| {
        scope.spawn(|| succeeds(&mut gateway.fetch()));
        scope.spawn(|| succeeds(&mut gateway.fetch()));
    });
    gateway.assert_whole(&[0, 0, MIB, 2 * MIB]);
}

#[test]
fn a_damaged_file_is_named_and_never_overwritten() {
    let gateway = Gateway::start(Manner::Good);
    let name = file_name("wpost-2k", "params");
    let check = || gateway.command(&["check"]);
    let listed = || {
        let list = succeeds(&mut gateway.command(&["list"]));
        let row = list.lines().find(|line| line.ends_with(&name));
        row.unwrap().to_owned()
    };
    assert!(listed().contains("missing"));
    fails_saying(&mut check(), "has no Filecoin parameter files");

    succeeds(&mut gateway.fetch());
    assert!(listed().contains("good"));
    assert!(succeeds(&mut check()).contains(".params: good"));

    let mut flipped = content("params");
    flipped[PARAMS_BYTES / 2] ^= 1;
    for damaged in [&flipped[..], &flipped[..1000]] {
        fs::write(gateway.file("params"), damaged).unwrap();
        assert!(listed().contains("not checked"));
        fails_saying(&mut check(), &name);
        fails_saying(&mut gateway.fetch(), &name);
        assert!(listed().contains("wrong digest"));
        assert!(fs::read(gateway.file("params")).unwrap() == damaged);
    }
    fails_saying(check().arg("snarkpack"), "the manifest has no");

    let mut official = proofyard(&["params", "check", "--params", text(&gateway.folder())]);
    fails_saying(&mut official, "not usable: wpost-2k .vk, wpost-2k .params");
}
