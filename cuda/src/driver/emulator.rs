//! Runs the kernels on the host, one thread after another. For tests only.

use std::alloc::{Layout, alloc, dealloc};
use std::collections::HashMap;
use std::ffi::{CString, c_char};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use proofyard_groth16::{Error, Result};

use super::interface::{
    CardIdentity, Command, Driver, EventHandle, Launch, MemoryHandle, MemoryInfo, MemoryKind,
    Platform, Resource, StreamHandle,
};

unsafe extern "C" {
    fn proofyard_emulate_bls12_381(entry_point: *const c_char, launch: &Launch) -> bool;
    fn proofyard_emulate_bn254(entry_point: *const c_char, launch: &Launch) -> bool;
}

const MEMORY: u64 = 8 << 30;
/// New memory is filled with this, so that a kernel which reads what nothing wrote goes wrong.
const POISON: u8 = 0xa5;

/// How an imaginary card answers.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Condition {
    #[default]
    Sound,
    /// It does not open, and takes no command.
    Broken,
    /// The same calls block until its condition changes.
    Hung,
}

/// A host with imaginary cards. Clones share them.
#[derive(Clone)]
pub struct Emulator {
    cards: Vec<Arc<Hardware>>,
}

impl Emulator {
    pub fn with_cards(count: u32) -> Self {
        Self {
            cards: (0..count).map(|_| Arc::default()).collect(),
        }
    }

    pub fn set_condition(&self, ordinal: u32, condition: Condition) {
        let card = &self.cards[ordinal as usize];
        *card.condition.lock() = condition;
        card.condition_changed.notify_all();
    }

    /// How many calls have met the card while it was hung.
    pub fn hung_calls(&self, ordinal: u32) -> u64 {
        self.cards[ordinal as usize].hung_calls.load(Relaxed)
    }
}

impl Platform for Emulator {
    fn cards(&self) -> Result<Vec<CardIdentity>> {
        let identify = |ordinal| CardIdentity {
            ordinal,
            uuid: format!("GPU-{ordinal:08x}"),
            driver_index: ordinal,
        };
        Ok((0..self.cards.len() as u32).map(identify).collect())
    }

    fn open(&self, card: &CardIdentity, _: &[&'static str]) -> Result<Arc<dyn Driver>> {
        let hardware = self.cards[card.driver_index as usize].clone();
        hardware.answer()?;
        Ok(Arc::new(EmulatedCard {
            hardware,
            ..EmulatedCard::default()
        }))
    }
}

/// The part of a card that outlasts its being open.
#[derive(Default)]
struct Hardware {
    condition: Mutex<Condition>,
    condition_changed: Condvar,
    hung_calls: AtomicU64,
}

impl Hardware {
    fn answer(&self) -> Result<()> {
        let mut condition = self.condition.lock();
        if *condition == Condition::Hung {
            self.hung_calls.fetch_add(1, Relaxed);
            self.condition_changed
                .wait_while(&mut condition, |now| *now == Condition::Hung);
        }
        if *condition == Condition::Broken {
            return Err(Error::Device("the card has fallen off the bus".into()));
        }
        Ok(())
    }
}

#[derive(Default)]
struct EmulatedCard {
    hardware: Arc<Hardware>,
    used: AtomicU64,
    events_made: AtomicU64,
    recorded: Mutex<HashMap<u64, Instant>>,
}

fn layout(bytes: usize) -> Layout {
    Layout::from_size_align(bytes.max(1), 256).expect("a size that fits memory")
}

// SAFETY: all memory is the host's, and each command has run by the time that `enqueue` returns.
unsafe impl Driver for EmulatedCard {
    fn name(&self) -> String {
        "emulator".into()
    }

    fn memory(&self) -> Result<MemoryInfo> {
        Ok(MemoryInfo {
            free: MEMORY.saturating_sub(self.used.load(Relaxed)),
            total: MEMORY,
        })
    }

    fn overhead(&self) -> u64 {
        0
    }

    fn has_hbm(&self) -> Result<bool> {
        Ok(false)
    }

    fn resident_threads(&self, _: &str) -> Result<usize> {
        Ok(1)
    }

    fn allocate(&self, kind: MemoryKind, bytes: usize) -> Result<MemoryHandle> {
        // SAFETY: the layout is not empty.
        let memory = unsafe { alloc(layout(bytes)) };
        if memory.is_null() {
            return Err(Error::Allocation(format!("cannot allocate {bytes} bytes")));
        }
        // SAFETY: the allocation is this long.
        unsafe { memory.write_bytes(POISON, bytes) };
        if kind == MemoryKind::Device {
            self.used.fetch_add(bytes as u64, Relaxed);
        }
        Ok(MemoryHandle {
            address: memory as u64,
            bytes,
            kind,
        })
    }

    fn create_stream(&self) -> Result<StreamHandle> {
        Ok(StreamHandle(0))
    }

    fn create_event(&self) -> Result<EventHandle> {
        Ok(EventHandle(self.events_made.fetch_add(1, Relaxed)))
    }

    unsafe fn destroy(&self, resource: Resource) {
        match resource {
            Resource::Memory(memory) => {
                if memory.kind == MemoryKind::Device {
                    self.used.fetch_sub(memory.bytes as u64, Relaxed);
                }
                // SAFETY: `allocate` made it with this layout.
                unsafe { dealloc(memory.address as *mut u8, layout(memory.bytes)) }
            }
            Resource::Event(event) => {
                self.recorded.lock().remove(&event.0);
            }
            Resource::Stream(StreamHandle(_number)) => {}
        }
    }

    unsafe fn enqueue(&self, _: &StreamHandle, command: Command) -> Result<()> {
        self.hardware.answer()?;
        match command {
            Command::Launch {
                entry_point,
                launch,
            } => {
                let name = CString::new(entry_point).expect("a plain name");
                // SAFETY: the caller vouches for the addresses.
                let has_run = unsafe {
                    proofyard_emulate_bls12_381(name.as_ptr(), &launch)
                        || proofyard_emulate_bn254(name.as_ptr(), &launch)
                };
                if !has_run {
                    let bytes = launch.argument_bytes;
                    return Err(Error::Device(format!(
                        "no kernel {entry_point} takes {bytes} bytes of arguments"
                    )));
                }
            }
            // SAFETY: as above.
            Command::Copy { to, from, bytes } => unsafe {
                (to as *mut u8).copy_from(from as *const u8, bytes)
            },
            // SAFETY: as above.
            Command::Clear { at, bytes } => unsafe { (at as *mut u8).write_bytes(0, bytes) },
            Command::Record(event) => {
                self.recorded.lock().insert(event.0, Instant::now());
            }
        }
        Ok(())
    }

    unsafe fn wait(&self, _: &EventHandle, _: Duration) -> Result<()> {
        Ok(())
    }

    unsafe fn elapsed(&self, from: &EventHandle, to: &EventHandle) -> Result<Duration> {
        let recorded = self.recorded.lock();
        Ok(recorded[&to.0] - recorded[&from.0])
    }
}
