//! Why nothing is being done for a job.

use bytesize::ByteSize;
use proofyard_membership::Node;
use proofyard_queue::{Job, Spec};
use proofyard_store::Micros;
use proofyard_types::{CircuitSpec, Fault, PartitionState, Role};

/// Verifying takes milliseconds.
const VERIFICATION_OVERDUE: Micros = 5_000_000;

pub fn verification_is_overdue(job: &Job, now: Micros) -> bool {
    job.partitions.iter().any(|partition| {
        partition.stage.state() == PartitionState::Verifying
            && now > partition.stage_since + VERIFICATION_OVERDUE
    })
}

/// `None` if it has ended, or is being worked on.
pub fn waiting_for(job: &Job, nodes: &[Node], now: Micros) -> Option<String> {
    let spec = &job.spec.circuit;
    let ready = job.count(PartitionState::Ready);
    let at_rest = job.count(PartitionState::Queued) + ready + job.count(PartitionState::Done);
    if job.ending.is_some() {
        None
    } else if verification_is_overdue(job, now) {
        let circuit = &spec.circuit;
        let key = if job.spec.has_users_witness {
            ".zkey"
        } else {
            ".vk"
        };
        Some(format!(
            "a coordinator with the {key} file of {circuit} that admitted it; see the coordinator's log"
        ))
    } else if job.partition_proofs().is_some() {
        Some("aggregation, on a coordinator that has the snarkpack key".into())
    } else if at_rest < job.partitions.len() {
        None
    } else if !nodes.iter().any(|node| node.proves(spec)) {
        Some(missing_gpu(&job.spec, &of_role(nodes, Role::Gpu)))
    } else if let Some(path) = missing_path(spec, nodes) {
        Some(path)
    } else if ready > 0 {
        Some("a free GPU worker".into())
    } else {
        Some(missing_synth(&job.spec, &of_role(nodes, Role::Synth)))
    }
}

fn of_role(nodes: &[Node], role: Role) -> Vec<&Node> {
    nodes.iter().filter(|node| node.role == role).collect()
}

/// Present if no synth node can send to any GPU node that proves the circuit.
fn missing_path(spec: &CircuitSpec, nodes: &[Node]) -> Option<String> {
    let mut synths = of_role(nodes, Role::Synth);
    synths.retain(|synth| !synth.draining);
    let gpus = || nodes.iter().filter(|node| node.proves(spec));
    if gpus().any(|gpu| synths.iter().any(|synth| synth.reaches(gpu))) {
        return None;
    }
    gpus().chain(synths).find_map(|node| {
        let problem = node.path_problem(nodes)?;
        Some(format!(
            "a working path to a GPU node: see {}, as {problem}",
            node.name
        ))
    })
}

fn missing_gpu(job: &Spec, nodes: &[&Node]) -> String {
    let spec = &job.circuit;
    let circuit = &spec.circuit;
    let offers_any_key = |node: &Node| {
        node.status
            .offers
            .iter()
            .any(|offer| offer.circuit == *circuit)
    };
    let why_unusable = |node: &Node| {
        let fault = node.status.unusable.get(circuit)?;
        Some((node.name.clone(), fault.clone()))
    };
    if nodes.is_empty() {
        "a GPU node: none is running; start `proofyard gpu-node`".into()
    } else if let Some(node) = nodes.iter().find(|node| node.offers(spec)) {
        format!("a GPU node: {} is draining", node.name)
    } else if let Some(missing) = nodes.iter().find_map(|node| missing_sound_device(node)) {
        missing
    } else if let Some((name, fault)) = nodes.iter().find_map(|node| why_unusable(node)) {
        let Fault { code, detail } = fault;
        format!("a GPU node that can load {circuit}: on {name}, {detail} [{code}]")
    } else if let Some(node) = nodes.iter().find(|node| offers_any_key(node)) {
        let name = &node.name;
        format!(
            "a GPU node with the coordinator's parameters of {circuit}: {name} has other parameters"
        )
    } else if job.has_users_witness {
        format!(
            "a GPU node that can load {circuit}: put {circuit}.zkey in the --circom folder of one"
        )
    } else {
        format!(
            "a GPU node that can load {circuit}: run `proofyard params fetch {circuit}` on one, or see its log"
        )
    }
}

fn missing_sound_device(node: &Node) -> Option<String> {
    let devices = &node.status.devices;
    if devices.iter().any(|device| device.set_aside.is_none()) {
        return None;
    }
    let reason = devices.first()?.set_aside.as_ref()?;
    Some(format!(
        "a sound GPU: a device of {} is set aside, because {reason}",
        node.name
    ))
}

fn missing_synth(job: &Spec, nodes: &[&Node]) -> String {
    let spec = &job.circuit;
    let has_program = |node: &&&Node| node.status.can_run(job);
    let working: Vec<_> = nodes.iter().filter(|node| !node.draining).collect();
    if nodes.is_empty() {
        "a synth node: none is running; start `proofyard synth-node`".into()
    } else if working.is_empty() {
        "a synth node: all are draining".into()
    } else if !working.iter().any(|node| node.status.has_room_for(spec)) {
        let size = ByteSize(working[0].status.assignment_bytes(spec));
        format!("a synth node with more memory: none has room to build an assignment of {size}")
    } else if !working.iter().any(has_program) {
        let circuit = &spec.circuit;
        format!(
            "a synth node whose --circom folder has the {circuit}.wasm that it was admitted with; if that has been replaced, cancel the job"
        )
    } else {
        "its turn".into()
    }
}
