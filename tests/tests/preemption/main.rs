//! A thread that waits for a peer which is not running goes to sleep.
//!
//! Under `SCHED_FIFO` a yield gives no turn to a peer of lower priority, so a wait that only yields
//! keeps that peer from ever finishing. That policy needs privileges. These tests stop the peer
//! instead, and look at the state of the thread that waits for it.

#![cfg(target_os = "linux")]

mod stop;

use std::sync::Arc;
use std::thread;

use shiftwork_pool::{DeadlinePool, ScheduledPool};
use shiftwork_scheduler::prelude::*;
use shiftwork_scheduler::{FifoQueue, LaneQueue, Late, PriorityQueue, Queue, Wait};
use shiftwork_tests::clocks::BeforeRead;
use shiftwork_tests::{Background, HOUR, Latch, Owner, cases, eventually};

use crate::stop::while_stopped;

/// Builds an executor whose clock blocks the thread named "submitter" at the latch.
type Build = fn(&Latch) -> Arc<dyn Owner>;

fn stalling_clock(latch: &Latch) -> BeforeRead<impl Fn() + Send + Sync + use<>> {
    let block = latch.blocker();
    BeforeRead(move || {
        if thread::current().name() == Some("submitter") {
            block();
        }
    })
}

const TIMERS: Build =
    |latch| Arc::new(ScheduledPool::builder().clock(stalling_clock(latch)).build().unwrap());
const DEADLINES: Build = |latch| {
    Arc::new(DeadlinePool::builder(Late::Run).clock(stalling_clock(latch)).build().unwrap())
};

fn a_shutdown_sleeps_while_a_submit_is_stalled(build: Build, shut_down: fn(&dyn Owner)) {
    let latch = Latch::default();
    let owner = build(&latch);
    let executor = owner.executor();
    let submitter = thread::Builder::new().name("submitter".to_owned());
    let submitter = submitter.spawn(move || drop(executor.execute(|| ()))).unwrap();
    latch.wait_until_reached();
    let shutdown = Background::until_blocked(move || shut_down(&*owner));
    drop(latch);
    shutdown.result("the shutdown returns");
    submitter.join().unwrap();
}

cases!(guarded a_shutdown_sleeps_while_a_submit_is_stalled {
    graceful(TIMERS, |owner| owner.shutdown()),
    timed(DEADLINES, |owner| drop(owner.shutdown_timeout(HOUR))),
    immediate(TIMERS, |owner| drop(owner.shutdown_now())),
});

/// Stops a thread that pushes and pops, and makes `call` meanwhile. It is repeated so as to catch the
/// thread in every step.
fn a_call_returns_or_sleeps_while_a_peer_is_preempted<Q>(build: fn() -> Q, call: fn(&Q))
where
    Q: Queue<Key: Default, Item = u8> + Send + Sync + 'static,
{
    for _ in 0..100 {
        let queue = Arc::new(build());
        let own = Arc::clone(&queue);
        let peer = thread::spawn(move || {
            while own.offer(Q::Key::default(), 0, Wait::NONE).is_ok() {
                _ = own.take(Wait::NONE);
            }
        });
        eventually("the peer is under way", || !queue.is_empty());
        let own = Arc::clone(&queue);
        let caller = while_stopped(&peer, || Background::until_blocked(move || call(&own)));
        caller.result("the call returns");
        queue.close();
        peer.join().unwrap();
    }
}

fn lanes() -> LaneQueue<u8> {
    LaneQueue::strict(2).unwrap()
}

cases!(alone a_call_returns_or_sleeps_while_a_peer_is_preempted {
    fifo_push(FifoQueue::unbounded, |queue| _ = queue.try_push(1)),
    fifo_pop(FifoQueue::unbounded, |queue| _ = queue.try_pop()),
    fifo_close(FifoQueue::unbounded, |queue| queue.close()),
    lanes_pop(lanes, |queue| _ = queue.try_pop()),
    lanes_close(lanes, |queue| (queue.close(), assert!(queue.is_closed())).1),
    priority_push(PriorityQueue::unbounded, |queue| _ = queue.try_push(0_u8, 1)),
});
