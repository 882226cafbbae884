//! Who gets which work, and what becomes of it when a lease ends.

use std::iter::from_fn;
use std::time::Duration;

use proofyard_queue::{Event, Lane, Queue, Stage, Step};
use proofyard_store::{Batch, Store, Topic};
use proofyard_types::Class;

use crate::support::*;

pub fn work_goes_by_priority_then_age(store: impl Store + 'static) {
    let queue = queue_on(store);
    let submissions = [
        ("old", 1),
        ("low", 0),
        ("other", 1),
        ("urgent", 0),
        ("urgent", 3),
        ("old", 0),
        ("unwanted", 3),
        ("express", 0),
    ];
    for (content, priority) in submissions {
        submit(&queue, content, priority, 2);
    }
    let claims: Vec<_> = from_fn(|| claim_synthesis(&queue)).collect();
    let order: Vec<_> = claims
        .iter()
        .map(|claim| format!("{}{}", claim.job.spec.content, claim.lease.partition))
        .collect();
    assert_eq!(
        order.join(" "),
        "urgent0 urgent1 old0 old1 other0 other1 low0 low1"
    );
    let express = claimer(&queue)
        .synthesis(Class::Express, &offered(), &|_, _| true)
        .unwrap()
        .unwrap();
    assert_eq!(express.job.spec.content, "express");

    // A device goes on with the circuit that it has loaded, but not past more urgent work.
    for claim in claims {
        assert!(report(
            &queue,
            claim.lease,
            Event::Synthesized { takers: Vec::new() }
        ));
    }
    let claims = from_fn(|| claim_proving(&queue, &[circuit("other")]));
    let order: Vec<_> = claims
        .step_by(2)
        .map(|claim| claim.job.spec.content)
        .collect();
    assert_eq!(order, ["urgent", "other", "old", "low"]);
}

pub fn racing_workers_claim_each_partition_once(store: impl Store + 'static) {
    let queue = queue_on(store);
    submit(&queue, "job", 0, 30);
    let claim_all = || {
        from_fn(|| claim_synthesis(&queue))
            .map(|claim| claim.lease.partition)
            .collect::<Vec<_>>()
    };
    let mut partitions = in_parallel(6, claim_all).concat();
    partitions.sort();
    assert_eq!(partitions, (0..30).collect::<Vec<_>>());
}

pub fn racing_coordinators_claim_each_job_once(store: impl Store + 'static) {
    let queue = queue_on(store);
    let mut ids = Vec::new();
    for nth in 0..20 {
        ids.push(submit(&queue, &nth.to_string(), 0, 1).id);
        prove_next_of(&queue, Class::Normal);
    }
    let lane = Lane::new(Step::Verification, Class::Normal);
    let claim_three = |except: &[_]| claimer(&queue).jobs(lane, except, 3).unwrap();
    assert!(claim_three(&[circuit("usual")]).is_empty());
    let claim_all = || {
        from_fn(|| Some(claim_three(&[])).filter(|claims| !claims.is_empty()))
            .inspect(|claims| assert!(claims.len() <= 3))
            .flatten()
            .map(|claim| claim.job.id)
            .collect::<Vec<_>>()
    };
    let mut claimed = in_parallel(4, claim_all).concat();
    claimed.sort();
    ids.sort();
    assert_eq!(claimed, ids);

    // As when a process starts on a store of its own.
    queue.expire_all_leases().unwrap();
    assert_eq!(claim_three(&[]).len(), 3);
    assert_eq!(claim_all().len(), ids.len() - 3);
}

pub fn an_express_job_is_leased_for_a_second_only(store: impl Store + 'static) {
    let queue = queue_on(store);
    submit(&queue, "express", 0, 1);
    prove_next_of(&queue, Class::Express);
    let lane = Lane::new(Step::Verification, Class::Express);
    let abandoned = claimer(&queue).jobs(lane, &[], 1).unwrap().remove(0);
    std::thread::sleep(Duration::from_millis(1100));
    let taken_over = claimer(&queue).jobs(lane, &[], 1).unwrap().remove(0);
    assert_eq!(taken_over.job.id, abandoned.job.id);
}

pub fn lapsed_work_returns_and_released_work_costs_nothing(store: impl Store + 'static) {
    let queue = queue_on(store);
    let id = submit(&queue, "job", 0, 1).id;
    let attempts = || queue.job(id).unwrap().partitions[0].attempts;
    let lapsing = claim_synthesis(&queue).unwrap().lease;
    queue.expire_leases(queue.now().unwrap()).unwrap();
    assert!(queue.partition(lapsing).unwrap().is_some());

    queue.expire_leases(u64::MAX).unwrap();
    let second = claim_synthesis(&queue).unwrap().lease;
    assert_eq!(queue.partition(lapsing).unwrap(), None);
    assert!(!report(
        &queue,
        lapsing,
        Event::Synthesized { takers: Vec::new() }
    ));
    assert_eq!(attempts(), 2);

    queue.release(second.into()).unwrap();
    assert_eq!(attempts(), 1);
}

pub fn a_lapsed_synth_nodes_assignment_goes_back_to_synthesis(store: impl Store + 'static) {
    // Each lease has lapsed as soon as it is taken.
    let queue = Queue::open(store, Duration::ZERO).unwrap();
    let id = submit(&queue, "job", 0, 1).id;
    let synth = claim_synthesis(&queue).unwrap().lease;
    assert!(report(
        &queue,
        synth,
        Event::Synthesized { takers: Vec::new() }
    ));
    assert!(claim_proving(&queue, &[]).is_none());
    let partition = queue.job(id).unwrap().partitions.remove(0);
    assert_eq!(partition.stage, Stage::Queued);
    assert_eq!(partition.attempts, 0);
}

pub fn a_deleted_record_does_not_block_its_lane(store: impl Store + 'static) {
    let member = format!("000_{:020}_{}", 1, uuid::Uuid::nil());
    let batch = Batch {
        list: vec![("synthesis:usual:".into(), member)],
        ..Batch::default()
    };
    store.commit(batch).unwrap();
    let queue = queue_on(store);
    let id = submit(&queue, "job", 0, 1).id;
    assert_eq!(claim_synthesis(&queue).unwrap().job.id, id);
}

pub fn a_submission_wakes_its_lane_and_no_other(store: impl Store + 'static) {
    let queue = queue_on(store);
    await_wakeups_so_far(&queue, Topic(u8::MAX));
    let own = queue.watch_lane(Lane::new(Step::Synthesis, Class::Normal));
    let others = [
        Lane::new(Step::Synthesis, Class::Express),
        Lane::new(Step::Proving, Class::Normal),
        Lane::new(Step::Verification, Class::Normal),
    ];
    let others = others.map(|lane| queue.watch_lane(lane));
    submit(&queue, "job", 0, 1);
    await_wakeups_so_far(&queue, Topic(u8::MAX - 1));
    assert!(own.is_woken());
    assert!(others.iter().all(|other| !other.is_woken()));
}

/// Wake-ups come in order.
/// A store that has just begun to listen raises them all, from the lowest number up.
fn await_wakeups_so_far(queue: &Queue, unused: Topic) {
    let seen = queue.store().wakeups().subscribe(unused);
    while !seen.is_woken() {
        let batch = Batch {
            wake: vec![unused],
            ..Batch::default()
        };
        queue.store().commit(batch).unwrap();
        std::thread::sleep(Duration::from_millis(20));
    }
}
