//! Makes a node misbehave, for the tests.
//!
//! A fault is on while a file of its name is in the folder `PROOFYARD_FAULTS`.
//!
//! | Fault | What happens |
//! |---|---|
//! | `stall-synthesis`, `stall-kernels` | The step waits. A file with `-pass` added lets one by |
//! | `spin` | A stalled step keeps every core busy |
//! | `break-witness` | The witness breaks a constraint |
//! | `swap-witnesses`, `swap-proofs` | Once, a partition gets the result of the one before |
//! | `mark-assignments` | Each assignment reserves 1 GiB of addresses, so that it can be counted |
//! | `crowded` | No circuit fits beside another |
//! | `too-small` | No circuit fits at all |
//! | `load-error`, `sticky-error` | The device fails while it loads, or in its kernels |
//! | `panic`, `crash` | The kernels end the thread, or the process |
//! | `wrong`, `wrong-once` | Proofs are wrong |
//! | `unsteady-once` | A proof of any kind is wrong, circom's too |
//! | `always-wrong` | So are the self-tests |
//!
//! Each staged assignment also has a file there, whose name starts with `slot-`.

#[cfg(not(debug_assertions))]
compile_error!("the fault-tests feature is not for release builds");

mod keys;

use std::any::Any;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use keys::wrap_keys;
use proofyard_groth16::derived::PointArithmetic;
use proofyard_groth16::setup::PointMaker;
use proofyard_groth16::{
    Arena, Assignment, Backend, Circuit, Device, DeviceOptions, DeviceStatus, Error, KernelTimes,
    ParamFile, Progress, Prover, Result, ScalarBytes, Staged, Sums,
};
use proofyard_workload::{Code, Synthesizer};
use tempfile::NamedTempFile;

/// The self-test's circuit is smaller, and every real one larger.
const REAL_ROWS: usize = 1000;
/// Never touched, so it takes no memory.
const MARK_BYTES: usize = 1 << 30;

fn folder() -> Option<PathBuf> {
    std::env::var_os("PROOFYARD_FAULTS").map(PathBuf::from)
}

fn is_on(fault: &str) -> bool {
    folder().is_some_and(|folder| folder.join(fault).exists())
}

/// Turns the fault off again.
fn is_on_once(fault: &str) -> bool {
    folder().is_some_and(|folder| std::fs::remove_file(folder.join(fault)).is_ok())
}

fn stall_while(fault: &str) {
    if is_on(fault) {
        tracing::warn!(fault, "stalled");
    }
    while is_on(fault) && !is_on_once(&format!("{fault}-pass")) {
        if is_on("spin") {
            spin();
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Takes every thread of the pool that synthesis and the CPU's kernels use.
fn spin() {
    tracing::warn!("spinning");
    rayon::broadcast(|_| {
        while is_on("spin") {
            for _ in 0..100_000 {
                std::hint::spin_loop();
            }
        }
    });
}

/// Keeps `value` for the next caller, and returns what the last one left.
fn exchange<T>(place: &Mutex<Option<T>>, value: T) -> Option<T> {
    place.lock().expect("nothing panics with it").replace(value)
}

fn device_error() -> Error {
    Error::Device("an illegal memory access was encountered".into())
}

pub fn wrap_backend(backend: Box<dyn Backend>) -> Box<dyn Backend> {
    Box::new(FaultyBackend(backend))
}

struct FaultyBackend(Box<dyn Backend>);

impl Backend for FaultyBackend {
    fn default_devices(&self) -> Result<Vec<u32>> {
        self.0.default_devices()
    }

    fn uuid(&self, ordinal: u32) -> Option<String> {
        self.0.uuid(ordinal)
    }

    fn open(&self, ordinal: u32, options: DeviceOptions) -> Result<(Arc<dyn Device>, Arena)> {
        let (device, arena) = self.0.open(ordinal, options)?;
        Ok((Arc::new(FaultyDevice(device)), arena))
    }

    fn point_maker(&self, points: usize) -> Result<Box<dyn PointMaker>> {
        self.0.point_maker(points)
    }

    fn point_arithmetic(&self, ordinal: u32, tile: usize) -> Result<Box<dyn PointArithmetic>> {
        self.0.point_arithmetic(ordinal, tile)
    }
}

struct FaultyDevice(Arc<dyn Device>);

impl Device for FaultyDevice {
    fn status(&self) -> DeviceStatus {
        self.0.status()
    }

    fn has_room(&self, circuit: &Circuit, params: &ParamFile) -> bool {
        !is_on("crowded") && self.0.has_room(circuit, params)
    }

    fn extension(&self) -> Option<&dyn Any> {
        self.0.extension()
    }

    fn load(
        &self,
        circuit: Arc<Circuit>,
        params: &ParamFile,
        progress: Progress,
    ) -> Result<Arc<dyn Prover>> {
        let is_real = circuit.shape.rows() > REAL_ROWS;
        if is_real && is_on("too-small") {
            return Err(Error::OutOfMemory {
                kind: "device",
                needed: 2 << 30,
                available: 1 << 30,
            });
        }
        if is_real && is_on("load-error") {
            return Err(device_error());
        }
        let inner = match crate::stand_in::load(&circuit, params).filter(|_| is_real) {
            Some(stand_in) => stand_in,
            None => self.0.load(circuit, params, progress)?,
        };
        Ok(Arc::new(FaultyProver { inner, is_real }))
    }
}

struct FaultyProver {
    inner: Arc<dyn Prover>,
    /// False for the self-test.
    is_real: bool,
}

impl Prover for FaultyProver {
    fn reserve(&self, arena: &mut Arena) -> Result<()> {
        self.inner.reserve(arena)
    }

    fn streams(&self) -> bool {
        self.inner.streams()
    }

    fn stage<'a>(&'a self, assignment: &'a Assignment) -> Result<Box<dyn Staged + 'a>> {
        let inner = self.inner.stage(assignment)?;
        let slot = folder().and_then(|folder| NamedTempFile::with_prefix_in("slot-", folder).ok());
        Ok(Box::new(FaultyStaged {
            inner,
            is_real: self.is_real,
            _slot: slot,
        }))
    }
}

struct FaultyStaged<'a> {
    inner: Box<dyn Staged + 'a>,
    is_real: bool,
    _slot: Option<NamedTempFile>,
}

impl Staged for FaultyStaged<'_> {
    fn run(&mut self, arena: &mut Arena) -> Result<KernelTimes> {
        if self.is_real {
            stall_while("stall-kernels");
            assert!(!is_on("panic"), "a kernel's launch panicked");
            if is_on("crash") {
                std::process::exit(101);
            }
            if is_on("sticky-error") {
                return Err(device_error());
            }
        }
        self.inner.run(arena)
    }

    fn finish(self: Box<Self>) -> Result<Sums> {
        static EARLIER: Mutex<Option<Sums>> = Mutex::new(None);
        let sums = self.inner.finish()?;
        let wrong = Sums { h: sums.l, ..sums };
        if is_on("always-wrong") {
            return Ok(wrong);
        }
        if !self.is_real {
            return Ok(sums);
        }
        if let Some(earlier) = exchange(&EARLIER, sums)
            && is_on_once("swap-proofs")
        {
            return Ok(earlier);
        }
        if is_on("wrong") || is_on_once("wrong-once") {
            return Ok(wrong);
        }
        Ok(sums)
    }
}

pub fn wrap_synthesizer(synthesizer: Arc<dyn Synthesizer>) -> Arc<dyn Synthesizer> {
    Arc::new(FaultySynthesizer(synthesizer))
}

struct FaultySynthesizer(Arc<dyn Synthesizer>);

impl Synthesizer for FaultySynthesizer {
    fn synthesize(&self, input: &[u8]) -> proofyard_workload::Result<Assignment> {
        self.0.synthesize(input)
    }

    fn compact_bytes(&self) -> BTreeMap<String, u64> {
        self.0.compact_bytes()
    }

    fn synthesize_compact(&self, input: &[u8]) -> proofyard_workload::Result<Assignment> {
        static EARLIER: Mutex<Option<Assignment>> = Mutex::new(None);
        stall_while("stall-synthesis");
        let assignment = self.0.synthesize_compact(input)?;
        if let Some(earlier) = exchange(&EARLIER, assignment.clone())
            && is_on_once("swap-witnesses")
        {
            return Ok(earlier);
        }
        if is_on("break-witness") {
            let mut scalars = assignment.scalars().to_vec();
            scalars[100][0] ^= 1;
            return Ok(with_scalars(&assignment, scalars));
        }
        if is_on("mark-assignments") {
            let mut scalars = assignment.scalars().to_vec();
            scalars.reserve_exact(MARK_BYTES / size_of::<ScalarBytes>());
            return Ok(with_scalars(&assignment, scalars));
        }
        Ok(assignment)
    }

    fn self_test(&self) -> proofyard_workload::Result<()> {
        if is_on("always-wrong") {
            return Err(Code::Internal.because("a witness was wrong"));
        }
        self.0.self_test()
    }
}

fn with_scalars(assignment: &Assignment, scalars: Vec<ScalarBytes>) -> Assignment {
    let ones = assignment.ones().words().into();
    let runs = assignment.runs().into();
    Assignment::from_parts(assignment.variables(), ones, runs, scalars)
        .expect("there are as many scalars as before")
}
