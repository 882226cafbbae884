//! Writes generated parameters under the official names.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bellperson::groth16::aggregate::setup_fake_srs;
use proofyard_groth16::derived::Derivation;
use proofyard_groth16::setup::{Setup, Trapdoor};
use proofyard_groth16::{Backend, ParamFile};
use rand::rngs::OsRng;
use tempfile::{NamedTempFile, TempPath};

use crate::protocol::param_names::{ParamName, ParamSet};
use crate::stock;

/// Twice what the largest non-interactive PoRep needs.
const AGGREGATED_PROOFS: usize = 256;

/// Makes a set's files from fresh secrets. They appear only when whole, and never replace a file.
/// `progress` is told the bytes just written and the total.
pub fn generate(
    set: ParamSet,
    folder: &Path,
    backend: &dyn Backend,
    progress: &(dyn Fn(u64, u64) + Sync),
) -> Result<Vec<PathBuf>> {
    generate_from(Trapdoor::random(OsRng), set, folder, backend, progress)
}

/// Also writes a circuit's derived file beside them. The secrets make that far quicker than
/// [`ParamStore::derive`](super::ParamStore::derive).
pub fn generate_with_derived(
    set: ParamSet,
    folder: &Path,
    backend: &dyn Backend,
    progress: &(dyn Fn(u64, u64) + Sync),
) -> Result<Vec<PathBuf>> {
    let trapdoor = Trapdoor::random(OsRng);
    let mut paths = generate_from(trapdoor, set, folder, backend, progress)?;
    if let ParamSet::Circuit(circuit) = set
        && !circuit.kind.is_express()
    {
        let compiled = stock::compile(circuit)?;
        let params = ParamFile::open(&folder.join(ParamName::Params(circuit).file_name()))?;
        let path = folder.join(circuit.derived_name());
        let maker = backend.point_maker(compiled.shape.rows() + compiled.shape.variables())?;
        Derivation::new(&compiled, &params, &path)?.run_with_trapdoor(trapdoor, &*maker)?;
        paths.push(path);
    }
    Ok(paths)
}

fn generate_from(
    trapdoor: Trapdoor,
    set: ParamSet,
    folder: &Path,
    backend: &dyn Backend,
    progress: &(dyn Fn(u64, u64) + Sync),
) -> Result<Vec<PathBuf>> {
    let paths: Vec<_> = set
        .files()
        .into_iter()
        .map(|name| folder.join(name.file_name()))
        .collect();
    for path in &paths {
        ensure!(
            path.symlink_metadata().is_err(),
            "{} exists already, and parameters are never overwritten",
            path.display()
        );
    }
    let cannot_write = || format!("cannot write to {}", folder.display());
    std::fs::create_dir_all(folder).with_context(cannot_write)?;
    let files = paths
        .iter()
        .map(|path| unfinished(path))
        .collect::<Result<Vec<_>>>()?;

    // The first file is the key that a verifier needs.
    let mut key = Vec::new();
    match set {
        ParamSet::Circuit(circuit) => {
            let compiled = stock::compile(circuit)?;
            let setup = Setup::new(&compiled, trapdoor);
            let maker = backend.point_maker(setup.points())?;
            let report = |bytes| progress(bytes, setup.file_bytes());
            let verifying_key = setup.write(files[1].path(), &*maker, &report)?;
            verifying_key.write(&mut key)?;
        }
        ParamSet::SnarkPack => {
            setup_fake_srs::<blstrs::Bls12, _>(&mut OsRng, AGGREGATED_PROOFS).write(&mut key)?
        }
    }
    std::fs::write(&files[0], key).with_context(cannot_write)?;
    for (file, path) in files.into_iter().zip(&paths) {
        file.persist_noclobber(path)
            .with_context(|| format!("cannot create {}", path.display()))?;
    }
    Ok(paths)
}

/// Its name is fixed, so that what an interrupted run left, which may be tens of GiB, is reused and
/// not added to.
fn unfinished(path: &Path) -> Result<NamedTempFile> {
    let path = std::path::absolute(path.with_added_extension("unfinished"))?;
    let file = File::options()
        .create(true)
        .append(true)
        .open(&path)
        .with_context(|| format!("cannot write {}", path.display()))?;
    ensure!(
        !matches!(file.try_lock(), Err(TryLockError::WouldBlock)),
        "another process is writing {}",
        path.display()
    );
    let path = TempPath::try_from_path(path)?;
    Ok(NamedTempFile::from_parts(file, path))
}
