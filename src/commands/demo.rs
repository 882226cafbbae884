//! `demo`: one proof from start to finish, with nothing to set up.

use std::sync::Arc;

use anyhow::Result;
use clap::Args;
use proofyard_api::Client;
use proofyard_filecoin::params::ParamSet;
use proofyard_filecoin::{CircuitId, Kind, ParamStore, SectorSize, sample};

use crate::cluster::Cluster;
use crate::commands::{jobs, params};
use crate::flags::{BackendFlag, DeviceFlags, StateFlags, defaults};
use crate::stock_verifier::StockVerifier;
use crate::terminal::{job_progress, print};

const CIRCUIT: CircuitId = CircuitId {
    kind: Kind::WindowPost,
    size: SectorSize::KiB2,
};
const SECTORS: usize = 7;
const NEXT_STEPS: &str = "
To run a cluster of your own:
  proofyard params generate wpost-2k --params params
  proofyard up --params params --insecure-params
and in another terminal:
  proofyard sample wpost-2k --sectors 5 --output job.json
  proofyard submit job.json --output proof.bin";

/// The flags of `demo`.
#[derive(Args)]
pub struct Demo {
    #[command(flatten)]
    backend: BackendFlag,
}

impl Demo {
    pub fn run(self) -> Result<()> {
        let folder = tempfile::tempdir()?;
        let store = Arc::new(ParamStore::new(folder.path().into(), None, true));
        let verifier = StockVerifier::new(store.clone());
        print(format!(
            "Generating throwaway parameters for {CIRCUIT}, Filecoin's WindowPoSt circuit for 2 KiB sectors"
        ));
        let backend = self.backend.backend()?;
        params::generate(ParamSet::Circuit(CIRCUIT), folder.path(), false, &*backend)?;

        let mut devices: DeviceFlags = defaults();
        devices.backend = self.backend;
        let queue = defaults::<StateFlags>().embedded_queue(folder.path())?;
        let session = move |client| prove_and_verify(&client, &verifier);
        Cluster::for_session(queue, store, defaults(), defaults(), devices, session)
    }
}

fn prove_and_verify(client: &Client, verifier: &StockVerifier) -> Result<()> {
    print(format!(
        "Posting a job of {SECTORS} sectors to a coordinator, a synth node and a GPU node in this process\n"
    ));
    let request = sample(CIRCUIT, rand::random(), Some(SECTORS))?;
    let id = client.submit(&request)?.id;
    let job = client.follow(id, job_progress())?;
    job.require_done()?;
    print(jobs::describe(&job));

    let proof = client.proof(id)?;
    verifier.check(&request, &proof)?;
    let partitions = job.partitions.len();
    let bytes = proof.len();
    print(format!(
        "\nVerified: the stock Filecoin verifier accepts the proof ({partitions} partitions, {bytes} bytes)."
    ));
    print(NEXT_STEPS);
    Ok(())
}
