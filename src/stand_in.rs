//! A prover that computes nothing, so that the fault run can send ten thousand jobs.
//!
//! `PROOFYARD_STAND_IN` names a file with -γ/δ, from the secrets of the tests' own parameters. With
//! that, A = α and B = β leave only the public inputs for C to cancel, so the stock verifier can
//! still judge each proof. Each turn on the device lasts `PROOFYARD_STAND_IN_MS`, if that is set.

#[cfg(not(debug_assertions))]
compile_error!("the fault-tests feature is not for release builds");

use std::sync::Arc;
use std::time::Duration;

use proofyard_groth16::{
    Arena, Assignment, Circuit, Fr, KernelTimes, ParamFile, Prover, Result, Staged, Sums,
    VerifyingKey,
};

struct StandIn {
    circuit: Arc<Circuit>,
    key: VerifyingKey,
    ratio: Fr,
}

/// `None` unless the environment asks for one.
pub fn load(circuit: &Arc<Circuit>, params: &ParamFile) -> Option<Arc<dyn Prover>> {
    let bytes = std::fs::read(std::env::var_os("PROOFYARD_STAND_IN")?).ok()?;
    Some(Arc::new(StandIn {
        circuit: circuit.clone(),
        key: params.key().clone(),
        ratio: Fr::from_bytes_le(bytes.as_array()?).into_option()?,
    }))
}

impl Prover for StandIn {
    fn reserve(&self, _: &mut Arena) -> Result<()> {
        Ok(())
    }

    fn stage<'a>(&'a self, assignment: &'a Assignment) -> Result<Box<dyn Staged + 'a>> {
        let inputs = assignment.inputs(&self.circuit);
        let mut h = self.key.ic[0] * self.ratio;
        for (point, input) in self.key.ic[1..].iter().zip(inputs) {
            h += point * (input * self.ratio);
        }
        let nothing = h * Fr::from(0);
        Ok(Box::new(Simulated(Sums {
            h,
            l: nothing,
            a: nothing,
            b_g1: nothing,
            b_g2: self.key.beta_g2 * Fr::from(0),
        })))
    }
}

struct Simulated(Sums);

impl Staged for Simulated {
    fn run(&mut self, _: &mut Arena) -> Result<KernelTimes> {
        let millis = std::env::var("PROOFYARD_STAND_IN_MS").unwrap_or_default();
        std::thread::sleep(Duration::from_millis(millis.parse().unwrap_or(0)));
        Ok(KernelTimes::default())
    }

    fn finish(self: Box<Self>) -> Result<Sums> {
        Ok(self.0)
    }
}
