//! A backend and a key store that go wrong when a test tells them to.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use proofyard_groth16::cpu::CpuBackend;
use proofyard_groth16::setup::PointMaker;
use proofyard_groth16::{
    Arena, Assignment, Backend, Circuit, Device, DeviceOptions, DeviceStatus, Error, KernelTimes,
    ParamFile, Progress, Prover, Scheduler, SelfTest, Staged, Sums,
};
use proofyard_types::CircuitSpec;
use proofyard_workload::ProvingKeyStore;

/// What goes wrong next, once.
#[derive(Clone, Copy, PartialEq)]
pub enum Mishap {
    LoadFailsDevice,
    LoadFindsNoMemory,
    LoadHangs,
    StagePanics,
    StageFailsDevice,
    StageHangs,
    /// It goes on until it is released, and gives way whenever it is asked.
    RunLingers,
    RunFindsBadPoint,
}

/// The node's backend and key store, which do as the test says.
#[derive(Clone, Default)]
pub struct Script {
    pub catalog: Arc<Mutex<Vec<CircuitSpec>>>,
    mishap: Arc<Mutex<Option<Mishap>>>,
    /// Without it, each load evicts all that it may.
    pub has_room: Arc<AtomicBool>,
    /// How often a loader has asked that.
    pub room_checks: Arc<AtomicUsize>,
    /// Ends a load that hangs.
    pub is_released: Arc<AtomicBool>,
}

impl Script {
    pub fn arrange(&self, mishap: Mishap) {
        *self.mishap.lock().unwrap() = Some(mishap);
    }

    fn happens(&self, mishap: Mishap) -> bool {
        self.mishap
            .lock()
            .unwrap()
            .take_if(|next| *next == mishap)
            .is_some()
    }

    fn hang(&self) {
        while !self.is_released.load(SeqCst) {
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    pub fn has_happened(&self) -> bool {
        self.mishap.lock().unwrap().is_none()
    }
}

impl ProvingKeyStore for Script {
    fn circuits(&self) -> Vec<CircuitSpec> {
        self.catalog.lock().unwrap().clone()
    }

    fn open(&self, _: &str) -> proofyard_workload::Result<(Arc<Circuit>, ParamFile)> {
        let SelfTest { circuit, params } = SelfTest::generate().unwrap();
        Ok((circuit, params))
    }

    fn rehearsal(&self, _: &str) -> proofyard_workload::Result<Assignment> {
        Ok(SelfTest::assignment())
    }
}

impl Backend for Script {
    fn default_devices(&self) -> proofyard_groth16::Result<Vec<u32>> {
        CpuBackend.default_devices()
    }

    fn open(
        &self,
        ordinal: u32,
        options: DeviceOptions,
    ) -> proofyard_groth16::Result<(Arc<dyn Device>, Arena)> {
        let (device, arena) = CpuBackend.open(ordinal, options)?;
        Ok((Arc::new(Scripted(self.clone(), device)), arena))
    }

    fn point_maker(&self, points: usize) -> proofyard_groth16::Result<Box<dyn PointMaker>> {
        CpuBackend.point_maker(points)
    }
}

struct Scripted<T>(Script, T);

impl Device for Scripted<Arc<dyn Device>> {
    fn status(&self) -> DeviceStatus {
        self.1.status()
    }

    fn has_room(&self, _: &Circuit, _: &ParamFile) -> bool {
        self.0.room_checks.fetch_add(1, SeqCst);
        self.0.has_room.load(SeqCst)
    }

    fn load(
        &self,
        circuit: Arc<Circuit>,
        params: &ParamFile,
        progress: Progress,
    ) -> proofyard_groth16::Result<Arc<dyn Prover>> {
        if self.0.happens(Mishap::LoadFailsDevice) {
            return Err(Error::Device("it fell off the bus".into()));
        }
        if self.0.happens(Mishap::LoadFindsNoMemory) {
            return Err(Error::Allocation("it is full".into()));
        }
        if self.0.happens(Mishap::LoadHangs) {
            self.0.hang();
        }
        Ok(Arc::new(Scripted(
            self.0.clone(),
            self.1.load(circuit, params, progress)?,
        )))
    }
}

impl Prover for Scripted<Arc<dyn Prover>> {
    fn reserve(&self, arena: &mut Arena) -> proofyard_groth16::Result<()> {
        self.1.reserve(arena)
    }

    fn is_self_contained(&self) -> bool {
        true
    }

    fn stage<'a>(
        &'a self,
        assignment: &'a Assignment,
    ) -> proofyard_groth16::Result<Box<dyn Staged + 'a>> {
        assert!(!self.0.happens(Mishap::StagePanics), "as scripted");
        if self.0.happens(Mishap::StageFailsDevice) {
            return Err(Error::Device("it fell off the bus".into()));
        }
        if self.0.happens(Mishap::StageHangs) {
            self.0.hang();
        }
        Ok(Box::new(ScriptedRun {
            script: &self.0,
            prover: &*self.1,
            staged: self.1.stage(assignment)?,
        }))
    }
}

struct ScriptedRun<'a> {
    script: &'a Script,
    prover: &'a dyn Prover,
    staged: Box<dyn Staged + 'a>,
}

impl Staged for ScriptedRun<'_> {
    /// In an arena of its own, which makes the CPU's prover self-contained.
    fn run(&mut self, arena: &mut Arena) -> proofyard_groth16::Result<KernelTimes> {
        let options = DeviceOptions {
            memory_limit: None,
            slots: 1,
        };
        let (_, mut own) = CpuBackend.open(arena.ordinal(), options)?;
        self.prover.reserve(&mut own)?;
        self.staged.run(&mut own)
    }

    fn run_yielding(
        &mut self,
        arena: &mut Arena,
        scheduler: Arc<dyn Scheduler>,
    ) -> proofyard_groth16::Result<KernelTimes> {
        if self.script.happens(Mishap::RunFindsBadPoint) {
            return Err(Error::bad_file("key".as_ref(), "a point is off the curve"));
        }
        if self.script.happens(Mishap::RunLingers) {
            while !self.script.is_released.load(SeqCst) {
                if scheduler.is_device_wanted() {
                    scheduler.give_way();
                }
                std::thread::sleep(Duration::from_millis(5));
            }
        }
        self.run(arena)
    }

    fn finish(self: Box<Self>) -> proofyard_groth16::Result<Sums> {
        self.staged.finish()
    }
}
