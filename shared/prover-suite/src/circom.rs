//! The same for circom's keys. arkworks judges each proof, and the CPU's sums are the reference.

use std::fs;
use std::path::PathBuf;

use ff::Field;
use proofyard_circom::curve::{Point, to_plain};
use proofyard_circom::generate::{self, Circuit};
use proofyard_circom::{AnyKey, CircuitFiles, Curve, CurveName, ProofJson, pack};
use proofyard_groth16::cpu::CpuBackend;
use proofyard_groth16::{
    Arena, Assignment, Backend, CheckedProof, DeviceOptions, Error, Prover, ProvingKey,
};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use tempfile::{TempDir, tempdir};

use crate::arkworks;

const OPTIONS: DeviceOptions = DeviceOptions {
    memory_limit: None,
    slots: 1,
};

pub fn rng() -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(1)
}

/// One generated circuit's files.
pub struct Files(pub TempDir);

impl Files {
    pub fn of<C: Curve>(circuit: &Circuit<C::Scalar>) -> Self {
        let files = Self(tempdir().unwrap());
        let secrets = ChaCha8Rng::seed_from_u64(2);
        generate::write::<C>(circuit, &files.path(""), secrets).unwrap();
        files
    }

    pub fn path(&self, extension: &str) -> PathBuf {
        self.0.path().join("circuit").with_extension(extension)
    }

    pub fn read(&self, extension: &str) -> Vec<u8> {
        fs::read(self.path(extension)).unwrap()
    }

    pub fn write(&self, extension: &str, bytes: &[u8]) {
        fs::write(self.path(extension), bytes).unwrap();
    }

    /// The key and the witness.
    pub fn open(&self) -> (CircuitFiles, Assignment) {
        let key = AnyKey::open(&self.path("zkey")).unwrap();
        let witness = key.read_witness(&self.path("wtns")).unwrap();
        (CircuitFiles { key, r1cs: None }, witness)
    }

    pub fn prove_on(&self, backend: &dyn Backend) -> proofyard_circom::Result<ProofJson> {
        let [zkey, wtns, r1cs] = ["zkey", "wtns", "r1cs"].map(|extension| self.path(extension));
        proofyard_circom::prove(backend, &zkey, &wtns, Some(&r1cs))
    }

    /// On the CPU.
    pub fn prove(&self) -> proofyard_circom::Result<ProofJson> {
        self.prove_on(&CpuBackend)
    }

    pub fn accept(&self, proof: &ProofJson) -> bool {
        let key = serde_json::from_slice(&self.read("vk.json")).unwrap();
        arkworks::accepts(&key, proof)
    }
}

/// The three steps of one proof.
pub fn proof_of(
    prover: &dyn Prover<CheckedProof>,
    arena: &mut Arena,
    witness: &Assignment,
) -> CheckedProof {
    let mut staged = prover.stage(witness).unwrap();
    staged.run(arena).unwrap();
    staged.finish().unwrap()
}

/// All the checks, on one curve.
pub fn assert_conforms<C: Curve>(backend: &dyn Backend) {
    every_shape_is_proved::<C>(backend);
    wrong_sums_are_the_cpus::<C>(backend);
    a_misfit_is_refused::<C>(backend);
}

fn every_shape_is_proved<C: Curve>(backend: &dyn Backend) {
    let circuits = [
        Circuit::with_public(&[]),
        Circuit::with_public(&[C::Scalar::ZERO, -C::Scalar::ONE]),
        Circuit::random(0, 1, rng()),
        // One fills its domain, and the other needs the next.
        Circuit::random(3, 60, rng()),
        Circuit::random(3, 61, rng()),
        Circuit::chain(100, rng()),
        Circuit::bits(300, rng()),
    ];
    for (index, circuit) in circuits.iter().enumerate() {
        let files = Files::of::<C>(circuit);
        assert!(
            files.accept(&files.prove_on(backend).unwrap()),
            "circuit {index}"
        );
    }
}

/// A wrong proof shows its sums. Some of this key's H points are infinity, as real ones' can be.
fn wrong_sums_are_the_cpus<C: Curve>(backend: &dyn Backend) {
    let files = Files::of::<C>(&Circuit::random(2, 50, rng()));
    let mut zkey = files.read("zkey");
    let point_bytes = C::G1::BYTES;
    let start = section_start(&zkey, 9);
    zkey[start + point_bytes..start + 20 * point_bytes].fill(0);
    files.write("zkey", &zkey);

    let (key, witness) = files.open();
    let twice_on = |backend: &dyn Backend| {
        let (device, mut arena) = backend.open(0, OPTIONS).unwrap();
        let prover = key.load(&*device, &|_| {}).unwrap().prover;
        prover.reserve(&mut arena).unwrap();
        [(); 2].map(|()| proof_of(&*prover, &mut arena, &witness))
    };
    let [first, second] = twice_on(backend);
    assert!(matches!(first, CheckedProof::Wrong(_)));
    assert!(first == second && first == twice_on(&CpuBackend)[0]);
}

/// Where a section's contents start in one of circom's files.
pub fn section_start(file: &[u8], section: u32) -> usize {
    let mut at = 12;
    while file[at..at + 4] != section.to_le_bytes() {
        at += 12 + u64::from_le_bytes(file[at + 4..at + 12].try_into().unwrap()) as usize;
    }
    at + 12
}

fn a_misfit_is_refused<C: Curve>(backend: &dyn Backend) {
    let circuit = Circuit::<C::Scalar>::chain(3, rng());
    let files = Files::of::<C>(&circuit);
    let (device, _) = backend.open(0, OPTIONS).unwrap();
    let prover = files.open().0.load(&*device, &|_| {}).unwrap().prover;

    let mut values: Vec<_> = circuit.witness.iter().map(to_plain).collect();
    let mut misfits = vec![pack(&values[1..]).unwrap()];
    // An assignment itself refuses what is past the larger of the two primes.
    if C::NAME == CurveName::Bn254 {
        values[2] = C::NAME.order().try_into().unwrap();
        misfits.push(pack(&values).unwrap());
    }
    for misfit in misfits {
        assert!(matches!(
            prover.stage(&misfit),
            Err(Error::BadAssignment(_))
        ));
    }
}
