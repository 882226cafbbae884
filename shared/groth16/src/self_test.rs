//! A small circuit with throwaway parameters, on which a device shows that it computes rightly.

use std::sync::Arc;

use bellperson::gadgets::boolean::AllocatedBit;
use bellperson::gadgets::num::AllocatedNum;
use bellperson::{ConstraintSystem, SynthesisError};
use ff::Field;
use rand::rngs::OsRng;

use crate::cpu::CpuBackend;
use crate::setup::{Setup, Trapdoor};
use crate::{Assignment, Backend, Circuit, Error, Fr, ParamFile, Result, Witness};

const BLOCKS: usize = 24;

pub struct SelfTest {
    pub circuit: Arc<Circuit>,
    pub params: ParamFile,
}

impl SelfTest {
    /// The parameters come from the CPU, so that they owe nothing to the device under test.
    pub fn generate() -> Result<Self> {
        let circuit = Arc::new(Circuit::record_repeated(SquaresAndBits, BLOCKS)?);
        let file = tempfile::NamedTempFile::new().map_err(Error::io(&std::env::temp_dir()))?;
        let setup = Setup::new(&circuit, Trapdoor::random(OsRng));
        setup.write(file.path(), &*CpuBackend.point_maker(setup.points())?, &|_| {})?;
        Ok(Self { params: ParamFile::open(file.path())?, circuit })
    }

    /// A fresh one each time.
    pub fn assignment() -> Assignment {
        Witness::join(vec![Witness::synthesize(SquaresAndBits(BLOCKS)).expect("every value is given")])
    }
}

/// Puts both ones and full scalars in every query.
struct SquaresAndBits(usize);

impl bellperson::Circuit<Fr> for SquaresAndBits {
    fn synthesize<CS: ConstraintSystem<Fr>>(self, cs: &mut CS) -> std::result::Result<(), SynthesisError> {
        for _ in 0..self.0 {
            AllocatedBit::alloc(&mut *cs, Some(rand::random()))?;
            let number = AllocatedNum::alloc(&mut *cs, || Ok(Fr::random(OsRng)))?;
            number.square(&mut *cs)?.inputize(&mut *cs)?;
        }
        Ok(())
    }
}
