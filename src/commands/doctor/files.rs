use bytesize::ByteSize;
use proofyard_filecoin::params::Inspected;
use proofyard_filecoin::{CircuitId, ParamStore};
use proofyard_workload::Code;

use super::{Check, Finding};
use crate::flags::DataFlag;

const DATA: Check = Check("data");
const PARAMETERS: Check = Check("parameters");

pub fn data_folder(flag: &DataFlag) -> Finding {
    let write = |folder: std::path::PathBuf| anyhow::Ok(tempfile::NamedTempFile::new_in(&folder).map(|_| folder)?);
    match flag.created().and_then(write) {
        Ok(folder) => DATA.ok(format!("{} is writable", folder.display())),
        Err(error) => DATA.problem(format!("{error:#}"), "point --data at a folder that this user can write to"),
    }
}

/// Returns the circuits that this host could prove. A host that proves nothing needs only their keys.
pub fn parameters(store: &ParamStore, proves: bool, findings: &mut Vec<Finding>) -> Vec<Inspected> {
    let (folder, keys_only) = (store.folder().display(), if proves { "" } else { " --keys-only" });
    let (present, mut provable) = (store.present(), Vec::new());
    let mut examine = |circuit: CircuitId| {
        let fetch = format!("run `proofyard params fetch {circuit}{keys_only} --params {folder}`");
        match store.verifying_key(circuit).and_then(|_| proves.then(|| store.inspect(circuit)).transpose()) {
            Ok(None) => PARAMETERS.ok(format!("{circuit}: its key")),
            Ok(Some(file)) => {
                provable.push(file);
                let size = format!("{circuit}: {}", ByteSize(file.bytes));
                let unhashed = format!("{size}, not hashed yet, which its first job would wait for");
                let check = format!("run `proofyard params check {circuit} --params {folder}`");
                if file.awaits_hashing { PARAMETERS.warning(unhashed, check) } else { PARAMETERS.ok(size) }
            }
            Err(refusal) if refusal.code == Code::MissingParameters => PARAMETERS
                .warning(format!("{circuit}: one of its two files is missing"), format!("to prove it, {fetch}")),
            Err(refusal) => {
                PARAMETERS.problem(format!("{circuit}: {refusal}"), format!("move the file away, and {fetch}"))
            }
        }
    };
    findings.extend(present.iter().copied().map(&mut examine));
    if present.is_empty() || (proves && provable.is_empty()) {
        findings.push(PARAMETERS.problem(
            format!("{folder} has no usable circuit"),
            format!(
                "run `proofyard params fetch porep-32g wpost-32g winning-32g{keys_only}`, or point --params at the folder \
                 that Lotus or Curio uses"
            ),
        ));
    }
    provable
}
