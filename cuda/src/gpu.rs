//! Owners for device memory, pinned memory, streams and events.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use proofyard_groth16::{Fr, Result};

use crate::Tuning;
use crate::driver::{Command, Driver, Handle, Launch, Resource};

/// Parts of a buffer start on cache lines, and suit any type.
const ALIGNMENT: usize = 256;

pub struct Gpu {
    pub driver: Arc<dyn Driver>,
    pub tuning: Tuning,
    allocated: AtomicU64,
    pinned: AtomicU64,
}

impl Gpu {
    pub fn new(driver: Arc<dyn Driver>, tuning: Tuning) -> Arc<Self> {
        Arc::new(Self { driver, tuning, allocated: AtomicU64::new(0), pinned: AtomicU64::new(0) })
    }

    pub fn allocated(&self) -> u64 {
        self.allocated.load(Relaxed)
    }

    pub fn pinned_bytes(&self) -> u64 {
        self.pinned.load(Relaxed)
    }

    /// The count that a resource adds to, and by how much.
    fn tally(&self, resource: Resource) -> (&AtomicU64, u64) {
        match resource {
            Resource::DeviceMemory { bytes } => (&self.allocated, bytes as u64),
            Resource::PinnedMemory { bytes } => (&self.pinned, bytes as u64),
            Resource::Stream | Resource::Event => (&self.allocated, 0),
        }
    }

    fn own(self: &Arc<Self>, resource: Resource) -> Result<Owned> {
        let handle = self.driver.create(resource)?;
        let (count, bytes) = self.tally(resource);
        count.fetch_add(bytes, Relaxed);
        Ok(Owned { gpu: self.clone(), resource, handle })
    }

    pub fn buffer(self: &Arc<Self>, bytes: usize) -> Result<Buffer> {
        Ok(Buffer { memory: self.own(Resource::DeviceMemory { bytes: bytes.max(1) })?, bytes })
    }

    pub fn pinned(self: &Arc<Self>, bytes: usize) -> Result<Pinned> {
        Ok(Pinned { memory: self.own(Resource::PinnedMemory { bytes: bytes.max(1) })?, bytes })
    }

    pub fn event(self: &Arc<Self>) -> Result<Event> {
        self.own(Resource::Event).map(Event)
    }

    pub fn stream(self: &Arc<Self>) -> Result<Stream> {
        Ok(Stream { stream: self.own(Resource::Stream)?, drained: self.event()? })
    }

    /// For transfers of up to about `bytes`; longer ones go in pieces.
    pub fn courier(self: &Arc<Self>, bytes: usize) -> Result<Courier> {
        let bytes = aligned(bytes.clamp(1, self.tuning.bounce_bytes));
        Ok(Courier { stream: self.stream()?, bounce: self.pinned(bytes)? })
    }
}

pub fn aligned(bytes: usize) -> usize {
    bytes.next_multiple_of(ALIGNMENT)
}

/// Montgomery limbs, which is how the kernels hold scalars too.
pub fn scalar_bytes(scalars: &[Fr]) -> &[u8] {
    // SAFETY: `Fr` is a transparent wrapper of four `u64`.
    unsafe { std::slice::from_raw_parts(scalars.as_ptr().cast(), size_of_val(scalars)) }
}

struct Owned {
    gpu: Arc<Gpu>,
    resource: Resource,
    handle: Handle,
}

impl Drop for Owned {
    fn drop(&mut self) {
        let (count, bytes) = self.gpu.tally(self.resource);
        count.fetch_sub(bytes, Relaxed);
        // SAFETY: this is the handle's only owner.
        unsafe { self.gpu.driver.destroy(self.resource, self.handle) }
    }
}

/// A range of device or pinned memory. It borrows nothing, so whoever enqueues work on it keeps its owner alive.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub address: Handle,
    pub bytes: usize,
}

impl Span {
    pub fn part(self, offset: usize, bytes: usize) -> Self {
        assert!(offset + bytes <= self.bytes, "{bytes} bytes at {offset} pass the end of {}", self.bytes);
        Self { address: self.address + offset as u64, bytes }
    }

    pub fn from(self, offset: usize) -> Self {
        self.part(offset, self.bytes - offset)
    }

    /// Consecutive aligned parts. They take the sum of their [`aligned`] sizes.
    pub fn split<const N: usize>(self, sizes: [usize; N]) -> [Self; N] {
        let mut offset = 0;
        sizes.map(|bytes| {
            offset += aligned(bytes);
            self.part(offset - aligned(bytes), bytes)
        })
    }
}

pub struct Buffer {
    memory: Owned,
    bytes: usize,
}

impl Buffer {
    pub fn span(&self) -> Span {
        Span { address: self.memory.handle, bytes: self.bytes }
    }
}

pub struct Pinned {
    memory: Owned,
    bytes: usize,
}

impl Pinned {
    pub fn span(&self) -> Span {
        Span { address: self.memory.handle, bytes: self.bytes }
    }

    /// No copy to or from it may be in flight.
    fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the allocation is this long, and only `Courier` calls this, between transfers.
        unsafe { std::slice::from_raw_parts_mut(self.memory.handle as *mut u8, self.bytes) }
    }
}

pub struct Event(Owned);

impl Event {
    pub fn since(&self, earlier: &Self) -> Result<Duration> {
        self.0.gpu.driver.elapsed(earlier.0.handle, self.0.handle)
    }
}

/// A kernel's argument.
pub trait Argument {
    fn value(&self) -> u64;
}

impl Argument for Span {
    fn value(&self) -> u64 {
        self.address
    }
}

impl Argument for usize {
    fn value(&self) -> u64 {
        u32::try_from(*self).expect("kernels count in 32 bits").into()
    }
}

impl Argument for u32 {
    fn value(&self) -> u64 {
        (*self).into()
    }
}

impl Argument for bool {
    fn value(&self) -> u64 {
        (*self).into()
    }
}

pub struct Stream {
    stream: Owned,
    drained: Event,
}

impl Stream {
    fn enqueue(&self, command: Command) -> Result<()> {
        // SAFETY: spans are checked against their buffers as they are cut, their owners drain the stream before they
        // let go, and each launch site sizes its spans for its kernel. compute-sanitizer checks the last.
        unsafe { self.stream.gpu.driver.enqueue(self.stream.handle, command) }
    }

    pub fn launch(&self, kernel: &str, threads: usize, arguments: &[&dyn Argument]) -> Result<()> {
        let mut launch = Launch { threads: threads.value(), count: arguments.len() as u64, values: [0; 12] };
        launch.values.iter_mut().zip(arguments).for_each(|(value, argument)| *value = argument.value());
        if threads == 0 { Ok(()) } else { self.enqueue(Command::Launch { kernel, launch }) }
    }

    /// To the start of `to`.
    pub fn copy(&self, to: Span, from: Span) -> Result<()> {
        self.enqueue(Command::Copy { to: to.part(0, from.bytes).address, from: from.address, bytes: from.bytes })
    }

    pub fn clear(&self, span: Span) -> Result<()> {
        self.enqueue(Command::Clear { at: span.address, bytes: span.bytes })
    }

    pub fn record(&self, event: &Event) -> Result<()> {
        self.enqueue(Command::Record(event.0.handle))
    }

    pub fn wait_for(&self, event: &Event) -> Result<()> {
        self.enqueue(Command::WaitFor(event.0.handle))
    }

    /// Sleeps until this stream's work is done. Other streams carry on.
    pub fn drain(&self) -> Result<()> {
        self.record(&self.drained)?;
        self.stream.gpu.driver.wait(self.drained.0.handle)
    }
}

/// Moves bytes between the host and the card through pinned memory, on a stream of its own.
pub struct Courier {
    pub stream: Stream,
    bounce: Pinned,
}

impl Courier {
    /// Fills `to` with what `produce` writes, given each piece's offset.
    pub fn fill(&mut self, to: Span, mut produce: impl FnMut(usize, &mut [u8]) -> Result<()>) -> Result<()> {
        for offset in (0..to.bytes).step_by(self.bounce.bytes) {
            let bytes = self.bounce.bytes.min(to.bytes - offset);
            produce(offset, &mut self.bounce.bytes_mut()[..bytes])?;
            self.stream.copy(to.from(offset), self.bounce.span().part(0, bytes))?;
            self.stream.drain()?;
        }
        Ok(())
    }

    /// To the start of `to`.
    pub fn upload(&mut self, to: Span, data: &[u8]) -> Result<()> {
        self.fill(to.part(0, data.len()), |offset, piece| {
            piece.copy_from_slice(&data[offset..offset + piece.len()]);
            Ok(())
        })
    }

    pub fn upload_new(&mut self, data: &[u8]) -> Result<Buffer> {
        let buffer = self.stream.stream.gpu.buffer(data.len())?;
        self.upload(buffer.span(), data)?;
        Ok(buffer)
    }

    /// From the start of `from`, after the work already on this courier's stream.
    pub fn download(&mut self, from: Span, out: &mut [u8]) -> Result<()> {
        for (nth, piece) in out.chunks_mut(self.bounce.bytes).enumerate() {
            self.stream.copy(self.bounce.span(), from.part(nth * self.bounce.bytes, piece.len()))?;
            self.stream.drain()?;
            piece.copy_from_slice(&self.bounce.bytes_mut()[..piece.len()]);
        }
        Ok(())
    }
}
