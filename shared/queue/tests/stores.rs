//! One suite, run on each store.

#[cfg(feature = "redis-tests")]
#[path = "support/redis_server.rs"]
mod redis_server;

use std::sync::Arc;
use std::time::Duration;

use proofyard_queue::store::{Batch, EmbeddedStore};
use proofyard_queue::{
    Claim, Ending, Error, Event, Job, Lane, Member, Queue, Report, Role, Spec, Stage, Status, Store, Submission, Ticket,
};

const LEASE: Duration = Duration::from_secs(60);

fn submission(content: &str, priority: u8, partitions: u8) -> Submission {
    let spec = Spec { content: content.into(), circuit: content.into(), priority, ..Spec::default() };
    Submission { spec, partitions: (0..partitions).map(|partition| [vec![partition], vec![!partition]]).collect() }
}

fn submit(queue: &Queue, content: &str, priority: u8, partitions: u8) -> Job {
    queue.submit(&submission(content, priority, partitions), 100).unwrap()
}

fn join(queue: &Queue, role: Role) -> Arc<Member> {
    Member::join(queue.clone(), role, Status::default).unwrap()
}

fn claim(synth: &Arc<Member>) -> Option<Claim> {
    synth.claim_synthesis(|_| true).unwrap()
}

fn finish_next_partition(queue: &Queue) {
    let synth = claim(&join(queue, Role::Synth)).unwrap();
    assert!(synth.report(Event::Synthesized));
    let ticket = Ticket { address: "there".into(), secret: [1; 16] };
    let gpu = join(queue, Role::Gpu).claim_ticket(|_| true, 0, ticket.clone()).unwrap().unwrap();
    assert!(matches!(synth.stage().unwrap(), Some(Stage::Fetching { ticket: seen, .. }) if seen == ticket));
    let proof = queue.input(gpu.job, gpu.partition).unwrap().unwrap();
    assert!(gpu.report(Event::Received) && synth.is_lost());
    assert!(gpu.report(Event::Proved { proof, report: Report::default() }) && gpu.report(Event::Verified));
}

fn in_parallel<T: Send>(threads: usize, work: impl Fn() -> T + Sync) -> Vec<T> {
    std::thread::scope(|scope| {
        let running: Vec<_> = (0..threads).map(|_| scope.spawn(&work)).collect();
        running.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

fn a_batch_is_all_or_nothing(store: impl Store) {
    let batch = |expected: Option<&[u8]>, value: &[u8], member: &str| Batch {
        expect: vec![("key".into(), expected.map(Into::into))],
        write: vec![("key".into(), Some(value.into()))],
        list: vec![("index", member.into()), ("index2", "other".into())],
        ..Batch::default()
    };
    assert!(store.commit(batch(None, b"", "b")).unwrap());
    assert!(!store.commit(batch(None, b"lost", "lost")).unwrap(), "an empty value is not an absent one");
    assert!(!store.commit(batch(Some(b"other"), b"lost", "lost")).unwrap());
    assert!(store.commit(batch(Some(b""), b"\0\xff", "a")).unwrap());
    assert_eq!(store.get("key").unwrap().unwrap(), b"\0\xff");
    assert_eq!(store.first("index", usize::MAX).unwrap(), ["a", "b"]);
    assert_eq!(store.first("index", 1).unwrap(), ["a"]);
}

fn a_newer_format_is_refused(store: impl Store + 'static) {
    store.commit(Batch { write: vec![("format".into(), Some(b"2".into()))], ..Batch::default() }).unwrap();
    assert!(Queue::open(store, LEASE).err().unwrap().to_string().contains("format 2"));
}

fn work_goes_by_priority_then_age(queue: Queue) {
    for (content, priority) in
        [("old", 1), ("low", 0), ("new", 1), ("urgent", 0), ("urgent", 3), ("old", 0), ("unwanted", 3)]
    {
        submit(&queue, content, priority, 2);
    }
    let synth = join(&queue, Role::Synth);
    let claims: Vec<_> =
        std::iter::from_fn(|| synth.claim_synthesis(|spec| spec.circuit != "unwanted").unwrap()).collect();
    let order: Vec<_> = claims.iter().map(|claim| format!("{}{}", claim.spec.content, claim.partition)).collect();
    assert_eq!(order, ["urgent0", "urgent1", "old0", "old1", "new0", "new1", "low0", "low1"]);
}

fn racing_submissions_make_one_job(queue: Queue) {
    let ids = in_parallel(50, || submit(&queue, "same", 0, 1).id);
    assert!(ids.iter().all(|&id| id == ids[0]));
    assert!(matches!(queue.submit(&submission("other", 0, 1), 1), Err(Error::Full(1))));
    queue.cancel(ids[0]).unwrap();
    assert_ne!(submit(&queue, "same", 0, 1).id, ids[0]);
}

fn racing_workers_claim_each_partition_once(queue: Queue) {
    submit(&queue, "job", 0, 30);
    let claims = in_parallel(6, || {
        let synth = join(&queue, Role::Synth);
        std::iter::from_fn(|| claim(&synth)).collect::<Vec<_>>()
    });
    let mut partitions: Vec<_> = claims.iter().flatten().map(|claim| claim.partition).collect();
    partitions.sort();
    assert_eq!(partitions, (0..30).collect::<Vec<_>>());
}

fn lapsed_work_returns_and_released_work_costs_nothing(queue: Queue) {
    let (id, synth) = (submit(&queue, "job", 0, 1).id, join(&queue, Role::Synth));
    let attempts = || queue.job(id).unwrap().partitions[0].attempts;
    let lapsing = claim(&synth).unwrap();
    queue.reap(queue.now().unwrap()).unwrap();
    assert!(!lapsing.is_lost() && queue.nodes().unwrap().len() == 1);
    queue.reap(u64::MAX).unwrap();
    let _second = claim(&synth).unwrap();
    assert!(lapsing.is_lost() && !lapsing.report(Event::Synthesized) && attempts() == 2);

    synth.leave();
    assert!(attempts() == 1 && queue.nodes().unwrap().is_empty());
    drop(claim(&join(&queue, Role::Synth)).unwrap());
    assert_eq!(attempts(), 1);
}

fn a_retry_keeps_verified_partitions(queue: Queue) {
    let id = submit(&queue, "job", 0, 2).id;
    finish_next_partition(&queue);
    queue.cancel(id).unwrap();
    assert!(claim(&join(&queue, Role::Synth)).is_none());
    assert!(matches!(queue.retry(id, 0), Err(Error::Full(0))));
    queue.retry(id, 1).unwrap();
    finish_next_partition(&queue);
    assert_eq!(queue.job(id).unwrap().proof(), Some(vec![0, 1]));
    assert!(matches!(queue.cancel(id).unwrap().ending, Some((Ending::Done, _))));
    assert_eq!((submit(&queue, "job", 0, 2).id, queue.input(id, 0).unwrap()), (id, None));
}

fn ended_jobs_are_forgotten_whole(queue: Queue) {
    let old = queue.cancel(submit(&queue, "job", 0, 1).id).unwrap().id;
    let new = submit(&queue, "job", 0, 1).id;
    queue.forget_ended(1).unwrap();
    assert!(queue.job(old).is_ok());
    queue.forget_ended(u64::MAX).unwrap();
    assert!(matches!(queue.job(old), Err(Error::NoSuchJob(_))) && queue.jobs(Lane::Ended).unwrap().next().is_none());
    assert_eq!((queue.input(old, 0).unwrap(), queue.statement(old, 0).unwrap()), (None, None));
    assert_eq!(submit(&queue, "job", 0, 1).id, new);
}

fn a_submission_raises_the_signal(queue: Queue) {
    let seen = queue.changes().count();
    submit(&queue, "job", 0, 1);
    queue.changes().wait_past(seen);
    assert!(queue.changes().count() > seen);
}

macro_rules! suite {
    (store: $($on_store:ident),*; queue: $($on_queue:ident),*) => {
        $(#[test] fn $on_store() { let (_home, store) = open(); super::$on_store(store) })*
        $(#[test] fn $on_queue() { let (_home, store) = open(); super::$on_queue(Queue::open(store, LEASE).unwrap()) })*
    };
    () => {
        suite!(store: a_batch_is_all_or_nothing, a_newer_format_is_refused;
            queue: work_goes_by_priority_then_age, racing_submissions_make_one_job, racing_workers_claim_each_partition_once,
            lapsed_work_returns_and_released_work_costs_nothing, a_retry_keeps_verified_partitions,
            ended_jobs_are_forgotten_whole, a_submission_raises_the_signal);
    };
}

mod embedded {
    use super::*;

    fn open() -> (tempfile::TempDir, EmbeddedStore) {
        let folder = tempfile::tempdir().unwrap();
        let store = EmbeddedStore::open(&folder.path().join("store")).unwrap();
        (folder, store)
    }

    suite!();

    /// What format 1 wrote must open in every later version.
    #[test]
    fn a_job_stored_in_format_1_is_read() {
        let ((_home, store), id) = (open(), "00000000-0000-0000-0000-000000000001");
        let record = include_bytes!("support/job-format-1.json").to_vec();
        store.commit(Batch { write: vec![(format!("job:{id}"), Some(record))], ..Batch::default() }).unwrap();
        let job = Queue::open(store, LEASE).unwrap().job(id.parse().unwrap()).unwrap();
        assert_eq!(
            (job.spec.circuit.as_str(), &job.partitions[0].stage),
            ("wpost-2k", &Stage::Done { proof: vec![7] })
        );
        assert!(job.partitions[1].stage.is_leased_to(Role::Synth) && job.partitions[1].stage.is_leased_to(Role::Gpu));
    }
}

#[cfg(feature = "redis-tests")]
mod redis {
    use proofyard_queue::store::RedisStore;

    use super::redis_server::RedisServer;
    use super::*;

    fn open() -> (RedisServer, RedisStore) {
        let server = RedisServer::start(&[]);
        let store = RedisStore::connect(&server.url).unwrap();
        (server, store)
    }

    suite!();

    #[test]
    fn jobs_outlive_a_crash() {
        let (mut server, store) = open();
        let queue = Queue::open(store, LEASE).unwrap();
        let job = submit(&queue, "job", 0, 1);
        server.crash();
        assert_eq!(join_once_up(&queue).wait_for(|| queue.job(job.id).map(Some)), Some(job));
    }

    fn join_once_up(queue: &Queue) -> Arc<Member> {
        let attempt = |_| {
            Member::join(queue.clone(), Role::Synth, Status::default)
                .inspect_err(|_| std::thread::sleep(LEASE / 600))
                .ok()
        };
        (0..100).find_map(attempt).expect("Redis came back")
    }

    #[test]
    fn a_filling_redis_refuses_new_jobs_while_old_ones_finish() {
        let server = RedisServer::start(&["--maxmemory", "20mb"]);
        let queue = Queue::open(RedisStore::connect(&server.url).unwrap(), LEASE).unwrap();
        let first = submit(&queue, "first", 1, 1).id;
        let bulky = |nth: u32| Submission {
            partitions: vec![[vec![0; 1 << 20], vec![]]],
            ..submission(&nth.to_string(), 0, 1)
        };
        assert!((0..20).find_map(|nth| queue.submit(&bulky(nth), 100).err()).unwrap().to_string().contains("80%"));
        finish_next_partition(&queue);
        assert_eq!(queue.job(first).unwrap().proof(), Some(vec![0]));
    }

    #[test]
    fn an_evicting_redis_is_refused() {
        let server = RedisServer::start(&["--maxmemory", "100mb", "--maxmemory-policy", "allkeys-lru"]);
        assert!(RedisStore::connect(&server.url).err().unwrap().to_string().contains("noeviction"));
    }
}
