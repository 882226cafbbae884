//! This build keeps what each release under tests/releases offered, and opens what it stored.

mod interface;
mod record;
mod stores;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use stores::{RecordedJob, Store, StoreKind};

use crate::support::{PROGRAM, Server, file_name, items, link, params, partitions, stock};

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The folder of each.
fn releases() -> Vec<PathBuf> {
    let entries = repository().join("tests/releases").read_dir().unwrap();
    let folders: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    assert!(!folders.is_empty());
    folders
}

#[test]
fn every_released_name_still_exists() {
    let errors_page = fs::read_to_string(repository().join("docs/errors.md")).unwrap();
    let current = interface::describe(PROGRAM, &errors_page);
    for release in releases() {
        let released = fs::read_to_string(release.join(interface::FILE_NAME)).unwrap();
        let mut gone: Vec<_> = released.lines().collect();
        assert!(!gone.is_empty());
        gone.retain(|line| !current.contains(*line));
        assert!(gone.is_empty(), "gone since {release:?}: {gone:#?}");
    }
}

#[test]
fn each_releases_embedded_store_opens_whole_and_its_jobs_finish() {
    for release in releases() {
        check_store(StoreKind::Embedded, &release);
    }
}

#[test]
fn each_releases_redis_dump_opens_whole_and_its_jobs_finish() {
    for release in releases() {
        check_store(StoreKind::Redis, &release);
    }
}

fn check_store(kind: StoreKind, release: &Path) {
    let jobs = kind.recorded_jobs(release);
    let store = Store::unpack(kind, release);
    // Until the larger file arrives, nothing can be proved and the jobs stay as they were.
    link(&file_name("wpost-2k", "vk"), params(), store.folder());
    let up = Server::start(&mut store.up_command(PROGRAM, store.folder()));
    for job in &jobs {
        assert_as_recorded(&up, job);
    }
    assert_listed_and_counted(&up, &jobs);

    link(&file_name("wpost-2k", "params"), params(), store.folder());
    for job in &jobs {
        if job.shown["state"] == "failed" || job.shown["state"] == "cancelled" {
            up.retry(&job.path);
        }
        let finished = up.assert_proved(&job.path, &job.request);
        assert_done_partitions_shown(&job.shown, &finished);
        assert_eq!(up.submit(&job.request), job.path, "its identity changed");
    }
}

fn assert_as_recorded(up: &Server, job: &RecordedJob) {
    let shown = up.job(&job.path);
    let mut recorded = job.shown.clone();
    if recorded["state"] == "running" {
        // Its unfinished partitions were handed back.
        assert_eq!(shown["state"], "running");
        assert_done_partitions_shown(&recorded, &shown);
        return;
    }
    // It is about today's nodes.
    recorded.as_object_mut().unwrap().remove("waiting_for");
    assert_includes(&shown, &recorded, &job.path);
    if recorded["state"] == "done" {
        assert_eq!(up.proof(&job.path).body, stock::bytes(&job.proof));
    }
}

/// A release's store has one job in each state.
fn assert_listed_and_counted(up: &Server, jobs: &[RecordedJob]) {
    let listed = |query: &str| Vec::from_iter(up.jobs(query).iter().map(id_of));
    let newest_first = Vec::from_iter(jobs.iter().rev().map(|job| id_of(&job.shown)));
    assert_eq!(listed(""), newest_first);

    assert_eq!(listed("tenant=default"), newest_first);
    let usage = up.get("/v1/usage").json();
    let rows = items(&usage["usage"]);
    let total = |field| {
        rows.iter()
            .map(|row| row[field].as_u64().unwrap())
            .sum::<u64>()
    };
    assert_eq!((total("done"), total("failed")), (1, 1), "{usage}");

    let metrics = up.metrics();
    for state in ["done", "failed", "cancelled", "running", "queued"] {
        let job = jobs.iter().find(|job| job.shown["state"] == state).unwrap();
        let only_this = [id_of(&job.shown)];
        let label = job.shown["label"].as_str().unwrap();
        assert_eq!(listed(&format!("state={state}")), only_this);
        assert_eq!(listed(&format!("label={label}")), only_this);
        let one = format!("{{kind=\"window_post\",state=\"{state}\"}} 1\n");
        assert!(
            metrics.contains(&format!("proofyard_jobs{one}")),
            "{metrics}"
        );
        let has_ended = !job.shown["ended_at_ms"].is_null();
        let ended = format!("proofyard_jobs_ended_total{one}");
        assert_eq!(metrics.contains(&ended), has_ended, "{metrics}");
    }
}

fn id_of(job: &Value) -> Value {
    job["id"].clone()
}

fn assert_done_partitions_shown(recorded: &Value, shown: &Value) {
    for (index, partition) in partitions(recorded).iter().enumerate() {
        if partition["state"] == "done" {
            assert_includes(&shown["partitions"][index], partition, "a done partition");
        }
    }
}

/// Like `assert_eq`, except that objects may have gained fields.
fn assert_includes(shown: &Value, recorded: &Value, place: &str) {
    match (shown, recorded) {
        (Value::Object(shown), Value::Object(recorded)) => {
            for (field, value) in recorded {
                let place = format!("{place}.{field}");
                assert!(shown.contains_key(field), "{place} is gone");
                assert_includes(&shown[field], value, &place);
            }
        }
        (Value::Array(shown), Value::Array(recorded)) => {
            assert_eq!(shown.len(), recorded.len(), "{place}");
            for (shown, recorded) in shown.iter().zip(recorded) {
                assert_includes(shown, recorded, place);
            }
        }
        // Reading JSON may change a fraction's last bit.
        (Value::Number(shown), Value::Number(recorded)) if recorded.is_f64() => {
            let difference = shown.as_f64().unwrap() - recorded.as_f64().unwrap();
            assert!(difference.abs() < 1e-3, "{place}: {shown}, not {recorded}");
        }
        _ => assert_eq!(shown, recorded, "{place}"),
    }
}
