//! Makes the API's JSON types of what the store holds.

mod bottleneck;
mod job;
mod node;
mod outlook;
mod overview;
mod scene;
mod turns;
mod usage;
mod waiting;

pub use bottleneck::bottleneck;
pub use job::job;
pub use node::{circuits, lost_node, node};
pub use outlook::outlook;
pub use overview::overview;
pub use scene::Scene;
pub use turns::turns;
pub use usage::usage;
