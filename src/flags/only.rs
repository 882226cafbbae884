//! The entries of `--only`.

use std::str::FromStr;

use proofyard_filecoin::{CircuitId, Kind};

/// One circuit, or all of a kind.
#[derive(Clone)]
pub struct Circuits(pub Vec<CircuitId>);

impl FromStr for Circuits {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if let Ok(circuit) = text.parse() {
            return Ok(Self(vec![circuit]));
        }
        let kind = Kind::from_any_spelling(text)
            .map_err(|_| "give kinds such as wpost,winning, or circuits such as porep-32g")?;
        let of_kind = CircuitId::all().filter(|circuit| circuit.kind == kind);
        Ok(Self(of_kind.collect()))
    }
}
