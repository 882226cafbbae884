//! Finds parameter files, checks them against the official manifest, and caches compiled circuits.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::BufReader;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use proofyard_groth16::{Circuit, ParamFile, VerifyingKey};
use proofyard_workload::{Code, Library, Refusal, Result};
use storage_proofs_core::parameter_cache::{PARAMETERS, ParameterData};

use crate::admission::known_circuit;
use crate::{CircuitId, Kind, SectorSize, stock};

#[derive(Clone, Copy)]
pub(crate) enum Extension {
    Params,
    Key,
}

pub(crate) fn file_name(circuit: CircuitId, extension: Extension) -> String {
    format!("{}.{}", circuit.file_stem(), if let Extension::Key = extension { "vk" } else { "params" })
}

fn official(circuit: CircuitId, extension: Extension) -> &'static ParameterData {
    PARAMETERS.get(&file_name(circuit, extension)).expect("every registered circuit is in the manifest")
}

/// Changes whenever a file is written or replaced, even if its modification time is put back.
#[derive(PartialEq, Eq)]
pub(crate) struct FileStamp(String);

impl FileStamp {
    fn of(path: &Path) -> std::io::Result<Self> {
        let file = fs::metadata(path)?;
        Ok(Self(format!(
            "{} {} {}.{} {}.{}",
            file.ino(),
            file.len(),
            file.mtime(),
            file.mtime_nsec(),
            file.ctime(),
            file.ctime_nsec()
        )))
    }
}

pub struct ParamStore {
    folder: PathBuf,
    cache: Option<PathBuf>,
    insecure: bool,
    compiled: Mutex<HashMap<CircuitId, Weak<Circuit>>>,
}

fn bad_file(path: &Path, cause: impl std::fmt::Display) -> Refusal {
    Code::BadParameters.because(format!("{} is not usable: {cause}", path.display()))
}

impl ParamStore {
    /// `cache` keeps digests and compiled circuits between runs. `insecure` allows files that are not the official ones.
    pub fn new(folder: PathBuf, cache: Option<PathBuf>, insecure: bool) -> Self {
        Self { folder, cache, insecure, compiled: Mutex::default() }
    }

    fn path(&self, circuit: CircuitId, extension: Extension) -> PathBuf {
        self.folder.join(file_name(circuit, extension))
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// What to tell someone whose folder has no parameters at all.
    pub fn why_empty(&self) -> String {
        let usual = CircuitId { kind: Kind::PoRep, size: SectorSize::GiB32 };
        format!(
            "parameters are missing: {} has no Filecoin .params file. {}",
            self.folder.display(),
            self.how_to_get(usual)
        )
    }

    fn how_to_get(&self, circuit: CircuitId) -> String {
        format!(
            "Get the official parameters with `lotus fetch-params {}`, and point --params or FIL_PROOFS_PARAMETER_CACHE at \
             their folder. For tests only, run `proofyard params generate {circuit} --params {}` and start with \
             --insecure-params",
            circuit.size.long_name(),
            self.folder.display()
        )
    }

    pub(crate) fn stamp(&self, circuit: CircuitId, extension: Extension) -> Result<FileStamp> {
        let path = self.path(circuit, extension);
        FileStamp::of(&path).map_err(|cause| match cause.kind() {
            std::io::ErrorKind::NotFound => Code::MissingParameters.because(format!(
                "the parameters of {circuit} are missing: there is no {} (https://proofs.filecoin.io/ipfs/{}). {}",
                path.display(),
                official(circuit, extension).cid,
                self.how_to_get(circuit)
            )),
            _ => bad_file(&path, cause),
        })
    }

    fn trusted_path(&self, circuit: CircuitId, extension: Extension) -> Result<PathBuf> {
        let (stamp, path) = (self.stamp(circuit, extension)?, self.path(circuit, extension));
        if self.insecure {
            return Ok(path);
        }
        let digest = self.digest(&path, &stamp).map_err(|cause| bad_file(&path, cause))?;
        let expected = &official(circuit, extension).digest;
        if digest != *expected {
            let advice = "fetch it again, or pass --insecure-params if it was generated for tests";
            return Err(bad_file(&path, format!("its digest is {digest}, and the official one {expected}; {advice}")));
        }
        Ok(path)
    }

    /// Hashing takes about a minute for the largest files, so the result is kept until the file changes.
    fn digest(&self, path: &Path, stamp: &FileStamp) -> std::io::Result<String> {
        let note = self.cache_file(&format!("{}.digest", blake3::hash(path.as_os_str().as_encoded_bytes()).to_hex()));
        let heading = format!("proofyard digest 1\n{}\n", stamp.0);
        let noted = note.as_ref().and_then(|note| fs::read_to_string(note).ok()).unwrap_or_default();
        if let Some(digest) = noted.strip_prefix(&heading).filter(|digest| digest.len() == 32) {
            return Ok(digest.to_owned());
        }
        tracing::info!(?path, "checking the file's digest");
        let mut hasher = blake2b_simd::State::new();
        std::io::copy(&mut BufReader::with_capacity(1 << 20, File::open(path)?), &mut hasher)?;
        let digest = hasher.finalize().to_hex()[..32].to_owned();
        if let Some(Err(error)) = note.map(|note| fs::write(note, heading + &digest)) {
            tracing::warn!(%error, "cannot keep the digest, so it will be checked again");
        }
        Ok(digest)
    }

    fn cache_file(&self, name: &str) -> Option<PathBuf> {
        let folder = self.cache.as_ref()?;
        // If this fails, so does writing the file, which is reported.
        let _ = fs::create_dir_all(folder);
        Some(folder.join(name))
    }

    pub fn verifying_key(&self, circuit: CircuitId) -> Result<VerifyingKey> {
        let path = self.trusted_path(circuit, Extension::Key)?;
        let bytes = fs::read(&path).map_err(|cause| bad_file(&path, cause))?;
        VerifyingKey::read(&bytes[..]).map_err(|cause| bad_file(&path, format!("it is not a verifying key ({cause})")))
    }

    /// Reads every verifying key that is there, so that a wrong folder is found at start-up and not by a job.
    pub fn check_keys(&self) -> Result<Vec<CircuitId>> {
        let present = CircuitId::all().filter(|&circuit| self.path(circuit, Extension::Key).exists());
        present.map(|circuit| self.verifying_key(circuit).map(|_| circuit)).collect()
    }

    /// From memory, else from the cache, else by recording the stock circuit.
    pub fn compiled(&self, circuit: CircuitId) -> Result<Arc<Circuit>> {
        let mut in_memory = self.compiled.lock();
        if let Some(compiled) = in_memory.get(&circuit).and_then(Weak::upgrade) {
            return Ok(compiled);
        }
        // The official name changes whenever the circuit does.
        let path = self.cache_file(&format!("{}.circuit", circuit.file_stem()));
        let cached = path.as_ref().filter(|path| path.exists()).and_then(|path| {
            Circuit::load(path).inspect_err(|error| tracing::warn!(%error, "compiling the circuit again")).ok()
        });
        let compiled = Arc::new(cached.map_or_else(|| compile_and_keep(circuit, path.as_deref()), Ok)?);
        in_memory.insert(circuit, Arc::downgrade(&compiled));
        Ok(compiled)
    }
}

fn compile_and_keep(circuit: CircuitId, path: Option<&Path>) -> Result<Circuit> {
    let compiled = stock::compile(circuit)?;
    if let Some(Err(error)) = path.map(|path| compiled.save(path)) {
        tracing::warn!(%error, "cannot keep the compiled circuit");
    }
    Ok(compiled)
}

impl Library for ParamStore {
    fn circuits(&self) -> Vec<String> {
        CircuitId::all()
            .filter(|&circuit| self.path(circuit, Extension::Params).exists())
            .map(|c| c.to_string())
            .collect()
    }

    fn open(&self, circuit: &str) -> Result<(Arc<Circuit>, ParamFile)> {
        let circuit = known_circuit(circuit)?;
        let path = self.trusted_path(circuit, Extension::Params)?;
        let params = ParamFile::open(&path).map_err(|cause| Code::BadParameters.because(cause.to_string()))?;
        if self.path(circuit, Extension::Key).exists() && self.verifying_key(circuit)? != *params.key() {
            return Err(bad_file(&path, "it does not belong to the .vk file beside it"));
        }
        Ok((self.compiled(circuit)?, params))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_circuit_has_official_files() {
        for circuit in CircuitId::all() {
            assert_eq!(official(circuit, Extension::Params).sector_size, circuit.size.bytes());
            assert_eq!(official(circuit, Extension::Key).digest.len(), 32);
        }
    }

    #[test]
    fn a_digest_is_computed_once_for_each_version_of_a_file() {
        let folder = tempfile::tempdir().unwrap();
        let store = || ParamStore::new(folder.path().into(), Some(folder.path().join("cache")), false);
        let path = folder.path().join("file");
        fs::write(&path, "abc").unwrap();
        let stamp = FileStamp::of(&path).unwrap();
        // From RFC 7693.
        let of_abc = "ba80a53f981c4d0d6a2797b69f12f6e9";
        assert_eq!(store().digest(&path, &stamp).unwrap(), of_abc);

        fs::remove_file(&path).unwrap();
        assert_eq!(store().digest(&path, &stamp).unwrap(), of_abc, "a later start must not read the file");
        fs::write(&path, "abcd").unwrap();
        assert_ne!(store().digest(&path, &FileStamp::of(&path).unwrap()).unwrap(), of_abc);
    }
}
