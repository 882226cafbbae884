//! One run of a calculator. Field elements pass one at a time, through a buffer in its memory.

use std::fmt::Display;
use std::time::Instant;

use bytesize::ByteSize;
use proofyard_circom::CurveName;
use proofyard_circom::curve::{Plain, ZERO};
use proofyard_types::{Fault, FaultCode};
use wasmi::errors::{ErrorKind, InstantiationError};
use wasmi::{
    Error, Instance, Memory, Module, Store, StoreLimitsBuilder, TrapCode, TypedFunc,
    TypedResumableCall, WasmParams, WasmResults,
};

use super::runtime::{State, linker};
use super::{Limits, no_such_signal};
use crate::json::quoted;

/// The clock is read each time that so much is used up: about every 10 ms.
const FUEL_SLICE: u64 = 10_000_000;
/// Real ones have a function for each template.
const MAX_TABLE_ELEMENTS: usize = 1 << 20;
const VERSION: u32 = 2;
const LIMBS: u32 = 8;

/// The codes that a module stops with.
const NO_SUCH_SIGNAL: i32 = 1;
const TOO_MANY_VALUES: i32 = 2;
const SET_TWICE: i32 = 3;
const ASSERTION_FAILED: i32 = 4;
const OUT_OF_MEMORY: i32 = 5;
const PAST_THE_ARRAY: i32 = 6;

/// A module that fits its key, and is ready for its input.
pub struct Running {
    machine: Machine,
    memory: Memory,
    buffer: usize,
    set_input_signal: TypedFunc<(u32, u32, u32), ()>,
}

/// An instance, held to its limits.
struct Machine {
    store: Store<State>,
    instance: Instance,
    limits: Limits,
    started: Instant,
}

fn bad_module(cause: impl Display) -> Fault {
    Fault::new(
        FaultCode::BadParameters,
        format!("the circuit's .wasm file cannot be used: {cause}"),
    )
}

fn out_of_memory(limits: Limits) -> Fault {
    let limit = ByteSize(limits.memory_bytes);
    let detail =
        format!("computing the witness needs more than the limit of {limit}; send a .wtns file");
    Fault::new(FaultCode::OutOfMemory, detail)
}

fn halves(hash: u64) -> (u32, u32) {
    ((hash >> 32) as u32, hash as u32)
}

impl Running {
    pub fn start(
        module: &Module,
        curve: CurveName,
        wires: usize,
        limits: Limits,
    ) -> Result<Self, Fault> {
        let mut machine = Machine::new(module, limits)?;
        if machine.ask("getVersion")? != VERSION || machine.ask("getFieldNumLen32")? != LIMBS {
            return Err(bad_module(
                "it is not from circom 2, or its prime is not of 256 bits",
            ));
        }
        let memory = machine.instance.get_memory(&machine.store, "memory");
        let mut running = Self {
            memory: memory.ok_or_else(|| bad_module("it exports no memory"))?,
            buffer: machine.ask("getSharedRWMemoryStart")? as usize,
            set_input_signal: machine.function("setInputSignal")?,
            machine,
        };

        running.machine.run::<_, ()>("getRawPrime", ())?;
        if running.read_buffer()?[..] != curve.order() {
            return Err(bad_module(format!(
                "it is not for {curve}, as the key is; see circom's --prime"
            )));
        }
        let size = running.machine.ask("getWitnessSize")? as usize;
        if size != wires {
            return Err(bad_module(format!(
                "it gives {size} values, and the key has {wires} wires; they are of different builds of the circuit"
            )));
        }
        running.machine.run::<_, ()>("init", 0)?;
        Ok(running)
    }

    /// Zero for an unknown name. Early modules of circom 2.0 do not tell.
    pub fn signal_size(&mut self, hash: u64) -> Result<Option<usize>, Fault> {
        let Ok(function) = self.machine.function("getInputSignalSize") else {
            return Ok(None);
        };
        let size: i32 = self.machine.call(&function, halves(hash))?;
        Ok(Some(size.max(0) as usize))
    }

    /// How many values all of its inputs take.
    pub fn input_size(&mut self) -> Result<usize, Fault> {
        Ok(self.machine.ask("getInputSize")? as usize)
    }

    pub fn set_input(
        &mut self,
        name: &str,
        hash: u64,
        index: usize,
        value: Plain,
    ) -> Result<(), Fault> {
        self.memory
            .write(&mut self.machine.store, self.buffer, &value)
            .map_err(bad_module)?;
        let (high, low) = halves(hash);
        let outcome = self
            .machine
            .call(&self.set_input_signal, (high, low, index as u32));
        outcome.map_err(|fault| match self.machine.store.data().exception {
            Some(NO_SUCH_SIGNAL) => no_such_signal(name),
            Some(TOO_MANY_VALUES | SET_TWICE | PAST_THE_ARRAY) => {
                let detail = format!("the input {} is more than the circuit takes", quoted(name));
                Fault::new(FaultCode::InvalidField, detail)
            }
            _ => fault,
        })
    }

    pub fn witness(&mut self, wires: usize) -> Result<Vec<Plain>, Fault> {
        let get_witness: TypedFunc<u32, ()> = self.machine.function("getWitness")?;
        let mut values = Vec::with_capacity(wires);
        for wire in 0..wires as u32 {
            self.machine.call(&get_witness, wire)?;
            values.push(self.read_buffer()?);
        }
        Ok(values)
    }

    fn read_buffer(&self) -> Result<Plain, Fault> {
        let mut value = ZERO;
        self.memory
            .read(&self.machine.store, self.buffer, &mut value)
            .map_err(bad_module)?;
        Ok(value)
    }
}

impl Machine {
    fn new(module: &Module, limits: Limits) -> Result<Self, Fault> {
        let state = State {
            limits: StoreLimitsBuilder::new()
                .memories(1)
                .memory_size(limits.memory_bytes as usize)
                .tables(1)
                .table_elements(MAX_TABLE_ELEMENTS)
                .trap_on_grow_failure(true)
                .build(),
            exception: None,
            message: None,
        };
        let mut store = Store::new(module.engine(), state);
        store.limiter(|state| &mut state.limits);
        let started = Instant::now();
        let instance = linker(module.engine())
            .and_then(|linker| linker.instantiate_and_start(&mut store, module));
        let instance = instance.map_err(|cause| match cause.kind() {
            ErrorKind::Instantiation(InstantiationError::FailedToInstantiateMemory(_)) => {
                out_of_memory(limits)
            }
            _ => bad_module(cause),
        })?;
        Ok(Self {
            store,
            instance,
            limits,
            started,
        })
    }

    fn function<P: WasmParams, R: WasmResults>(
        &self,
        name: &str,
    ) -> Result<TypedFunc<P, R>, Fault> {
        let function = self.instance.get_typed_func(&self.store, name);
        function.map_err(|_| bad_module(format!("it lacks circom's function {name}")))
    }

    fn run<P: WasmParams, R: WasmResults>(&mut self, name: &str, arguments: P) -> Result<R, Fault> {
        self.call(&self.function(name)?, arguments)
    }

    /// Calls a function that only returns a number.
    fn ask(&mut self, name: &str) -> Result<u32, Fault> {
        self.run(name, ())
    }

    fn call<P: WasmParams, R: WasmResults>(
        &mut self,
        function: &TypedFunc<P, R>,
        arguments: P,
    ) -> Result<R, Fault> {
        let mut progress = function.call_resumable(&mut self.store, arguments);
        loop {
            let paused = match progress {
                Ok(TypedResumableCall::Finished(result)) => return Ok(result),
                Ok(TypedResumableCall::OutOfFuel(paused)) => paused,
                Ok(TypedResumableCall::HostTrap(trap)) => {
                    return Err(self.explain(trap.host_error()));
                }
                Err(trap) => return Err(self.explain(&trap)),
            };
            let limit = self.limits.time;
            if self.started.elapsed() > limit {
                let detail = format!(
                    "computing the witness took longer than the limit of {limit:.0?}; send a .wtns file"
                );
                return Err(Fault::new(FaultCode::TimedOut, detail));
            }
            self.store
                .set_fuel(FUEL_SLICE.max(paused.required_fuel()))
                .map_err(bad_module)?;
            progress = paused.resume(&mut self.store);
        }
    }

    fn explain(&self, trap: &Error) -> Fault {
        let State {
            exception, message, ..
        } = self.store.data();
        let what = match (exception, trap.as_trap_code()) {
            (Some(OUT_OF_MEMORY), _) | (_, Some(TrapCode::GrowthOperationLimited)) => {
                return out_of_memory(self.limits);
            }
            (Some(ASSERTION_FAILED), _) => "a constraint or an assertion failed".into(),
            (Some(code), _) => format!("it stopped with circom's code {code}"),
            // Such as a division by zero.
            (None, _) => format!("it stopped with \"{trap}\""),
        };
        let place = message.as_ref().map(|place| format!(" ({place})"));
        let detail = format!(
            "the input does not satisfy the circuit: {what}{}",
            place.unwrap_or_default()
        );
        Fault::new(FaultCode::UnsatisfiedWitness, detail)
    }
}
