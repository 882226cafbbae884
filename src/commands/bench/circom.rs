//! A benchmark of a circom circuit: one witness, which is proved afresh for each job.

use std::path::Path;

use anyhow::{Result, ensure};
use proofyard_api::{Client, JobOptions, JobView};
use proofyard_circom::AnyKey;
use proofyard_circom_jobs::Folder;

use super::measure::{Requests, Sender};
use crate::commands::jobs::read_file;

/// One of the folder's.
pub struct CircomCircuit {
    name: String,
    key: AnyKey,
    /// A witness or an input.
    file: Vec<u8>,
}

impl CircomCircuit {
    pub fn open(folder: &Folder, name: &str, witness: Option<&Path>) -> Result<Self> {
        let (key, _) = folder.key(name)?;
        let beside_key = folder
            .path()
            .unwrap_or(Path::new(""))
            .join(format!("{name}.wtns"));
        Ok(Self {
            name: name.into(),
            key,
            file: read_file(witness.unwrap_or(&beside_key))?,
        })
    }

    /// They are empty, since all are of the one file.
    pub fn requests(sustained: usize) -> Requests {
        Requests {
            first: Vec::new(),
            alone: Vec::new(),
            sustained: vec![Vec::new(); sustained],
            winning: Vec::new(),
        }
    }
}

impl Sender for CircomCircuit {
    fn send(&self, client: &Client, _: &[u8]) -> Result<JobView> {
        Ok(client.submit_file(&self.file, Some(&self.name), None, JobOptions::default())?)
    }

    fn check(&self, _: &[u8], proof: &[u8]) -> Result<()> {
        ensure!(
            self.key.accepts(&serde_json::from_slice(proof)?),
            "a proof of {} does not verify",
            self.name
        );
        Ok(())
    }
}
