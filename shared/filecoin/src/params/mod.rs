//! Parameter files, which hold the proving and verifying keys: their names, their digests, reading
//! them and generating them.

mod derived;
mod digests;
mod generate;
mod manifest;
mod store;

pub use derived::DerivedState;
pub use digests::Digests;
pub(crate) use digests::FileStamp;
pub use generate::{generate, generate_with_derived};
pub use manifest::{Entry, GATEWAY, GATEWAYS, Manifest};
pub use store::{Inspected, ParamStore};

pub use crate::protocol::param_names::{ParamName, ParamSet};
