//! Times a circom proof on the first card with its key loaded: from the bytes of a witness, in the
//! host's memory, to a verified proof.
//!
//!     circom_on_card CIRCUIT.zkey WITNESS.wtns

use std::time::Instant;

use anyhow::{Result, bail, ensure};
use proofyard_circom::{AnyKey, CircuitFiles};
use proofyard_cuda::CudaBackend;
use proofyard_cuda::driver::Cuda;
use proofyard_groth16::{Backend, CheckedProof, DeviceOptions, ProvingKey};

const PROOFS: usize = 7;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [zkey, wtns] = &arguments[..] else {
        bail!("usage: circom_on_card CIRCUIT.zkey WITNESS.wtns");
    };
    let backend = CudaBackend::new(Cuda);
    let options = DeviceOptions {
        memory_limit: None,
        slots: 1,
    };
    let (device, mut arena) = backend.open(backend.default_devices()?[0], options)?;

    let started = Instant::now();
    let files = CircuitFiles {
        key: AnyKey::open(zkey.as_ref())?,
        r1cs: None,
    };
    let prover = files.load(&*device, &|_| {})?.prover;
    prover.reserve(&mut arena)?;
    println!(
        "{}: loaded in {:.2?}",
        device.status().name,
        started.elapsed()
    );

    for _ in 0..PROOFS {
        let bytes = std::fs::read(wtns)?;
        let started = Instant::now();
        let witness = files.key.parse_witness(&bytes)?;
        let packed = started.elapsed();
        let mut staged = prover.stage(&witness)?;
        let uploaded = started.elapsed();
        let phases = staged.run(&mut arena)?.0;
        let ran = started.elapsed();
        ensure!(
            matches!(staged.finish()?, CheckedProof::Right(_)),
            "the proof is wrong"
        );
        let verified = started.elapsed();
        println!(
            "proofyard {verified:.1?}: packed by {packed:.1?}, uploaded by {uploaded:.1?}, ran by {ran:.1?}; {phases:.1?}"
        );
    }
    Ok(())
}
