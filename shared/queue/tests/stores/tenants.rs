//! Several tenants on one queue.

use std::collections::BTreeMap;

use proofyard_queue::{
    Backlog, Claimer, ClaimingDevice, Error, Event, Filter, Job, Queue, Result, Submission, Usage,
};
use proofyard_store::{Micros, Store};
use proofyard_types::{Class, Fault, FaultCode, Role, State, Tenant};

use crate::support::*;

const DAY: Micros = 86_400_000_000;

fn tenant(name: &str) -> Tenant {
    name.parse().unwrap()
}

fn job_of(name: &str, content: impl ToString, partitions: u8) -> Submission {
    let mut job = submission(&content.to_string(), 1, partitions);
    job.spec.tenant = tenant(name);
    job
}

fn submit_as(queue: &Queue, name: &str, content: impl ToString, partitions: u8) -> Job {
    queue
        .submit(&job_of(name, content, partitions), ROOMY)
        .unwrap()
}

/// Synthesises the next partition, and returns whose it is.
fn synthesize(queue: &Queue, node: &Claimer) -> String {
    let claim = node.synthesis(Class::Normal, &offered(), &|_, _| true);
    let claim = claim.unwrap().unwrap();
    assert!(report(
        queue,
        claim.lease,
        Event::Synthesized { takers: Vec::new() }
    ));
    claim.job.spec.tenant.to_string()
}

fn take_to_card(node: &Claimer) -> String {
    let circuits = offered();
    let device = ClaimingDevice::alone(0, &circuits);
    let claim = node.proving(Class::Normal, &device, destination());
    claim.unwrap().unwrap().job.spec.tenant.to_string()
}

pub fn two_jobs_do_not_wait_for_a_thousand(store: impl Store + 'static) {
    let queue = queue_on(store);
    // Nor does it help the large one to say that its jobs are urgent.
    let soon = queue.now().unwrap() + DAY;
    for nth in 0..1000 {
        let mut job = job_of("large", nth, 1);
        job.spec.due.deadline = Some(soon);
        queue.submit(&job, ROOMY).unwrap();
    }
    let node = claimer(&queue);
    for _ in 0..20 {
        assert_eq!(synthesize(&queue, &node), "large");
    }
    take_to_card(&node);
    for nth in 0..2 {
        submit_as(&queue, "small", nth, 1);
    }
    let turns = ["large", "small", "large", "small", "large", "large"];
    assert_eq!(turns.map(|_| synthesize(&queue, &node)), turns);
    assert_eq!(turns.map(|_| take_to_card(&node)), turns);
}

pub fn weights_share_out_card_time(store: impl Store + 'static) {
    let queue = queue_on(store);
    // The light tenant's circuit takes a card half as long.
    let card_millis = BTreeMap::from([("heavy", 200.0), ("light", 100.0)]);
    for (content, name) in [("usual", "heavy"), ("other", "light")] {
        submit_as(&queue, name, content, 1);
        let lease = prove_next_in(&queue, Class::Normal, card_millis[name]);
        assert!(report(&queue, lease, Event::Verified));
    }
    queue.save_pace().unwrap();
    queue
        .amend_terms(&tenant("heavy"), |terms| terms.weight = 3)
        .unwrap();
    for nth in 0..10 {
        submit_as(&queue, "heavy", nth, 10);
        let mut job = job_of("light", nth, 10);
        job.spec.circuit = circuit("other");
        queue.submit(&job, ROOMY).unwrap();
    }

    // The synth node keeps a few ahead of the card, as its outbox does.
    let (synth, gpu) = (claimer(&queue), claimer(&queue));
    let mut used = BTreeMap::<String, f64>::new();
    for nth in 0..104 {
        synthesize(&queue, &synth);
        if nth >= 4 {
            let name = take_to_card(&gpu);
            *used.entry(name.clone()).or_default() += card_millis[&*name];
        }
    }
    let ratio = used["heavy"] / used["light"];
    assert!((2.7..3.3).contains(&ratio), "{used:?}");
}

pub fn each_has_its_own_jobs_and_pages(store: impl Store + 'static) {
    let queue = queue_on(store);
    let ids = ["a", "default", "a b", "a"].map(|name| submit_as(&queue, name, "same", 1).id);
    assert_eq!(ids[0], ids[3]);
    assert!(ids[0] != ids[1] && ids[0] != ids[2] && ids[1] != ids[2]);

    let list = |search: Option<String>| {
        let filter = Filter {
            tenant: Some(tenant("a")),
            search,
            ..Filter::default()
        };
        let page = queue.list(&filter, "", 1).unwrap();
        assert_eq!(page.next, None);
        Vec::from_iter(page.jobs.iter().map(|job| job.id))
    };
    assert_eq!(list(None), [ids[0]]);
    assert!(list(Some(ids[2].to_string())).is_empty());
    assert_eq!(queue.count_jobs(&tenant("a"), State::Queued).unwrap(), 1);
    let known = queue
        .tenants()
        .unwrap()
        .into_iter()
        .map(|(tenant, _)| tenant);
    assert_eq!(Vec::from_iter(known), ["a", "a b", "default"].map(tenant));
}

pub fn a_quota_holds_in_a_burst_and_spares_posts(store: impl Store + 'static) {
    let queue = queue_on(store);
    let stopped = submit_as(&queue, "a", "stopped", 1).id;
    queue.cancel(stopped).unwrap();
    queue
        .amend_terms(&tenant("a"), |terms| terms.max_jobs = Some(2))
        .unwrap();
    let mut post = job_of("a", "post", 1);
    post.spec.due.time_allowed = Some(DAY);
    queue.submit(&post, ROOMY).unwrap();

    let send = || queue.submit(&job_of("a", uuid::Uuid::new_v4(), 1), ROOMY);
    let accepted: Vec<_> = in_parallel(8, send).into_iter().flatten().collect();
    assert_eq!(accepted.len(), 2);
    assert!(matches!(send(), Err(Error::OverQuota(2))));
    assert!(matches!(
        queue.retry(stopped, |_| ROOMY),
        Err(Error::OverQuota(2))
    ));
    post.spec.content = "another post".into();
    queue.submit(&post, ROOMY).unwrap();
    submit_as(&queue, "b", 0, 1);

    queue.cancel(accepted[0].id).unwrap();
    send().unwrap();
}

pub fn a_full_backlog_has_room_for_a_tenant_that_did_not_fill_it(store: impl Store + 'static) {
    let queue = queue_on(store);
    let limit = Backlog { jobs: 8, ..ROOMY };
    let fill = |name: &str| {
        let sent = (0..).map(|nth| queue.submit(&job_of(name, nth, 1), limit));
        sent.take_while(Result::is_ok).count()
    };
    assert_eq!(
        ["large", "second", "third", "fourth"].map(fill),
        [8, 3, 1, 0]
    );
}

pub fn usage_counts_each_job_once_and_outlives_it(store: impl Store + 'static) {
    let queue = queue_on(store);
    let used = |name: &str, span| {
        let mut sum = Usage::default();
        queue
            .charges(&tenant(name), span, |charge| sum += charge.usage)
            .unwrap();
        (sum.done, sum.failed, sum.gpu_nanos / 1_000_000)
    };
    let ever = |name| used(name, 0..Micros::MAX);

    let id = submit_as(&queue, "a", "job", 2).id;
    finish_next_partition(&queue);
    assert_eq!(ever("a"), (0, 0, 0));
    let fault = Fault::new(FaultCode::Internal, "");
    let lease = claim_synthesis(&queue).unwrap().lease;
    assert!(report(&queue, lease, Event::Abort(Role::Synth, fault)));
    assert_eq!(ever("a"), (0, 1, 1));
    queue.retry(id, |_| ROOMY).unwrap();
    finish_next_partition(&queue);
    assert_eq!(submit_as(&queue, "a", "job", 2).id, id);
    assert_eq!(ever("a"), (1, 0, 2));
    assert_eq!(ever("default"), (0, 0, 0));

    let (_, ended_at) = queue.job(id).unwrap().ending.unwrap();
    assert_eq!(used("a", ended_at..ended_at + 1), (1, 0, 2));
    assert_eq!(used("a", 0..ended_at), (0, 0, 0));
    assert_eq!(used("a", ended_at + 1..Micros::MAX), (0, 0, 0));

    assert_nothing_is_left(&queue);
    assert_eq!(ever("a"), (1, 0, 2));
    in_parallel(4, || queue.sum_up_usage(ended_at + DAY).unwrap());
    assert_eq!(ever("a"), (1, 0, 2));
    let midnight = ended_at / DAY * DAY;
    assert_eq!(used("a", midnight..midnight + 1), (1, 0, 2));
}
