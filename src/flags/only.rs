//! The entries of `--only`.

use std::str::FromStr;

use proofyard_filecoin::{CircuitId, Kind};

/// One of Filecoin's circuits, or all of a kind.
#[derive(Clone)]
pub enum Circuits {
    Filecoin(Vec<CircuitId>),
    Circom,
}

impl Circuits {
    pub fn includes(&self, name: &str) -> bool {
        match (self, name.parse()) {
            (Self::Filecoin(circuits), Ok(circuit)) => circuits.contains(&circuit),
            (Self::Circom, Err(_)) => true,
            _ => false,
        }
    }
}

impl FromStr for Circuits {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text
            .trim()
            .eq_ignore_ascii_case(proofyard_circom_jobs::KIND)
        {
            return Ok(Self::Circom);
        }
        if let Ok(circuit) = text.parse() {
            return Ok(Self::Filecoin(vec![circuit]));
        }
        let kind = Kind::from_any_spelling(text).map_err(
            |_| "give kinds such as wpost,winning or circom, or circuits such as porep-32g",
        )?;
        let of_kind = CircuitId::all().filter(|circuit| circuit.kind == kind);
        Ok(Self::Filecoin(of_kind.collect()))
    }
}
