//! The GPU-mutex actor, which lets one worker at a time run kernels on a device.
//!
//! A turn can last seconds, which is too long for express work to wait. So the actor raises a flag
//! while such work waits, and the holder, which looks at it between kernels, gives way. It keeps
//! the arena, with its unfinished work in it, and leaves an empty one in its place.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use actix::{Actor, Addr, ArbiterHandle, AsyncContext, Context, Handler, Message, MessageResult};
use proofyard_groth16::{Arena, KernelTimes, Scheduler, Staged};
use proofyard_membership::Holder;
use proofyard_supervision::{ExitGuard, Fatal, Reply, Supervisor, ask};

use crate::turn_log::{TurnLog, Usage};

/// Lends a device's arena to one worker at a time: to those that may interrupt, then by priority,
/// then in order of asking.
pub struct GpuMutex {
    /// `None` while it is lent.
    arena: Option<Arena>,
    waiting: BTreeMap<(Reverse<(bool, u8)>, u64), Acquire>,
    /// The holder that has given way. It goes on before any bid that may not interrupt.
    interrupted: Option<Resume>,
    /// Whether a bid that may interrupt is waiting.
    is_wanted: Arc<AtomicBool>,
    requests: u64,
    log: TurnLog,
    _exit: ExitGuard<Fatal>,
}

/// Where a mutex runs, and who hears of its end.
pub struct MutexHome {
    /// One of its own, so that nothing else delays a handover.
    pub thread: ArbiterHandle,
    pub device: Supervisor,
}

/// Who asks for the mutex, and how urgently.
#[derive(Clone, Copy, Default)]
pub struct Bid {
    /// Higher goes first.
    pub priority: u8,
    /// Whether it can do without the arena's scratch, and is urgent enough to stop another's turn.
    pub interrupts: bool,
    /// `None` for loading and self-tests.
    pub holder: Option<Holder>,
}

impl Bid {
    /// For express work, whatever its job's priority.
    pub fn express(holder: Option<Holder>) -> Self {
        Self {
            priority: u8::MAX,
            interrupts: true,
            holder,
        }
    }
}

/// The right to run kernels. It owns the arena that they need, and releases it on drop.
pub struct Permit {
    arena: Option<Arena>,
    link: Arc<MutexLink>,
}

/// How a permit's run talks to the mutex.
struct MutexLink {
    mutex: Addr<GpuMutex>,
    is_wanted: Arc<AtomicBool>,
    ordinal: u32,
    bid: Bid,
}

/// A holder's request to go on.
struct Resume {
    holder: Option<Holder>,
    asked: Instant,
    grant: Reply<()>,
}

#[derive(Message)]
#[rtype(result = "()")]
struct Acquire {
    bid: Bid,
    asked: Instant,
    grant: Reply<Permit>,
}

#[derive(Message)]
#[rtype(result = "()")]
struct Release(Option<Arena>);

/// With the empty arena that stands in for the holder's.
#[derive(Message)]
#[rtype(result = "()")]
struct GiveWay(Arena, Resume);

#[derive(Message)]
#[rtype(result = "()")]
struct WaitedForFile(Duration);

/// Asks how busy the device has been.
#[derive(Message)]
#[rtype(result = "Usage")]
pub struct GetUsage;

impl GpuMutex {
    pub fn spawn(arena: Arena, home: MutexHome) -> Addr<Self> {
        let mutex = Self {
            arena: Some(arena),
            waiting: BTreeMap::new(),
            interrupted: None,
            is_wanted: Arc::default(),
            requests: 0,
            log: TurnLog::new(Instant::now()),
            _exit: ExitGuard::new(home.device, Fatal::ActorStopped("GPU mutex")),
        };
        Self::start_in_arbiter(&home.thread, |_| mutex)
    }

    /// Blocks, so never call it on a rayon thread: the holder may need that pool.
    /// `None` once the actor has stopped.
    pub fn acquire(mutex: &Addr<Self>, bid: Bid) -> Option<Permit> {
        let asked = Instant::now();
        let granted = ask(&mutex.clone().recipient(), |grant| Acquire {
            bid,
            asked,
            grant,
        });
        granted.blocking_recv().ok()
    }

    fn grant_next(&mut self, context: &mut Context<Self>) {
        let may_resume = self.arena.is_some() && !self.next_interrupts();
        if let Some(resume) = self.interrupted.take_if(|_| may_resume) {
            // It still has the real one.
            self.arena = None;
            self.log_turn(resume.holder, resume.asked);
            let _ = resume.grant.send(());
        } else if let Some(next) = self.waiting.first_entry()
            && let Some(arena) = self.arena.take()
        {
            let request = next.remove();
            self.grant(request, arena, context);
        }
        self.is_wanted.store(self.next_interrupts(), Relaxed);
    }

    fn next_interrupts(&self) -> bool {
        let next = self.waiting.values().next();
        next.is_some_and(|request| request.bid.interrupts)
    }

    fn grant(&mut self, request: Acquire, arena: Arena, context: &Context<Self>) {
        self.log_turn(request.bid.holder, request.asked);
        let link = MutexLink {
            mutex: context.address(),
            is_wanted: self.is_wanted.clone(),
            ordinal: arena.ordinal(),
            bid: request.bid,
        };
        let permit = Permit {
            arena: Some(arena),
            link: Arc::new(link),
        };
        // If the worker has gone, the permit drops here and comes straight back.
        let _ = request.grant.send(permit);
    }

    fn log_turn(&mut self, holder: Option<Holder>, asked: Instant) {
        if let Some(holder) = holder {
            self.log.begin(holder, asked, Instant::now());
        }
    }
}

impl Actor for GpuMutex {
    type Context = Context<Self>;
}

impl Handler<Acquire> for GpuMutex {
    type Result = ();

    fn handle(&mut self, request: Acquire, context: &mut Context<Self>) {
        self.requests += 1;
        let urgency = (request.bid.interrupts, request.bid.priority);
        let rank = (Reverse(urgency), self.requests);
        self.waiting.insert(rank, request);
        self.grant_next(context);
    }
}

impl Handler<Release> for GpuMutex {
    type Result = ();

    fn handle(&mut self, Release(arena): Release, context: &mut Context<Self>) {
        self.arena = arena;
        self.log.end(Instant::now());
        self.grant_next(context);
    }
}

impl Handler<GiveWay> for GpuMutex {
    type Result = ();

    fn handle(&mut self, GiveWay(empty, resume): GiveWay, context: &mut Context<Self>) {
        self.arena = Some(empty);
        self.interrupted = Some(resume);
        self.log.end(Instant::now());
        self.grant_next(context);
    }
}

impl Handler<WaitedForFile> for GpuMutex {
    type Result = ();

    fn handle(&mut self, WaitedForFile(time): WaitedForFile, _: &mut Context<Self>) {
        self.log.note_file_wait(time);
    }
}

impl Handler<GetUsage> for GpuMutex {
    type Result = MessageResult<GetUsage>;

    fn handle(&mut self, _: GetUsage, _: &mut Context<Self>) -> Self::Result {
        MessageResult(self.log.usage(Instant::now()))
    }
}

impl Permit {
    pub fn arena(&mut self) -> &mut Arena {
        self.arena.as_mut().expect("held until dropped")
    }

    /// The kernel region of a proof.
    pub fn run<S>(&mut self, staged: &mut dyn Staged<S>) -> proofyard_groth16::Result<KernelTimes> {
        if self.link.bid.interrupts {
            return staged.run(self.arena());
        }
        let scheduler = self.link.clone();
        staged.run_yielding(self.arena(), scheduler)
    }
}

impl Scheduler for MutexLink {
    fn is_device_wanted(&self) -> bool {
        self.is_wanted.load(Relaxed)
    }

    fn give_way(&self) {
        let resumed = ask(&self.mutex.clone().recipient(), |grant| {
            let resume = Resume {
                holder: self.bid.holder,
                asked: Instant::now(),
                grant,
            };
            GiveWay(Arena::new(self.ordinal, ()), resume)
        });
        // If the actor has stopped, the node is ending, and the run may as well go on.
        let _ = resumed.blocking_recv();
    }

    fn note_file_wait(&self, time: Duration) {
        self.mutex.do_send(WaitedForFile(time));
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.link.mutex.do_send(Release(self.arena.take()));
    }
}

#[cfg(test)]
pub mod tests {
    use proofyard_supervision::root;
    use tokio::sync::oneshot::Receiver;

    use super::*;

    /// Kills the actor.
    #[derive(Message)]
    #[rtype(result = "()")]
    pub struct Panic;

    impl Handler<Panic> for GpuMutex {
        type Result = ();

        fn handle(&mut self, _: Panic, _: &mut Context<Self>) {
            panic!("in the mutex");
        }
    }

    fn spawn(arena: Arena) -> Addr<GpuMutex> {
        let home = MutexHome {
            thread: actix::Arbiter::new().handle(),
            device: root().0,
        };
        GpuMutex::spawn(arena, home)
    }

    fn acquire(mutex: &Addr<GpuMutex>, bid: Bid) -> Receiver<Permit> {
        ask(&mutex.clone().recipient(), |grant| Acquire {
            bid,
            asked: Instant::now(),
            grant,
        })
    }

    fn normal(priority: u8) -> Bid {
        Bid {
            priority,
            ..Bid::default()
        }
    }

    #[actix::test]
    async fn a_holder_gives_way_to_express_bids_alone_and_keeps_its_arena() {
        let mutex = spawn(Arena::new(0, "scratch"));
        let mut holder = acquire(&mutex, normal(0)).await.unwrap();
        let mut urgent = acquire(&mutex, normal(u8::MAX));
        mutex.send(GetUsage).await.unwrap();
        assert!(!holder.link.is_device_wanted());

        let mut express = [(); 2].map(|()| acquire(&mutex, Bid::express(None)));
        mutex.send(GetUsage).await.unwrap();
        assert!(holder.link.is_device_wanted());
        assert!(express[0].try_recv().is_err(), "kernels may be running");

        let link = holder.link.clone();
        let interrupted = std::thread::spawn(move || link.give_way());
        for grant in express {
            let mut permit = grant.await.unwrap();
            assert!(permit.arena().scratch::<&str>(0).is_err());
            mutex.send(GetUsage).await.unwrap();
            assert!(!interrupted.is_finished());
        }
        interrupted.join().unwrap();
        mutex.send(GetUsage).await.unwrap();
        assert!(!holder.link.is_device_wanted());
        assert!(urgent.try_recv().is_err());

        assert!(holder.arena().scratch::<&str>(0).is_ok());
        drop(holder);
        assert!(urgent.await.unwrap().arena().scratch::<&str>(0).is_ok());
    }

    #[actix::test]
    async fn one_permit_goes_round_by_priority_and_survives_a_panic() {
        let mutex = spawn(Arena::new(0, ()));
        let request = |priority| acquire(&mutex, normal(priority));
        let first = request(0).await.unwrap();
        let mut waiters = [1, 3, 1].map(request);
        // Its answer shows that it has seen all that was sent before.
        mutex.send(GetUsage).await.unwrap();
        assert!(waiters.iter_mut().all(|waiter| waiter.try_recv().is_err()));

        let holder = std::thread::spawn(move || {
            let _held = first;
            panic!("in the kernel region");
        });
        assert!(holder.join().is_err());
        for next in [1, 0, 2] {
            let _permit = (&mut waiters[next]).await.unwrap();
            mutex.send(GetUsage).await.unwrap();
            assert!(waiters.iter_mut().all(|waiter| waiter.try_recv().is_err()));
        }
    }
}
