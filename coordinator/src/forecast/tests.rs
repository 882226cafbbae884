//! Forecasts of made-up queues, whose partitions each have a card for one second.

use std::collections::HashMap;

use proofyard_membership::{Node, Status};
use proofyard_queue::{Job, Outstanding, Pace, Spec};
use proofyard_store::Micros;
use proofyard_types::{CircuitSpec, DeviceInfo, Role, Timing};

use super::Forecast;

const SECOND: Micros = 1_000_000;
const NOW: Micros = 100 * SECOND;

fn circuit(name: &str) -> CircuitSpec {
    CircuitSpec {
        circuit: name.into(),
        ..CircuitSpec::default()
    }
}

fn job(name: &str, partitions: usize, created_at: Micros) -> Job {
    let spec = Spec {
        circuit: circuit(name),
        ..Spec::default()
    };
    Job::new(spec, partitions, created_at)
}

fn queued(name: &str, partitions: usize, created_at: Micros) -> Outstanding {
    Outstanding::of(&job(name, partitions, created_at)).unwrap()
}

fn card(circuits: &[&str]) -> Node {
    let status = Status {
        offers: circuits.iter().copied().map(circuit).collect(),
        devices: vec![DeviceInfo::default()],
        ..Status::default()
    };
    Node::made_up(Role::Gpu, status)
}

/// The circuits `bulk` and `post` have been timed. The tenant `heavy` has three times the weight.
fn forecast(jobs: &[Outstanding], mut nodes: Vec<Node>, synthesis_millis: f64) -> Forecast {
    let mut pace = Pace::default();
    for name in ["bulk", "post"] {
        let mut done = job(name, 1, 0);
        let timings = &mut done.partitions[0].report.timings;
        timings.set(Timing::LockHold, 1000.0);
        timings.set(Timing::Synthesis, synthesis_millis);
        pace.learn(&done);
    }
    nodes.push(Node::made_up(Role::Synth, Status::default()));
    let weights = HashMap::from([("heavy".parse().unwrap(), 3)]);
    Forecast::new(jobs.into(), &weights, &nodes, &pace, NOW)
}

fn seconds_until(forecast: &Forecast, job: &Outstanding) -> Option<Micros> {
    Some((forecast.estimate(job, NOW).eta? - NOW) / SECOND)
}

fn seconds(jobs: &[Outstanding], nodes: Vec<Node>) -> Vec<Micros> {
    let forecast = forecast(jobs, nodes, 0.0);
    Vec::from_iter(jobs.iter().filter_map(|job| seconds_until(&forecast, job)))
}

#[test]
fn jobs_end_by_priority_then_deadline_then_age_and_late_ones_last() {
    let mut jobs = [0, 1, 2, 3, 4].map(|nth| queued("bulk", 10, nth));
    jobs[0].due = Some(NOW - 1);
    jobs[3].due = Some(NOW + 19 * SECOND);
    jobs[4].priority = 1;
    let one_card = || vec![card(&["bulk"])];
    assert_eq!(seconds(&jobs, one_card()), [50, 30, 40, 20, 10]);
    let at_risk = |nodes| {
        let forecast = forecast(&jobs, nodes, 0.0);
        jobs.each_ref()
            .map(|job| forecast.estimate(job, NOW).is_at_risk)
    };
    assert_eq!(at_risk(one_card()), [true, false, false, true, false]);
    assert_eq!(
        at_risk(vec![card(&["bulk"]); 2]),
        [true, false, false, false, false]
    );
}

#[test]
fn tenants_share_a_card_by_weight() {
    let mut jobs = [0, 1].map(|nth| queued("bulk", 30, nth));
    jobs[1].tenant = "heavy".parse().unwrap();
    assert_eq!(seconds(&jobs, vec![card(&["bulk"])]), [60, 40]);
}

#[test]
fn a_card_that_is_kept_for_one_circuit_waits_for_no_other() {
    let jobs = [queued("bulk", 100, 0), queued("post", 2, 1)];
    assert_eq!(
        seconds(&jobs, vec![card(&["bulk"]), card(&["post"])]),
        [100, 2]
    );
}

#[test]
fn slow_synthesis_sets_the_pace() {
    let jobs = [queued("bulk", 10, 0)];
    let forecast = forecast(&jobs, vec![card(&["bulk"]); 8], 3000.0);
    assert_eq!(seconds_until(&forecast, &jobs[0]), Some(30));
}

#[test]
fn a_job_that_arrived_since_is_placed_behind_what_goes_before_it() {
    let forecast = forecast(&[queued("bulk", 50, 0)], vec![card(&["bulk"])], 0.0);
    let mut newcomer = queued("bulk", 2, 1);
    assert_eq!(seconds_until(&forecast, &newcomer), Some(52));
    newcomer.priority = 1;
    assert_eq!(seconds_until(&forecast, &newcomer), Some(2));
}

#[test]
fn what_nothing_can_prove_is_at_risk_and_what_was_never_timed_is_not() {
    let jobs = [queued("post", 1, 0), queued("new", 1, 0)];
    let forecast = forecast(&jobs, vec![card(&["new"])], 0.0);
    let [unprovable, untimed] = jobs.map(|job| forecast.estimate(&job, NOW));
    assert!(unprovable.is_unprovable && unprovable.is_at_risk && unprovable.eta.is_none());
    assert!(!untimed.is_at_risk && untimed.eta.is_none());
}
