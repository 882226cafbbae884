//! `doctor` and `health`.

use std::fs;
use std::net::TcpListener;
use std::process::Command;

use proofyard_filecoin::params::ParamName;
use serde_json::Value;
use tempfile::tempdir;

use crate::support::{Server, file_name, link, params, proofyard, text};

/// Each is a line: "verdict check: detail -> remedy".
#[derive(Debug)]
struct Findings(Vec<String>);

impl Findings {
    /// The exit status must agree with them.
    fn of(doctor: &mut Command) -> Self {
        let output = doctor
            .arg("--json")
            .env("PROOFYARD_LISTEN", "127.0.0.1:0")
            .output()
            .unwrap();
        let found: Vec<Value> = serde_json::from_slice(&output.stdout).unwrap();
        let findings = Self(found.iter().map(as_line).collect());
        assert_eq!(output.status.success(), !findings.has("problem", ""));
        findings
    }

    fn has(&self, start: &str, words: &str) -> bool {
        let mut lines = self.0.iter();
        lines.any(|line| line.starts_with(start) && line.contains(words))
    }

    #[track_caller]
    fn assert_has(&self, start: &str, words: &str) {
        assert!(self.has(start, words), "{self:#?}");
    }
}

fn as_line(finding: &Value) -> String {
    let field = |name: &str| finding[name].as_str().unwrap();
    let verdict = field("verdict");
    let line = format!("{verdict} {}: {}", field("check"), field("detail"));
    if verdict == "ok" {
        assert_eq!(finding["remedy"], Value::Null);
        return line;
    }
    format!("{line} -> {}", field("remedy"))
}

#[test]
fn it_passes_a_sound_host_and_names_each_bad_file() {
    let folder = tempdir().unwrap();
    let folder = folder.path();
    let doctor =
        |flags: &[&str]| Findings::of(proofyard(&["doctor", "--params", text(folder)]).args(flags));
    doctor(&[]).assert_has("problem parameters", "params fetch");

    let key = file_name("wpost-2k", "vk");
    link(&key, params(), folder);
    doctor(&["coordinator"]).assert_has("problem parameters", "--insecure-params");
    doctor(&["coordinator", "--insecure-params"]).assert_has("ok parameters", "wpost-2k");
    doctor(&["--insecure-params"]).assert_has("warning parameters", "params fetch wpost-2k");

    let file = file_name("wpost-2k", "params");
    let whole = fs::read(params().join(&file)).unwrap();
    fs::write(folder.join(&file), &whole[..whole.len() / 2]).unwrap();
    doctor(&["--insecure-params"]).assert_has("problem parameters", &file);

    fs::write(folder.join(&file), whole).unwrap();
    let sound = doctor(&["--insecure-params"]);
    assert!(!sound.has("problem", ""), "{sound:#?}");
    sound.assert_has("ok card", "passed its self-test");
    sound.assert_has("warning driver", "CPU");

    doctor(&["--data", text(&folder.join(&file))]).assert_has("problem data", "--data");
    doctor(&["synth-node"]).assert_has("problem redis", "--redis");
    doctor(&["synth-node", "--synth-memory", "1GiB"]).assert_has("warning memory", "1.0 GiB");
    doctor(&["--listen", "0.0.0.0:0"]).assert_has("problem api", "--token");

    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = taken.local_addr().unwrap().to_string();
    doctor(&["--listen", &taken]).assert_has("problem api", &taken);
    doctor(&["--grpc", &taken]).assert_has("problem api", &taken);
    doctor(&["gpu-node", "--listen", &taken]).assert_has("problem api", &taken);
    let up = Server::up(params(), &[]);
    let own = up.url.trim_start_matches("http://");
    doctor(&["--listen", own]).assert_has("warning api", "already");

    let aggregation_key = ParamName::SnarkPack.file_name();
    fs::write(folder.join(aggregation_key), "<html>").unwrap();
    doctor(&["--insecure-params"]).assert_has("problem parameters", "snarkpack");
    fs::remove_file(folder.join(&file)).unwrap();
    link(&file, &folder.join("unmounted"), folder);
    doctor(&["--insecure-params"]).assert_has("problem parameters", "is a link to");

    fs::remove_file(folder.join(&key)).unwrap();
    doctor(&["coordinator", "--insecure-params"]).assert_has("problem parameters", "--keys-only");
}

#[cfg(feature = "redis-tests")]
#[test]
fn it_names_each_redis_setting_that_risks_jobs() {
    use crate::support::redis_server::{RedisServer, free_port};

    let doctor = |redis: &RedisServer, password| {
        let mut command = proofyard(&["doctor", "synth-node", "--redis", &redis.url]);
        Findings::of(command.env("PROOFYARD_REDIS_PASSWORD", password))
    };
    let settings = [
        ["--appendonly", "no"],
        ["--appendfsync", "everysec"],
        ["--maxmemory", "1gb"],
        ["--maxmemory-policy", "allkeys-lru"],
    ];
    let careless = RedisServer::start(settings.as_flattened());
    let findings = doctor(&careless, "");
    findings.assert_has("problem redis", "maxmemory-policy noeviction");
    findings.assert_has("problem redis", "appendonly yes");
    findings.assert_has("warning redis", "appendfsync always");
    findings.assert_has("warning redis", "maxmemory 12288mb");
    findings.assert_has("warning redis", "requirepass");
    assert!(careless.command(&["KEYS", "*"]).is_empty());

    let careful = RedisServer::start(&["--maxmemory", "12gb", "--requirepass", "a/b@c#d%"]);
    doctor(&careful, "a/b@c#d%\r\n").assert_has("ok redis", "durable");
    doctor(&careful, "wrong").assert_has("problem redis", "password");

    let limited = RedisServer::start(&[]);
    limited.command(&[
        "ACL",
        "SETUSER",
        "default",
        "-zrem",
        "-watch",
        "resetchannels",
    ]);
    let findings = doctor(&limited, "");
    findings.assert_has("problem redis", "user PUBLISH, SUBSCRIBE, WATCH, ZREM ->");
    let replica = RedisServer::start(&["--replicaof", "127.0.0.1", &limited.port.to_string()]);
    doctor(&replica, "").assert_has("problem redis", "replica");
    let cluster_port = free_port().to_string();
    let sharded =
        RedisServer::start(&["--cluster-enabled", "yes", "--cluster-port", &cluster_port]);
    doctor(&sharded, "").assert_has("problem redis", "Cluster");
}

#[cfg(feature = "redis-tests")]
#[test]
fn health_follows_the_heartbeat_and_the_store() {
    use crate::support::cluster::Cluster;
    use crate::support::{fails_saying, succeeds};

    let mut cluster = Cluster::start();
    let mut node = proofyard(&["health", "node", "--redis", &cluster.redis.url]);
    let mut coordinator = proofyard(&["health", "coordinator", "--url", &cluster.api.url]);
    fails_saying(&mut node, "heartbeat");

    let _synth = cluster.synth_node();
    succeeds(&mut node);
    succeeds(&mut coordinator);

    cluster.redis.kill();
    fails_saying(&mut node, "Redis");
    fails_saying(&mut coordinator, "Redis");
}
