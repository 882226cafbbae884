//! What a calculator imports.

use wasmi::{Caller, Engine, Error, Linker, Module, StoreLimits};

const MODULE: &str = "runtime";
const EXCEPTION: &str = "exceptionHandler";
const ERROR_MESSAGE: &str = "printErrorMessage";
/// These are the circuit's `log()`, which may print secrets.
const LOGS: [&str; 2] = ["showSharedRWMemory", "writeBufferMessage"];
const DEBUG_LOG: &str = "printDebug";
const MAX_MESSAGE_CHARS: usize = 200;
/// Ample for reading that many.
const MESSAGE_FUEL: u64 = 1 << 20;

/// What one run has told the host.
pub struct State {
    pub limits: StoreLimits,
    /// The code that it stopped with.
    pub exception: Option<i32>,
    /// The first place in the circuit's source that it named.
    pub message: Option<String>,
}

pub fn check_imports(module: &Module) -> Result<(), String> {
    let names = || {
        module
            .imports()
            .map(|import| (import.module(), import.name()))
    };
    if names().any(|name| name == ("env", "memory")) {
        return Err("it is from circom 1; compile it with circom 2, or send a .wtns file".into());
    }
    let known = [EXCEPTION, ERROR_MESSAGE, DEBUG_LOG, LOGS[0], LOGS[1]];
    match names().find(|(from, name)| *from != MODULE || !known.contains(name)) {
        Some((from, name)) => Err(format!(
            "it imports {name:?} from {from:?}, as circom 2.0 to 2.2 do not; send a .wtns file"
        )),
        None => Ok(()),
    }
}

pub fn linker(engine: &Engine) -> Result<Linker<State>, Error> {
    let mut linker = Linker::new(engine);
    linker.func_wrap(MODULE, EXCEPTION, stop)?;
    linker.func_wrap(MODULE, ERROR_MESSAGE, read_message)?;
    linker.func_wrap(MODULE, DEBUG_LOG, |_: i32| {})?;
    for log in LOGS {
        linker.func_wrap(MODULE, log, || {})?;
    }
    Ok(linker)
}

fn stop(mut caller: Caller<State>, code: i32) -> Result<(), Error> {
    caller.data_mut().exception = Some(code);
    Err(Error::new("the circuit raised an exception"))
}

/// It has a template's name and a line's number.
fn read_message(mut caller: Caller<State>) -> Result<(), Error> {
    let export = caller.get_export("getMessageChar");
    let (None, Some(next_char)) = (
        &caller.data().message,
        export.and_then(|export| export.into_func()),
    ) else {
        return Ok(());
    };
    let next_char = next_char.typed::<(), u32>(&caller)?;
    caller.set_fuel(MESSAGE_FUEL)?;
    let mut message = String::new();
    for _ in 0..MAX_MESSAGE_CHARS {
        match next_char.call(&mut caller, ())? as u8 {
            0 => break,
            byte if byte.is_ascii_graphic() => message.push(byte.into()),
            _ => message.push(' '),
        }
    }
    caller.data_mut().message = Some(message.trim().into());
    Ok(())
}
