//! Writes generated parameters under the official names.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use proofyard_groth16::Backend;
use proofyard_groth16::setup::{Setup, Trapdoor};
use tempfile::{NamedTempFile, TempPath};

use crate::param_store::{Extension, file_name};
use crate::{CircuitId, stock};

/// Makes a `.params` and a `.vk` file from fresh secrets. They appear only when whole, and never replace a file.
/// `progress` is told the bytes just written and the total.
pub fn generate_params(
    circuit: CircuitId,
    folder: &Path,
    backend: &dyn Backend,
    progress: &(dyn Fn(u64, u64) + Sync),
) -> Result<[PathBuf; 2]> {
    let paths = [Extension::Params, Extension::Key].map(|extension| folder.join(file_name(circuit, extension)));
    for path in &paths {
        ensure!(
            path.symlink_metadata().is_err(),
            "{} exists already, and parameters are never overwritten",
            path.display()
        );
    }
    let cannot_write = || format!("cannot write to {}", folder.display());
    std::fs::create_dir_all(folder).with_context(cannot_write)?;
    let (params, key) = (unfinished(&paths[0])?, unfinished(&paths[1])?);

    let compiled = stock::compile(circuit)?;
    let setup = Setup::new(&compiled, Trapdoor::random(rand::rngs::OsRng));
    let maker = backend.point_maker(setup.points())?;
    let verifying_key = setup.write(params.path(), &*maker, &|bytes| progress(bytes, setup.file_bytes()))?;
    let mut bytes = Vec::new();
    verifying_key.write(&mut bytes).and_then(|()| std::fs::write(&key, bytes)).with_context(cannot_write)?;
    for (file, path) in [params, key].into_iter().zip(&paths) {
        file.persist_noclobber(path).with_context(|| format!("cannot create {}", path.display()))?;
    }
    Ok(paths)
}

/// Its name is fixed, so that what an interrupted run left, which may be tens of GiB, is reused and not added to.
fn unfinished(path: &Path) -> Result<NamedTempFile> {
    let path = std::path::absolute(path.with_added_extension("unfinished"))?;
    let file = File::options()
        .create(true)
        .append(true)
        .open(&path)
        .with_context(|| format!("cannot write {}", path.display()))?;
    ensure!(!matches!(file.try_lock(), Err(TryLockError::WouldBlock)), "another process is writing {}", path.display());
    Ok(NamedTempFile::from_parts(file, TempPath::try_from_path(path)?))
}
