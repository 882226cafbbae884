//! A job from its submission to its purge.

use proofyard_queue::{Backlog, Error, Event};
use proofyard_store::Store;
use proofyard_types::{Fault, FaultCode, State};

use crate::support::*;

pub fn racing_submissions_make_one_job(store: impl Store + 'static) {
    let queue = queue_on(store);
    let ids = in_parallel(50, || submit(&queue, "same", 0, 1).id);
    assert!(ids.iter().all(|&id| id == ids[0]));
    for limit in [Backlog { jobs: 1, ..ROOMY }, Backlog { bytes: 2, ..ROOMY }] {
        let other = queue.submit(&submission("other", 0, 1), limit);
        assert!(matches!(other, Err(Error::Full(_))));
        let same = queue.submit(&submission("same", 0, 1), limit);
        assert_eq!(same.unwrap().id, ids[0]);
    }
    queue.cancel(ids[0]).unwrap();
    assert_ne!(submit(&queue, "same", 0, 1).id, ids[0]);
}

pub fn only_its_own_kind_counts_against_an_express_job(store: impl Store + 'static) {
    let queue = queue_on(store);
    let limit = Backlog { jobs: 1, bytes: 1 };
    queue.submit(&submission("usual", 0, 1), limit).unwrap();
    let mut express = submission("express", 0, 1);
    express.spec.kind = "winning_post".into();
    queue.submit(&express, limit).unwrap();
    express.spec.content = "another".into();
    assert!(matches!(queue.submit(&express, limit), Err(Error::Full(_))));
}

pub fn a_retry_keeps_verified_partitions(store: impl Store + 'static) {
    let queue = queue_on(store);
    let id = submit(&queue, "job", 0, 2).id;
    finish_next_partition(&queue);
    queue.cancel(id).unwrap();
    assert!(claim_synthesis(&queue).is_none());
    let without_room = queue.retry(id, |_| Backlog { jobs: 0, ..ROOMY });
    assert!(matches!(without_room, Err(Error::Full(_))));

    queue.retry(id, |_| ROOMY).unwrap();
    finish_next_partition(&queue);
    assert_eq!(queue.job(id).unwrap().proof(), Some(vec![0, 1]));
    assert_eq!(queue.cancel(id).unwrap().state(), State::Done);
    assert_eq!(submit(&queue, "job", 0, 2).id, id);
    assert_eq!(queue.input(&queue.job(id).unwrap(), 0).unwrap(), None);
    assert_nothing_is_left(&queue);
}

pub fn ended_jobs_are_purged_whole(store: impl Store + 'static) {
    let queue = queue_on(store);
    let old = submit(&queue, "job", 0, 1).id;
    let cancelled = queue.cancel(old).unwrap();
    let new = submit(&queue, "job", 0, 1).id;
    queue.purge(1, 2).unwrap();
    assert!(queue.job(old).is_ok());

    // Its input is over the limit for stopped jobs.
    queue.purge(1, 1).unwrap();
    assert!(matches!(queue.job(old), Err(Error::NoSuchJob(_))));
    assert_eq!(queue.input(&cancelled, 0).unwrap(), None);
    assert_eq!(queue.statement(old, 0).unwrap(), None);
    assert_eq!(submit(&queue, "job", 0, 1).id, new);
}

pub fn endings_are_counted_by_when_they_fell(store: impl Store + 'static) {
    let queue = queue_on(store);
    let done = submit(&queue, "done", 0, 1).id;
    let stopped = submit(&queue, "stopped", 0, 1).id;
    finish_next_partition(&queue);
    queue.cancel(stopped).unwrap();
    let ended_at = |id| queue.job(id).unwrap().ending.unwrap().1;
    let moments = [0, ended_at(done), ended_at(stopped), u64::MAX];
    let counts = || -> Vec<_> {
        let spans = queue.endings_between(&moments).unwrap();
        spans.iter().map(|span| (span.done, span.stopped)).collect()
    };
    assert_eq!(counts(), [(0, 0), (1, 0), (0, 1)]);
    queue.retry(stopped, |_| ROOMY).unwrap();
    assert_eq!(counts(), [(0, 0), (1, 0), (0, 0)]);
}

pub fn a_users_witness_goes_however_its_job_ends(store: impl Store + 'static) {
    let queue = queue_on(store);
    let abort = || {
        let lease = claim_synthesis(&queue).unwrap().lease;
        let fault = Fault::new(FaultCode::UnsatisfiedWitness, "");
        assert!(report(&queue, lease, Event::Abort(lease.role, fault)));
    };
    for ending in [State::Done, State::Failed, State::Cancelled] {
        let mut secret = submission(ending.name(), 0, 1);
        secret.spec.has_users_witness = true;
        let job = queue.submit(&secret, ROOMY).unwrap();
        assert_eq!(queue.input(&job, 0).unwrap(), Some(vec![0]));

        match ending {
            State::Done => finish_next_partition(&queue),
            State::Failed => abort(),
            _ => drop(queue.cancel(job.id).unwrap()),
        }
        assert_eq!(queue.job(job.id).unwrap().state(), ending);
        assert_eq!(queue.input(&job, 0).unwrap(), None);
        let is_refused = matches!(
            queue.retry(job.id, |_| ROOMY),
            Err(Error::WitnessDeleted(_))
        );
        assert_eq!(is_refused, ending != State::Done);
    }
    assert_nothing_is_left(&queue);
}
