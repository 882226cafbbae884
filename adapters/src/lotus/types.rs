//! Lotus's values, as its JSON has them.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use data_encoding::BASE32_NOPAD;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use uuid::Uuid;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct SectorId {
    pub miner: u64,
    pub number: u64,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct SectorRef {
    #[serde(rename = "ID")]
    pub id: SectorId,
    /// The number of its seal proof.
    #[serde(rename = "ProofType")]
    pub proof_type: u64,
}

/// Names a sealing call, from our answer until we return its result.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct CallId {
    #[serde(rename = "Sector")]
    pub sector: SectorId,
    #[serde(rename = "ID")]
    pub id: Uuid,
}

/// In base64.
#[derive(Clone, Debug, PartialEq)]
pub struct Bytes(pub Vec<u8>);

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, writer: S) -> Result<S::Ok, S::Error> {
        writer.serialize_str(&STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        let text = String::deserialize(reader)?;
        STANDARD.decode(text).map(Self).map_err(D::Error::custom)
    }
}

/// A commitment, as a CID has it.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(try_from = "Cid")]
pub struct Commitment(pub Bytes);

#[derive(Serialize, Deserialize)]
pub struct Cid {
    #[serde(rename = "/")]
    text: String,
}

impl TryFrom<Cid> for Commitment {
    type Error = &'static str;

    /// After its `b` comes base32, of a header and then the commitment.
    fn try_from(Cid { text }: Cid) -> Result<Self, Self::Error> {
        let base32 = text.strip_prefix('b').map(str::to_ascii_uppercase);
        let bytes = base32.and_then(|text| BASE32_NOPAD.decode(text.as_bytes()).ok());
        let commitment = bytes.as_deref().and_then(<[u8]>::last_chunk::<32>);
        Ok(Self(Bytes(
            commitment.ok_or("it is no CID of a commitment")?.into(),
        )))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn commitment(cid: &str) -> Option<Vec<u8>> {
        let Commitment(Bytes(bytes)) = serde_json::from_value(json!({"/": cid})).ok()?;
        Some(bytes)
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_cid_gives_its_commitment_and_a_short_one_gives_none(bytes: [u8; 32], kept in 0..52_usize) {
            // Version 1, a sealed commitment, Poseidon, 32 bytes.
            let header = [0x01, 0x82, 0xe2, 0x03, 0x81, 0xe8, 0x02, 0x20];
            let cid = format!("b{}", BASE32_NOPAD.encode(&[&header[..], &bytes].concat()).to_lowercase());
            prop_assert!(cid.starts_with("bagboea4b5abc"));
            prop_assert_eq!(commitment(&cid), Some(bytes.into()));
            prop_assert_eq!(commitment(&cid[..kept]), None);
        }

        #[test]
        fn any_text_is_refused_or_gives_32_bytes(text in "b?([a-z2-7]{0,80}|.*)") {
            prop_assert!(commitment(&text).is_none_or(|bytes| bytes.len() == 32));
        }
    }
}
