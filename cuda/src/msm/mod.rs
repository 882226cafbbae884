//! Multi-scalar multiplication (MSM) by Pippenger's bucket method, and its short cut for
//! assignments that are mostly bits.
//!
//! Each operation leaves a few points on the card, which [`combine`] adds up on the host.

mod buckets;
mod chunks;
mod density;
mod joint_ones;
mod pippenger;
mod plan;
mod query;
mod radix;
mod scan;
mod shared_tree;
mod sort;

pub use density::{Density, DeviceDensity};
pub use joint_ones::{JointOnes, LEAST_MEMBERS, MAX_MEMBERS};
pub use pippenger::{Msm, Phases, combine};
#[cfg(all(test, any(feature = "cuda", feature = "emulator")))]
pub use plan::OnesPlan;
pub use plan::{MAX_WINDOWS, MsmPlan};
pub use query::{QuerySum, query_scratch_bytes, scalars_phase};
pub use shared_tree::SharedTree;
#[cfg(all(test, any(feature = "cuda", feature = "emulator")))]
pub use sort::Sort;
