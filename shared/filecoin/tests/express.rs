//! A WinningPoSt must not wait for rayon's threads, which a WindowPoSt's admission holds for seconds.

use std::sync::mpsc::channel;
use std::sync::{Arc, Barrier};
use std::time::Duration;

use blstrs::{G1Affine, G2Affine};
use group::prime::PrimeCurveAffine;
use proofyard_filecoin::params::{self, ParamSet};
use proofyard_filecoin::{FastSynthesizer, FilecoinWorkload, ParamStore, sample};
use proofyard_groth16::cpu::CpuBackend;
use proofyard_workload::{Synthesizer, Workload};

/// Only a test that fails waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

/// They are never given back, so this is the process's only test.
fn take_all_of_rayon_s_threads() {
    let all_taken = Arc::new(Barrier::new(rayon::current_num_threads() + 1));
    let taken = all_taken.clone();
    rayon::spawn_broadcast(move |_| {
        taken.wait();
        loop {
            std::thread::park();
        }
    });
    all_taken.wait();
}

/// Its points are sound, so only the pairing check can refuse it.
fn wrong_proof() -> Vec<u8> {
    let g1 = G1Affine::generator().to_compressed();
    let g2 = G2Affine::generator().to_compressed();
    [&g1[..], &g2, &g1].concat()
}

#[test]
fn a_winning_post_is_admitted_synthesised_and_judged_while_the_pool_is_busy() {
    let folder = tempfile::tempdir().unwrap();
    let circuit = "winning-2k".parse().unwrap();
    let set = ParamSet::Circuit(circuit);
    params::generate(set, folder.path(), &CpuBackend, &|_, _| {}).unwrap();
    let body = sample(circuit, 1, None).unwrap();
    let store = ParamStore::new(folder.path().into(), None, true);
    let workload = FilecoinWorkload::new(Arc::new(store), true);
    // As a coordinator does at its start.
    workload.read_keys();

    take_all_of_rayon_s_threads();
    let (judged, verdict) = channel();
    std::thread::spawn(move || {
        let job = Workload::shard(&workload, workload.decode_json(&body).unwrap()).unwrap();
        let partition = &job.partitions[0];
        FastSynthesizer
            .synthesize_compact(&partition.input)
            .unwrap();
        let spec = &job.listing;
        let is_valid = Workload::verify(
            &workload,
            &spec.circuit,
            &spec.key,
            &partition.statement,
            &wrong_proof(),
        );
        judged.send(is_valid.unwrap())
    });
    assert_eq!(verdict.recv_timeout(PATIENCE), Ok(false));
}
