//! What a proving backend provides. Proving has three steps, so that a lock can bracket the middle
//! one alone.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use crate::assignment::Assignment;
use crate::circuit::Circuit;
use crate::derived::PointArithmetic;
use crate::error::{Error, Result};
use crate::params::ParamFile;
use crate::point_maker::PointMaker;
use crate::proof::Sums;

/// Told the number of bytes just finished.
pub type Progress<'a> = &'a (dyn Fn(u64) + Sync);

/// A kind of hardware that proves.
pub trait Backend: Send + Sync {
    /// The devices to use when none are named.
    fn default_devices(&self) -> Result<Vec<u32>>;

    /// A card's lasting name, such as `GPU-8932f937-…`. It need not be open.
    fn uuid(&self, _ordinal: u32) -> Option<String> {
        None
    }

    fn open(&self, ordinal: u32, options: DeviceOptions) -> Result<(Arc<dyn Device>, Arena)>;

    /// For generating about `points` parameters.
    fn point_maker(&self, points: usize) -> Result<Box<dyn PointMaker>>;

    /// For deriving parameters on one device, in tiles of up to so many points.
    fn point_arithmetic(&self, _ordinal: u32, _tile: usize) -> Result<Box<dyn PointArithmetic>> {
        Ok(Box::new(crate::cpu::Arithmetic))
    }
}

/// How a device is to be used.
#[derive(Clone, Copy, Debug)]
pub struct DeviceOptions {
    /// The most device memory to use, in bytes; otherwise what is free.
    pub memory_limit: Option<u64>,
    /// How many assignments may be staged at once.
    pub slots: usize,
}

/// Memory is in bytes, as last seen. A device without memory of its own leaves it at zero.
#[derive(Clone, Debug, Default)]
pub struct DeviceStatus {
    pub name: String,
    pub total_memory: u64,
    pub free_memory: u64,
    /// The most seen in use.
    pub peak_memory: u64,
    /// Host memory that is pinned for this device.
    pub pinned_memory: u64,
}

/// One open card, or the host's cores.
pub trait Device: Send + Sync {
    fn status(&self) -> DeviceStatus;

    /// Whether this circuit fits beside those that are loaded, with no loss of speed that
    /// unloading one of them could spare it.
    fn has_room(&self, circuit: &Circuit, params: &ParamFile) -> bool;

    /// It proves in the derivative form if `params` [has a derived file](ParamFile::with_derived).
    ///
    /// Several threads may load at once, and while proofs run. The memory is freed when the prover
    /// is dropped.
    fn load(
        &self,
        circuit: Arc<Circuit>,
        params: &ParamFile,
        progress: Progress,
    ) -> Result<Arc<dyn Prover>>;

    /// What it offers to keys of other forms than bellperson's. Their own crates know its type.
    fn extension(&self) -> Option<&dyn Any> {
        None
    }
}

/// One circuit, loaded on one device. Each assignment gives an `S`.
pub trait Prover<S = Sums>: Send + Sync {
    /// Grows the arena to this circuit's needs. Call it once, before the first run.
    fn reserve(&self, arena: &mut Arena) -> Result<()>;

    /// False if [`Self::reserve`] has nothing to do, so that nobody need wait for the arena.
    fn must_reserve(&self) -> bool {
        true
    }

    /// Whether it has all its parameters and its scratch to itself. It can then run while another
    /// run has given way, with any arena of its device, even an empty one.
    fn is_self_contained(&self) -> bool {
        false
    }

    /// Whether some of its parameters come from their file in each run.
    fn streams(&self) -> bool {
        false
    }

    /// Prepares and uploads an assignment, after waiting for a free slot.
    fn stage<'a>(&'a self, assignment: &'a Assignment) -> Result<Box<dyn Staged<S> + 'a>>;
}

/// An assignment that is ready to be proved. It keeps its slot until it is dropped.
pub trait Staged<S = Sums> {
    /// The kernel region. It needs no more device memory than was loaded and reserved, and returns
    /// when the device is idle.
    fn run(&mut self, arena: &mut Arena) -> Result<KernelTimes>;

    /// As [`Self::run`], but gives way between kernels whenever `scheduler` asks, if it can.
    fn run_yielding(
        &mut self,
        arena: &mut Arena,
        _scheduler: Arc<dyn Scheduler>,
    ) -> Result<KernelTimes> {
        self.run(arena)
    }

    /// Fetches the results of `run` and adds up the last few points.
    fn finish(self: Box<Self>) -> Result<S>;
}

/// Whoever granted the device to a run, as that run sees it. It is not to be used after the run.
pub trait Scheduler: Send + Sync {
    /// Whether urgent work is waiting for the device. This call is cheap.
    fn is_device_wanted(&self) -> bool;

    /// Gives up the device, which must be idle, and returns once the run has it again. The run's
    /// arena stays as it is.
    fn give_way(&self);

    /// The run has waited so long for parameters from their file, which have now come.
    fn note_file_wait(&self, time: Duration);
}

/// The consecutive phases of one run, by the device's own clock.
#[derive(Clone, Debug, Default)]
pub struct KernelTimes(pub Vec<(&'static str, Duration)>);

impl KernelTimes {
    pub fn add(&mut self, phase: &'static str, time: Duration) {
        match self.0.iter_mut().find(|(name, _)| *name == phase) {
            Some((_, total)) => *total += time,
            None => self.0.push((phase, time)),
        }
    }

    pub fn total(&self) -> Duration {
        self.0.iter().map(|(_, time)| *time).sum()
    }
}

/// A device's scratch space. There is one for each device and kernels need it, so its holder has
/// the device alone.
pub struct Arena {
    ordinal: u32,
    scratch: Box<dyn Any + Send>,
}

impl Arena {
    pub fn new(ordinal: u32, scratch: impl Any + Send) -> Self {
        Self {
            ordinal,
            scratch: Box::new(scratch),
        }
    }

    /// The device that it belongs to.
    pub fn ordinal(&self) -> u32 {
        self.ordinal
    }

    /// Refuses the arena of another device, whose holder has no claim on this one.
    pub fn check_device(&self, ordinal: u32) -> Result<()> {
        let own = self.ordinal;
        if own == ordinal {
            return Ok(());
        }
        Err(Error::Device(format!(
            "device {ordinal} was given the arena of device {own}"
        )))
    }

    /// As [`Self::check_device`], and refuses an arena that holds something else.
    pub fn scratch<T: Any>(&mut self, ordinal: u32) -> Result<&mut T> {
        self.check_device(ordinal)?;
        self.scratch.downcast_mut().ok_or_else(|| {
            Error::Device(format!(
                "device {ordinal} was given an arena without its scratch"
            ))
        })
    }
}
