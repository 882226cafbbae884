//! No one gets in uninvited.

use tempfile::tempdir;
use tonic::Code;

use crate::support::{Server, curio, fails_saying, params, proofyard, succeeds, text, window_post};

const ROUTES: [(&str, &str); 17] = [
    ("POST", "/v1/jobs"),
    ("GET", "/v1/jobs"),
    ("GET", "/v1/jobs/x"),
    ("GET", "/v1/jobs/x/proof"),
    ("POST", "/v1/jobs/x/cancel"),
    ("POST", "/v1/jobs/x/retry"),
    ("GET", "/v1/nodes"),
    ("POST", "/v1/nodes/x/drain"),
    ("POST", "/v1/nodes/x/resume"),
    ("GET", "/v1/circuits"),
    ("POST", "/v1/job-files"),
    ("GET", "/v1/overview"),
    ("GET", "/v1/turns"),
    ("GET", "/openapi.json"),
    ("GET", "/metrics"),
    ("GET", "/dashboard/../v1/nodes"),
    ("GET", "/healthz/../v1/nodes"),
];

#[test]
fn p10_a_token_guards_all_but_the_probes_and_the_dashboards_files() {
    let up = Server::up(params(), &["--token", "sesame\n"]);
    for (method, path) in ROUTES {
        let reply = up.call(method, path, &[], "");
        reply.assert_problem(401, "unauthorized", "--token");
        for credential in ["", "Bearer ", "Bearer sesam", "Basic sesame"] {
            let reply = up.call(method, path, &[("Authorization", credential)], "");
            reply.assert_problem(401, "unauthorized", "--token");
        }
    }
    for path in ["/healthz", "/readyz", "/", "/dashboard/app.js"] {
        assert_eq!(up.get(path).status, 200, "{path}");
    }

    let folder = tempdir().unwrap();
    let file = folder.path().join("job.json");
    std::fs::write(&file, window_post(1, 1).to_string()).unwrap();
    let mut submit = proofyard(&["submit", text(&file), "--url", &up.url]);
    fails_saying(&mut submit, "unauthorized");
    succeeds(submit.args(["--token", "sesame"]));
}

#[test]
fn p10_without_a_token_other_sites_pages_are_refused() {
    let up = Server::up(params(), &[]);
    let post = |headers: &[(&str, &str)]| up.call("POST", "/v1/jobs", headers, "{}");

    let other_site = [("Origin", "http://example.com")];
    post(&other_site).assert_problem(403, "cross_origin", "other sites");
    let rebound_name = [
        ("Origin", "http://example.com:80"),
        ("Host", "example.com:80"),
    ];
    post(&rebound_name).assert_problem(403, "cross_origin", "other sites");
    post(&[("Origin", &up.url)]).assert_problem(400, "missing_field", "kind");
}

#[test]
fn p10_an_open_address_needs_a_credential_or_an_opt_out() {
    let data = tempdir().unwrap();
    let up = || Server::up_command(params(), data.path());
    fails_saying(up().args(["--listen", "0.0.0.0:0"]), "needs --token");
    fails_saying(up().args(["--grpc", "0.0.0.0:0"]), "--grpc-allow");
    fails_saying(up().args(["--grpc-allow", "curio"]), "such as 10.0.0.5");

    let opt_out = ["--allow-anonymous", "--grpc", "off"];
    let mut open = Server::start(up().args(["--listen", "0.0.0.0:0"]).args(opt_out));
    open.url = open.url.replace("0.0.0.0", "127.0.0.1");
    assert_eq!(open.get("/v1/nodes").status, 200);
    assert_eq!(open.grpc, "");
}

#[test]
fn p10_grpc_takes_only_listed_addresses() {
    let job = window_post(1, 1);

    let closed = Server::up(params(), &["--grpc-allow", "127.0.0.2, 10.0.0.0/8"]);
    let refusals = [
        curio::status(&closed.grpc).unwrap_err(),
        curio::send(&closed.grpc, curio::request(&job)).unwrap_err(),
    ];
    for refusal in refusals {
        assert_eq!(refusal.code(), Code::PermissionDenied);
        assert!(refusal.message().ends_with("[address_not_allowed]"));
    }

    let open = Server::up(params(), &["--grpc-allow", "10.0.0.1,127.0.0.0/31"]);
    curio::status(&open.grpc).unwrap();
    curio::prove(&open.grpc, &job);
}

#[cfg(feature = "redis-tests")]
mod redis {
    use std::path::Path;
    use std::process::Command;

    use super::*;
    use crate::support::cluster::role;
    use crate::support::redis_server::{RedisServer, free_port};
    use crate::support::write_certificate;

    /// Writes a self-signed certificate for the server.
    fn redis_with_tls(port: u16, certificate: &Path, password: &str) -> RedisServer {
        let key = write_certificate(certificate);
        let port = port.to_string();
        let settings = [
            ["--tls-port", &port],
            ["--tls-cert-file", text(certificate)],
            ["--tls-key-file", text(&key)],
            ["--tls-auth-clients", "no"],
            ["--requirepass", password],
        ];
        RedisServer::start(settings.as_flattened())
    }

    #[track_caller]
    fn fails_keeping_secrets(command: &mut Command) {
        let output = command.output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success(), "{said}");
        assert!(!said.contains("hush"), "{said}");
    }

    #[test]
    fn p10_redis_takes_a_password_and_tls_and_no_secret_reaches_a_log() {
        let folder = tempdir().unwrap();
        let certificate = folder.path().join("certificate");
        let port = free_port();
        let _redis = redis_with_tls(port, &certificate, "hush-redis");
        let command = |name, password: &str| {
            let mut command = role(name, &format!("rediss://:{password}@127.0.0.1:{port}"));
            command
                .env("SSL_CERT_FILE", &certificate)
                .env("RUST_LOG", "trace")
                .env("PROOFYARD_TOKEN", "hush-token");
            command
        };
        fails_keeping_secrets(&mut command("synth-node", "hush-wrong"));
        fails_keeping_secrets(command("synth-node", "hush-redis").env_remove("SSL_CERT_FILE"));

        let api = Server::start(&mut command("coordinator", "hush-redis"));
        let synth = Server::start(&mut command("synth-node", "hush-redis"));
        let gpu = Server::start(&mut command("gpu-node", "hush-redis"));
        let mut job = window_post(1, 1);
        job["label"] = "\nforged line".into();
        let token = [("Authorization", "Bearer hush-token")];
        let reply = api.call("POST", "/v1/jobs", &token, &job.to_string());
        assert_eq!(reply.status, 202);
        curio::prove(&api.grpc, &job);

        let witness = &job["vanilla_proofs"][0].as_str().unwrap()[200..240];
        for server in [api, synth, gpu] {
            let log = server.log();
            for secret in ["hush", "secret", "\nforged", witness] {
                assert!(!log.contains(secret), "{secret:?} is in the log");
            }
        }
    }
}
