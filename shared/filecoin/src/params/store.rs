//! Finds parameter files, checks them against the official manifest, and caches compiled circuits.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use proofyard_groth16::derived::DerivedFile;
use proofyard_groth16::{Assignment, Circuit, ParamFile, VerifyingKey};
use proofyard_workload::{
    CircuitSpec, Code, DerivedStatus, Fault, ProvingKeyStore, Refusal, Result,
};

use super::derived::{DerivedState, Verdicts};
use super::digests::{Digests, FileStamp};
use super::manifest::Manifest;
use crate::protocol::param_names::{ParamName, ParamSet};
use crate::sample::job::sample_assignment;
use crate::stock;
use crate::types::circuit_id::{CircuitId, Kind, SectorSize};
use crate::witness::size::{circuit_spec, compact_bytes};

/// What can be told of a whole `.params` file without reading it all.
#[derive(Clone, Copy, Debug)]
pub struct Inspected {
    /// The size of its points.
    pub bytes: u64,
    /// At least the size of an assignment of its circuit, as a synth node makes it.
    pub assignment_bytes: u64,
    /// Its digest is not yet known, so its first use will read it whole.
    pub awaits_hashing: bool,
}

/// A folder of proving and verifying keys. It writes there only if that is made the folder for
/// derived files.
pub struct ParamStore {
    folder: PathBuf,
    cache: Option<PathBuf>,
    insecure: bool,
    derived_folder: Option<PathBuf>,
    pub(super) verdicts: Mutex<Verdicts>,
    /// Each has a lock of its own, so that compiling one holds up no other.
    compiled: HashMap<CircuitId, Mutex<Weak<Circuit>>>,
}

impl ParamStore {
    /// `cache` keeps digests and compiled circuits between runs. `insecure` allows files that are
    /// not the official ones.
    pub fn new(folder: PathBuf, cache: Option<PathBuf>, insecure: bool) -> Self {
        Self {
            folder,
            derived_folder: cache.clone(),
            verdicts: Mutex::default(),
            cache,
            insecure,
            compiled: CircuitId::all().map(|id| (id, Mutex::default())).collect(),
        }
    }

    /// Derived files go there, and not in the cache.
    pub fn with_derived_folder(self, folder: PathBuf) -> Self {
        Self {
            derived_folder: Some(folder),
            ..self
        }
    }

    pub(super) fn derived_folder(&self) -> Option<&Path> {
        self.derived_folder.as_deref()
    }

    fn path(&self, name: ParamName) -> PathBuf {
        self.folder.join(name.file_name())
    }

    pub(super) fn digests(&self) -> Digests {
        Digests(self.cache.clone())
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn bad_file(&self, name: ParamName, cause: impl std::fmt::Display) -> Refusal {
        Code::BadParameters.because(format!(
            "{} is not usable: {cause}",
            self.path(name).display()
        ))
    }

    /// What to tell someone whose folder has no parameters at all.
    pub fn why_empty(&self) -> String {
        let advice = self.how_to_get(ParamSet::Circuit(CircuitId {
            kind: Kind::PoRep,
            size: SectorSize::GiB32,
        }));
        format!(
            "parameters are missing: {} has no Filecoin .params file. {advice}",
            self.folder.display()
        )
    }

    fn how_to_get(&self, set: ParamSet) -> String {
        format!(
            "Run `proofyard params fetch {set} --params {0}`, or point --params at the folder that \
             Lotus or Curio uses. For tests only, run `proofyard params generate {set} --params \
             {0}` and start with --insecure-params",
            self.folder.display()
        )
    }

    /// Whether anything has that name, even a link to nothing.
    pub fn has_entry(&self, name: ParamName) -> bool {
        self.path(name).symlink_metadata().is_ok()
    }

    /// Refuses a file that is missing, a broken link, and whatever else is no plain file.
    pub fn check_plain_file(&self, name: ParamName) -> Result<()> {
        self.stamp(name).map(drop)
    }

    /// Also refuses a `.params` file that is cut short. It is quick.
    pub fn check_whole(&self, name: ParamName) -> Result<()> {
        self.check_plain_file(name)?;
        match name {
            ParamName::Params(_) => ParamFile::check_whole(&self.path(name)).map_err(unusable),
            ParamName::Key(_) | ParamName::SnarkPack => Ok(()),
        }
    }

    /// Refuses a file that is missing, or is no plain file.
    pub(crate) fn stamp(&self, name: ParamName) -> Result<FileStamp> {
        let path = self.path(name);
        let set = name.set();
        match (path.metadata(), path.read_link()) {
            // Opening a pipe would wait for ever.
            (Ok(entry), _) if !entry.is_file() => {
                return Err(self.bad_file(name, "it is a folder or a device, and not a file"));
            }
            (Err(cause), Ok(target)) => {
                let target = target.display();
                let cause = format!("it is a link to {target}; is that disk mounted? ({cause})");
                return Err(self.bad_file(name, cause));
            }
            _ => {}
        }
        FileStamp::of(&path).map_err(|cause| match cause.kind() {
            std::io::ErrorKind::NotFound => Code::MissingParameters.because(format!(
                "the parameters of {set} are missing: there is no {}. {}",
                path.display(),
                self.how_to_get(set)
            )),
            _ => self.bad_file(name, cause),
        })
    }

    /// Refuses a file that is missing, or is not the official one.
    pub fn trusted_path(&self, name: ParamName) -> Result<PathBuf> {
        self.check_whole(name)?;
        let path = self.path(name);
        if self.insecure {
            return Ok(path);
        }
        let digest = self
            .digests()
            .get(&path, &|_| {})
            .map_err(|cause| self.bad_file(name, cause))?;
        let official = Manifest::official().entry(name).expect("it has every file");
        if digest != official.digest {
            let cause = format!(
                "its digest is {digest}, and the official one {}; fetch it again, or pass \
                 --insecure-params if it was generated for tests",
                official.digest
            );
            return Err(self.bad_file(name, cause));
        }
        Ok(path)
    }

    pub(crate) fn fingerprint(&self, name: ParamName) -> Result<String> {
        self.stamp(name)?;
        ParamFile::fingerprint(&self.path(name)).map_err(unusable)
    }

    /// The circuits that have this one of their two files, whole.
    pub(crate) fn circuits_with(&self, file: fn(CircuitId) -> ParamName) -> Vec<CircuitSpec> {
        let spec_if_present = |circuit| {
            self.check_whole(file(circuit)).ok()?;
            let key = ParamFile::fingerprint(&self.path(file(circuit))).ok()?;
            Some(circuit_spec(circuit, key))
        };
        CircuitId::all().filter_map(spec_if_present).collect()
    }

    /// Reads a circuit's `.vk` file, if it can be trusted.
    pub fn verifying_key(&self, circuit: CircuitId) -> Result<VerifyingKey> {
        let path = self.trusted_path(ParamName::Key(circuit))?;
        ParamFile::read_key(&path).map_err(unusable)
    }

    /// Checks every verifying key that is there, so that a wrong folder is found at start-up and
    /// not by a job.
    pub fn check_keys(&self) -> Result<Vec<CircuitId>> {
        let mut checked = Vec::new();
        for circuit in CircuitId::all() {
            let name = ParamName::Key(circuit);
            if !self.path(name).exists() {
                continue;
            }
            if self.insecure {
                self.verifying_key(circuit)?;
            } else {
                // A digest is quicker than reading the points, and says more.
                self.trusted_path(name)?;
            }
            checked.push(circuit);
        }
        Ok(checked)
    }

    /// The circuits that have either of their files.
    pub fn present(&self) -> Vec<CircuitId> {
        let has_a_file = |&circuit: &CircuitId| {
            let files = ParamSet::Circuit(circuit).files();
            files.into_iter().any(|name| self.has_entry(name))
        };
        CircuitId::all().filter(has_a_file).collect()
    }

    /// Refuses a `.params` file that is not of the `.vk` file beside it.
    pub(crate) fn check_pair(&self, circuit: CircuitId, key_fingerprint: &str) -> Result<()> {
        let name = ParamName::Params(circuit);
        if self.fingerprint(name)? != key_fingerprint {
            return Err(self.bad_file(name, "it does not belong to the .vk file beside it"));
        }
        Ok(())
    }

    /// Checks a circuit's `.params` file as far as that is quick.
    pub fn inspect(&self, circuit: CircuitId) -> Result<Inspected> {
        self.check_whole(ParamName::Params(circuit))?;
        self.check_pair(circuit, &self.fingerprint(ParamName::Key(circuit))?)?;
        let name = ParamName::Params(circuit);
        let path = self.path(name);
        let awaits_hashing = !self.insecure && self.digests().known(&path).is_none();
        if !awaits_hashing {
            self.trusted_path(name)?;
        }
        let file = ParamFile::open(&path).map_err(unusable)?;
        Ok(Inspected {
            bytes: file.query_bytes(),
            assignment_bytes: compact_bytes(circuit),
            awaits_hashing,
        })
    }

    /// With no derived file.
    pub(super) fn open_plain(&self, circuit: CircuitId) -> Result<(Arc<Circuit>, ParamFile)> {
        let path = self.trusted_path(ParamName::Params(circuit))?;
        let params = ParamFile::open(&path).map_err(unusable)?;
        Ok((self.compiled(circuit)?, params))
    }

    /// From memory, else from the cache, else by recording the stock circuit.
    fn compiled(&self, circuit: CircuitId) -> Result<Arc<Circuit>> {
        let mut in_memory = self.compiled[&circuit].lock();
        if let Some(compiled) = in_memory.upgrade() {
            return Ok(compiled);
        }
        let compiled = Arc::new(match &self.cache {
            Some(cache) => load_or_compile(circuit, cache)?,
            None => stock::compile(circuit)?,
        });
        *in_memory = Arc::downgrade(&compiled);
        Ok(compiled)
    }
}

fn load_or_compile(circuit: CircuitId, cache: &Path) -> Result<Circuit> {
    // The official name changes whenever the circuit does.
    let path = cache.join(format!("{}.circuit", circuit.file_stem()));
    if path.exists() {
        match Circuit::load(&path) {
            Ok(cached) => return Ok(cached),
            Err(error) => tracing::warn!(%error, "compiling the circuit again"),
        }
    }
    let compiled = stock::compile(circuit)?;
    // If this fails, so does writing the file, which is reported.
    let _ = fs::create_dir_all(cache);
    if let Err(error) = compiled.save(&path) {
        tracing::warn!(%error, "cannot keep the compiled circuit");
    }
    Ok(compiled)
}

fn unusable(cause: proofyard_groth16::Error) -> Refusal {
    Code::BadParameters.because(cause.to_string())
}

impl ProvingKeyStore for ParamStore {
    fn circuits(&self) -> Vec<CircuitSpec> {
        self.circuits_with(ParamName::Params)
    }

    fn unfinished(&self) -> BTreeMap<String, Fault> {
        let fault_of = |circuit: CircuitId| {
            let name = Some(ParamName::Params(circuit)).filter(|&name| self.has_entry(name))?;
            Some((circuit.to_string(), self.check_whole(name).err()?.into()))
        };
        CircuitId::all().filter_map(fault_of).collect()
    }

    fn open(&self, circuit: &str) -> Result<(Arc<Circuit>, ParamFile)> {
        self.open_plain(CircuitId::known(circuit)?)
    }

    fn derived(&self, circuit: &str, compiled: &Circuit) -> Option<DerivedFile> {
        self.trusted_derived(CircuitId::known(circuit).ok()?, compiled)
    }

    fn derived_status(&self, circuit: &str) -> DerivedStatus {
        let Ok(circuit) = CircuitId::known(circuit) else {
            return DerivedStatus::default();
        };
        let state = self.derived_state(circuit);
        DerivedStatus {
            is_usable: matches!(state, DerivedState::Good(_) | DerivedState::NotChecked(_)),
            advice: self.derived_advice(circuit, &state),
        }
    }

    fn distrust_derived(&self, circuit: &str, reason: &str) {
        let Ok(circuit) = CircuitId::known(circuit) else {
            return;
        };
        self.condemn_derived(circuit, reason);
        // Disks rot without changing a file's times.
        if let Some(path) = self.derived_path(circuit) {
            self.digests().forget(&path);
        }
    }

    fn rehearsal(&self, circuit: &str) -> Result<Assignment> {
        sample_assignment(CircuitId::known(circuit)?)
    }
}
