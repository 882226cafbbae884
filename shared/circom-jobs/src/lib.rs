//! circom's circuits in a cluster. Each role here wraps another workload's, and passes on to it all
//! that is not circom's.
//!
//! A witness is a secret, and so is the input that gives one: no error or log holds a value of either.
//!
//! | Module | Job |
//! |---|---|
//! | `json`, [`input`] | Reads JSON with no value in its errors, and signals as people write them |
//! | `calculator` | Runs a circuit's `.wasm` file, within limits |
//! | `folder` | The files of `--circom`, as they come and go |
//! | `request`, `task` | A job as it is sent, and as it is stored |
//! | `workload`, `synthesizer`, `key_store` | Implement the coordinator's trait, a synth node's and a GPU node's |

mod calculator;
mod folder;
pub mod input;
mod json;
mod key_store;
mod request;
mod synthesizer;
mod task;
mod workload;

pub use calculator::{Calculator, Limits};
pub use folder::{Folder, Program};
pub use key_store::CircomKeyStore;
pub use request::{KIND, is_job};
pub use synthesizer::CircomSynthesizer;
pub use workload::CircomWorkload;
