//! A node's own entry in the roster, which its heartbeat keeps.

use procfs_core::FromRead;
use procfs_core::process::Status as ProcessStatus;
use proofyard_queue::{Error as QueueError, Queue, Result};
use proofyard_store::Micros;
use proofyard_types::Role;

use crate::heartbeat::MAX_INTERVAL;
use crate::member::Parting;
use crate::node::{Node, Status, process_name};
use crate::orders::Orders;
use crate::roster::Roster;
use crate::turns::Turns;

/// Why a node did not join.
#[derive(Debug, thiserror::Error)]
pub enum JoinError {
    #[error(
        "the name {name} is that of a live node, in process {process}; give this one another --name"
    )]
    NameTaken { name: String, process: String },
    #[error(transparent)]
    Queue(#[from] QueueError),
}

/// A live record of that name may be this node's own, from before a crash. Then nobody renews it.
fn check_name_is_free(queue: &Queue, name: &str) -> std::result::Result<(), JoinError> {
    let look = || Roster::of(queue).node(name).map_err(QueueError::from);
    let Some(earlier) = look()?.filter(|node| !node.has_ended_here()) else {
        return Ok(());
    };
    std::thread::sleep(2 * MAX_INTERVAL);
    match look()? {
        Some(Node {
            name,
            process,
            seen_at,
            ..
        }) if seen_at != earlier.seen_at => Err(JoinError::NameTaken { name, process }),
        _ => Ok(()),
    }
}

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
    /// Writes its first record. Returns its orders too: a drain outlasts a restart.
    pub fn join(
        queue: Queue,
        name: String,
        role: Role,
        status: Status,
    ) -> std::result::Result<(Self, Orders), JoinError> {
        check_name_is_free(&queue, &name)?;
        let orders = Roster::of(&queue)
            .restart_orders(&name)
            .map_err(QueueError::from)?;
        let mut registration = Self {
            name,
            queue,
            role,
            status,
            joined_at: None,
            draining: orders.drain,
            has_news: true,
        };
        registration.publish(0)?;
        Ok((registration, orders))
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
            seen_at: now,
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

    /// `None` if it has none.
    pub fn read_orders(&self) -> Result<Option<Orders>> {
        Ok(self.roster().orders(&self.name)?)
    }

    /// A node that was told to stop is missed by nobody.
    pub fn remove(&self, parting: Parting) -> Result<()> {
        let roster = self.roster();
        if parting == Parting::Lost
            && let Some(node) = roster.node(&self.name)?
        {
            return Ok(roster.note_lost(&node)?);
        }
        Ok(roster.remove(&self.name)?)
    }
}
