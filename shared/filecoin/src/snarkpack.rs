//! Aggregates the partitions of a non-interactive PoRep with SnarkPack, as the stock prover does.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use bellperson::groth16::aggregate::{
    AggregateVersion, GenericSRS, aggregate_proofs, verify_aggregate_proof,
};
use bellperson::groth16::{Proof, prepare_verifying_key};
use blstrs::Bls12;
use group::GroupEncoding;
use proofyard_groth16::ProofBytes;
use proofyard_workload::{Code, Refusal, Result};
use rand::rngs::OsRng;
use sha2::{Digest, Sha256};

use crate::params::{ParamName, ParamStore};
use crate::types::circuit_id::CircuitId;
use crate::types::partition::read_statement;

/// A PoRep's public inputs open with its replica id, comm_d and comm_r.
const COMM_R_INPUT: usize = 2;
const MOST_PARTITIONS: usize = 126;

/// The part of the key that this many proofs need: a few hundred of the official file's two million
/// points.
pub fn read_key(store: &ParamStore, proofs: usize) -> Result<GenericSRS<Bls12>> {
    let path = store.trusted_path(ParamName::SnarkPack)?;
    read_srs(&path, 2 * proofs.next_power_of_two()).map_err(|cause| {
        let cause = format!("it is not an aggregation key for {proofs} proofs ({cause})");
        store.bad_file(ParamName::SnarkPack, cause)
    })
}

impl ParamStore {
    /// Refuses an aggregation key that could not serve the largest non-interactive PoRep.
    pub fn check_aggregation_key(&self) -> Result<()> {
        read_key(self, MOST_PARTITIONS).map(drop)
    }
}

fn read_srs(path: &Path, count: usize) -> io::Result<GenericSRS<Bls12>> {
    let file = &mut File::open(path)?;
    // In the order of the file.
    Ok(GenericSRS {
        g_alpha_powers: read_powers(file, count)?,
        g_beta_powers: read_powers(file, count)?,
        h_alpha_powers: read_powers(file, count)?,
        h_beta_powers: read_powers(file, count)?,
    })
}

/// The first of a list of compressed points, which follow their big-endian number.
fn read_powers<G: GroupEncoding>(file: &mut File, count: usize) -> io::Result<Vec<G>> {
    let mut stated = [0; 4];
    file.read_exact(&mut stated)?;
    let Some(unread) = (u32::from_be_bytes(stated) as usize).checked_sub(count) else {
        return Err(io::Error::other("it is too small"));
    };
    let mut encoded = G::Repr::default();
    let mut points = Vec::new();
    for _ in 0..count {
        file.read_exact(encoded.as_mut())?;
        let Some(point) = G::from_bytes(&encoded).into_option() else {
            return Err(io::Error::other("a point is not on the curve"));
        };
        points.push(point);
    }
    file.seek(SeekFrom::Current((unread * encoded.as_ref().len()) as i64))?;
    Ok(points)
}

/// Makes one proof of all the partitions' proofs, given their statements, and verifies it.
pub fn aggregate(
    store: &ParamStore,
    circuit: CircuitId,
    partitions: &[(Vec<u8>, ProofBytes)],
) -> Result<Vec<u8>> {
    let mut inputs = Vec::new();
    let mut proofs = Vec::new();
    // The last partition fills the list up to a power of two.
    for nth in 0..partitions.len().next_power_of_two() {
        let (statement, proof) = &partitions[nth.min(partitions.len() - 1)];
        inputs.push(read_statement(statement)?);
        proofs.push(Proof::<Bls12>::read(&proof[..]).map_err(failed)?);
    }
    let transcript = Sha256::digest(inputs[0][COMM_R_INPUT].to_bytes_le());

    let (for_prover, for_verifier) = read_key(store, partitions.len())?.specialize(proofs.len());
    let version = AggregateVersion::V2;
    let proof = aggregate_proofs(&for_prover, &transcript, &proofs, version).map_err(failed)?;
    let key = prepare_verifying_key(&store.verifying_key(circuit)?);
    let verdict = verify_aggregate_proof(
        &for_verifier,
        &key,
        OsRng,
        &inputs,
        &proof,
        &transcript,
        version,
    );
    if !verdict.map_err(failed)? {
        let cause = "valid proofs that were aggregated with it do not verify";
        return Err(store.bad_file(ParamName::SnarkPack, cause));
    }
    let mut bytes = Vec::new();
    proof.write(&mut bytes).map_err(failed)?;
    Ok(bytes)
}

fn failed(cause: impl std::fmt::Display) -> Refusal {
    Code::Internal.because(format!("aggregation failed: {cause}"))
}
