//! Measures the coordinator and the queue, with no proving.
//! It needs a Redis of its own, which must be empty.
//!
//!     cargo run --release --example capacity -- redis://127.0.0.1:6379 [TENANTS]

mod stand_in;

use std::net::TcpListener;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use proofyard_api::{Client, NewToken};
use proofyard_membership::{Member, Status};
use proofyard_queue::{Backlog, Claimer, Filter, Queue};
use proofyard_store::RedisStore;
use proofyard_supervision::{Supervisor, blocking};
use proofyard_types::{Class, Role, State, TokenRole};
use proofyard_wire::Exchange;
use stand_in::{PARTITIONS, StandIn, circuit, pretend_to_be_a_device};

const SAMPLES: usize = 100;
const DEFAULT_TENANTS: usize = 100;
const DEVICES: usize = 8;
const SYNTH_NODES: usize = 8;
const REAL_JOBS: u64 = 4;

/// A client of the coordinator, which may also look into its queue.
#[derive(Clone)]
struct Bench {
    agent: ureq::Agent,
    url: String,
    queue: Queue,
    /// One for each tenant.
    tokens: Vec<String>,
}

fn median_millis(mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    let mut times = Vec::new();
    for _ in 0..SAMPLES {
        let started = Instant::now();
        work()?;
        times.push(started.elapsed());
    }
    times.sort();
    Ok(times[SAMPLES / 2].as_secs_f64() * 1e3)
}

impl Bench {
    fn submit(&self, body: &[u8]) -> Result<()> {
        let mut response = self.agent.post(&self.url).send(body)?;
        response.body_mut().read_to_vec()?;
        Ok(())
    }

    /// For one of the first so many tenants.
    fn submit_small(&self, tenants: usize) -> Result<()> {
        let token = &self.tokens[rand::random::<usize>() % tenants];
        let request = self
            .agent
            .post(&self.url)
            .header("Authorization", format!("Bearer {token}"));
        let mut response = request.send(uuid::Uuid::new_v4().to_string())?;
        response.body_mut().read_to_vec()?;
        Ok(())
    }

    fn list(&self) -> Result<()> {
        let mut response = self.agent.get(&self.url).query("state", "queued").call()?;
        response.body_mut().read_to_vec()?;
        Ok(())
    }

    fn unfinished(&self) -> Result<u64> {
        Ok(self.queue.counters()?.unfinished_from(0))
    }

    fn latencies_with(&self, queued: u64, tenants: usize) -> Result<()> {
        for _ in self.unfinished()?..queued {
            self.submit_small(tenants)?;
        }
        let list = median_millis(|| self.list())?;

        let claimer = Claimer::new(self.queue.clone(), "the benchmark".into());
        let mut leases = Vec::new();
        let claim = median_millis(|| {
            let claim = claimer.synthesis(Class::Normal, &[circuit()], &|_, _| true)?;
            leases.push(claim.context("none left")?.lease);
            Ok(())
        })?;
        for lease in leases {
            self.queue.release(lease.into())?;
        }

        let submit = median_millis(|| self.submit_small(tenants))?;
        println!(
            "{queued:>6} jobs of {tenants:>3} tenants queued: submit {submit:.2} ms, claim {claim:.2} ms, list {list:.2} ms"
        );
        Ok(())
    }

    fn await_done(&self, jobs: u64) -> Result<()> {
        loop {
            let counters = self.queue.counters()?;
            let done: u64 = counters.ever(State::Done).map(|(_, count)| count).sum();
            if done >= jobs {
                return Ok(());
            }
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    /// The synth nodes start on the backlog once a GPU node offers its circuit.
    async fn work_off_backlog(self, exchange: Exchange, supervisor: Supervisor) -> Result<()> {
        let jobs = self.unfinished()?;
        let started = Instant::now();
        let status = Status {
            offers: vec![circuit()],
            ..Status::default()
        };
        let member = Member::node(
            self.queue.clone(),
            "gpu".into(),
            Role::Gpu,
            status,
            supervisor,
        )?;
        for _ in 0..DEVICES {
            actix::spawn(pretend_to_be_a_device(member.clone(), exchange.clone()));
        }
        blocking(move || self.await_done(jobs)).await?;
        let partitions = jobs as usize * PARTITIONS;
        let rate = partitions as f64 / started.elapsed().as_secs_f64();
        println!("{partitions} partitions, from queued to verified: {rate:.0} a second");
        Ok(())
    }

    fn admit_real_jobs(&self) -> Result<()> {
        let porep = "porep-32g".parse().expect("a circuit");
        let samples = (0..REAL_JOBS).map(|seed| proofyard_filecoin::sample(porep, seed, None));
        let jobs = samples.collect::<Result<Vec<_>, _>>()?;
        let started = Instant::now();
        std::thread::scope(|scope| {
            let calls: Vec<_> = jobs
                .iter()
                .map(|job| scope.spawn(|| self.submit(job)))
                .collect();
            calls
                .into_iter()
                .try_for_each(|call| call.join().expect("it does not panic"))
        })?;
        let megabytes = jobs[0].len() / 1_000_000;
        let rate = REAL_JOBS as f64 / started.elapsed().as_secs_f64();
        println!("PoRep jobs of {megabytes} MB: {rate:.2} admitted a second");
        Ok(())
    }
}

fn create_tokens(address: &str, tenants: usize) -> Result<Vec<String>> {
    let client = Client::new(address, None)?;
    let create = |number| {
        let wanted = NewToken {
            tenant: Some(format!("tenant {number}").parse()?),
            role: TokenRole::Submit,
        };
        client
            .create_token(&wanted)?
            .token
            .context("it has no secret")
    };
    (0..tenants).map(create).collect()
}

/// Returns its address.
fn start_coordinator(queue: &Queue, supervisor: &Supervisor) -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?.to_string();
    let backlog = Backlog {
        jobs: u64::MAX,
        bytes: u64::MAX,
    };
    let config = proofyard_coordinator::Config::open(backlog, 256);
    proofyard_coordinator::start(
        config,
        listener,
        None,
        queue.clone(),
        Arc::new(StandIn),
        supervisor.clone(),
    )?;
    Ok(address)
}

fn start_synth_nodes(queue: &Queue, exchange: &Exchange, supervisor: &Supervisor) -> Result<()> {
    let config = proofyard_synth_node::Config {
        workers: 2,
        outbox_bytes: 1 << 30,
        memory_bytes: 1 << 34,
        step_limit: Duration::from_secs(60),
    };
    for number in 0..SYNTH_NODES {
        proofyard_synth_node::start(
            format!("synth-{number}"),
            config,
            queue.clone(),
            Arc::new(StandIn),
            exchange.clone(),
            supervisor.clone(),
        )?;
    }
    Ok(())
}

async fn measure(queue: Queue, tenants: usize, supervisor: Supervisor) -> Result<()> {
    let exchange = Exchange::default();
    start_synth_nodes(&queue, &exchange, &supervisor)?;
    let address = start_coordinator(&queue, &supervisor)?;
    let bench = Bench {
        agent: ureq::Agent::config_builder().proxy(None).build().into(),
        url: format!("http://{address}/v1/jobs"),
        tokens: blocking(move || create_tokens(&address, tenants)).await?,
        queue,
    };
    for (queued, tenants) in [(100, 1), (10_000, tenants)] {
        let bench = bench.clone();
        blocking(move || bench.latencies_with(queued, tenants)).await?;
    }
    bench.clone().work_off_backlog(exchange, supervisor).await?;
    blocking(move || bench.admit_real_jobs()).await
}

#[actix::main]
async fn main() -> Result<()> {
    let redis = std::env::args()
        .nth(1)
        .context("give the URL of an empty Redis")?;
    let tenants = std::env::args().nth(2);
    let tenants = tenants.map_or(Ok(DEFAULT_TENANTS), |count| count.parse())?;
    let queue = Queue::open(RedisStore::connect(&redis, None)?, Duration::from_secs(10))?;
    let page = queue.list(&Filter::default(), "", 1)?;
    ensure!(page.jobs.is_empty(), "this Redis has jobs in it");
    let (supervisor, fatal) = proofyard_supervision::root();
    tokio::select! {
        outcome = measure(queue, tenants, supervisor) => outcome,
        fatal = fatal => Err(fatal.into()),
    }
}
