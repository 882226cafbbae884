//! Checks each circuit in the `--circom` folder.

use proofyard_circom::AnyKey;
use proofyard_circom_jobs::{Folder, Limits};

use super::finding::{Check, Finding};
use crate::flags::CircomFlag;

pub fn examine(flag: &CircomFlag, limits: Limits) -> Vec<Finding> {
    let folder = match flag.folder() {
        Ok(folder) => folder,
        Err(error) => {
            return vec![Check::Circom.problem(
                format!("{error:#}"),
                "point --circom at a folder that this user can read",
            )];
        }
    };
    let names = folder.names();
    if let Some(path) = folder.path().filter(|_| names.is_empty()) {
        let detail = format!("{} has no circuit", path.display());
        return vec![Check::Circom.warning(
            detail,
            "put NAME.zkey there, with a name of up to 100 bytes",
        )];
    }
    names
        .iter()
        .map(|name| circuit(&folder, name, limits))
        .collect()
}

fn circuit(folder: &Folder, name: &str, limits: Limits) -> Finding {
    let key = match folder.key(name) {
        Ok((key, _)) => key,
        Err(refusal) => {
            return Check::Circom.problem(
                refusal,
                "unless it is still being copied, replace it or move it away",
            );
        }
    };
    if let Err(error) = key.check_contents() {
        return Check::Circom.problem(error, "fetch that file again");
    }
    let mut detail = format!("{name}: {}, {} wires", key.curve(), key.shape().wires);
    let remedy = "use the file that circom wrote with this key's circuit";
    match has_calculator(folder, name, &key, limits) {
        Ok(true) => detail += "; takes witnesses and inputs",
        Ok(false) => detail += "; takes only witnesses, with no .wasm file",
        Err(cause) => {
            return Check::Circom.problem(format!("{name} takes no input: {cause}"), remedy);
        }
    }
    let r1cs = folder.r1cs(name).ok().filter(|path| path.exists());
    match r1cs.map(|path| key.check_r1cs(&path)) {
        Some(Ok(())) => Check::Circom.ok(detail),
        None => Check::Circom.ok(detail + "; names no broken constraint, with no .r1cs file"),
        Some(Err(error)) => Check::Circom.warning(format!("{name}: {error}"), remedy),
    }
}

fn has_calculator(
    folder: &Folder,
    name: &str,
    key: &AnyKey,
    limits: Limits,
) -> Result<bool, String> {
    let Some(program) = folder.program(name) else {
        return Ok(false);
    };
    let program = program.map_err(|refusal| refusal.detail)?;
    let fits = program
        .calculator
        .check_fits(key.curve(), key.shape().wires, limits);
    fits.map(|()| true).map_err(|fault| fault.detail)
}
