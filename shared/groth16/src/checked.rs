//! Makes a prover of sums into one of whole, verified proofs.

use std::sync::Arc;

use crate::assignment::Assignment;
use crate::backend::{Arena, KernelTimes, Prover, Scheduler, Staged};
use crate::error::Result;

/// A proof, once it has been blinded and verified. It has no `Debug`, since sums do not hide a
/// witness.
#[derive(PartialEq)]
pub enum CheckedProof {
    /// As its users take it.
    Right(Vec<u8>),
    /// With the sums before blinding, which a sound device makes the same each time.
    Wrong(Vec<u8>),
}

type Check<S> = dyn Fn(S, &Assignment) -> CheckedProof + Send + Sync;

/// `check` is done in [`Staged::finish`], and so outside any lock on the device.
pub fn checking<S: 'static>(
    prover: Arc<dyn Prover<S>>,
    check: impl Fn(S, &Assignment) -> CheckedProof + Send + Sync + 'static,
) -> Arc<dyn Prover<CheckedProof>> {
    Arc::new(CheckingProver {
        inner: prover,
        check: Box::new(check),
    })
}

struct CheckingProver<S> {
    inner: Arc<dyn Prover<S>>,
    check: Box<Check<S>>,
}

impl<S> Prover<CheckedProof> for CheckingProver<S> {
    fn reserve(&self, arena: &mut Arena) -> Result<()> {
        self.inner.reserve(arena)
    }

    fn must_reserve(&self) -> bool {
        self.inner.must_reserve()
    }

    fn is_self_contained(&self) -> bool {
        self.inner.is_self_contained()
    }

    fn streams(&self) -> bool {
        self.inner.streams()
    }

    fn stage<'a>(
        &'a self,
        assignment: &'a Assignment,
    ) -> Result<Box<dyn Staged<CheckedProof> + 'a>> {
        Ok(Box::new(CheckingStaged {
            inner: self.inner.stage(assignment)?,
            assignment,
            check: &*self.check,
        }))
    }
}

struct CheckingStaged<'a, S> {
    inner: Box<dyn Staged<S> + 'a>,
    assignment: &'a Assignment,
    check: &'a Check<S>,
}

impl<S> Staged<CheckedProof> for CheckingStaged<'_, S> {
    fn run(&mut self, arena: &mut Arena) -> Result<KernelTimes> {
        self.inner.run(arena)
    }

    fn run_yielding(
        &mut self,
        arena: &mut Arena,
        scheduler: Arc<dyn Scheduler>,
    ) -> Result<KernelTimes> {
        self.inner.run_yielding(arena, scheduler)
    }

    fn finish(self: Box<Self>) -> Result<CheckedProof> {
        let sums = self.inner.finish()?;
        Ok((self.check)(sums, self.assignment))
    }
}
