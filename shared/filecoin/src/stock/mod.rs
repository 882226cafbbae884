//! Everything that the stock crates decide: circuits, public inputs and verification.

/// Calls a function with the tree type of a sector size. The stock macro would compile it for shapes that no network uses.
macro_rules! with_tree {
    ($size:expr, $function:ident($($argument:expr),*)) => {
        match $size {
            crate::SectorSize::GiB32 => $function::<filecoin_proofs::SectorShape32GiB>($($argument),*),
            crate::SectorSize::GiB64 => $function::<filecoin_proofs::SectorShape64GiB>($($argument),*),
            _ => $function::<filecoin_proofs::SectorShapeBase>($($argument),*),
        }
    };
}

mod circuits;
mod reference;
mod statements;
mod verifier;

pub use circuits::compile;
pub(crate) use circuits::{assignment_bytes, challenges_per_partition, file_stem, post_params};
use filecoin_hashers::poseidon::PoseidonHasher;
use proofyard_workload::{Code, Refusal};
pub use reference::{CircuitUser, with_circuit};
pub(crate) use statements::*;
use storage_proofs_core::merkle::MerkleTreeTrait;
pub use verifier::verify;

trait Tree: MerkleTreeTrait<Hasher = PoseidonHasher> + 'static {}
impl<T: MerkleTreeTrait<Hasher = PoseidonHasher> + 'static> Tree for T {}

/// Challenges and public inputs do not depend on a tree's shape, though their types name one.
type AnyTree = filecoin_proofs::SectorShapeBase;

fn internal(cause: impl std::fmt::Display) -> Refusal {
    Code::Internal.because(format!("the Filecoin crates failed: {cause:#}"))
}
