//! Lets several MSMs in G1 whose results are to be added climb their trees once for all.
//!
//! The climb has too few threads to fill the card, and takes as long for a small MSM as for a large
//! one. On a small card h is dozens of small ones.

use proofyard_groth16::Result;

use super::pippenger::{Msm, climb};
use super::plan::MsmPlan;
use crate::kernels::{AddNodes, Fp, Jacobian, Node};
use crate::memory::{DeviceSliceMut, Scratch};
use crate::timeline::Timeline;

/// The sum of some MSMs' lowest nodes.
pub struct SharedTree<'a> {
    nodes: DeviceSliceMut<'a, Node<Fp>>,
    /// That of the first MSM.
    plan: Option<MsmPlan>,
}

impl<'a> SharedTree<'a> {
    /// For MSMs that have no more nodes than there is room for here.
    pub fn new(nodes: DeviceSliceMut<'a, Node<Fp>>) -> Self {
        Self { nodes, plan: None }
    }

    /// Whether it has room for an MSM's tree, and those that it holds have the same shape.
    pub fn suits(&self, msm: &Msm<Fp>) -> bool {
        let shape = |plan: &MsmPlan| (plan.windows, plan.fan);
        let is_alike = self.plan.is_none_or(|own| shape(&own) == shape(msm.plan()));
        is_alike && msm.plan().nodes() <= self.nodes.len()
    }

    /// Enqueues what is left of an MSM that it suits, and adds that in.
    pub fn add(&mut self, timeline: &Timeline, mut msm: Msm<Fp>) -> Result<()> {
        assert!(self.suits(&msm));
        let stream = timeline.stream();
        let plan = *msm.plan();
        let nodes = msm.lowest_nodes()?;
        let mut totals = self.nodes.reborrow().slice(0..nodes.len());
        if self.plan.replace(plan).is_none() {
            return stream.copy_slice(&mut totals.cast(), nodes.cast());
        }
        let kernel = AddNodes {
            totals: totals.pointer_mut(),
            nodes: nodes.pointer(),
        };
        // SAFETY: a thread for each place in both.
        unsafe { stream.launch(nodes.len(), kernel) }
    }

    /// As [`Msm::finish`], for the sum of them all.
    pub fn finish(
        self,
        timeline: &Timeline,
        scratch: Scratch<'a>,
        out: DeviceSliceMut<Jacobian<Fp>>,
    ) -> Result<usize> {
        let Some(plan) = self.plan else {
            return Ok(0);
        };
        climb(
            timeline,
            &plan,
            self.nodes.slice(0..plan.nodes()),
            scratch,
            out,
        )
    }
}
