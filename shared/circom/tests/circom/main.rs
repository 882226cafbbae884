//! Generated circuits on both curves, from their files to arkworks' verdict.

mod arkworks;
mod bad_files;
mod proofs;

use std::fs;
use std::path::PathBuf;

use proofyard_circom::generate::{self, Circuit};
use proofyard_circom::{Curve, ProofJson, Result};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use tempfile::{TempDir, tempdir};

fn rng() -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(1)
}

/// One circuit's files.
struct Files(TempDir);

impl Files {
    fn of<C: Curve>(circuit: &Circuit<C::Scalar>) -> Self {
        let files = Self(tempdir().unwrap());
        let secrets = ChaCha8Rng::seed_from_u64(2);
        generate::write::<C>(circuit, &files.path(""), secrets).unwrap();
        files
    }

    fn path(&self, extension: &str) -> PathBuf {
        self.0.path().join("circuit").with_extension(extension)
    }

    fn read(&self, extension: &str) -> Vec<u8> {
        fs::read(self.path(extension)).unwrap()
    }

    fn write(&self, extension: &str, bytes: &[u8]) {
        fs::write(self.path(extension), bytes).unwrap();
    }

    fn prove(&self) -> Result<ProofJson> {
        proofyard_circom::prove(
            &self.path("zkey"),
            &self.path("wtns"),
            Some(&self.path("r1cs")),
        )
    }

    fn accept(&self, proof: &ProofJson) -> bool {
        arkworks::accepts(
            &serde_json::from_slice(&self.read("vk.json")).unwrap(),
            proof,
        )
    }
}
