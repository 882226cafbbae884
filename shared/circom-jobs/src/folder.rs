//! The folder of `--circom`. Each call sees its files as they are now, and reads only those that
//! have changed.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use proofyard_circom::{AnyKey, Stamp};
use proofyard_workload::{CircuitSpec, Code, Refusal, Result};

use crate::calculator::Calculator;
use crate::json::quoted;

const MAX_NAME_BYTES: usize = 100;
/// They are kept in the job's record, which every step reads and writes.
const MAX_PUBLIC_SIGNALS: usize = 10_000;
const MAX_WASM_BYTES: u64 = 1 << 30;
const MAX_NAMES_IN_ERROR: usize = 10;

/// It holds `NAME.zkey`, and may hold `NAME.r1cs` and `NAME.wasm` or `NAME_js/NAME.wasm`.
pub struct Folder {
    /// Without one, there is no circuit.
    path: Option<PathBuf>,
    is_taken: fn(&str) -> bool,
    keys: Cache<(AnyKey, CircuitSpec)>,
    programs: Cache<Arc<Program>>,
}

/// A circuit's witness calculator.
pub struct Program {
    /// Of its file, so that no node runs another build.
    pub digest: String,
    pub calculator: Calculator,
}

/// What came of reading each circuit's file.
struct Cache<T>(Mutex<HashMap<String, (Stamp, Result<T>)>>);

impl<T: Clone> Cache<T> {
    /// `None` if there is no such file.
    fn get(&self, name: &str, path: &Path, read: impl FnOnce() -> Result<T>) -> Option<Result<T>> {
        let Some(stamp) = Stamp::of(path) else {
            self.0.lock().remove(name);
            return None;
        };
        if let Some((read_at, outcome)) = self.0.lock().get(name)
            && *read_at == stamp
        {
            return Some(outcome.clone());
        }
        let outcome = read();
        // A file that would not even open may do so next time.
        if outcome.is_ok() || path.is_file() && fs::File::open(path).is_ok() {
            self.0.lock().insert(name.into(), (stamp, outcome.clone()));
        }
        Some(outcome)
    }

    /// An open file keeps its room on the disk.
    fn keep_only(&self, names: &[String]) {
        self.0.lock().retain(|name, _| names.contains(name));
    }
}

impl Folder {
    /// `is_taken` tells the names of another workload's circuits.
    pub fn new(path: Option<PathBuf>, is_taken: fn(&str) -> bool) -> Self {
        Self {
            path,
            is_taken,
            keys: Cache(Mutex::default()),
            programs: Cache(Mutex::default()),
        }
    }

    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// Whether a circuit of this name would be one of these, and not the other workload's.
    pub fn owns(&self, name: &str) -> bool {
        !(self.is_taken)(name)
    }

    /// Those that have a `.zkey` file, usable or not, in order. Hidden files are left out.
    pub fn names(&self) -> Vec<String> {
        let names = self.names_before(&[".zkey"]);
        self.keys.keep_only(&names);
        names
    }

    /// Of the usable ones, by circuit. They need no key beside them.
    pub fn program_digests(&self) -> BTreeMap<String, String> {
        let names = self.names_before(&[".wasm", "_js"]);
        self.programs.keep_only(&names);
        let entry = |name: String| {
            let digest = self.program(&name)?.ok()?.digest.clone();
            Some((name, digest))
        };
        names.into_iter().filter_map(entry).collect()
    }

    fn names_before(&self, suffixes: &[&str]) -> Vec<String> {
        let name_in = |file: String| {
            suffixes
                .iter()
                .find_map(|suffix| file.strip_suffix(suffix).map(String::from))
        };
        let entries = self.path.iter().flat_map(fs::read_dir).flatten().flatten();
        let files = entries.filter_map(|entry| entry.file_name().into_string().ok());
        let mut names: Vec<_> = files.filter_map(name_in).collect();
        names.retain(|name| is_plain(name));
        names.sort();
        names.dedup();
        names
    }

    /// Those whose keys are usable.
    pub fn circuits(&self) -> Vec<CircuitSpec> {
        let keys = self.names().into_iter().flat_map(|name| self.key(&name));
        keys.map(|(_, spec)| spec).collect()
    }

    pub fn key(&self, name: &str) -> Result<(AnyKey, CircuitSpec)> {
        let path = self.file(name, &format!("{name}.zkey"))?;
        let key = self.keys.get(name, &path, || self.read_key(name, &path));
        key.unwrap_or_else(|| Err(self.no_such_circuit(name)))
    }

    fn read_key(&self, name: &str, path: &Path) -> Result<(AnyKey, CircuitSpec)> {
        let bad = |cause| Code::BadParameters.because(format!("cannot use {path:?}: {cause}"));
        if !self.owns(name) {
            return Err(bad(
                "a built-in circuit has that name; rename its files".into()
            ));
        }
        let key =
            AnyKey::open(path).map_err(|cause| Code::BadParameters.because(cause.to_string()))?;
        let shape = key.shape();
        if shape.public > MAX_PUBLIC_SIGNALS {
            let count = shape.public;
            return Err(bad(format!(
                "it has {count} public signals, and a cluster's limit is {MAX_PUBLIC_SIGNALS}"
            )));
        }
        let spec = CircuitSpec {
            circuit: name.into(),
            key: format!("zkey:{}", key.fingerprint()),
            express: false,
            // A wire takes most as a full scalar with a run of its own, and one bit more.
            assignment_bytes: 41 * shape.wires as u64 + 4,
        };
        Ok((key, spec))
    }

    /// Where its constraints would be.
    pub fn r1cs(&self, name: &str) -> Result<PathBuf> {
        self.file(name, &format!("{name}.r1cs"))
    }

    /// `None` if the circuit has no `.wasm` file.
    pub fn program(&self, name: &str) -> Option<Result<Arc<Program>>> {
        let places = [format!("{name}.wasm"), format!("{name}_js/{name}.wasm")];
        let path = places
            .iter()
            .flat_map(|place| self.file(name, place))
            .find(|path| path.exists())?;
        self.programs.get(name, &path, || {
            let program = read_program(&path);
            program.map_err(|cause| {
                Code::BadParameters.because(format!("cannot use {path:?}: {cause}"))
            })
        })
    }

    /// One of a circuit's. No name leads out of the folder.
    fn file(&self, name: &str, file: &str) -> Result<PathBuf> {
        match &self.path {
            Some(folder) if is_plain(name) => Ok(folder.join(file)),
            _ => Err(self.no_such_circuit(name)),
        }
    }

    fn no_such_circuit(&self, name: &str) -> Refusal {
        let names = self.names();
        let shown: Vec<_> = names
            .iter()
            .take(MAX_NAMES_IN_ERROR)
            .map(|name| quoted(name))
            .collect();
        let why = match (&self.path, names.len()) {
            (None, _) => "this server was started without --circom".into(),
            (_, 0) => "the --circom folder has no .zkey file".into(),
            (_, count) if count == shown.len() => {
                format!("the --circom folder has {}", shown.join(", "))
            }
            (_, count) => format!("GET /v1/circuits lists the {count} that there are"),
        };
        Code::MissingParameters.because(format!("there is no circuit {}: {why}", quoted(name)))
    }
}

/// Whether it would do as a file's name, and on one line of a log.
fn is_plain(name: &str) -> bool {
    let is_odd = |letter: char| letter == '/' || letter.is_control();
    (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.starts_with('.') && !name.contains(is_odd)
}

fn read_program(path: &Path) -> Result<Arc<Program>, String> {
    let file = path.metadata().map_err(|cause| cause.to_string())?;
    if !file.is_file() || file.len() > MAX_WASM_BYTES {
        return Err("it is not a regular file of up to 1 GiB".into());
    }
    let wasm = fs::read(path).map_err(|cause| cause.to_string())?;
    Ok(Arc::new(Program {
        digest: blake3::hash(&wasm).to_hex()[..32].into(),
        calculator: Calculator::new(&wasm)?,
    }))
}
