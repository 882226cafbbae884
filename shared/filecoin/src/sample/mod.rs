//! Valid jobs of any size, without sealing.
//!
//! Challenges of these kinds do not depend on the trees, so they can be drawn first. Only the challenged nodes then need
//! true values, and the rest of each tree is never made.

mod porep;
mod sparse;

use proofyard_workload::{Code, Result};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use sparse::{SparseTree, random_node};

use crate::merkle::Node;
use crate::post::{SectorOpenings, SectorProof};
use crate::request::{self, Request};
use crate::trace::Inputs;
use crate::trace::path::Hash;
use crate::{CircuitId, Kind, SectorSize, registered, stock};

/// The body of a job. `sectors` is for a WindowPoSt, and defaults to one full partition.
pub fn sample(CircuitId { kind, size }: CircuitId, seed: u64, sectors: Option<usize>) -> Result<Vec<u8>> {
    let rng = &mut ChaCha8Rng::seed_from_u64(seed);
    let miner = rng.gen_range(1000..3_000_000);
    let request = match (kind, sectors) {
        (Kind::PoRep, None) => porep::job(size, miner, rng)?,
        (Kind::PoRep, Some(_)) => return Err(Code::InvalidField.because("a PoRep job always has one sector")),
        (Kind::WindowPost, _) => window_post(size, sectors.unwrap_or(size.window_post().sector_count), rng)?,
    };
    Ok(Request { miner_id: Some(miner), ..request }.to_json())
}

fn window_post(size: SectorSize, sectors: usize, rng: &mut ChaCha8Rng) -> Result<Request> {
    crate::post::check_sector_count(sectors, size)?;
    let (randomness, first) = (Node::from(random_node(rng)), rng.gen_range(1..1_000_000));
    let vanilla_proof = |number: u64| {
        let mut rng = rng.clone();
        rng.set_stream(number);
        let challenges = stock::post_challenges(size, randomness, number)?;
        let leaves = challenges.iter().map(|&leaf| (leaf, random_node(&mut rng))).collect();
        let (tree, comm_c) =
            (SparseTree::over(leaves, Hash::Poseidon, size.replica_arities(), &mut rng), random_node(&mut rng));
        let openings = challenges.iter().map(|&leaf| tree.open(leaf).into_replica_tree(size)).collect();
        let comm_r = Hash::Poseidon.of(&mut Inputs::default(), &[comm_c, tree.root]).into();
        let parts = vec![SectorOpenings { openings, comm_c: comm_c.into(), comm_r_last: tree.root.into() }];
        Ok(request::encode(&bincode::serialize(&SectorProof { number, comm_r, parts }).expect("plain data serialises")))
    };
    Ok(Request {
        kind: Some("window_post".into()),
        registered_proof: Some(serde_json::json!(registered::latest_window_post(size))),
        randomness: Some(request::encode(&randomness.0)),
        vanilla_proofs: Some(
            (first..first + sectors as u64).into_par_iter().map(vanilla_proof).collect::<Result<_>>()?,
        ),
        ..Request::default()
    })
}
