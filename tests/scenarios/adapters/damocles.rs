//! `damocles`, driven as its parents drive it.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use filecoin_proofs_api::RegisteredPoStProof;
use filecoin_proofs_api::seal::SealCommitPhase2Output;
use serde_json::{Value, json};

use super::Away;
use super::sealed::{MINER, RANDOMNESS, Sector, WINDOW, WINNING, post_job, prover_id};
use crate::support::{
    items, params, params_with_porep, params_with_snap, params_with_winning, proofyard, stock,
    succeeds, wait_for,
};

struct Processor {
    child: Child,
    output: Lines<BufReader<ChildStdout>>,
}

impl Processor {
    fn start(stage: &str, url: &str, flags: &[&str]) -> Self {
        let mut command = proofyard(&["damocles", stage, "--url", url]);
        command.args(flags).env("PROOFYARD_DEADLINE", "1h");
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap()).lines();
        assert_eq!(
            output.next().unwrap().unwrap(),
            format!("{stage} processor ready")
        );
        Self { child, output }
    }

    fn send_line(&mut self, line: &str) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    fn send(&mut self, id: u64, task: &Value) {
        self.send_line(&json!({"id": id, "task": task}).to_string());
    }

    /// The next so many, by their ids: each one's output, or its error.
    fn answers(&mut self, count: usize) -> BTreeMap<u64, Result<Value, String>> {
        let read = |line: std::io::Result<String>| {
            let mut answer: Value = serde_json::from_str(&line.unwrap()).unwrap();
            let error = answer["err_msg"].as_str().map(String::from);
            (
                answer["id"].as_u64().unwrap(),
                error.map_or(Ok(answer["output"].take()), Err),
            )
        };
        self.output.by_ref().take(count).map(read).collect()
    }

    fn ask(&mut self, task: &Value) -> Result<Value, String> {
        self.send(1, task);
        self.answers(1).remove(&1).unwrap()
    }
}

impl Drop for Processor {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn c2_task(sector: &Sector) -> Value {
    json!({"c1out": sector.commit1, "prover_id": prover_id(), "sector_id": sector.number, "miner_id": MINER})
}

fn post_task(proof: RegisteredPoStProof, sectors: &[Sector]) -> Value {
    let replica = |sector: &Sector| {
        json!({
            "sector_id": sector.number,
            "comm_r": sector.commit1.comm_r,
            "cache_dir": sector.files.cache(),
            "sealed_file": sector.files.replica(),
        })
    };
    json!({"miner_id": MINER, "proof_type": proof, "seed": RANDOMNESS, "replicas": Vec::from_iter(sectors.iter().map(replica))})
}

#[track_caller]
fn assert_fails(answer: &Result<Value, String>, words: &str) {
    assert!(
        answer.as_ref().is_err_and(|error| error.contains(words)),
        "{answer:?}"
    );
}

#[test]
fn c2_holds_its_tasks_for_the_cluster_and_answers_bad_ones_at_once() {
    let cluster = Away::with(params_with_porep());
    let mut processor = Processor::start("c2", &cluster.address, &[]);
    let sectors = [Sector::seal(1), Sector::seal(2)];
    let mut mismatched = c2_task(&sectors[0]);
    mismatched["sector_id"] = 9.into();

    processor.send(1, &c2_task(&sectors[0]));
    processor.send_line("not a request\n");
    processor.send_line("{\"id\": 3, \"task\": {\"c1out\": [");
    processor.send(4, &post_task(WINDOW, &sectors));
    processor.send(5, &mismatched);
    processor.send(2, &c2_task(&sectors[1]));
    let early = processor.answers(2);
    assert_fails(&early[&3], "not valid JSON");
    assert_fails(&early[&4], "it has no c1out");

    let up = cluster.start();
    let answers = processor.answers(3);
    assert_fails(&answers[&5], "[wrong_miner_or_sector]");
    for sector in &sectors {
        let output: SealCommitPhase2Output =
            serde_json::from_value(answers[&sector.number].clone().unwrap()).unwrap();
        assert!(stock::verify(&sector.porep_job(), &output.proof));
    }
    let shown = &up.jobs("sector=2")[0];
    assert!(shown["miner_id"] == MINER && shown["deadline_ms"].is_u64());

    // It exits when its input closes, even with a task in hand.
    drop(up);
    processor.send(6, &c2_task(&sectors[0]));
    drop(processor.child.stdin.take());
    assert!(wait_for("it to exit", || processor.child.try_wait().unwrap()).success());
}

#[test]
fn snap_prove_takes_and_gives_lists_of_numbers() {
    let cluster = Away::with(params_with_snap());
    let up = cluster.start();
    let mut processor = Processor::start("snap_prove", &up.url, &["--miner", "f01234"]);
    let job = Sector::seal(1).snap_job();
    let mut task = json!({"registered_proof": job["registered_proof"]});
    task["vannilla_proofs"] = json!(Vec::from_iter(
        items(&job["vanilla_proofs"]).iter().map(stock::bytes)
    ));
    for field in ["comm_r_old", "comm_r_new", "comm_d_new"] {
        task[field] = json!(stock::bytes(&job[field]));
    }
    processor.send(1, &task);
    task["comm_d_new"] = task["comm_r_old"].clone();
    processor.send(2, &task);

    let answers = processor.answers(2);
    assert_fails(&answers[&2], "[invalid_vanilla_proof]");
    let proof: Vec<u8> = serde_json::from_value(answers[&1].clone().unwrap()).unwrap();
    assert!(stock::verify(&job, &proof));
    assert_eq!(up.jobs("")[0]["miner_id"], MINER);
}

#[test]
fn window_post_reads_the_sectors_and_names_all_that_it_cannot() {
    let cluster = Away::with(params());
    let up = cluster.start();
    let mut processor = Processor::start("window_post", &up.url, &[]);
    let sectors = [9, 2, 7, 4, 5].map(Sector::seal);
    let (task, job) = (post_task(WINDOW, &sectors), post_job(WINDOW, &sectors));
    processor.send(1, &task);
    processor.send(2, &post_task(WINNING, &sectors));
    processor.send(3, &post_task(WINDOW, &[]));
    let answers = processor.answers(3);
    assert_fails(&answers[&2], "not a window_post");
    assert_fails(&answers[&3], "no sectors");
    let output = answers[&1].clone().unwrap();
    assert!(output["faults"] == json!([]) && items(&output["proofs"]).len() == 1);
    assert!(stock::verify(&job, &stock::bytes(&output["proofs"][0])));

    fs::remove_file(sectors[0].files.replica()).unwrap();
    fs::write(sectors[1].files.replica(), [1; 2048]).unwrap();
    fs::write(sectors[2].files.cache().join("p_aux"), "short").unwrap();
    assert_eq!(
        processor.ask(&task).unwrap(),
        json!({"proofs": [], "faults": [2, 7, 9]})
    );

    // Nobody writes to this pipe, so a read of it hangs as on a dead mount.
    let hanging = sectors[3].files.cache().join("p_aux");
    fs::remove_file(&hanging).unwrap();
    succeeds(Command::new("mkfifo").arg(hanging));
    let mut impatient = Processor::start("window_post", &up.url, &["--read-timeout", "1"]);
    assert_eq!(
        impatient.ask(&post_task(WINDOW, &sectors[3..4])).unwrap()["faults"],
        json!([4])
    );
}

#[test]
fn a_post_that_the_cluster_cannot_prove_in_time_fails_and_blames_no_sector() {
    let mut processor = Processor::start("window_post", "127.0.0.1:1", &["--deadline", "1s"]);
    assert_fails(
        &processor.ask(&post_task(WINDOW, &[Sector::seal(1)])),
        "not proved within 1s",
    );
}

#[test]
fn winning_post_proves_its_one_sector() {
    let cluster = Away::with(params_with_winning());
    let up = cluster.start();
    let mut processor = Processor::start("winning_post", &up.url, &[]);
    let sectors = [Sector::seal(1), Sector::seal(2)];
    fs::remove_file(sectors[1].files.replica()).unwrap();
    processor.send(1, &post_task(WINNING, &sectors[..1]));
    processor.send(2, &post_task(WINNING, &sectors[1..]));
    let answers = processor.answers(2);
    assert_fails(&answers[&2], "sector 2 cannot be read");
    let proof = stock::bytes(&answers[&1].as_ref().unwrap()["proofs"][0]);
    assert!(stock::verify(&post_job(WINNING, &sectors[..1]), &proof));

    // The cluster finds this one, and names it too.
    let damaged = [Sector::seal(4321)];
    fs::write(damaged[0].files.replica(), [1; 2048]).unwrap();
    assert_fails(&processor.ask(&post_task(WINNING, &damaged)), "4321");
}
