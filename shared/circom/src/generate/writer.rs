//! Writes circom's files.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use ff::PrimeField;

use super::circuits::Circuit;
use crate::curve::{prime, to_plain};
use crate::sections::{Format, R1CS, WTNS};

const LABELS: u32 = 3;

/// Writes one section after another.
pub struct SectionWriter(File);

impl SectionWriter {
    pub fn create(path: &Path, format: Format, sections: usize) -> io::Result<Self> {
        let mut file = File::create(path)?;
        file.write_all(format.letters.as_bytes())?;
        file.write_all(&format.version.to_le_bytes())?;
        file.write_all(&count(sections))?;
        Ok(Self(file))
    }

    pub fn section(&mut self, number: u32, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(&number.to_le_bytes())?;
        self.0.write_all(&(bytes.len() as u64).to_le_bytes())?;
        self.0.write_all(bytes)
    }
}

pub fn count(number: usize) -> Vec<u8> {
    let number = u32::try_from(number).expect("the formats count in 32 bits");
    number.to_le_bytes().into()
}

pub fn sized(bytes: &[u8]) -> Vec<u8> {
    [&count(bytes.len()), bytes].concat()
}

pub fn wtns<F: PrimeField>(witness: &[F], path: &Path) -> io::Result<()> {
    let header = [sized(&prime::<F>()), count(witness.len())].concat();
    let values: Vec<_> = witness.iter().flat_map(to_plain).collect();
    let mut file = SectionWriter::create(path, WTNS, 2)?;
    file.section(crate::wtns::HEADER, &header)?;
    file.section(crate::wtns::VALUES, &values)
}

/// The sections are in the order that circom gives them. Every public wire is written as an input.
pub fn r1cs<F: PrimeField>(circuit: &Circuit<F>, path: &Path) -> io::Result<()> {
    let wires = circuit.witness.len();
    let (outputs, private_inputs) = (0, 0);
    let header = [
        sized(&prime::<F>()),
        count(wires),
        count(outputs),
        count(circuit.public),
        count(private_inputs),
        (wires as u64).to_le_bytes().into(),
        count(circuit.constraints.len()),
    ];
    let mut constraints = Vec::new();
    for terms in circuit.constraints.iter().flatten() {
        constraints.extend(count(terms.len()));
        for (wire, coefficient) in terms {
            constraints.extend(count(*wire));
            constraints.extend(to_plain(coefficient));
        }
    }
    let labels: Vec<_> = (0..wires as u64).flat_map(u64::to_le_bytes).collect();

    let mut file = SectionWriter::create(path, R1CS, 3)?;
    file.section(crate::r1cs::CONSTRAINTS, &constraints)?;
    file.section(crate::r1cs::HEADER, &header.concat())?;
    file.section(LABELS, &labels)
}
