//! Where the official parameter files are, and what they hash to.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde::Deserialize;
use storage_proofs_core::parameter_cache::{PARAMETERS_DATA, SRS_PARAMETERS_DATA};

use crate::protocol::param_names::ParamName;
use crate::types::json::parse_json;

/// Where Lotus fetches from, and then where Curio does.
pub const GATEWAYS: [&str; 3] = [
    "https://filecoin-proofs.chainsafe.dev/ipfs/",
    "https://vault.ezpdpz.net/ipfs/",
    "https://pub-08ae819c828244bdbe5f615fd8c5e144.r2.dev/ipfs/",
];
/// The first of [`GATEWAYS`].
pub const GATEWAY: &str = GATEWAYS[0];

/// What a manifest says of one file.
#[derive(Clone, Deserialize)]
pub struct Entry {
    /// Its address in IPFS.
    pub cid: String,
    /// The first 32 hex digits of the file's BLAKE2b-512.
    pub digest: String,
}

/// As Lotus's `parameters.json`.
#[derive(Clone, Deserialize)]
pub struct Manifest(HashMap<String, Entry>);

impl Manifest {
    pub fn parse(json: &[u8]) -> Result<Self, String> {
        parse_json(json).map_err(|cause| cause.to_string())
    }

    /// The one that the stock crates carry. It has every file.
    pub fn official() -> &'static Self {
        static OFFICIAL: LazyLock<Manifest> = LazyLock::new(|| {
            let mut entries = HashMap::new();
            for json in [PARAMETERS_DATA, SRS_PARAMETERS_DATA] {
                let part = Manifest::parse(json.as_bytes()).expect("the stock manifest is valid");
                entries.extend(part.0);
            }
            Manifest(entries)
        });
        &OFFICIAL
    }

    pub fn entry(&self, name: ParamName) -> Option<&Entry> {
        self.0.get(&name.file_name())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use storage_proofs_core::parameter_cache::PARAMETERS;

    use super::*;
    use crate::protocol::param_names::ParamSet;
    use crate::types::circuit_id::CircuitId;

    #[test]
    fn every_file_is_official_and_has_a_name_of_its_own() {
        let mut names = HashSet::new();
        for file in ParamSet::all().flat_map(ParamSet::files) {
            assert_eq!(Manifest::official().entry(file).unwrap().digest.len(), 32);
            names.insert(file.file_name());
        }
        assert_eq!(names.len(), 41);
        for circuit in CircuitId::all() {
            assert_eq!(
                PARAMETERS[&ParamName::Params(circuit).file_name()].sector_size,
                circuit.size.bytes()
            );
        }
        assert!(ParamSet::all().all(|set| set.to_string().parse() == Ok(set)));
    }
}
