//! Keeps the embedded store's secrets in files of their own. A page that redb frees keeps its bytes,
//! and every copy of the database would have them.

use std::fs::{self, DirBuilder, File};
use std::io::{ErrorKind, Result, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

/// A folder with a file for each key. It is made with its first file.
pub struct SecretFiles(PathBuf);

impl SecretFiles {
    pub fn beside(database: &Path) -> Self {
        Self(database.with_extension("secrets"))
    }

    /// It is on the disk when this returns.
    pub fn write(&self, key: &str, value: &[u8]) -> Result<()> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.0)?;
        let mut file = File::create(self.0.join(key))?;
        file.write_all(value)?;
        file.sync_all()?;
        File::open(&self.0)?.sync_all()
    }

    pub fn read(&self, key: &str) -> Result<Option<Vec<u8>>> {
        unless_missing(fs::read(self.0.join(key)))
    }

    pub fn remove(&self, key: &str) -> Result<()> {
        unless_missing(fs::remove_file(self.0.join(key))).map(drop)
    }

    pub fn keys(&self) -> Result<Vec<String>> {
        let mut keys = Vec::new();
        for entry in unless_missing(self.0.read_dir())?.into_iter().flatten() {
            keys.extend(entry?.file_name().into_string());
        }
        Ok(keys)
    }
}

fn unless_missing<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}
