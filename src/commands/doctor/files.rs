//! Checks the data folder and the parameter files.

use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use proofyard_filecoin::params::{DerivedState, Inspected, ParamName};
use proofyard_filecoin::{CircuitId, ParamStore};
use proofyard_workload::{Code, Refusal};

use super::finding::{Check, Finding};
use crate::flags::DataFlag;

pub fn data_folder(flag: &DataFlag) -> Finding {
    match try_writing(flag) {
        Ok(folder) => Check::Data.ok(format!("{} is writable", folder.display())),
        Err(error) => Check::Data.problem(
            format!("{error:#}"),
            "point --data at a folder that this user can write to",
        ),
    }
}

fn try_writing(flag: &DataFlag) -> anyhow::Result<PathBuf> {
    let folder = flag.created()?;
    tempfile::NamedTempFile::new_in(&folder)?;
    Ok(folder)
}

/// Returns the circuits that this host could prove. A host that proves nothing needs only their keys.
pub fn parameters(store: &ParamStore, proves: bool, findings: &mut Vec<Finding>) -> Vec<Inspected> {
    let folder = store.folder().display();
    if let Some(path) = first_forbidden(store.folder(), proves) {
        let detail = format!("this user may not read {}", path.display());
        let remedy = format!("give it read access, as with `chmod -R a+rX {folder}`");
        findings.push(Check::Parameters.problem(detail, remedy));
        return Vec::new();
    }

    let keys_only = if proves { "" } else { " --keys-only" };
    let mut provable = Vec::new();
    let mut any_usable = false;
    for circuit in store.present() {
        let found = inspect(store, circuit, proves);
        any_usable |= found.is_ok();
        match found {
            Ok(None) => findings.push(Check::Parameters.ok(format!("{circuit}: its key"))),
            Ok(Some(file)) => {
                findings.push(whole_file(circuit, &file, store.folder()));
                findings.extend(derived_file(store, circuit));
                provable.push(file);
            }
            Err(refusal) => {
                let fetch =
                    format!("run `proofyard params fetch {circuit}{keys_only} --params {folder}`");
                findings.push(unusable(circuit, &refusal, &fetch));
            }
        }
    }
    if store.has_entry(ParamName::SnarkPack) {
        findings.push(aggregation_key(store));
    }
    if !any_usable {
        let detail = format!("{folder} has no usable circuit");
        let remedy = format!(
            "run `proofyard params fetch porep-32g wpost-32g winning-32g{keys_only}`, or point --params at the folder \
             that Lotus or Curio uses"
        );
        findings.push(Check::Parameters.problem(detail, remedy));
    }
    provable
}

fn aggregation_key(store: &ParamStore) -> Finding {
    let Err(refusal) = store.check_aggregation_key() else {
        return Check::Parameters.ok("snarkpack: the aggregation key");
    };
    let folder = store.folder().display();
    Check::Parameters.problem(
        format!("snarkpack: {refusal}"),
        format!("move the file away, and run `proofyard params fetch snarkpack --params {folder}`"),
    )
}

/// Reads the key, and on a host that proves, looks at the `.params` file too.
fn inspect(
    store: &ParamStore,
    circuit: CircuitId,
    proves: bool,
) -> Result<Option<Inspected>, Refusal> {
    store.verifying_key(circuit)?;
    if !proves {
        return Ok(None);
    }
    Ok(Some(store.inspect(circuit)?))
}

fn whole_file(circuit: CircuitId, file: &Inspected, folder: &Path) -> Finding {
    let size = ByteSize(file.bytes);
    if !file.awaits_hashing {
        return Check::Parameters.ok(format!("{circuit}: {size}"));
    }
    let folder = folder.display();
    Check::Parameters.warning(
        format!("{circuit}: {size}, not hashed yet, which its first job would wait for"),
        format!("run `proofyard params check {circuit} --params {folder}`, with the same --data"),
    )
}

fn derived_file(store: &ParamStore, circuit: CircuitId) -> Option<Finding> {
    let remedy =
        format!("run `proofyard params derive {circuit}`, with the same --params and --data");
    let detail = match store.derived_state(circuit) {
        DerivedState::Good(file) => {
            let detail = format!("{circuit}: its derived file, {}", ByteSize(file.bytes()));
            return Some(Check::Parameters.ok(detail));
        }
        DerivedState::NotChecked(_) => {
            "its derived file is not checked yet, which its first job would wait for".into()
        }
        DerivedState::Unusable(reason) => format!("it is proved more slowly, since {reason}"),
        _ if circuit.gains_by_deriving() => "it would be proved faster with a derived file".into(),
        _ => return None,
    };
    Some(Check::Parameters.warning(format!("{circuit}: {detail}"), remedy))
}

fn unusable(circuit: CircuitId, refusal: &Refusal, fetch: &str) -> Finding {
    if refusal.code == Code::MissingParameters {
        return Check::Parameters.warning(
            format!("{circuit}: one of its two files is missing"),
            format!("to prove it, {fetch}"),
        );
    }
    Check::Parameters.problem(
        format!("{circuit}: {refusal}"),
        format!("unless it is still being copied or mounted, move the file away, and {fetch}"),
    )
}

/// Such a file would otherwise look missing or damaged.
fn first_forbidden(folder: &Path, proves: bool) -> Option<PathBuf> {
    let mut needed = vec![folder.join(".")];
    for circuit in CircuitId::all() {
        needed.push(folder.join(ParamName::Key(circuit).file_name()));
        if proves {
            needed.push(folder.join(ParamName::Params(circuit).file_name()));
        }
    }
    needed.into_iter().find(|path| is_forbidden(path))
}

fn is_forbidden(path: &Path) -> bool {
    // Opening a pipe would wait for ever.
    let is_special = path
        .metadata()
        .is_ok_and(|entry| !entry.is_file() && !entry.is_dir());
    !is_special && File::open(path).is_err_and(|cause| cause.kind() == ErrorKind::PermissionDenied)
}
