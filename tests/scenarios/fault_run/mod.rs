//! Jobs go in while processes, paths, files and Redis fail at random. For long runs:
//!
//!     FAULT_RUN_JOBS=200 FAULT_RUN_SEED=7 scripts/test.sh rust fault_run -- --nocapture
//!     FAULT_RUN_JOBS=10000 FAULT_RUN_STAND_IN=1 scripts/test.sh rust fault_run::a_cluster -- --nocapture

mod processes;

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::Value;

use self::processes::{Fault, Processes, Victim, shuffled_deck};
use crate::support::cluster::{LEASE_SECONDS, wait_until_only_kept};
use crate::support::{Server, items, params_with_winning, partitions, sample, window_post};

/// How the keys start that a done job leaves.
const KEYS_OF_DONE_JOBS: [&str; 9] = [
    "job:",
    "content:",
    "index:all",
    "index:ended",
    "index:state:done",
    "index:kind:",
    "index:miner:",
    "index:sector:",
    "index:tenant:",
];
/// One job in so many is a WinningPoSt.
const WINNING_SHARE: u64 = 12;
/// A longer run sends more jobs at a time, and has about as many faults as one of this length.
const JOBS_SENT_SINGLY: u64 = 200;
const CLIENT_PATIENCE: Duration = Duration::from_millis(700);

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

struct Accepted {
    path: String,
    request: Value,
}

/// A client that sends each job until it has been accepted.
struct Ledger {
    rng: ChaCha8Rng,
    unsent: Vec<Value>,
    accepted: Vec<Accepted>,
    at_a_time: u64,
    refusals: BTreeMap<String, u32>,
}

impl Ledger {
    fn new() -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(setting("FAULT_RUN_SEED", 1));
        let jobs = setting("FAULT_RUN_JOBS", 12);
        let unsent = (0..jobs)
            .map(|nth| match nth % WINNING_SHARE {
                0 => sample("winning-2k", rng.r#gen()),
                _ => window_post(rng.r#gen(), rng.gen_range(1..=4)),
            })
            .collect();
        Self {
            rng,
            unsent,
            accepted: Vec::new(),
            at_a_time: jobs.div_ceil(JOBS_SENT_SINGLY),
            refusals: BTreeMap::new(),
        }
    }

    /// It stops at the first job that gets no answer, or an outage for one.
    fn try_next(&mut self, api: &Server) {
        let mut put_off = Vec::new();
        for _ in 0..self.at_a_time {
            let Some(request) = self.unsent.pop() else {
                break;
            };
            let body = request.to_string();
            let Ok(reply) = api.try_call("POST", "/v1/jobs", &[], &body, CLIENT_PATIENCE) else {
                put_off.push(request);
                break;
            };
            if reply.status == 202 {
                let path = reply.location();
                self.accepted.push(Accepted { path, request });
                continue;
            }
            let problem = reply.json();
            assert!([429, 503].contains(&reply.status), "{problem}");
            let lacks_room = reply.status == 429 || problem.to_string().contains("maxmemory");
            assert!(
                !(lacks_room && request["kind"] == "winning_post"),
                "{problem}"
            );
            let cause = if lacks_room { "no room" } else { "outage" };
            *self.refusals.entry(cause.into()).or_default() += 1;
            put_off.push(request);
        }
        self.unsent.extend(put_off);
    }

    fn sleep_up_to(&mut self, millis: u64) {
        std::thread::sleep(Duration::from_millis(self.rng.gen_range(0..millis)));
    }

    fn assert_each_done_once(&self, api: &Server) {
        let mut attempts = BTreeMap::<u64, u32>::new();
        for Accepted { path, request } in &self.accepted {
            for partition in partitions(&api.assert_proved(path, request)) {
                let count = partition["attempts"].as_u64().unwrap();
                *attempts.entry(count).or_default() += 1;
            }
            assert_eq!(api.submit(request), *path);
        }
        let jobs = self.accepted.len();
        let paths: HashSet<_> = self.accepted.iter().map(|job| &job.path).collect();
        assert_eq!(paths.len(), jobs);

        let metrics = api.metrics();
        let endings = metrics
            .lines()
            .filter_map(|line| line.strip_prefix("proofyard_jobs_ended_total"));
        let mut ended = 0;
        for (series, count) in endings.filter_map(|line| line.rsplit_once(' ')) {
            assert!(
                count == "0" || series.contains("state=\"done\""),
                "{series}"
            );
            ended += count.parse::<usize>().unwrap();
        }
        assert_eq!(ended, jobs);
        let usage = api.get("/v1/usage").json();
        let rows = items(&usage["usage"]);
        let total = |field| {
            rows.iter()
                .map(|row| row[field].as_u64().unwrap())
                .sum::<u64>()
        };
        assert_eq!(
            (total("done"), total("failed")),
            (jobs as u64, 0),
            "{usage}"
        );
        println!("refusals: {:?}", self.refusals);
        assert!(metrics.contains("proofyard_input_bytes{jobs=\"unfinished\"} 0\n"));
        println!("{jobs} jobs done once each; partitions by their attempts: {attempts:?}");
    }
}

#[test]
fn a_cluster_finishes_every_accepted_job_exactly_once() {
    let mut ledger = Ledger::new();
    let mut processes =
        Processes::start(setting("FAULT_RUN_STAND_IN", 0) > 0, 3 * ledger.at_a_time);
    let mut deck = Vec::new();
    let mut dealt = BTreeMap::<_, u32>::new();

    while !ledger.unsent.is_empty() {
        if deck.is_empty() {
            deck = shuffled_deck(&mut ledger.rng);
        }
        let (victim, fault) = deck.pop().unwrap();
        *dealt.entry((victim.name(), fault)).or_default() += 1;

        ledger.try_next(&processes.servers[0]);
        ledger.try_next(&processes.servers[1]);
        ledger.sleep_up_to(400);
        processes.inflict(victim, fault);

        let coordinator = ledger.rng.gen_range(0..2);
        // A dead coordinator's port may be another program's by now.
        let is_dead =
            matches!(fault, Fault::Kill | Fault::Stop) && victim == Victim::Server(coordinator);
        if !is_dead {
            ledger.try_next(&processes.servers[coordinator]);
        }
        ledger.sleep_up_to(1000 * (LEASE_SECONDS + 2));
        processes.mend(victim, fault);
    }
    println!("faults: {dealt:?}");
    ledger.assert_each_done_once(&processes.servers[0]);
    wait_until_only_kept(&processes.redis, &KEYS_OF_DONE_JOBS);
    processes.servers[1].wait_for_idle_nodes(4);
}

#[test]
fn one_host_finishes_every_accepted_job_exactly_once() {
    let data = tempfile::tempdir().unwrap();
    let mut ledger = Ledger::new();
    let mut kills = 0;
    while !ledger.unsent.is_empty() {
        let mut up = Server::up_in(params_with_winning(), data.path(), &[]);
        // Each life does some work, or the same partition would be blamed for every crash.
        let is_unfinished = |job: &&Accepted| up.job(&job.path)["state"] != "done";
        if let Some(oldest) = ledger.accepted.iter().find(is_unfinished) {
            up.wait(&oldest.path);
        }
        for _ in 0..3 {
            ledger.try_next(&up);
        }
        ledger.sleep_up_to(1500);
        up.kill();
        kills += 1;
    }
    println!("killed {kills} times");
    ledger.assert_each_done_once(&Server::up_in(params_with_winning(), data.path(), &[]));
}
