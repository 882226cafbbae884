//! Fetches one file, from any of its addresses. It gets its name only when its digest is right.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, bail};
use proofyard_filecoin::params::Digests;

use super::transfer::Transfer;
use crate::terminal::{byte_bar, note};

/// Returns false if another process finished it first.
pub fn download(urls: &[String], path: &Path, digest: &str, title: &str) -> Result<bool> {
    let partial = path.with_added_extension("download");
    let file = lock(&partial).with_context(|| format!("cannot write {}", partial.display()))?;
    if path.exists() {
        fs::remove_file(&partial)?;
        return Ok(false);
    }
    let download = Download {
        file: &file,
        partial: &partial,
        digest,
        title,
    };
    if let Err(error) = download.run(urls) {
        if file.metadata()?.len() == 0 {
            fs::remove_file(&partial)?;
        }
        return Err(error);
    }
    file.sync_all()?;
    fs::rename(&partial, path)?;
    Ok(true)
}

struct Download<'a> {
    file: &'a File,
    /// Where `file` is.
    partial: &'a Path,
    digest: &'a str,
    title: &'a str,
}

impl Download<'_> {
    fn run(&self, urls: &[String]) -> Result<()> {
        let is_resumed = self.file.metadata()?.len() > 0;
        let Some(mut complaint) = self.complete_from(urls)? else {
            return Ok(());
        };
        // Nobody has more to add, so what is here is wrong. It may have had several sources, and
        // each gateway gets a go by itself.
        if is_resumed || urls.len() > 1 {
            for url in urls.chunks(1) {
                self.file.set_len(0)?;
                match self.complete_from(url) {
                    Ok(None) => return Ok(()),
                    Ok(Some(next)) => complaint = next,
                    Err(error) if self.file.metadata()?.len() > 0 => return Err(error),
                    Err(_) => {}
                }
            }
        }
        self.file.set_len(0)?;
        bail!("{complaint}; try another --gateway")
    }

    /// Appends what the file lacks. Returns a complaint if its digest is wrong. A gateway's own copy
    /// may be cut short, so the others are then asked for more.
    fn complete_from(&self, urls: &[String]) -> Result<Option<String>> {
        let bar = byte_bar(format!("fetching {}", self.title), 0);
        let mut transfer = Transfer::new(urls, self.file, bar);
        let mut hashed = None;
        let mut complaint = None;
        loop {
            let url = match transfer.until_one_has_no_more() {
                Ok(url) => url,
                Err(_) if hashed == Some(self.file.metadata()?.len()) => return Ok(complaint),
                Err(error) => return Err(error),
            };
            let length = self.file.metadata()?.len();
            if hashed.replace(length) == Some(length) {
                continue;
            }
            let bar = byte_bar(format!("checking {}", self.title), length);
            let found = Digests::compute(self.partial, &|bytes| bar.inc(bytes))?;
            if found == self.digest {
                return Ok(None);
            }
            let digest = self.digest;
            complaint = Some(format!(
                "{url} gave a file with the digest {found}, not {digest}"
            ));
        }
    }
}

/// Waits for any other process that is writing it.
fn lock(partial: &Path) -> std::io::Result<File> {
    if let Some(folder) = partial.parent() {
        fs::create_dir_all(folder)?;
    }
    loop {
        let file = File::options()
            .create(true)
            .read(true)
            .append(true)
            .open(partial)?;
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            note(format!(
                "waiting for another process that is writing {}",
                partial.display()
            ));
            file.lock()?;
        }
        // The other may have renamed or removed it.
        let inode = file.metadata()?.ino();
        if fs::metadata(partial).is_ok_and(|named| named.ino() == inode) {
            return Ok(file);
        }
    }
}
