//! Every route of the API's description, with every role and another tenant's ids.

use serde_json::{Value, json};

use crate::support::{Server, items, params, window_post};

const ADMIN: &str = "admin";
const WATCHER: &str = "read, with no tenant";
const SUBMITTER: &str = "submit";
const READER: &str = "read";
const ALL: &[&str] = &[ADMIN, WATCHER, SUBMITTER, READER];

/// Who may call each operation. One that is missing here fails the test.
fn allowed(operation: &str) -> &'static [&'static str] {
    match operation {
        "alive" | "ready" | "openapi" | "me" | "usage" => ALL,
        "outlook" | "overview" | "circuits" => ALL,
        "list_jobs" | "show_job" | "proof" | "partition_proofs" => ALL,
        "submit" | "submit_file" | "cancel" | "retry" => &[ADMIN, SUBMITTER],
        "nodes" | "turns" | "metrics" | "list_tenants" => &[ADMIN, WATCHER],
        "drain" | "resume" | "forget" | "set_terms" => &[ADMIN],
        "create_token" | "list_tokens" | "revoke_token" => &[ADMIN],
        _ => panic!("say here which roles may call {operation}"),
    }
}

/// Each one's name, method and path.
fn operations(description: &Value) -> Vec<(&str, String, &str)> {
    let mut found = Vec::new();
    for (path, methods) in description["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let name = operation["operationId"].as_str().unwrap();
            found.push((name, method.to_uppercase(), path.as_str()));
        }
    }
    found
}

#[test]
fn each_route_serves_only_its_roles_and_shows_a_tenant_nothing_of_another() {
    let mut up = Server::up(params(), &["--token", "sesame"]);
    up.token = Some("sesame".into());
    let rival = up.create_token(Some("rival"), "submit");
    let callers = [
        (READER, up.create_token(Some("acme"), "read")),
        (SUBMITTER, up.create_token(Some("acme"), "submit")),
        (WATCHER, up.create_token(None, "read")),
        (ADMIN, up.create_token(Some("acme"), "admin")),
    ];

    // The rival has a job that is done, one that is running and one that was refused.
    let send = |seed| {
        let mut request = window_post(seed, 1);
        request["label"] = "rival's label".into();
        request["miner_id"] = 424_242_424.into();
        up.call_as(&rival, "POST", "/v1/jobs", request).json()["id"].take()
    };
    let done = send(1);
    up.wait(&format!("/v1/jobs/{}", done.as_str().unwrap()));
    up.start_fault("stall-kernels");
    let running = send(2);
    up.wait_for_stalled_kernels(1);
    up.call_as(&rival, "POST", "/v1/jobs", json!({"kind": "rival's kind"}));
    let ids = [done.as_str().unwrap(), running.as_str().unwrap()];

    let description = up.get("/openapi.json").json();
    for (role, token) in &callers {
        let is_tenant = [SUBMITTER, READER].contains(role);
        for (name, method, pattern) in operations(&description) {
            for id in ids {
                let path = pattern.replace("{id}", id).replace("{name}", "nobody");
                let reply = up.call_as(token, &method, &path, "");
                let body = String::from_utf8_lossy(&reply.body).replace(id, "");
                let case = format!("{role}: {method} {path}: {} {body}", reply.status);
                if !allowed(name).contains(role) {
                    reply.assert_problem(403, "forbidden", "this needs the role");
                    // The router reads this as the same path.
                    let respelt = format!("/%{:02x}{}", path.as_bytes()[1], &path[2..]);
                    assert_eq!(
                        up.call_as(token, &method, &respelt, "").status,
                        403,
                        "{case}"
                    );
                } else if pattern.starts_with("/v1/jobs/{id}") {
                    assert_eq!(reply.status == 404, is_tenant, "{case}");
                } else {
                    assert!(![401, 403, 500].contains(&reply.status), "{case}");
                }
                if is_tenant {
                    let secrets = ["rival", "424242424", ids[0], ids[1]];
                    assert!(
                        !secrets.iter().any(|secret| body.contains(secret)),
                        "{case}"
                    );
                }
            }
        }
        if is_tenant {
            assert_counts_nothing(&up, token, ids[1]);
            assert_eq!(up.job(&format!("/v1/jobs/{}", ids[1]))["state"], "running");
        }
    }

    for (name, method, pattern) in operations(&description) {
        let path = pattern.replace("{id}", ids[0]).replace("{name}", "nobody");
        let status = up.call_as("pyt_guess", &method, &path, "").status;
        assert_eq!(status == 401, !["alive", "ready"].contains(&name), "{path}");
    }
}

/// For a tenant that has no job.
fn assert_counts_nothing(up: &Server, token: &str, others_job: &str) {
    let get = |path: &str| up.call_as(token, "GET", path, "").json();
    for query in [
        "",
        "tenant=rival",
        "miner=424242424",
        "search=rival",
        &format!("search={others_job}"),
    ] {
        assert_eq!(
            get(&format!("/v1/jobs?{query}")),
            json!({"jobs": [], "next": null})
        );
    }
    let overview = get("/v1/overview");
    for counts in ["jobs", "partitions"] {
        assert!(
            overview[counts]
                .as_object()
                .unwrap()
                .values()
                .all(|count| count == 0),
            "{overview}"
        );
    }
    assert!(
        items(&overview["throughput"])
            .iter()
            .all(|minute| minute["done"] == 0)
    );
    assert_eq!(get("/v1/outlook")["unfinished"], 0);
    assert_eq!(get("/v1/usage"), json!({"usage": []}));
}
