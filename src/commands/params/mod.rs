//! `params`: lists, checks, fetches, derives and generates parameter files.

mod derive;
mod download;
mod folder;
mod request;
mod transfer;

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Subcommand;
use folder::FolderFlags;
use proofyard_filecoin::params::{self, GATEWAYS, ParamSet};
use proofyard_groth16::Backend;

use crate::flags::BackendFlag;
use crate::terminal::{byte_bar, print};

/// The commands under `params`.
#[derive(Subcommand)]
pub enum Params {
    /// Show which files a folder has
    List {
        #[command(flatten)]
        folder: FolderFlags,
    },
    /// Hash files, and compare them with the manifest
    Check {
        /// Such as porep-32g, or snarkpack for the aggregation key [default: every file that is there]
        #[arg(value_name = "CIRCUIT")]
        sets: Vec<ParamSet>,
        #[command(flatten)]
        folder: FolderFlags,
    },
    /// Download the official files that are missing. It resumes where it was stopped
    Fetch {
        /// Such as porep-32g, or snarkpack for the aggregation key
        #[arg(required = true, value_name = "CIRCUIT")]
        sets: Vec<ParamSet>,
        /// Only what a coordinator needs: no .params files
        #[arg(long)]
        keys_only: bool,
        /// Where to fetch from, in order of preference. A file's address is one of these and its CID [default: Lotus's and Curio's]
        #[arg(long, env = "IPFS_GATEWAY", value_name = "URL", value_delimiter = ',')]
        gateway: Vec<String>,
        #[command(flatten)]
        folder: FolderFlags,
    },
    /// Make the file with which a PoRep or SnapDeals is proved faster. It takes minutes of a card, and resumes where it was stopped
    Derive(derive::Derive),
    /// Write insecure files under the official names, for tests and benchmarks
    Generate {
        /// Such as porep-2k or wpost-32g, or snarkpack for the aggregation key
        #[arg(required = true, value_name = "CIRCUIT")]
        sets: Vec<ParamSet>,
        /// Where to write. It has no default, so that these never land among real parameters by accident
        #[arg(long, value_name = "DIR")]
        params: PathBuf,
        /// Also write each circuit's derived file there, by a short cut that only generated files allow
        #[arg(long)]
        with_derived: bool,
        #[command(flatten)]
        backend: BackendFlag,
    },
}

impl Params {
    pub fn run(self) -> Result<()> {
        match self {
            Self::List { folder } => {
                folder.open()?.list();
                Ok(())
            }
            Self::Check { sets, folder } => folder.open()?.check(&sets),
            Self::Fetch {
                sets,
                keys_only,
                gateway,
                folder,
            } => {
                let mut files = Vec::new();
                for set in sets {
                    if keys_only {
                        files.push(set.key());
                    } else {
                        files.extend(set.files());
                    }
                }
                folder.open()?.fetch(&files, &gateways(&gateway))
            }
            Self::Derive(derive) => derive.run(),
            Self::Generate {
                sets,
                params,
                with_derived,
                backend,
            } => generate_all(&sets, &params, with_derived, &*backend.backend()?),
        }
    }
}

/// A variable that is set but blank names none.
fn gateways(given: &[String]) -> Vec<&str> {
    let mut gateways: Vec<_> = given.iter().map(|url| url.trim()).collect();
    gateways.retain(|url| !url.is_empty());
    if gateways.is_empty() {
        gateways.extend(GATEWAYS);
    }
    gateways
}

fn generate_all(
    sets: &[ParamSet],
    folder: &Path,
    with_derived: bool,
    backend: &dyn Backend,
) -> Result<()> {
    // Finds a missing GPU before any long work.
    backend.default_devices()?;
    for &set in sets {
        for path in generate(set, folder, with_derived, backend)? {
            print(path.display());
        }
    }
    eprintln!(
        "These parameters are insecure: servers take them only with --insecure-params, and the network rejects their proofs."
    );
    Ok(())
}

/// Returns the files that it wrote.
pub fn generate(
    set: ParamSet,
    folder: &Path,
    with_derived: bool,
    backend: &dyn Backend,
) -> Result<Vec<PathBuf>> {
    let bar = byte_bar(format!("generating {set}"), 1);
    let generate = if with_derived {
        params::generate_with_derived
    } else {
        params::generate
    };
    generate(set, folder, backend, &|written, total| {
        bar.set_length(total);
        bar.inc(written);
    })
}
