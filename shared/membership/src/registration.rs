//! A node's own entry in the roster, which its heartbeat keeps.

use procfs_core::FromRead;
use procfs_core::process::Status as ProcessStatus;
use proofyard_queue::{Queue, Result};
use proofyard_store::Micros;
use proofyard_types::Role;

use crate::node::{Node, Status, process_name};
use crate::orders::Orders;
use crate::roster::Roster;
use crate::turns::Turns;

/// What a node last said of itself.
pub struct Registration {
    pub name: String,
    queue: Queue,
    role: Role,
    status: Status,
    /// When its first record was written.
    joined_at: Option<Micros>,
    draining: bool,
    /// Whether the next record that is written must wake those who watch the nodes.
    has_news: bool,
}

impl Registration {
    pub fn new(queue: Queue, role: Role, status: Status) -> Self {
        Self {
            name: format!("{role}-{}-{:04x}", process_name(), rand::random::<u16>()),
            queue,
            role,
            status,
            joined_at: None,
            draining: false,
            has_news: true,
        }
    }

    fn roster(&self) -> Roster {
        Roster::of(&self.queue)
    }

    /// Returns whether it should be published before the next heartbeat.
    pub fn set_status(&mut self, status: Status) -> bool {
        let is_news = status.is_news_after(&self.status);
        self.has_news |= is_news;
        self.status = status;
        is_news
    }

    pub fn set_draining(&mut self, draining: bool) {
        self.has_news |= draining != self.draining;
        self.draining = draining;
    }

    /// Writes the record, which then lasts as long as a lease.
    pub fn publish(&mut self, leases_held: usize) -> Result<()> {
        let now = self.queue.now()?;
        let process = ProcessStatus::from_file("/proc/self/status").ok();
        let in_bytes = |kib: u64| kib << 10;
        let node = Node {
            name: self.name.clone(),
            role: self.role,
            version: env!("CARGO_PKG_VERSION").into(),
            process: process_name(),
            memory: process
                .as_ref()
                .and_then(|process| process.vmrss)
                .map(in_bytes),
            peak_memory: process
                .as_ref()
                .and_then(|process| process.vmhwm)
                .map(in_bytes),
            joined_at: *self.joined_at.get_or_insert(now),
            alive_until: now + self.queue.lease_micros(),
            draining: self.draining,
            held: leases_held,
            status: self.status.clone(),
        };
        self.roster().put(&node, self.turns(now), self.has_news)?;
        self.has_news = false;
        Ok(())
    }

    /// Dated by the store's clock.
    fn turns(&self, now: Micros) -> Option<Turns> {
        let (turns, measured) = self.status.turns.clone()?;
        let reported_at = now.saturating_sub(measured.elapsed().as_micros() as Micros);
        (!turns.is_empty()).then_some(Turns { reported_at, turns })
    }

    /// `None` if it has none. Orders go with the record of a node that was thought dead.
    pub fn read_orders(&self) -> Result<Option<Orders>> {
        Ok(self.roster().orders(&self.name)?)
    }

    pub fn remove(&self) -> Result<()> {
        Ok(self.roster().remove(&self.name)?)
    }
}
