//! Opens cards.

use std::any::Any;
use std::sync::Arc;

use proofyard_circom::Accelerator;
use proofyard_groth16::derived::PointArithmetic;
use proofyard_groth16::setup::PointMaker;
use proofyard_groth16::{
    Arena, Backend, Circuit, Device, DeviceOptions, DeviceStatus, Error, ParamFile, Progress,
    Prover, Result,
};

use crate::card::Card;
use crate::circom::CudaAccelerator;
use crate::driver::{CardIdentity, Platform};
use crate::kernels::{AccumulatePairs, Fp, Fp2, Kernel, entry_points};
use crate::key::{Densities, Planner};
use crate::memory::Gpu;
use crate::point_arithmetic::CudaPointArithmetic;
use crate::point_maker::CudaPointMaker;
use crate::prover::CudaProver;
use crate::tuning::Tuning;

/// Proves on a platform's cards.
pub struct CudaBackend {
    platform: Box<dyn Platform>,
    tuning: Tuning,
}

impl CudaBackend {
    pub fn new(platform: impl Platform + 'static) -> Self {
        Self::tuned(platform, Tuning::default())
    }

    #[doc(hidden)]
    pub fn tuned(platform: impl Platform + 'static, tuning: Tuning) -> Self {
        Self {
            platform: Box::new(platform),
            tuning,
        }
    }

    /// There is at least one.
    fn cards(&self) -> Result<Vec<CardIdentity>> {
        let cards = self.platform.cards()?;
        if cards.is_empty() {
            return Err(Error::Device(
                "this host has no CUDA device; use --backend cpu".into(),
            ));
        }
        Ok(cards)
    }

    /// A card's place among those that this process can use.
    fn position(&self, ordinal: u32) -> Result<usize> {
        let usable = self.default_devices()?;
        if let Some(position) = usable.iter().position(|&other| other == ordinal) {
            return Ok(position);
        }
        let mut refusal =
            format!("there is no CUDA device {ordinal}: this process can use {usable:?}");
        if let Ok(visible) = std::env::var("CUDA_VISIBLE_DEVICES") {
            refusal += &format!(", by nvidia-smi's numbers, under CUDA_VISIBLE_DEVICES={visible}");
        }
        Err(Error::Device(refusal))
    }

    /// Opens the card at that [position](Self::position), so 0 is always there.
    pub(crate) fn gpu(&self, position: usize) -> Result<Arc<Gpu>> {
        let driver = self
            .platform
            .open(&self.cards()?[position], &entry_points())?;
        let mut tuning = self.tuning.imitating(|name| std::env::var(name).ok())?;
        if tuning.pair_threads.is_none() && !tuning.imitates_gddr && driver.has_hbm()? {
            let g1 = driver.resident_threads(AccumulatePairs::<Fp>::ENTRY_POINT)?;
            let g2 = driver.resident_threads(AccumulatePairs::<Fp2>::ENTRY_POINT)?;
            tuning.pair_threads = Some([g1, g2]);
        }
        Ok(Gpu::new(driver, tuning))
    }
}

impl Backend for CudaBackend {
    fn default_devices(&self) -> Result<Vec<u32>> {
        Ok(self.cards()?.iter().map(|card| card.ordinal).collect())
    }

    fn uuid(&self, ordinal: u32) -> Option<String> {
        let mut cards = self.cards().ok()?.into_iter();
        Some(cards.find(|card| card.ordinal == ordinal)?.uuid)
    }

    fn open(&self, ordinal: u32, options: DeviceOptions) -> Result<(Arc<dyn Device>, Arena)> {
        let gpu = self.gpu(self.position(ordinal)?)?;
        let (card, arena) = Card::new(gpu, ordinal, options)?;
        let card = Arc::new(card);
        let device = CudaDevice {
            circom: Arc::new(CudaAccelerator::new(card.clone())),
            card,
        };
        Ok((Arc::new(device), arena))
    }

    fn point_maker(&self, points: usize) -> Result<Box<dyn PointMaker>> {
        Ok(Box::new(CudaPointMaker::new(&self.gpu(0)?, points)?))
    }

    fn point_arithmetic(&self, ordinal: u32, tile: usize) -> Result<Box<dyn PointArithmetic>> {
        let gpu = self.gpu(self.position(ordinal)?)?;
        Ok(Box::new(CudaPointArithmetic::new(&gpu, tile)?))
    }
}

struct CudaDevice {
    card: Arc<Card>,
    circom: Arc<dyn Accelerator>,
}

impl CudaDevice {
    fn fits_freely(&self, circuit: &Circuit) -> Result<bool> {
        circuit.validate()?;
        let densities = Densities::of(circuit);
        let budget = self.card.begin_spending().budget()?;
        Ok(Planner::new(circuit, &densities, budget, self.card.gpu.tuning()).has_room())
    }
}

impl Device for CudaDevice {
    fn status(&self) -> DeviceStatus {
        self.card.status()
    }

    fn has_room(&self, circuit: &Circuit, _: &ParamFile) -> bool {
        self.fits_freely(circuit).unwrap_or(false)
    }

    fn load(
        &self,
        circuit: Arc<Circuit>,
        params: &ParamFile,
        progress: Progress,
    ) -> Result<Arc<dyn Prover>> {
        let card = self.card.clone();
        let prover =
            CudaProver::load(card, circuit, params, progress, |planner| planner.fastest())?;
        Ok(Arc::new(prover))
    }

    fn extension(&self) -> Option<&dyn Any> {
        Some(&self.circom)
    }
}
