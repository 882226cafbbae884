//! Who is in the cluster, and what keeps them there.
//!
//! The [`Roster`] holds nodes' records and the orders that they are given. A node or coordinator
//! takes part as a [`Member`], whose heartbeat actor renews its record and every lease that it has
//! [`Held`].

mod blame;
mod heartbeat;
mod held;
mod member;
mod node;
mod orders;
mod registration;
mod roster;
mod turns;

pub use blame::least_suspected;
pub use held::Held;
pub use member::{Member, Parting};
pub use node::{Node, Status, host_name};
pub use orders::{LoadOrder, LoadOutcome, Orders};
pub use registration::JoinError;
pub use roster::Roster;
pub use turns::{Holder, Turn, Turns};
