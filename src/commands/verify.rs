use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::jobs::{JobFile, read_file};
use crate::flags::ParamFlags;
use crate::stock_verifier::StockVerifier;
use crate::terminal::print;

#[derive(Args)]
pub struct Verify {
    #[command(flatten)]
    job: JobFile,
    /// The raw proof
    proof: PathBuf,
    #[command(flatten)]
    params: ParamFlags,
}

impl Verify {
    pub fn run(self) -> Result<()> {
        let verifier = StockVerifier::new(self.params.store(None));
        verifier.check(&self.job.read(None)?, &read_file(&self.proof)?)?;
        print("the stock Filecoin verifier accepts the proof");
        Ok(())
    }
}
