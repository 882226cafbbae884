//! The CUDA driver, through cust.

use std::collections::HashMap;
use std::ffi::{CStr, c_void};
use std::fmt::Write;
use std::process;
use std::ptr::null_mut;
use std::sync::{Arc, OnceLock, mpsc};
use std::time::{Duration, Instant};

use cust::context::{Context, CurrentContext};
use cust::device::{Device, DeviceAttribute};
use cust::error::CudaError;
use cust::module::Module;
use cust::{CudaApiVersion, CudaFlags, sys};
use proofyard_groth16::{Error, Result};

use super::interface::{
    BLOCK_THREADS, CardIdentity, Command, Driver, EventHandle, Launch, MemoryHandle, MemoryInfo,
    MemoryKind, Platform, Resource, StreamHandle,
};
use super::numbering::{self, VisibleCard};

/// A module for each curve.
static KERNELS: [&[u8]; 2] = [
    include_bytes!(concat!(env!("OUT_DIR"), "/bls12_381.fatbin")),
    include_bytes!(concat!(env!("OUT_DIR"), "/bn254.fatbin")),
];
/// GDDR buses have at most 512 bits, and each stack of HBM has 1024.
const NARROWEST_HBM_BUS: usize = 1024;
/// A card that has hung can hang `nvidia-smi` too.
const LISTING_LIMIT: Duration = Duration::from_secs(20);

/// Calls the driver, and names the call if it fails.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => { check(stringify!($function), sys::$function($($argument),*)) };
}

/// cust reports the codes that it does not know as "unknown error", so ask the driver for the text.
fn check(call: &str, code: sys::CUresult) -> Result<()> {
    if code == sys::CUresult::CUDA_SUCCESS {
        return Ok(());
    }
    let mut text = c"unknown error".as_ptr();
    // SAFETY: the driver stores a pointer to a static string, or null.
    let text = unsafe {
        sys::cuGetErrorString(code, &mut text);
        if text.is_null() {
            c"unknown error"
        } else {
            CStr::from_ptr(text)
        }
    };
    let error = if code == sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY {
        Error::Allocation
    } else {
        Error::Device
    };
    Err(error(format!("{call} failed: {}", text.to_string_lossy())))
}

fn failed(action: &str) -> impl Fn(CudaError) -> Error {
    move |cause| Error::Device(format!("cannot {action}: {}", describe(cause)))
}

/// cust's `Display` fails if the driver has no text for the code, and then `format!` would panic.
fn describe(cause: CudaError) -> String {
    let mut text = String::new();
    write!(text, "{cause}").map_or_else(|_| format!("{cause:?}"), |()| text)
}

/// The host's NVIDIA cards.
pub struct Cuda;

impl Platform for Cuda {
    fn cards(&self) -> Result<Vec<CardIdentity>> {
        // CUDA's own list is fixed once it has started.
        static CARDS: OnceLock<Vec<CardIdentity>> = OnceLock::new();
        cust::init(CudaFlags::empty()).map_err(failed(
            "start CUDA (use --backend cpu on a host with no GPU)",
        ))?;
        let count = Device::num_devices().map_err(failed("count CUDA devices"))?;
        Ok(CARDS.get_or_init(|| identify_cards(count)).clone())
    }

    fn open(&self, card: &CardIdentity, entry_points: &[&'static str]) -> Result<Arc<dyn Driver>> {
        let device = Device::get_device(card.driver_index).map_err(failed("find the device"))?;
        let name = device.name().map_err(failed("name the device"))?;
        let context = Context::new(device).map_err(failed("create a CUDA context"))?;
        let load = |kernels| {
            Module::from_fatbin(kernels, &[]).map_err(|cause| unloadable(device, &name, cause))
        };
        let bls12_381 = load(KERNELS[0])?;
        let bn254 = load(KERNELS[1])?;
        let mut functions = HashMap::new();
        for &entry_point in entry_points {
            // The kernels that compute in no field are in BLS12-381's module alone.
            let module = if entry_point.contains("_bn254") {
                &bn254
            } else {
                &bls12_381
            };
            let function = module
                .get_function(entry_point)
                .map_err(failed(&format!("find kernel {entry_point}")))?;
            functions.insert(entry_point, function.to_raw());
        }
        Ok(Arc::new(CudaCard {
            name,
            device,
            functions,
            _modules: [bls12_381, bn254],
            context,
        }))
    }
}

fn identify_cards(count: u32) -> Vec<CardIdentity> {
    let mut visible = Vec::new();
    for index in 0..count {
        match visible_card(index) {
            Ok(card) => visible.push(card),
            Err(error) => tracing::error!(%error, "a card does not answer, and is left out"),
        }
    }
    let listed = nvidia_smi_listing().and_then(|text| numbering::as_listed(&visible, &text));
    listed.unwrap_or_else(|| {
        tracing::info!("`nvidia-smi -L` does not list the cards; numbering them in PCI bus order");
        numbering::in_bus_order(visible)
    })
}

fn visible_card(driver_index: u32) -> Result<VisibleCard> {
    let device = Device::get_device(driver_index).map_err(failed("find the device"))?;
    let mut uuid = [0u8; 16];
    // SAFETY: the call stores 16 bytes.
    unsafe {
        call!(cuDeviceGetUuid_v2(
            uuid.as_mut_ptr().cast(),
            device.as_raw()
        ))
    }?;
    Ok(VisibleCard {
        driver_index,
        pci_address: [
            attribute(device, DeviceAttribute::PciDomainId)?,
            attribute(device, DeviceAttribute::PciBusId)?,
            attribute(device, DeviceAttribute::PciDeviceId)?,
        ],
        uuid,
    })
}

/// Its exit status is ignored, so that one lost card does not hide the others.
fn nvidia_smi_listing() -> Option<String> {
    let (sender, ended) = mpsc::channel();
    std::thread::spawn(move || sender.send(process::Command::new("nvidia-smi").arg("-L").output()));
    let output = ended.recv_timeout(LISTING_LIMIT).ok()?.ok()?;
    String::from_utf8(output.stdout).ok()
}

fn attribute(device: Device, attribute: DeviceAttribute) -> Result<usize> {
    let value = device
        .get_attribute(attribute)
        .map_err(failed(&format!("read the card's {attribute:?}")))?;
    Ok(value as usize)
}

/// The usual causes are a build for other cards and an old driver, so this names both sides.
fn unloadable(device: Device, name: &str, cause: CudaError) -> Error {
    let attribute = |attribute| device.get_attribute(attribute).unwrap_or(0);
    let major = attribute(DeviceAttribute::ComputeCapabilityMajor);
    let minor = attribute(DeviceAttribute::ComputeCapabilityMinor);
    let driver = match CudaApiVersion::get() {
        Ok(version) => format!("{}.{}", version.major(), version.minor()),
        Err(_) => "?".into(),
    };
    Error::Device(format!(
        "cannot load the kernels on {name} (architecture {major}{minor}, driver for CUDA {driver}): {}; \
         they were built with PROOFYARD_CUDA_ARCHS={}",
        describe(cause),
        env!("PROOFYARD_CUDA_ARCHS")
    ))
}

struct CudaCard {
    name: String,
    device: Device,
    /// Valid while the modules are loaded.
    functions: HashMap<&'static str, sys::CUfunction>,
    /// Unloaded before the context is released.
    _modules: [Module; 2],
    context: Context,
}

// SAFETY: the driver API is thread-safe, and every call here first makes the context current on its
// thread.
unsafe impl Send for CudaCard {}
// SAFETY: as above.
unsafe impl Sync for CudaCard {}

impl CudaCard {
    fn enter(&self) -> Result<()> {
        CurrentContext::set_current(&self.context).map_err(failed("enter the CUDA context"))
    }

    /// # Safety
    /// As [`Driver::enqueue`].
    unsafe fn launch(
        &self,
        stream: sys::CUstream,
        entry_point: &str,
        mut launch: Launch,
    ) -> Result<()> {
        let threads = BLOCK_THREADS as u32;
        let blocks = launch.threads.div_ceil(threads);
        let mut parameters = [(&raw mut launch).cast::<c_void>()];
        // SAFETY: every entry point takes one `Launch`, and the caller vouches for the addresses in
        // it.
        let code = unsafe {
            sys::cuLaunchKernel(
                self.functions[entry_point],
                blocks,
                1,
                1,
                threads,
                1,
                1,
                0,
                stream,
                parameters.as_mut_ptr(),
                null_mut(),
            )
        };
        check(entry_point, code)
    }
}

impl Drop for CudaCard {
    fn drop(&mut self) {
        let _ = self.enter();
    }
}

// SAFETY: CUDA promises all of it. Waiting fails only once the context is lost, and then nothing
// runs in it.
unsafe impl Driver for CudaCard {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn memory(&self) -> Result<MemoryInfo> {
        self.enter()?;
        let (free, total) =
            cust::memory::mem_get_info().map_err(failed("read the card's free memory"))?;
        Ok(MemoryInfo {
            free: free as u64,
            total: total as u64,
        })
    }

    fn overhead(&self) -> u64 {
        1 << 30
    }

    fn has_hbm(&self) -> Result<bool> {
        Ok(attribute(self.device, DeviceAttribute::GlobalMemoryBusWidth)? >= NARROWEST_HBM_BUS)
    }

    fn resident_threads(&self, entry_point: &str) -> Result<usize> {
        self.enter()?;
        let function = self.functions[entry_point];
        let threads = BLOCK_THREADS as i32;
        let mut blocks = 0;
        // SAFETY: the function's module is loaded, and the call stores one integer.
        unsafe {
            call!(cuOccupancyMaxActiveBlocksPerMultiprocessor(
                &mut blocks,
                function,
                threads,
                0
            ))
        }?;
        let multiprocessors = attribute(self.device, DeviceAttribute::MultiprocessorCount)?;
        Ok(multiprocessors * blocks as usize * BLOCK_THREADS)
    }

    fn allocate(&self, kind: MemoryKind, bytes: usize) -> Result<MemoryHandle> {
        self.enter()?;
        let mut address = 0u64;
        let out = &raw mut address;
        // SAFETY: each call stores one 64-bit address.
        unsafe {
            match kind {
                MemoryKind::Device => call!(cuMemAlloc_v2(out, bytes.max(1))),
                MemoryKind::Pinned => call!(cuMemAllocHost_v2(out.cast(), bytes.max(1))),
            }
        }?;
        Ok(MemoryHandle {
            address,
            bytes,
            kind,
        })
    }

    fn create_stream(&self) -> Result<StreamHandle> {
        self.enter()?;
        let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        let mut stream = null_mut();
        // SAFETY: the call stores one handle.
        unsafe { call!(cuStreamCreate(&mut stream, flags)) }?;
        Ok(StreamHandle(stream as u64))
    }

    fn create_event(&self) -> Result<EventHandle> {
        self.enter()?;
        let flags = sys::CUevent_flags::CU_EVENT_BLOCKING_SYNC as u32;
        let mut event = null_mut();
        // SAFETY: the call stores one handle.
        unsafe { call!(cuEventCreate(&mut event, flags)) }?;
        Ok(EventHandle(event as u64))
    }

    unsafe fn destroy(&self, resource: Resource) {
        // SAFETY: the caller owns the handle.
        let destroyed = self.enter().and_then(|()| unsafe {
            match resource {
                Resource::Memory(memory) => match memory.kind {
                    MemoryKind::Device => call!(cuMemFree_v2(memory.address)),
                    MemoryKind::Pinned => call!(cuMemFreeHost(memory.address as _)),
                },
                Resource::Stream(stream) => call!(cuStreamDestroy_v2(stream.0 as _)),
                Resource::Event(event) => call!(cuEventDestroy_v2(event.0 as _)),
            }
        });
        if let Err(error) = destroyed {
            tracing::debug!(%error, "cannot free a CUDA resource");
        }
    }

    unsafe fn enqueue(&self, stream: &StreamHandle, command: Command) -> Result<()> {
        self.enter()?;
        let stream = stream.0 as sys::CUstream;
        // SAFETY: the caller vouches for the addresses; unified addressing tells host from device.
        unsafe {
            match command {
                Command::Launch {
                    entry_point,
                    launch,
                } => self.launch(stream, entry_point, launch),
                Command::Copy { to, from, bytes } => call!(cuMemcpyAsync(to, from, bytes, stream)),
                Command::Clear { at, bytes } => call!(cuMemsetD8Async(at, 0, bytes, stream)),
                Command::Record(event) => call!(cuEventRecord(event.0 as _, stream)),
            }
        }
    }

    unsafe fn wait(&self, event: &EventHandle, spin: Duration) -> Result<()> {
        self.enter()?;
        let event = event.0 as sys::CUevent;
        let started = Instant::now();
        while started.elapsed() < spin {
            // SAFETY: the caller vouches for the handle.
            match unsafe { sys::cuEventQuery(event) } {
                sys::CUresult::CUDA_ERROR_NOT_READY => std::thread::yield_now(),
                code => return check("cuEventQuery", code),
            }
        }
        // SAFETY: as above.
        unsafe { call!(cuEventSynchronize(event)) }
    }

    unsafe fn elapsed(&self, from: &EventHandle, to: &EventHandle) -> Result<Duration> {
        self.enter()?;
        let mut millis = 0.0;
        // SAFETY: the caller vouches for the handles.
        unsafe { call!(cuEventElapsedTime(&mut millis, from.0 as _, to.0 as _)) }?;
        Ok(Duration::from_secs_f32(millis.max(0.0) / 1e3))
    }
}
