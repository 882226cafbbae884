//! Bad requests are told their fault, and harm nothing else.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::support::{Connection, Server, params, sample, stock, window_post};

#[test]
fn each_bad_job_is_told_its_fault_and_the_cluster_carries_on() {
    let up = Server::up(params(), &[]);
    let post = window_post(1, 2);
    let porep = sample("porep-8m", 1);
    let submit_with = |job: &Value, field: &str, value: Value| {
        let mut job = job.clone();
        job[field] = value;
        up.post("/v1/jobs", job)
    };

    let reply = up.post("/v1/jobs", "{\"kind\": ");
    reply.assert_problem(400, "invalid_json", "line 1");
    let reply = submit_with(&post, "randomness", Value::Null);
    reply.assert_problem(400, "missing_field", "randomness");
    let reply = submit_with(&post, "randomness", json!("AAAA"));
    reply.assert_problem(400, "invalid_field", "randomness has 3 bytes");
    let reply = submit_with(&post, "kind", json!("winning_post"));
    reply.assert_problem(400, "invalid_field", "not a winning_post");
    let reply = submit_with(&porep, "miner_id", json!(5));
    reply.assert_problem(422, "wrong_miner_or_sector", "miner 5");
    let reply = up.post("/v1/jobs", &porep);
    reply.assert_problem(422, "missing_parameters", "proofyard params fetch porep-8m");

    let mut corrupt = stock::bytes(&post["vanilla_proofs"][1]);
    let sector = u64::from_le_bytes(*corrupt.first_chunk().unwrap());
    corrupt[200] ^= 1;
    let reply = submit_with(&post, "vanilla_proofs", json!([STANDARD.encode(corrupt)]));
    reply.assert_problem(422, "invalid_vanilla_proof", &format!("sector {sector}"));

    up.prove(&post);
}

#[test]
fn each_bad_path_or_query_is_told_its_fault() {
    let up = Server::up(params(), &[]);
    let absent = format!("/v1/jobs/{}", Uuid::nil());
    for (path, status, code, words) in [
        ("/v1/jobs/7", 404, "no_such_job", "UUID"),
        (&absent, 404, "no_such_job", "0000"),
        (&format!("{absent}?wait=NaN"), 400, "invalid_field", "wait"),
        ("/v2", 404, "no_such_route", "/v2"),
        ("/v1/jobs?state=lost", 400, "invalid_field", "one of queued"),
        ("/v1/jobs?miner=x", 400, "invalid_field", "miner must be"),
        ("/v1/jobs?limit=0", 400, "invalid_field", "from 1 to 500"),
    ] {
        up.get(path).assert_problem(status, code, words);
    }
    let reply = up.post("/v1/nodes", "");
    reply.assert_problem(405, "no_such_route", "POST");
}

#[test]
fn an_oversized_job_is_refused_before_it_is_sent() {
    let up = Server::up(params(), &[]);
    let mut connection = begin_upload(&up, "Content-Length: 2000000000\r\n\r\n");
    assert_eq!(connection.status(), 413);
}

#[test]
fn stalled_uploads_of_unstated_length_hold_nobody_up() {
    let up = Server::up(params(), &[]);
    let job = window_post(1, 1).to_string();
    let first_chunk = format!("Transfer-Encoding: chunked\r\n\r\n{:x}\r\n{job}", job.len());
    let stalled: Vec<_> = (0..4).map(|_| begin_upload(&up, &first_chunk)).collect();

    up.submit(&window_post(2, 1));
    for mut connection in stalled {
        connection.send("\r\n0\r\n\r\n");
        assert_eq!(connection.status(), 202);
    }
}

fn begin_upload(server: &Server, rest: &str) -> Connection {
    let start = format!("POST /v1/jobs HTTP/1.1\r\nHost: test\r\n{rest}");
    Connection::begin(&server.url, &start)
}
