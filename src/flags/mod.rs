//! Groups of flags that several commands share.

mod api;
mod devices;
mod nodes;
mod only;
mod storage;
pub mod times;

pub use api::{ApiFlags, DEFAULT_LISTEN};
use clap::Args;
pub use devices::{DeviceName, Selection};
pub use nodes::{BackendFlag, DeviceFlags, GraceFlag, NodeFlags, SynthFlags};
pub use storage::{CircomFlag, DataFlag, FolderFlag, ParamFlags, RedisFlags, StateFlags};

/// A group's defaults, for a cluster that a command starts for itself. The environment is not read.
pub fn defaults<T: Args + clap::FromArgMatches>() -> T {
    let command = T::augment_args(clap::Command::new("defaults")).mut_args(|flag| flag.env(None));
    let matches = command.get_matches_from(["defaults"]);
    T::from_arg_matches(&matches).expect("every flag has a default")
}
