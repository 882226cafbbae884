//! `prove`: one proof of a circom circuit, with no cluster. The arguments are rapidsnark's.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::Value;

use crate::flags::BackendFlag;

/// The arguments of `prove`.
#[derive(Args)]
pub struct Prove {
    /// The circuit's Groth16 key
    #[arg(value_name = "CIRCUIT.zkey")]
    zkey: PathBuf,
    #[arg(value_name = "WITNESS.wtns")]
    witness: PathBuf,
    /// Where to write the proof
    #[arg(value_name = "PROOF.json")]
    proof: PathBuf,
    /// Where to write the public signals
    #[arg(value_name = "PUBLIC.json")]
    public: PathBuf,
    /// The circuit's constraints, so that one which the witness breaks can be named
    #[arg(long, value_name = "CIRCUIT.r1cs")]
    r1cs: Option<PathBuf>,
    #[command(flatten)]
    backend: BackendFlag,
}

impl Prove {
    pub fn run(self) -> Result<()> {
        self.check_outputs()?;
        let backend = self.backend.backend()?;
        let made =
            proofyard_circom::prove(&*backend, &self.zkey, &self.witness, self.r1cs.as_deref())?;

        let outcome =
            write(&self.proof, &made.proof).and_then(|()| write(&self.public, &made.public));
        if outcome.is_err() {
            // Half of a result, or half of an older one, could be taken for a whole.
            for path in [&self.proof, &self.public] {
                if path.symlink_metadata().is_ok_and(|file| file.is_file()) {
                    let _ = fs::remove_file(path);
                }
            }
        }
        outcome
    }

    /// Before the work, which may take minutes.
    fn check_outputs(&self) -> Result<()> {
        let inputs = [&self.zkey, &self.witness].into_iter().chain(&self.r1cs);
        let mut taken: Vec<_> = inputs.filter_map(|path| path.canonicalize().ok()).collect();
        for output in [&self.proof, &self.public] {
            ensure!(!output.is_dir(), "cannot write {output:?}: it is a folder");
            // Both may go to a device, such as /dev/stdout.
            if output.exists() && !output.is_file() {
                continue;
            }
            let place = resolved(output).with_context(|| format!("cannot write {output:?}"))?;
            ensure!(
                !taken.contains(&place),
                "{output:?} is given twice, and would be overwritten"
            );
            taken.push(place);
        }
        Ok(())
    }
}

/// The file need not exist, but its folder must.
fn resolved(path: &Path) -> Result<PathBuf> {
    if let Ok(existing) = path.canonicalize() {
        return Ok(existing);
    }
    let absolute = std::path::absolute(path)?;
    let (folder, name) = absolute
        .parent()
        .zip(absolute.file_name())
        .context("it names no file")?;
    Ok(folder.canonicalize()?.join(name))
}

fn write(path: &Path, json: &Value) -> Result<()> {
    fs::write(path, format!("{json:#}\n")).with_context(|| format!("cannot write {path:?}"))
}
