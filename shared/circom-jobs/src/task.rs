//! What the store keeps of a job until it ends: a line with the version, and then bincode.

use bytemuck::{cast_slice, pod_collect_to_vec};
use proofyard_circom::CurveName;
use proofyard_groth16::{Assignment, Run, ScalarBytes};
use serde::{Deserialize, Serialize};

/// Another workload's inputs start otherwise.
const START: &[u8] = b"circom ";
const FIRST_LINE: &[u8] = b"circom 1\n";

/// Variants are stored by number, so new ones go last.
#[derive(Serialize, Deserialize)]
pub enum Task<'a> {
    /// A packed assignment's three arrays.
    Witness {
        variables: usize,
        #[serde(with = "serde_bytes")]
        ones: &'a [u8],
        #[serde(with = "serde_bytes")]
        runs: &'a [u8],
        #[serde(with = "serde_bytes")]
        scalars: &'a [u8],
    },
    Input(#[serde(borrow)] Input<'a>),
}

/// A witness that is yet to be computed, with all that a synth node must know of its key.
#[derive(Serialize, Deserialize)]
pub struct Input<'a> {
    pub circuit: &'a str,
    pub program: &'a str,
    pub curve: CurveName,
    pub wires: usize,
    pub json: &'a str,
}

pub fn is_task(bytes: &[u8]) -> bool {
    bytes.starts_with(START)
}

impl<'a> Task<'a> {
    pub fn of_witness(assignment: &'a Assignment) -> Self {
        Self::Witness {
            variables: assignment.variables(),
            ones: cast_slice(assignment.ones().words()),
            runs: cast_slice(assignment.runs()),
            scalars: cast_slice(assignment.scalars()),
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = FIRST_LINE.to_vec();
        bincode::serialize_into(&mut bytes, self).expect("plain data serialises");
        bytes
    }

    /// `None` if it is damaged, or of a later version.
    pub fn read(bytes: &'a [u8]) -> Option<Self> {
        bincode::deserialize(bytes.strip_prefix(FIRST_LINE)?).ok()
    }
}

/// From the fields of [`Task::Witness`].
pub fn assignment(
    variables: usize,
    ones: &[u8],
    runs: &[u8],
    scalars: &[u8],
) -> proofyard_groth16::Result<Assignment> {
    Assignment::from_parts(
        variables,
        pod_collect_to_vec(ones),
        pod_collect_to_vec::<_, Run>(runs),
        pod_collect_to_vec::<_, ScalarBytes>(scalars),
    )
}
