//! Jobs that are due.

use std::iter::from_fn;
use std::time::Duration;

use proofyard_queue::{
    Claim, ClaimingDevice, Due, Ending, Error, Event, Job, PartitionLease, Queue, Submission,
};
use proofyard_store::{Micros, Store};
use proofyard_types::{Class, FaultCode, State};

use crate::support::*;

const HOUR: Micros = 3_600_000_000;

fn with_deadline(content: &str, priority: u8, deadline: Option<Micros>) -> Submission {
    let mut job = submission(content, priority, 1);
    job.spec.due.deadline = deadline;
    job
}

fn winning_post(queue: &Queue, content: &str, tenant: &str, time_allowed: Micros) -> Job {
    let mut job = submission(content, 3, 1);
    job.spec.circuit = circuit("express");
    job.spec.tenant = tenant.parse().unwrap();
    job.spec.due.time_allowed = Some(time_allowed);
    queue.submit(&job, ROOMY).unwrap()
}

pub fn a_live_winning_post_goes_before_fifty_stale_ones(store: impl Store + 'static) {
    let queue = queue_on(store);
    let stale =
        |nth: usize| winning_post(&queue, &nth.to_string(), ["default", "a", "b"][nth % 3], 0);
    let stale: Vec<_> = (0..50).map(stale).collect();
    let live = [("1", "b"), ("2", "b")]
        .map(|(nth, tenant)| winning_post(&queue, &format!("live {nth}"), tenant, HOUR).id);

    let synth = claimer(&queue);
    let claims = from_fn(|| {
        synth
            .synthesis(Class::Express, &offered(), &|_, _| true)
            .unwrap()
    });
    let claims: Vec<_> = claims.collect();
    assert_eq!([claims[0].job.id, claims[1].job.id], live);
    assert_eq!(claims.len(), 52, "an implied deadline fails no job");

    // At the card too, though the stale ones were ready first.
    for claim in claims.iter().rev() {
        assert!(report(
            &queue,
            claim.lease,
            Event::Synthesized { takers: Vec::new() }
        ));
    }
    let circuits = offered();
    let device = ClaimingDevice::alone(0, &circuits);
    let first = claimer(&queue).proving(Class::Express, &device, destination());
    assert_eq!(first.unwrap().unwrap().job.id, live[0]);
    queue.expire_deadlines().unwrap();
    let stale = queue.job(stale[0].id).unwrap();
    assert!(stale.ending.is_none() && stale.is_late(queue.now().unwrap()));
}

pub fn an_earlier_deadline_goes_first(store: impl Store + 'static) {
    let queue = queue_on(store);
    let in_hours = |hours| Some(queue.now().unwrap() + hours * HOUR);
    let mut late = submission("late", 1, 1);
    late.spec.due.caller_leaves = Some(1);
    let submissions = [
        late,
        with_deadline("never", 1, None),
        with_deadline("third", 1, in_hours(3)),
        with_deadline("other", 1, in_hours(2)),
        with_deadline("first", 1, in_hours(1)),
        with_deadline("low", 0, in_hours(1)),
        with_deadline("high", 2, None),
    ];
    for submission in submissions {
        queue.submit(&submission, ROOMY).unwrap();
    }
    let order = from_fn(|| claim_synthesis(&queue)).map(|claim| claim.job.spec.content);
    let expected = ["high", "first", "other", "third", "never", "late", "low"];
    assert_eq!(order.collect::<Vec<_>>(), expected);
}

pub fn the_same_content_keeps_the_later_deadline(store: impl Store + 'static) {
    let queue = queue_on(store);
    let soon = queue.now().unwrap() + HOUR;
    let send = |deadline| queue.submit(&with_deadline("same", 1, deadline), ROOMY);
    let id = send(Some(soon)).unwrap().id;
    assert_eq!(send(Some(soon + 5)).unwrap().due(), Some(soon + 5));
    assert_eq!(send(Some(soon)).unwrap().due(), Some(soon + 5));
    assert!(matches!(send(Some(1)), Err(Error::DeadlinePassed { .. })));
    assert_eq!(send(None).unwrap().due(), None);
    assert_eq!(send(Some(soon)).unwrap().due(), None);

    finish_next_partition(&queue);
    assert_eq!(queue.job(id).unwrap().state(), State::Done);
    assert!(claim_synthesis(&queue).is_none());
    assert_nothing_is_left(&queue);
}

/// Submits a job of two partitions and claims one, with ever more time until that is done in time.
fn begin_before_deadline(queue: &Queue, content: &str) -> Claim<PartitionLease> {
    let mut time = 50_000;
    loop {
        let mut job = submission(content, 1, 2);
        job.spec.due.deadline = Some(queue.now().unwrap() + time);
        if queue.submit(&job, ROOMY).is_ok()
            && let Some(claim) = claim_synthesis(queue)
        {
            while Some(queue.now().unwrap()) <= claim.job.due() {
                std::thread::sleep(Duration::from_millis(10));
            }
            return claim;
        }
        time *= 2;
    }
}

pub fn a_passed_deadline_fails_its_job_and_frees_its_work(store: impl Store + 'static) {
    let queue = queue_on(store);
    let reap = || queue.expire_deadlines().unwrap();
    let claim = || assert!(claim_synthesis(&queue).is_none());
    for (content, notice) in [("reaped", &reap as &dyn Fn()), ("claimed", &claim)] {
        let begun = begin_before_deadline(&queue, content);
        notice();
        let job = queue.job(begun.job.id).unwrap();
        let Some((Ending::Failed(fault), _)) = &job.ending else {
            panic!("{job:?}");
        };
        assert_eq!(fault.code, FaultCode::DeadlinePassed);
        assert_eq!(queue.partition(begun.lease).unwrap(), None);
        assert!(queue.leased().unwrap().is_empty());
        assert!(claim_synthesis(&queue).is_none());

        let retried = queue.retry(job.id, |_| ROOMY).unwrap();
        assert_eq!(retried.spec.due, Due::default());
        queue.cancel(job.id).unwrap();
    }
    let late: u64 = queue
        .counters()
        .unwrap()
        .ever_late()
        .map(|(_, count)| count)
        .sum();
    assert!(late >= 2);
    assert_nothing_is_left(&queue);
}
