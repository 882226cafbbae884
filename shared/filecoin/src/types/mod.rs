//! The data that the rest of the crate works on, and how it is encoded.

pub mod base64;
pub mod circuit_id;
pub mod commit1;
pub mod fields;
pub mod json;
mod long_strings;
pub mod merkle;
pub mod partition;
pub mod sector_proof;
