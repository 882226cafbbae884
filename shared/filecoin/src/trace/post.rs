//! One sector of the fallback PoSt circuit.

use super::path::{self, Hash, Tree};
use super::{Sink, Traced, poseidon};
use crate::SectorSize;
use crate::partition::Sector;

pub fn sector_scalars(size: SectorSize) -> usize {
    4 + poseidon::variables(2)
        + size.window_post().challenge_count * (1 + path::scalars(Hash::Poseidon, &size.replica_arities()))
}

pub fn sector<S: Sink>(size: SectorSize, sector: &Sector) -> Traced<S> {
    let mut sink = S::default();
    let (comm_r_last, comm_c, comm_r) =
        (sector.comm_r_last.scalar()?, sector.comm_c.scalar()?, sector.comm_r.scalar()?);
    for commitment in [comm_r_last, comm_c, comm_r] {
        sink.scalar(commitment);
    }
    sink.input(comm_r);
    if poseidon::hash(&mut sink, &[comm_c, comm_r_last]) != comm_r {
        return Err("has a comm_r that is not the hash of its comm_c and comm_r_last".into());
    }
    let tree =
        Tree { hash: Hash::Poseidon, arities: &size.replica_arities(), root: comm_r_last, root_name: "comm_r_last" };
    for (nth, opening) in sector.openings.iter().enumerate() {
        let leaf = opening.leaf.scalar().map(|leaf| sink.scalar(leaf));
        leaf.and_then(|leaf| tree.open(&mut sink, leaf, opening))
            .map_err(|fault| format!("{fault}, at challenge {nth}"))?;
    }
    Ok(sink)
}
