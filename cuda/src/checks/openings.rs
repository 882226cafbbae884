//! Witnesses that the card makes from openings, against those that the stock circuit makes.

use std::sync::Arc;

use bytemuck::pod_collect_to_vec;
use proofyard_groth16::openings::Openings;
use proofyard_groth16::{Assignment, ScalarBytes};
use proofyard_prover_suite::{self as suite, FirstSectors};

use super::support::backend;
use crate::assignment::{DeviceAssignment, Page};
use crate::memory::{Gpu, StagingBuffer};
use crate::openings::DeviceOpenings;
use crate::timeline::Timeline;
use crate::tuning::Tuning;

struct Rig {
    gpu: Arc<Gpu>,
    timeline: Timeline,
}

impl Rig {
    fn new() -> Self {
        let gpu = backend(Tuning::default()).gpu(0).unwrap();
        let timeline = Timeline::new(&gpu).unwrap();
        timeline.start().unwrap();
        Self { gpu, timeline }
    }

    /// With no more room for openings than a circuit of just this size would have.
    fn upload(&self, assignment: &Assignment, capacity: usize) -> DeviceAssignment {
        let variables = assignment.variables();
        let max_scalars = assignment.scalar_count();
        let mut on_card =
            DeviceAssignment::new(&self.gpu, variables, max_scalars, capacity).unwrap();
        on_card.upload(assignment).unwrap();
        on_card
    }
}

fn download(on_card: &mut DeviceAssignment) -> Vec<ScalarBytes> {
    pod_collect_to_vec(&on_card.download_scalars().unwrap())
}

#[test]
fn traces_equal_plain_synthesis_for_every_shape_of_tree() {
    let rig = Rig::new();
    for FirstSectors {
        name,
        from_openings,
        plain,
    } in suite::first_sectors()
    {
        assert_eq!(from_openings.ones(), plain.ones(), "{name}");
        assert_eq!(from_openings.runs(), plain.runs(), "{name}");
        let mut on_card = rig.upload(&from_openings, plain.scalar_count());
        on_card.complete(&rig.timeline, &from_openings).unwrap();
        assert!(on_card.is_whole());
        assert!(download(&mut on_card) == plain.scalars(), "{name}");
    }
}

#[test]
fn any_page_can_be_traced_by_itself() {
    let rig = Rig::new();
    // Its trees have levels of both arities.
    let sample = suite::first_sectors().last().unwrap();
    let assignment = &sample.from_openings;
    let expected = sample.plain.scalars();
    let inputs = assignment.stored_scalars().len();
    let end = expected.len();
    let boundary = (inputs + end) / 2;
    let capacity = 1000;
    let mut on_card = rig.upload(assignment, capacity);

    // The first page fills the buffer.
    let mut shown = vec![ScalarBytes::default(); capacity];
    for (head, body) in [
        (0, boundary - 300..boundary + 700),
        (inputs, end - 900..end),
        (0, 5..inputs + 1),
        (inputs + 400, boundary..boundary + 1),
        (0, boundary - 1..boundary),
        (2, 3..4),
    ] {
        // Nothing beyond the page may change.
        let wanted = [&expected[..head], &expected[body.clone()]].concat();
        shown[..wanted.len()].copy_from_slice(&wanted);
        let page = Page { head, body };
        on_card
            .turn_to(&rig.timeline, assignment, page.clone())
            .unwrap();
        assert!(download(&mut on_card) == shown, "{page:?}");
    }
}

#[test]
fn a_slot_keeps_nothing_of_the_openings_before() {
    let rig = Rig::new();
    let first = suite::first_sectors().next().unwrap().from_openings;
    let openings = first.openings().unwrap();
    let mut nodes = openings.nodes().to_vec();
    nodes.reverse();
    let other = Openings::new(
        openings.scheme().clone(),
        nodes,
        openings.positions().into(),
    );
    let second = Assignment::from_openings(other.unwrap());

    let mut on_card = rig.upload(&first, first.scalar_count());
    on_card.complete(&rig.timeline, &first).unwrap();
    on_card.upload(&second).unwrap();
    on_card.complete(&rig.timeline, &second).unwrap();
    assert!(download(&mut on_card) == second.scalars());
}

#[test]
fn openings_that_a_circuit_has_no_room_for_are_refused() {
    let gpu = Rig::new().gpu;
    let assignment = suite::first_sectors().next().unwrap().from_openings;
    let mut staging = StagingBuffer::new(&gpu, 1024).unwrap();
    let mut on_card = DeviceOpenings::new(&gpu, 1000).unwrap();
    let outcome = on_card.upload(&mut staging, assignment.openings().unwrap());
    let error = outcome.unwrap_err().to_string();
    assert!(error.contains("the circuit has room for 125"), "{error}");
}

#[test]
fn a_window_post_is_proved_in_the_least_memory_with_no_trace_on_the_host() {
    let tuning = Tuning {
        segment_bytes: [1 << 20, 1 << 20],
        ..Tuning::default()
    };
    let overhead = Rig::new().gpu.driver().overhead();
    let times = suite::window_post_in_least_memory(&backend(tuning), overhead);
    assert!(times.0.iter().any(|(phase, _)| *phase == "witness"));
}
