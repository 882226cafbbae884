//! Launches a kernel.

use proofyard_circom::CurveName;
use proofyard_groth16::Result;

use crate::driver::{Command, Launch};
use crate::memory::Stream;

/// The arguments of a kernel.
///
/// # Safety
/// The type is `#[repr(C)]`, and has a field for each parameter of the entry point's function after
/// the thread's index.
pub unsafe trait Kernel: Copy {
    const ENTRY_POINT: &'static str;
}

/// The arguments of a kernel that computes in a curve's scalar field.
///
/// # Safety
/// As [`Kernel`], for each entry point.
pub unsafe trait ScalarKernel: Copy {
    fn entry_point(curve: CurveName) -> &'static str;
}

/// # Panics
/// If `count` is too large for the kernels, which count in 32 bits.
pub fn to_u32(count: usize) -> u32 {
    u32::try_from(count).expect("kernels count in 32 bits")
}

impl Stream {
    /// Runs a kernel's function once for each thread index below `threads`.
    ///
    /// # Safety
    /// The pointers are of slices that are at hand, and the kernel stays within them. Kernels check
    /// nothing, and many use one array's values to index another.
    pub unsafe fn launch<K: Kernel>(&self, threads: usize, kernel: K) -> Result<()> {
        // SAFETY: the caller's promise, and that of `Kernel`.
        unsafe { self.launch_named(K::ENTRY_POINT, threads, kernel) }
    }

    /// # Safety
    /// As [`Self::launch`].
    pub unsafe fn launch_on<K: ScalarKernel>(
        &self,
        curve: CurveName,
        threads: usize,
        kernel: K,
    ) -> Result<()> {
        // SAFETY: the caller's promise, and that of `ScalarKernel`.
        unsafe { self.launch_named(K::entry_point(curve), threads, kernel) }
    }

    /// # Safety
    /// As [`Self::launch`], and these are that entry point's arguments.
    unsafe fn launch_named(
        &self,
        entry_point: &str,
        threads: usize,
        kernel: impl Copy,
    ) -> Result<()> {
        if threads == 0 {
            return Ok(());
        }
        let command = Command::Launch {
            entry_point,
            launch: Launch::new(to_u32(threads), kernel),
        };
        // SAFETY: the caller's promise.
        unsafe { self.enqueue(command) }
    }
}
