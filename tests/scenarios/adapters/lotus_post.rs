//! `lotus-worker` as a PoSt worker.

use std::net::TcpListener;
use std::sync::Arc;
use std::time::{Duration, Instant};

use filecoin_proofs_api::RegisteredPoStProof;
use serde_json::{Value, json};
use tempfile::tempdir;

use super::Away;
use super::miner::{Miner, cid};
use super::sealed::{MINER, RANDOMNESS, SEAL_PROOF, Sector, WINDOW, WINNING, base64, post_job};
use crate::support::{params, params_with_winning, stock, wait_until, wait_until_eq};

/// Seals them into the miner's storage. Returns their challenges, and their job.
fn store(miner: &Miner, proof: RegisteredPoStProof, numbers: &[u64]) -> (Vec<Value>, Value) {
    let sectors = Vec::from_iter(numbers.iter().copied().map(Sector::seal));
    let challenge = |sector: &Sector| {
        json!({
            "SealProof": SEAL_PROOF as u64,
            "SectorNumber": sector.number,
            "SealedCID": cid(&sector.commit1.comm_r),
            "Challenge": sector.challenges(proof),
            "Update": false,
        })
    };
    let found = (
        sectors.iter().map(challenge).collect(),
        post_job(proof, &sectors),
    );
    miner
        .memory()
        .sectors
        .extend(sectors.into_iter().map(Arc::new));
    found
}

fn window_params(challenges: &[Value], partition: usize) -> Value {
    json!([10, MINER, challenges, partition, base64(RANDOMNESS)])
}

fn window_post(miner: &Miner, challenges: &[Value], partition: usize) -> Result<Value, String> {
    miner.call("GenerateWindowPoSt", &window_params(challenges, partition))
}

fn winning_post(miner: &Miner, challenges: &[Value]) -> Result<Value, String> {
    miner.call(
        "GenerateWinningPoSt",
        &json!([0, MINER, challenges, base64(RANDOMNESS)]),
    )
}

#[test]
fn a_window_post_rides_out_the_cluster_and_a_stop_and_its_partitions_join_up() {
    let (miner, data, cluster) = (Miner::start(), tempdir().unwrap(), Away::with(params()));
    let mut up = cluster.start();
    let worker = miner.start_worker(&["--post", "window"], &up.url, data.path());
    assert_eq!(
        miner.memory().joinings[0].1["TaskTypes"],
        json!({"post/v0/windowproof": {}})
    );
    let (challenges, job) = store(&miner, WINDOW, &[3, 5, 8]);

    up.kill();
    let session = || miner.call("Session", &json!([]));
    wait_until("the miner to be told", || session().is_err());
    let proof = std::thread::scope(|scope| {
        let (miner, partitions) = (&miner, challenges.chunks(2).enumerate());
        let calls = Vec::from_iter(
            partitions.map(|(nth, own)| scope.spawn(move || window_post(miner, own, nth).unwrap())),
        );
        wait_until_eq("the calls that are held", 2, || {
            worker.log().matches("holding a window_post").count()
        });
        worker.signal("TERM");
        let _up = cluster.start();
        let answers = calls.into_iter().map(|call| call.join().unwrap());
        let answers = answers.inspect(|answer| {
            assert!(answer["Skipped"].is_null() && answer["PoStProofs"]["PoStProof"] == 10)
        });
        Vec::from_iter(answers.flat_map(|answer| stock::bytes(&answer["PoStProofs"]["ProofBytes"])))
    });
    assert!(stock::verify(&job, &proof));
    let _ = session();
    assert!(worker.ended().success());
}

#[test]
fn every_unreadable_sector_is_skipped_and_none_for_our_own_trouble() {
    let (miner, data) = (Miner::start(), tempdir().unwrap());
    let cluster = Away::with(params());
    let up = cluster.start();
    let _worker = miner.start_worker(&["--post", "window"], &up.url, data.path());
    let (challenges, _) = store(&miner, WINDOW, &[1, 2, 3, 4, 5]);
    let dead = "http://127.0.0.1:1/remote".to_owned();

    // A second copy, and a second try, save a sector.
    miner
        .memory()
        .elsewhere
        .insert(1, vec![dead.clone(), miner.storage_url()]);
    miner.memory().failing_reads = 1;
    assert!(window_post(&miner, &challenges[..2], 0).unwrap()["Skipped"].is_null());

    miner.memory().sectors.retain(|sector| sector.number != 2);
    miner.memory().rotten.push(3);
    miner.memory().elsewhere.insert(4, vec![dead]);
    let answer = window_post(&miner, &challenges, 0).unwrap();
    assert_eq!(
        answer["Skipped"],
        json!([2, 3, 4].map(|number| json!({"Miner": MINER, "Number": number})))
    );
    assert!(answer["PoStProofs"]["ProofBytes"].is_null());
    assert_eq!(up.jobs("").len(), 1);

    let failure = |challenges| window_post(&miner, challenges, 0).unwrap_err();
    assert!(failure(&challenges[3..4]).contains("reaches no storage"));
    miner.memory().storage_refuses_token = true;
    assert!(failure(&challenges).contains("refuses the token"));
    miner.memory().index_is_broken = true;
    assert!(failure(&challenges).contains("the index is locked"));
}

#[test]
fn a_silent_storage_host_is_given_up_and_a_call_that_is_hung_up_on_is_cancelled() {
    let (miner, data) = (Miner::start(), tempdir().unwrap());
    let cluster = Away::with(params());
    let up = cluster.start();
    let (challenges, _) = store(&miner, WINDOW, &[1, 2]);
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    miner
        .memory()
        .elsewhere
        .insert(1, vec![format!("http://{}", silent.local_addr().unwrap())]);
    let impatient = miner.start_worker(
        &["--post", "window", "--read-timeout", "1"],
        &up.url,
        data.path(),
    );
    assert_eq!(
        window_post(&miner, &challenges[..1], 0).unwrap()["Skipped"][0]["Number"],
        1
    );
    drop(impatient);

    let _worker = miner.start_worker(&["--post", "window"], &up.url, data.path());
    up.start_fault("stall-kernels");
    wait_until(
        "a call to reach the cluster before it is hung up on",
        || {
            miner.call_briefly(
                "GenerateWindowPoSt",
                &window_params(&challenges[1..], 0),
                Duration::from_secs(2),
            );
            !up.jobs("").is_empty()
        },
    );
    wait_until("it to be cancelled", || {
        up.jobs("").iter().all(|job| job["state"] == "cancelled")
    });
}

#[test]
fn a_winning_post_is_proved_and_an_unreadable_one_names_its_sector() {
    let (miner, data) = (Miner::start(), tempdir().unwrap());
    let cluster = Away::with(params_with_winning());
    let up = cluster.start();
    let _worker = miner.start_worker(&["--post", "winning"], &up.url, data.path());
    let (challenges, job) = store(&miner, WINNING, &[77]);
    let answer = winning_post(&miner, &challenges).unwrap();
    assert!(
        answer[0]["PoStProof"] == 0 && stock::verify(&job, &stock::bytes(&answer[0]["ProofBytes"]))
    );
    let shown = &up.jobs("")[0];
    assert!(
        shown["miner_id"] == MINER && shown["sector_number"] == 77 && shown["deadline_ms"].is_u64()
    );

    miner.memory().rotten.push(77);
    assert!(
        winning_post(&miner, &challenges)
            .unwrap_err()
            .contains("the vanilla proof of sector 77")
    );
}

#[test]
#[ignore = "it only prints figures, for bench/adapters.sh"]
fn a_winning_post_through_the_worker_beside_one_sent_directly() {
    let (miner, data) = (Miner::start(), tempdir().unwrap());
    let cluster = Away::with(params_with_winning());
    let up = cluster.start();
    let _worker = miner.start_worker(&["--post", "winning"], &up.url, data.path());
    let mut times = [Vec::new(), Vec::new()];
    for number in 0..41 {
        let (challenges, _) = store(&miner, WINNING, &[2 * number]);
        let job = post_job(WINNING, &[Sector::seal(2 * number + 1)]);
        let started = Instant::now();
        winning_post(&miner, &challenges).unwrap();
        times[0].push(started.elapsed());

        let started = Instant::now();
        let path = up.submit(&job);
        up.wait(&path);
        up.proof(&path);
        times[1].push(started.elapsed());
    }
    for (name, mut times) in ["through the worker", "directly"].into_iter().zip(times) {
        times.sort();
        println!(
            "{name}: median {:.1?}, slowest {:.1?}",
            times[20], times[40]
        );
    }
}
