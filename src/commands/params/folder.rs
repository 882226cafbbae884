//! A folder of parameter files, beside a manifest. Only `fetch` writes there, and only files that are missing.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytesize::ByteSize;
use clap::Args;
use proofyard_filecoin::params::{DerivedState, Digests, Entry, Manifest, ParamName, ParamSet};
use proofyard_filecoin::{CircuitId, ParamStore};

use super::derive;
use super::download::download;
use crate::commands::jobs::read_file;
use crate::flags::{DataFlag, FolderFlag};
use crate::terminal::{byte_bar, note, or_dash, print, table};

/// The flags that `list`, `check` and `fetch` share.
#[derive(Args)]
pub struct FolderFlags {
    #[command(flatten)]
    folder: FolderFlag,
    /// A parameters.json to use in place of the official one, as for a private network
    #[arg(long, value_name = "FILE")]
    manifest: Option<PathBuf>,
    #[command(flatten)]
    data: DataFlag,
}

/// The files, the digests that they should have, and those that they were found to have.
pub struct Folder {
    path: PathBuf,
    manifest: Manifest,
    digests: Digests,
    store: ParamStore,
}

impl FolderFlags {
    pub fn open(self) -> Result<Folder> {
        let manifest = match &self.manifest {
            Some(path) => read_manifest(path)?,
            None => Manifest::official().clone(),
        };
        Ok(Folder {
            path: self.folder.path(),
            store: self.folder.store(self.data.cache(), false),
            manifest,
            digests: Digests(self.data.cache()),
        })
    }
}

fn read_manifest(path: &Path) -> Result<Manifest> {
    let contents = read_file(path)?;
    Manifest::parse(&contents)
        .map_err(|cause| anyhow!("{} is not a manifest: {cause}", path.display()))
}

fn every_file() -> impl Iterator<Item = ParamName> {
    ParamSet::all().flat_map(ParamSet::files)
}

fn title(name: ParamName) -> String {
    format!("{} .{}", name.set(), name.extension())
}

impl Folder {
    fn file(&self, name: ParamName) -> PathBuf {
        self.path.join(name.file_name())
    }

    fn entry(&self, name: ParamName) -> Result<&Entry> {
        self.manifest
            .entry(name)
            .with_context(|| format!("the manifest has no {}", name.file_name()))
    }

    pub fn list(&self) {
        let rows = every_file().map(|name| self.row(name));
        print(format!("in {}:", self.path.display()));
        print(table(["circuit", "state", "size", "file"], rows));
        for circuit in CircuitId::all() {
            if let Some(line) = self.derived_line(circuit) {
                print(line);
            }
        }
    }

    fn derived_line(&self, circuit: CircuitId) -> Option<String> {
        if !self.store.has_entry(ParamName::Params(circuit)) {
            return None;
        }
        let state = self.store.derived_state(circuit);
        let (file, words) = match &state {
            DerivedState::Good(file) => (file, "good"),
            DerivedState::NotChecked(file) => (file, "not checked"),
            _ => return self.store.derived_advice(circuit, &state),
        };
        let (size, path) = (ByteSize(file.bytes()), file.path().display());
        Some(format!(
            "{circuit} has a derived file: {words}, {size}, {path}"
        ))
    }

    fn row(&self, name: ParamName) -> [String; 4] {
        let size = self.file(name).metadata().ok().map(|file| file.len());
        let state = match size {
            Some(_) => self.known_state(name),
            None if self.store.has_entry(name) => "broken link",
            None => "missing",
        };
        [
            name.set().to_string(),
            state.into(),
            or_dash(size.map(ByteSize)),
            name.file_name(),
        ]
    }

    /// What can be said of a file without hashing it.
    fn known_state(&self, name: ParamName) -> &'static str {
        let Some(digest) = self.digests.known(&self.file(name)) else {
            return "not checked";
        };
        match self.entry(name) {
            Ok(entry) if entry.digest == digest => "good",
            _ => "wrong digest",
        }
    }

    /// With `afresh`, it does not trust an earlier digest: disks rot without changing a file's times.
    fn verify(&self, name: ParamName, afresh: bool) -> Result<()> {
        let path = self.file(name);
        let expected = &self.entry(name)?.digest;
        self.store.check_plain_file(name)?;
        let cannot_read = || format!("cannot read {}", path.display());
        let size = path.metadata().with_context(cannot_read)?.len();
        let bar = byte_bar(format!("checking {}", title(name)), size);
        let progress = |bytes| bar.inc(bytes);
        let digest = if afresh {
            self.digests
                .keep(&path, || Digests::compute(&path, &progress))
        } else {
            self.digests.get(&path, &progress)
        };
        let digest = digest.with_context(cannot_read)?;
        if digest != *expected {
            let cut_short = self.store.check_whole(name).err();
            let cause = cut_short.map_or(String::new(), |refusal| format!(" ({refusal})"));
            bail!(
                "{} has the digest {digest}, not {expected}{cause}; move it away, and run `proofyard params fetch {}`",
                path.display(),
                name.set()
            );
        }
        Ok(())
    }

    pub fn check(&self, sets: &[ParamSet]) -> Result<()> {
        let mut files: Vec<_> = sets.iter().flat_map(|set| set.files()).collect();
        if sets.is_empty() {
            files.extend(every_file().filter(|&name| self.store.has_entry(name)));
            ensure!(
                !files.is_empty(),
                "{} has no Filecoin parameter files",
                self.path.display()
            );
        }
        for_each_file(&files, |name| {
            self.verify(name, true)?;
            if let ParamName::Params(circuit) = name {
                self.check_derived(circuit);
            }
            Ok("good")
        })
    }

    /// A bad one costs only speed, so it does not fail the command.
    fn check_derived(&self, circuit: CircuitId) {
        match derive::check(&self.store, circuit) {
            Ok(None) => {}
            Ok(Some(_)) => print(format!("{circuit} .derived: good")),
            Err(error) => note(format!(
                "{circuit} .derived: {error:#}; run `proofyard params derive {circuit}`"
            )),
        }
    }

    pub fn fetch(&self, files: &[ParamName], gateways: &[&str]) -> Result<()> {
        for_each_file(files, |name| self.fetch_one(name, gateways))
    }

    fn fetch_one(&self, name: ParamName, gateways: &[&str]) -> Result<&'static str> {
        let path = self.file(name);
        let entry = self.entry(name)?;
        let url = |gateway: &&str| format!("{}/{}", gateway.trim_end_matches('/'), entry.cid);
        let urls: Vec<_> = gateways.iter().map(url).collect();
        if self.store.has_entry(name) || !download(&urls, &path, &entry.digest, &title(name))? {
            self.verify(name, false)?;
            return Ok("already there");
        }
        self.digests.keep(&path, || Ok(entry.digest.clone()))?;
        Ok("fetched")
    }
}

/// Prints what `work` says of each. One bad file does not stop the others.
fn for_each_file(
    files: &[ParamName],
    work: impl Fn(ParamName) -> Result<&'static str>,
) -> Result<()> {
    let mut failed = Vec::new();
    for &name in files {
        match work(name) {
            Ok(outcome) => print(format!("{}: {outcome}", title(name))),
            Err(error) => {
                note(format!("{}: {error:#}", title(name)));
                failed.push(title(name));
            }
        }
    }
    ensure!(failed.is_empty(), "not usable: {}", failed.join(", "));
    Ok(())
}
