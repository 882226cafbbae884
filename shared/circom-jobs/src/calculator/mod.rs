//! The witness calculator that circom 2 writes: a WebAssembly module, which is run by an interpreter
//! with no access to the host.

mod instance;
mod runtime;

use std::collections::HashMap;
use std::hash::Hasher;
use std::time::Duration;

use instance::Running;
use proofyard_circom::CurveName;
use proofyard_circom::curve::Plain;
use proofyard_types::{Fault, FaultCode};
use proofyard_workload::{Code, Result};
use wasmi::{CompilationMode, Config, Engine, Module};

use crate::input::for_each_value;
use crate::json::quoted;

/// For one witness.
#[derive(Clone, Copy)]
pub struct Limits {
    pub memory_bytes: u64,
    pub time: Duration,
}

/// A module that imports only what circom's do.
pub struct Calculator(Module);

/// How many values a signal takes, if the module tells, and how many it has had.
struct Signal {
    size: Option<usize>,
    given: usize,
}

impl Calculator {
    /// An error says what is wrong with the file.
    pub fn new(wasm: &[u8]) -> Result<Self, String> {
        let mut config = Config::default();
        // Fuel is how a run is interrupted, so nothing may run before it has some.
        config
            .consume_fuel(true)
            .allow_start_fn(false)
            .compilation_mode(CompilationMode::Eager);
        let module = Module::new(&Engine::new(&config), wasm)
            .map_err(|cause| format!("it is cut short, or is not WebAssembly: {cause}"))?;
        runtime::check_imports(&module)?;
        Ok(Self(module))
    }

    /// Refuses unless it makes witnesses for a key on that curve with so many wires.
    pub fn check_fits(&self, curve: CurveName, wires: usize, limits: Limits) -> Result<(), Fault> {
        Running::start(&self.0, curve, wires, limits).map(drop)
    }

    /// The value of each wire, given the JSON of the input signals.
    pub fn witness(
        &self,
        input: &str,
        curve: CurveName,
        wires: usize,
        limits: Limits,
    ) -> Result<Vec<Plain>, Fault> {
        let mut running = Running::start(&self.0, curve, wires, limits)?;
        let mut signals = HashMap::new();
        let mut fault = None;
        let walked = for_each_value(input, curve, &mut |name, value| {
            fault = set_next(&mut running, &mut signals, name, value).err();
            match fault {
                Some(_) => Err(Code::Internal.because("the calculator stopped")),
                None => Ok(()),
            }
        });
        walked.map_err(|refusal| fault.unwrap_or(refusal.into()))?;
        check_complete(&signals, running.input_size()?)?;
        running.witness(wires)
    }
}

/// The last of all values runs the circuit.
fn set_next(
    running: &mut Running,
    signals: &mut HashMap<String, Signal>,
    name: &str,
    value: Plain,
) -> Result<(), Fault> {
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(name.as_bytes());
    let hash = hasher.finish();
    if !signals.contains_key(name) {
        let size = running.signal_size(hash)?;
        signals.insert(name.into(), Signal { size, given: 0 });
    }
    let signal = signals.get_mut(name).expect("it was just added");
    match signal.size {
        Some(0) => return Err(no_such_signal(name)),
        Some(size) if signal.given == size => {
            let detail = format!(
                "the input {} has more than the {size} values that the circuit takes",
                quoted(name)
            );
            return Err(Fault::new(FaultCode::InvalidField, detail));
        }
        _ => {}
    }
    running.set_input(name, hash, signal.given, value)?;
    signal.given += 1;
    Ok(())
}

fn no_such_signal(name: &str) -> Fault {
    let detail = format!(
        "the circuit has no input {}; check its spelling",
        quoted(name)
    );
    Fault::new(FaultCode::InvalidField, detail)
}

/// A module that lacks a value raises nothing, and leaves zeros.
fn check_complete(signals: &HashMap<String, Signal>, expected: usize) -> Result<(), Fault> {
    let missing = |detail| Err(Fault::new(FaultCode::MissingField, detail));
    for (name, Signal { size, given }) in signals {
        if let Some(size) = size.filter(|size| size > given) {
            return missing(format!(
                "the input {} has {given} values, and the circuit takes {size}",
                quoted(name)
            ));
        }
    }
    let given: usize = signals.values().map(|signal| signal.given).sum();
    if given < expected {
        return missing(format!(
            "an input is missing: {given} values are given, and the circuit takes {expected}"
        ));
    }
    Ok(())
}
