//! circom's keys, witnesses and constraints.
#![no_main]

use std::fs;
use std::sync::LazyLock;

use proofyard_circom::Bn254;
use proofyard_circom::generate::{self, Circuit};
use proofyard_groth16::cpu::CpuBackend;
use rand::SeedableRng;
use rand::rngs::StdRng;
use tempfile::{TempDir, tempdir};

const FILES: [&str; 3] = ["c.zkey", "c.wtns", "c.r1cs"];

/// Its witness breaks the last constraint, so that each file is read to its end.
static VALID: LazyLock<(TempDir, [Vec<u8>; 3])> = LazyLock::new(|| {
    let mut rng = StdRng::seed_from_u64(1);
    let mut circuit = Circuit::random(1, 4, &mut rng);
    *circuit.witness.last_mut().unwrap() = 7.into();
    let folder = tempdir().unwrap();
    generate::write::<Bn254>(&circuit, &folder.path().join("c"), rng).unwrap();
    let contents = FILES.map(|name| fs::read(folder.path().join(name)).unwrap());
    (folder, contents)
});

/// Each is a file, a place in it, and the byte to put there.
type Edits = Vec<(u8, u16, u8)>;

libfuzzer_sys::fuzz_target!(|input: (Edits, Option<(u8, u16)>)| {
    let (edits, cut) = input;
    let mut contents = VALID.1.clone();
    for (file, place, byte) in edits {
        let bytes = &mut contents[usize::from(file) % FILES.len()];
        let place = usize::from(place) % bytes.len();
        bytes[place] = byte;
    }
    if let Some((file, length)) = cut {
        contents[usize::from(file) % FILES.len()].truncate(length.into());
    }

    let paths = FILES.map(|name| VALID.0.path().join(name));
    for (path, bytes) in paths.iter().zip(contents) {
        fs::write(path, bytes).unwrap();
    }
    let [zkey, wtns, r1cs] = &paths;
    let _ = proofyard_circom::prove(&CpuBackend, zkey, wtns, Some(r1cs));
});
