//! The state machine under any order of events.

use proofyard_queue::{
    Destination, Ending, Event, Job, MAX_ATTEMPTS, Outcome, Report, Spec, Stage, Step, Verdict,
};
use proofyard_types::{Fault, FaultCode, PartitionState, Role};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const LEASE: u64 = 100;

fn fault() -> Fault {
    Fault::new(FaultCode::Internal, "a mishap")
}

/// One attempt from start to end.
fn happy_path(proof: u8) -> [Event; 6] {
    let destination = Destination {
        address: String::new(),
        secret: [0; 16],
        encrypts: false,
    };
    [
        Event::ClaimSynthesis {
            node: "synth".into(),
        },
        Event::Synthesized { takers: Vec::new() },
        Event::ClaimProving {
            node: "gpu".into(),
            device: 0,
            destination,
        },
        Event::Received,
        Event::Proved {
            proof: vec![proof],
            report: Report::default(),
        },
        Event::Verified,
    ]
}

fn mishaps(now: u64) -> Vec<Event> {
    let mut events = Vec::new();
    for role in Role::ALL {
        events.extend([
            Event::Renew(role),
            Event::Release(role),
            Event::Decline(role, fault()),
            Event::Fail(role, fault()),
            Event::Abort(role, fault()),
        ]);
    }
    events.extend([Event::Rejected(fault()), Event::Expire { by: now }]);
    events
}

fn send(job: &mut Job, index: usize, event: Event, now: u64) -> bool {
    job.apply(
        index,
        job.partitions[index].fencing_token,
        event,
        now,
        LEASE,
    )
}

/// A job of one partition, after the first `steps` of an attempt.
fn after(steps: usize) -> Job {
    let mut job = Job::new(Spec::default(), 1, 0);
    for event in happy_path(0).into_iter().take(steps) {
        assert!(send(&mut job, 0, event, 0));
    }
    job
}

fn failure_of(job: &Job) -> &str {
    match &job.ending {
        Some((Ending::Failed(fault), _)) => &fault.detail,
        _ => panic!("it has not failed: {job:?}"),
    }
}

/// A partition, which thing happens to it, and 0 for a stale fencing token.
fn any_steps() -> impl Strategy<Value = Vec<(usize, usize, u8)>> {
    prop::collection::vec((0..2usize, 0..60usize, 0..8u8), 0..300)
}

/// Most choices lead forward, so that jobs do get to their end.
fn chosen_event(index: usize, choice: usize, now: u64) -> Event {
    let mut events = [happy_path(index as u8).to_vec(), mishaps(now)].concat();
    events.swap_remove(if choice < events.len() {
        choice
    } else {
        choice % 6
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn cancel_never_races_success_and_every_job_can_finish(steps in any_steps()) {
        let mut job = Job::new(Spec::default(), 2, 0);
        let mut now = 0;
        for (index, choice, staleness) in steps {
            now += 7;
            let before = job.clone();
            let changed = match choice {
                58 => job.cancel(now),
                59 => job.retry(now),
                _ => {
                    let is_stale = staleness == 0;
                    let token = job.partitions[index].fencing_token.wrapping_sub(is_stale.into());
                    let event = chosen_event(index, choice, now);
                    let applied = job.apply(index, token, event, now, LEASE);
                    prop_assert!(!applied || (!is_stale && before.ending.is_none()));
                    applied
                }
            };
            prop_assert!(changed || job == before);
            for (was, is) in before.partitions.iter().zip(&job.partitions) {
                prop_assert!(is.attempts <= MAX_ATTEMPTS);
                prop_assert!(is.fencing_token >= was.fencing_token);
                let was_verified = was.stage.state() == PartitionState::Done;
                prop_assert!(!was_verified || is == was, "a verified partition changed");
            }
            prop_assert_eq!(job.proof().is_some(), matches!(job.ending, Some((Ending::Done, _))));
        }

        job.cancel(now);
        job.retry(now);
        for index in [1, 0] {
            for event in happy_path(index as u8) {
                send(&mut job, index, event, now);
            }
        }
        prop_assert_eq!(job.proof(), Some(vec![0, 1]));
    }
}

#[test]
fn a_lapsed_worker_changes_nothing() {
    for steps in 1..=4 {
        let mut job = after(steps);
        let old_token = job.partitions[0].fencing_token;
        assert!(!send(&mut job, 0, Event::Expire { by: LEASE - 1 }, LEASE));
        assert!(send(&mut job, 0, Event::Expire { by: LEASE }, LEASE));
        assert_eq!(job.partitions[0].stage, Stage::Queued);
        for event in happy_path(1) {
            for late in happy_path(2).into_iter().chain(mishaps(u64::MAX)) {
                assert!(!job.apply(0, old_token, late, LEASE, LEASE));
            }
            assert!(send(&mut job, 0, event, LEASE));
        }
        assert_eq!(job.proof(), Some(vec![1]));
    }
}

#[test]
fn a_transfer_needs_both_leases() {
    // A synth node has done its work by then, so its loss is not held against the partition.
    let gpu_lost = Fault::new(FaultCode::NodeLost, "gpu stopped answering");
    for (renewed, fault) in [(Role::Synth, Some(gpu_lost)), (Role::Gpu, None)] {
        let mut job = after(3);
        assert!(send(&mut job, 0, Event::Renew(renewed), 50));
        assert!(send(&mut job, 0, Event::Expire { by: LEASE }, LEASE));
        assert_eq!(job.partitions[0].stage, Stage::Queued);
        assert_eq!(job.partitions[0].last_fault, fault);
    }
}

#[test]
fn a_failure_is_held_against_the_node_that_may_have_caused_it() {
    let blamed = |steps, event| {
        let mut job = after(steps);
        assert!(send(&mut job, 0, event, 0));
        let partition = &job.partitions[0];
        let is_blamed = |role| partition.failures.nodes.iter().eq(partition.node(role));
        Role::ALL.into_iter().find(|&role| is_blamed(role))
    };
    let broken_witness = Fault::new(FaultCode::UnsatisfiedWitness, "");
    assert_eq!(
        blamed(1, Event::Fail(Role::Synth, fault())),
        Some(Role::Synth)
    );
    assert_eq!(blamed(4, Event::Fail(Role::Gpu, fault())), Some(Role::Gpu));
    assert_eq!(
        blamed(4, Event::Fail(Role::Gpu, broken_witness)),
        Some(Role::Synth)
    );
    assert_eq!(blamed(4, Event::Decline(Role::Gpu, fault())), None);
}

#[test]
fn a_lost_statement_fails_the_job_at_once() {
    let mut job = after(5);
    let verdict = Verdict {
        partition: 0,
        fencing_token: 0,
        result: Err(Fault::new(FaultCode::InputLost, "it is gone")),
    };
    let token = job.take_job_lease(Step::Verification, LEASE).unwrap();
    assert!(job.end_job_lease(token, Outcome::Verified(vec![verdict]), 0));
    assert_eq!(failure_of(&job), "it is gone");
}

#[test]
fn failures_end_at_the_cap_and_handing_back_is_free() {
    let mut job = after(0);
    let handed_back = vec![Event::Release(Role::Synth); 20];
    let lapsed = vec![Event::Expire { by: LEASE }; MAX_ATTEMPTS as usize];
    for event in [handed_back, lapsed].concat() {
        assert!(send(&mut job, 0, happy_path(0)[0].clone(), 0));
        assert!(send(&mut job, 0, event, 0));
    }
    assert_eq!(
        failure_of(&job),
        "partition 0 failed 5 times, last because synth stopped answering"
    );
}

#[test]
fn an_aggregated_job_is_done_only_with_its_aggregate() {
    let mut job = after(5);
    job.spec.aggregated = true;
    assert_eq!(job.take_job_lease(Step::Aggregation, LEASE), None);
    assert!(send(&mut job, 0, Event::Verified, 0));
    assert_eq!(job.ending, None);
    assert_eq!(job.proof(), None);

    let token = job.take_job_lease(Step::Aggregation, LEASE).unwrap();
    assert!(job.end_job_lease(token, Outcome::Aggregated(Err(fault())), 0));
    assert!(job.retry(0));
    let token = job.take_job_lease(Step::Aggregation, LEASE).unwrap();
    assert!(job.end_job_lease(token, Outcome::Aggregated(Ok(vec![9])), 0));
    assert!(!job.end_job_lease(token, Outcome::Aggregated(Ok(vec![8])), 0));
    assert!(!job.cancel(0));
    assert_eq!(job.proof(), Some(vec![9]));
}

#[test]
fn one_coordinator_at_a_time_has_a_job_and_only_its_results_outlast_its_lease() {
    let mut job = after(5);
    let verified = Outcome::Verified(vec![Verdict {
        partition: 0,
        fencing_token: 0,
        result: Ok(()),
    }]);
    let lapsing = job.take_job_lease(Step::Verification, LEASE).unwrap();
    assert_eq!(job.take_job_lease(Step::Verification, LEASE), None);
    assert!(job.renew_job_lease(lapsing, 2 * LEASE));
    assert!(!job.expire_job_lease(LEASE, LEASE));
    assert!(job.expire_job_lease(2 * LEASE, 2 * LEASE));

    let token = job.take_job_lease(Step::Verification, 3 * LEASE).unwrap();
    assert!(!job.renew_job_lease(lapsing, 9 * LEASE));
    assert!(!job.end_job_lease(lapsing, Outcome::Failed(fault()), 0));
    assert!(!job.end_job_lease(lapsing, Outcome::Released, 0));
    assert!(job.end_job_lease(lapsing, verified.clone(), 0));
    assert!(!job.end_job_lease(token, verified, 0));
    assert_eq!(job.proof(), Some(vec![0]));
}

#[test]
fn a_job_that_kills_coordinators_fails_at_the_cap() {
    let mut job = after(5);
    for _ in 0..20 {
        let token = job.take_job_lease(Step::Verification, LEASE).unwrap();
        assert!(job.end_job_lease(token, Outcome::Released, 0));
    }
    for _ in 0..MAX_ATTEMPTS {
        job.take_job_lease(Step::Verification, LEASE).unwrap();
        assert!(job.expire_job_lease(LEASE, LEASE));
    }
    assert_eq!(
        failure_of(&job),
        "verification failed 5 times, last because a coordinator stopped answering"
    );
}
