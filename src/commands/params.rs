use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Subcommand;
use proofyard_filecoin::{CircuitId, generate_params};
use proofyard_groth16::Backend;

use crate::flags::BackendFlag;
use crate::terminal::{byte_bar, print};

#[derive(Subcommand)]
pub enum Params {
    /// Write insecure .params and .vk files under the official names, for tests and benchmarks
    Generate {
        /// Such as porep-2k or wpost-32g
        #[arg(required = true, value_name = "CIRCUIT")]
        circuits: Vec<CircuitId>,
        /// Where to write. It has no default, so that these never land among real parameters by accident
        #[arg(long, value_name = "DIR")]
        params: PathBuf,
        #[command(flatten)]
        backend: BackendFlag,
    },
}

impl Params {
    pub fn run(self) -> Result<()> {
        let Self::Generate { circuits, params, backend } = self;
        let backend = backend.backend()?;
        // Finds a missing GPU before any long work.
        backend.default_devices()?;
        for circuit in circuits {
            generate(circuit, &params, &*backend)?.iter().for_each(|path| print(path.display()));
        }
        eprintln!(
            "These parameters are insecure: servers take them only with --insecure-params, and the network rejects their proofs."
        );
        Ok(())
    }
}

pub fn generate(circuit: CircuitId, folder: &Path, backend: &dyn Backend) -> Result<[PathBuf; 2]> {
    let bar = byte_bar(format!("generating {circuit}"), 1);
    generate_params(circuit, folder, backend, &|written, total| {
        bar.set_length(total);
        bar.inc(written);
    })
}
