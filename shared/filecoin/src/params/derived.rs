//! Finds, checks and makes derived files, with which a circuit is proved in the derivative form.
//!
//! Such a file only saves time. Whatever is wrong with it, the circuit is proved without it.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use bytesize::ByteSize;
use proofyard_groth16::derived::{Derivation, DerivedFile};
use proofyard_groth16::{Backend, Circuit, Error, Progress};

use super::digests::FileStamp;
use super::store::ParamStore;
use crate::protocol::param_names::ParamName;
use crate::types::circuit_id::{CircuitId, Kind};

/// What can be said of a circuit's derived file without reading it all.
#[non_exhaustive]
pub enum DerivedState {
    Missing,
    /// Its first use will read it whole.
    NotChecked(DerivedFile),
    Good(DerivedFile),
    /// With the reason.
    Unusable(String),
}

/// For each circuit, the version of its derived file that was last used, and why that has failed
/// since, if it has.
pub(super) type Verdicts = HashMap<CircuitId, (FileStamp, Option<String>)>;

impl CircuitId {
    /// Whether a derived file makes its proofs much faster. A PoSt has few rows that can drop out.
    pub fn gains_by_deriving(self) -> bool {
        matches!(self.kind, Kind::PoRep | Kind::SnapDeals)
    }

    pub(super) fn derived_name(self) -> String {
        format!("{}.derived", self.file_stem())
    }
}

impl ParamStore {
    /// The file in the folder for derived files, or else one beside the parameters.
    pub fn derived_path(&self, circuit: CircuitId) -> Option<PathBuf> {
        let folders = self.derived_folder().into_iter().chain([self.folder()]);
        let mut paths = folders.map(|folder| folder.join(circuit.derived_name()));
        // Reloading an express circuit to change its form would leave it unready.
        paths.find(|path| !circuit.kind.is_express() && path.symlink_metadata().is_ok())
    }

    /// This call is quick.
    pub fn derived_state(&self, circuit: CircuitId) -> DerivedState {
        let Some(path) = self.derived_path(circuit) else {
            return DerivedState::Missing;
        };
        let file = match self.open_derived(circuit, &path) {
            Ok(file) => file,
            Err(error) => return DerivedState::Unusable(format!("{error:#}")),
        };
        match self.digests().known(&path) {
            None => DerivedState::NotChecked(file),
            Some(checksum) if checksum == file.checksum() => DerivedState::Good(file),
            Some(_) => DerivedState::Unusable(wrong_checksum(&path).to_string()),
        }
    }

    fn open_derived(&self, circuit: CircuitId, path: &Path) -> anyhow::Result<DerivedFile> {
        let stamp = FileStamp::of(path).map_err(Error::io(path))?;
        if let Some((judged, Some(reason))) = self.verdicts.lock().get(&circuit)
            && *judged == stamp
        {
            bail!("{reason}");
        }
        let fingerprint = self.fingerprint(ParamName::Params(circuit))?;
        Ok(DerivedFile::open(path, &fingerprint)?)
    }

    /// Reads the whole file, and notes what it found.
    pub fn check_derived(&self, file: &DerivedFile, progress: Progress) -> Result<(), Error> {
        let path = file.path();
        let compute = || {
            file.compute_checksum(progress)
                .map_err(std::io::Error::other)
        };
        let checksum = self
            .digests()
            .keep(path, compute)
            .map_err(Error::io(path))?;
        if checksum != file.checksum() {
            return Err(wrong_checksum(path));
        }
        Ok(())
    }

    /// What would make a circuit's proofs faster, if anything would.
    pub fn derived_advice(&self, circuit: CircuitId, state: &DerivedState) -> Option<String> {
        let remedy = format!("run `proofyard params derive {circuit}`");
        match state {
            DerivedState::Missing if circuit.gains_by_deriving() => Some(format!(
                "a derived file would make the proofs of {circuit} faster: {remedy}"
            )),
            DerivedState::Unusable(reason) => Some(format!(
                "the derived file of {circuit} is not used, so its proofs are slower ({reason}): {remedy}"
            )),
            _ => None,
        }
    }

    /// The file to prove with, if there is a sound one.
    pub(super) fn trusted_derived(
        &self,
        circuit: CircuitId,
        compiled: &Circuit,
    ) -> Option<DerivedFile> {
        let state = self.derived_state(circuit);
        if let Some(advice) = self.derived_advice(circuit, &state) {
            tracing::warn!("{advice}");
        }
        let (file, is_checked) = match state {
            DerivedState::Good(file) => (file, true),
            DerivedState::NotChecked(file) => (file, false),
            _ => return None,
        };
        let stamp = FileStamp::of(file.path()).ok()?;
        self.verdicts.lock().insert(circuit, (stamp, None));
        let mut outcome = file.check_fits(&compiled.shape);
        if outcome.is_ok() && !is_checked {
            tracing::info!(path = ?file.path(), "checking the derived file");
            outcome = self.check_derived(&file, &|_| {});
        }
        let outcome =
            outcome.inspect_err(|error| self.condemn_derived(circuit, &error.to_string()));
        outcome.ok().map(|()| file)
    }

    /// The file that was last used is used no more, until it changes or the process ends.
    pub(super) fn condemn_derived(&self, circuit: CircuitId, reason: &str) {
        let mut verdicts = self.verdicts.lock();
        let Some((_, verdict @ None)) = verdicts.get_mut(&circuit) else {
            return;
        };
        *verdict = Some(reason.into());
        drop(verdicts);
        let state = DerivedState::Unusable(reason.into());
        tracing::warn!(
            "{}",
            self.derived_advice(circuit, &state).unwrap_or_default()
        );
    }

    /// Makes a circuit's derived file on one device, or goes on with it, and returns its path.
    /// `progress` is told the steps just taken, and how many there are in all.
    pub fn derive(
        &self,
        circuit: CircuitId,
        backend: &dyn Backend,
        device: u32,
        progress: &(dyn Fn(u64, u64) + Sync),
    ) -> anyhow::Result<PathBuf> {
        ensure!(
            !circuit.kind.is_express(),
            "{circuit} is never proved with a derived file"
        );
        let folder = self
            .derived_folder()
            .context("there is no folder for derived files; pass --derived")?;
        let (compiled, params) = self.open_plain(circuit)?;
        fs::create_dir_all(folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        let path = folder.join(circuit.derived_name());
        let derivation = Derivation::new(&compiled, &params, &path)?;
        check_free_disk(folder, derivation.disk_bytes_to_come())?;

        let arithmetic = backend.point_arithmetic(device, derivation.tile())?;
        let report = |steps| progress(steps, derivation.steps());
        let file = match derivation.run(&*arithmetic, &report) {
            Ok(file) => file,
            Err(error) if derivation.is_damaged_work(&error) => {
                derivation.discard_work()?;
                bail!(
                    "{error}. The disk or the device has erred, so the work is discarded; run it again"
                )
            }
            Err(error) => bail!("{error}. The work so far is kept, so run it again to go on"),
        };
        self.digests().keep(&path, || Ok(file.checksum()))?;
        Ok(path)
    }
}

fn wrong_checksum(path: &Path) -> Error {
    Error::bad_file(path, "its checksum is wrong")
}

fn check_free_disk(folder: &Path, needed: u64) -> anyhow::Result<()> {
    let disk =
        rustix::fs::statvfs(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let free = disk.f_bavail.saturating_mul(disk.f_frsize);
    ensure!(
        needed <= free,
        "deriving needs {} more in {}, which has {} free; make room, or pass --derived with another folder",
        ByteSize(needed),
        folder.display(),
        ByteSize(free)
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn too_little_disk_is_refused_with_both_sizes() {
        let folder = tempfile::tempdir().unwrap();
        check_free_disk(folder.path(), 1).unwrap();
        let refusal = check_free_disk(folder.path(), 1 << 60).unwrap_err();
        assert!(
            refusal.to_string().contains("needs 1.0 EiB more"),
            "{refusal}"
        );
    }
}
