//! Which crate may import which. docs/architecture.md gives the reasons.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use serde_json::Value;

use crate::support::succeeds;

/// All that each crate may import of ours, without `proofyard-`. Only the binary sees everything.
const OURS: &[(&str, &[&str])] = &[
    ("types", &[]),
    ("groth16", &[]),
    ("store", &[]),
    ("supervision", &[]),
    ("api", &["types"]),
    ("queue", &["store", "types"]),
    ("membership", &["queue", "store", "supervision", "types"]),
    ("circom", &["groth16"]),
    ("circom-jobs", &["circom", "groth16", "types", "workload"]),
    ("wire", &["groth16"]),
    ("workload", &["groth16", "types"]),
    ("cuda", &["circom", "groth16"]),
    ("filecoin", &["groth16", "workload"]),
    (
        "prover-suite",
        &["circom", "filecoin", "groth16", "workload"],
    ),
    ("adapters", &["api", "filecoin", "types", "workload"]),
    ("test-cluster", &["queue", "store", "types"]),
    (
        "coordinator",
        &[
            "api",
            "membership",
            "queue",
            "store",
            "supervision",
            "types",
            "workload",
        ],
    ),
    (
        "synth-node",
        &[
            "groth16",
            "membership",
            "queue",
            "supervision",
            "types",
            "wire",
            "workload",
        ],
    ),
    (
        "gpu-node",
        &[
            "groth16",
            "membership",
            "queue",
            "store",
            "supervision",
            "types",
            "wire",
            "workload",
        ],
    ),
];

/// Libraries, by the start of their names, and the only crates that may import them.
const CONFINED: [(&[&str], &[&str]); 7] = [
    (&["cust"], &["cuda"]),
    (&["filecoin-", "storage-proofs-", "neptune"], &["filecoin"]),
    (&["wasmi"], &["circom-jobs"]),
    (&["redis", "redb"], &["store"]),
    (&["actix-web", "tonic"], &["coordinator"]),
    (&["bellperson"], &["filecoin", "groth16", "prover-suite"]),
    (&["proofyard-prover-suite", "proofyard-test-cluster"], &[]),
];

/// Each crate's dependencies, leaving out those of its tests.
fn imports() -> BTreeMap<String, BTreeSet<String>> {
    let metadata = succeeds(Command::new(env!("CARGO")).args([
        "metadata",
        "--no-deps",
        "--format-version",
        "1",
    ]));
    let metadata: Value = serde_json::from_str(&metadata).unwrap();
    let name = |item: &Value| item["name"].as_str().unwrap().to_owned();
    let entry = |package: &Value| {
        let shipped = package["dependencies"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|import| import["kind"] != "dev");
        (
            name(package).replace("proofyard-", ""),
            shipped.map(name).collect(),
        )
    };
    metadata["packages"]
        .as_array()
        .unwrap()
        .iter()
        .map(entry)
        .collect()
}

#[test]
fn each_crate_imports_only_the_layers_below_it() {
    for (package, imports) in imports()
        .into_iter()
        .filter(|(package, _)| package != "proofyard")
    {
        let (_, allowed) = OURS
            .iter()
            .find(|(name, _)| *name == package)
            .expect("a new crate needs a rule");
        for import in imports
            .iter()
            .filter_map(|import| import.strip_prefix("proofyard-"))
        {
            assert!(
                allowed.contains(&import),
                "{package} may not import {import}"
            );
        }
    }
}

#[test]
fn each_confined_library_has_only_its_own_users() {
    let imports = imports();
    for (libraries, expected) in CONFINED {
        let is_confined = |import: &String| libraries.iter().any(|start| import.starts_with(start));
        let users = imports
            .iter()
            .filter(|(_, imports)| imports.iter().any(is_confined))
            .map(|(package, _)| package);
        assert_eq!(
            users.collect::<Vec<_>>(),
            expected,
            "the users of {libraries:?}"
        );
    }
}
