use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::mpsc::{SyncSender, sync_channel};

use actix::{Actor, Addr, AsyncContext, Context, Handler, Message};
use proofyard_groth16::Arena;

/// Lends a device's arena to one worker at a time: by priority, then in order of asking.
pub struct GpuMutex {
    arena: Option<Arena>,
    waiting: BTreeMap<(Reverse<u8>, u64), SyncSender<Permit>>,
    requests: u64,
}

/// The right to run kernels. It owns the arena that they need, and releases it on drop.
pub struct Permit {
    arena: Option<Arena>,
    mutex: Addr<GpuMutex>,
}

#[derive(Message)]
#[rtype(result = "()")]
struct Acquire {
    priority: u8,
    grant: SyncSender<Permit>,
}

#[derive(Message)]
#[rtype(result = "()")]
struct Release(Option<Arena>);

impl GpuMutex {
    pub fn new(arena: Arena) -> Self {
        Self { arena: Some(arena), waiting: BTreeMap::new(), requests: 0 }
    }

    /// Blocks, so never call it on a rayon thread: the holder may need that pool. `None` once the actor has stopped.
    pub fn acquire(mutex: &Addr<Self>, priority: u8) -> Option<Permit> {
        let (grant, granted) = sync_channel(1);
        mutex.do_send(Acquire { priority, grant });
        granted.recv().ok()
    }

    fn grant_next(&mut self, context: &mut Context<Self>) {
        if self.arena.is_some()
            && let Some((_, grant)) = self.waiting.pop_first()
        {
            // If the worker has gone, the permit drops here and comes straight back.
            let _ = grant.send(Permit { arena: self.arena.take(), mutex: context.address() });
        }
    }
}

impl Actor for GpuMutex {
    type Context = Context<Self>;
}

impl Handler<Acquire> for GpuMutex {
    type Result = ();

    fn handle(&mut self, Acquire { priority, grant }: Acquire, context: &mut Context<Self>) {
        self.requests += 1;
        self.waiting.insert((Reverse(priority), self.requests), grant);
        self.grant_next(context);
    }
}

impl Handler<Release> for GpuMutex {
    type Result = ();

    fn handle(&mut self, Release(arena): Release, context: &mut Context<Self>) {
        self.arena = arena;
        self.grant_next(context);
    }
}

impl Permit {
    pub fn arena(&mut self) -> &mut Arena {
        self.arena.as_mut().expect("held until dropped")
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.mutex.do_send(Release(self.arena.take()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[actix::test]
    async fn one_permit_goes_round_by_priority_and_survives_a_panic() {
        let mutex = GpuMutex::start_in_arbiter(&actix::Arbiter::new().handle(), |_| GpuMutex::new(Arena::new(0, ())));
        let first = GpuMutex::acquire(&mutex, 0).unwrap();
        let mut waiters = Vec::new();
        for priority in [1, 3, 1] {
            let (grant, granted) = sync_channel(1);
            mutex.send(Acquire { priority, grant }).await.unwrap();
            waiters.push(granted);
        }
        assert!(waiters.iter().all(|granted| granted.try_recv().is_err()));

        let holder = std::thread::spawn(move || {
            let _held = first;
            panic!("in the kernel region");
        });
        assert!(holder.join().is_err());
        for next in [1, 0, 2] {
            let _permit = waiters[next].recv().unwrap();
            assert!(waiters.iter().all(|granted| granted.try_recv().is_err()));
        }
    }
}
