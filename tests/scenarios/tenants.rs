//! A cluster that several tenants share, by its commands and over gRPC.

use serde_json::{Value, json};
use tonic::Code;

use crate::support::cluster::Cluster;
use crate::support::{
    Server, curio, fails_saying, items, params, proofyard, succeeds, text, wait_until_eq,
    window_post,
};

const FORMULA: &str = "=HYPERLINK(\"a/b\", 1)";

#[test]
fn a_tenant_is_set_up_served_billed_and_shut_out_by_the_commands() {
    let mut cluster = Cluster::with(&["--keep-hours", "0.0003", "--token", "sesame"]);
    cluster.api.token = Some("sesame".into());
    let other_coordinator = cluster.node("coordinator", &["--token", "sesame"]);
    let api = &cluster.api;
    let command = |token: &str, arguments: &[&str]| {
        let mut command = proofyard(arguments);
        command.args(["--url", &api.url, "--token", token]);
        command
    };
    let run = |arguments: &[&str]| succeeds(&mut command("sesame", arguments));

    let secret = run(&["token", "create", "--tenant", FORMULA, "--role", "submit"]);
    let secret = secret.trim();
    fails_saying(
        &mut command("sesame", &["token", "create", "--role", "submit"]),
        "needs a tenant",
    );
    run(&["tenant", "set", FORMULA, "--weight", "3", "--max-jobs", "7"]);
    run(&["tenant", "set", FORMULA, "--max-jobs", "none"]);
    let tenants: Value = serde_json::from_str(&run(&["tenant", "list", "--json"])).unwrap();
    assert_eq!(
        tenants[0],
        json!({"name": FORMULA, "weight": 3, "max_jobs": null, "counted_jobs": 0})
    );
    assert!(!run(&["token", "list", "--json"]).contains(secret));
    for key in cluster.redis.command(&["KEYS", "*token:*"]) {
        let value = cluster.redis.command(&["GET", &key]).concat();
        assert!(!key.contains(&secret[4..]) && !value.contains(&secret[4..]));
    }

    // The same content from two tenants makes two jobs.
    let request = window_post(1, 1);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, request.to_string()).unwrap();
    let mut submit = command(
        secret,
        &[
            "submit",
            text(file.path()),
            "--priority",
            "critical",
            "--json",
        ],
    );
    let output = submit.output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("warning: only an administrator"));
    let own: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(
        (&own["tenant"], &own["priority"]),
        (&json!(FORMULA), &json!("high"))
    );
    let others = api.job(&api.submit(&request));
    assert!(others["tenant"] == "default" && others["id"] != own["id"]);
    assert_eq!(run(&["jobs", "--tenant", FORMULA]).lines().count(), 2);

    let _nodes = [cluster.synth_node(), cluster.gpu_node()];
    wait_until_eq("the jobs that are kept", 0, || api.jobs("").len());
    let bill = succeeds(&mut command(secret, &["usage", "--from", "1d", "--csv"]));
    let (rest, seconds) = bill.trim_end().rsplit_once(',').unwrap();
    let expected = format!(
        "tenant,miner_id,kind,done,failed,gpu_seconds\n\"'=HYPERLINK(\"\"a/b\"\", 1)\",{},window_post,1,0",
        request["miner_id"]
    );
    assert_eq!(rest, expected);
    assert!(seconds.parse::<f64>().unwrap() > 0.0);
    assert_eq!(run(&["usage"]).lines().count(), 3);
    assert_eq!(run(&["usage", "--to", "2020-01-01"]).lines().count(), 1);

    let status_at = |server: &Server| server.call_as(secret, "GET", "/v1/jobs", "").status;
    assert_eq!(status_at(&other_coordinator), 200);
    let id = api.get("/v1/tokens").json()[0]["id"].take();
    assert!(run(&["token", "revoke", &id.as_str().unwrap()[..8]]).contains("revoked"));
    assert_eq!(status_at(api), 401);
    wait_until_eq("the other coordinator's answer", 401, || {
        status_at(&other_coordinator)
    });
}

#[test]
fn terms_and_tokens_that_are_wrong_are_refused_by_name() {
    let up = Server::up(params(), &[]);
    let cases = [
        (
            "/v1/tenants/a",
            r#"{"weight": 0}"#,
            "invalid_field",
            "weight must be from 1",
        ),
        (
            "/v1/tenants/a",
            r#"{"max_jobs": -1}"#,
            "invalid_field",
            "max_jobs",
        ),
        ("/v1/tenants/a", "[3]", "invalid_json", "not a JSON object"),
        ("/v1/tenants/a%0Ab", "{}", "invalid_field", "one line"),
        ("/v1/tokens", r#"{"role": "root"}"#, "invalid_field", "role"),
        (
            "/v1/tokens",
            r#"{"role": "read", "tenant": " "}"#,
            "invalid_field",
            "tenant",
        ),
    ];
    for (path, body, code, words) in cases {
        up.post(path, body).assert_problem(400, code, words);
    }
    let reply = up.post("/v1/tenants/a", "\u{feff}{\"wieght\": 2}").json();
    assert!(reply["weight"] == 1 && reply["warnings"][0].as_str().unwrap().contains("wieght"));

    // With no --token, a revoked token must not pass for none.
    let token = up.post("/v1/tokens", json!({"role": "read"})).json();
    assert!(
        token["warnings"][0]
            .as_str()
            .unwrap()
            .contains("no --token")
    );
    up.post(
        &format!("/v1/tokens/{}/revoke", token["id"].as_str().unwrap()),
        "",
    );
    let reply = up.call_as(token["token"].as_str().unwrap(), "GET", "/v1/jobs", "");
    reply.assert_problem(401, "unauthorized", "revoked");
}

#[test]
fn curio_is_the_tenant_of_its_address() {
    let cluster = Cluster::with(&["--grpc-tenant", "127.0.0.0/8=wide,127.0.0.1=acme"]);
    let plain = cluster.coordinator();
    let (api, grpc) = (&cluster.api, &cluster.api.grpc);
    let others = curio::submit(&plain.grpc, curio::request(&window_post(1, 1))).unwrap();

    let mut request = curio::request(&window_post(1, 1));
    request.priority = 4;
    let own = curio::submit(grpc, request).unwrap();
    assert_eq!(own.queue_position, 0);
    let listed = api.jobs("tenant=acme");
    assert!(listed.len() == 1 && listed[0]["id"] == own.job_id && listed[0]["priority"] == "high");
    let pending = curio::status(grpc)
        .unwrap()
        .queues
        .into_iter()
        .map(|queue| queue.pending);
    assert_eq!(pending.sum::<u32>(), 1);

    for (address, job) in [(grpc, &others.job_id), (&plain.grpc, &own.job_id)] {
        assert_eq!(
            curio::wait(address, job, 1).unwrap_err().code(),
            Code::NotFound
        );
        assert_eq!(
            curio::cancel(address, job).unwrap_err().code(),
            Code::NotFound
        );
    }
    assert_eq!(
        curio::metrics(grpc).unwrap_err().code(),
        Code::PermissionDenied
    );
    assert_eq!(
        curio::evict(grpc, "wpost-2k").unwrap_err().code(),
        Code::PermissionDenied
    );
    assert_eq!(
        items(&api.get("/v1/jobs?state=queued").json()["jobs"]).len(),
        2
    );
}
